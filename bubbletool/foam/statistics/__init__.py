"""The statistics of a bubbles table, with intervals. docs/methods-measure.md gives the methods."""
