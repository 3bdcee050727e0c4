"""From the outlines of one frame to the measures of its bubbles."""
