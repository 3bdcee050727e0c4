"""Finding the bubbles of one picture, and measuring their outlines."""
