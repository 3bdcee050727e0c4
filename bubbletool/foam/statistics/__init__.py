"""The statistics of a bubbles table, with intervals. docs/measure.md gives the methods."""
