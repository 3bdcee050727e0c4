"""The bubbles of a phase field, as a solver gives it."""
