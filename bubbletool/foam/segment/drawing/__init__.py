"""The pictures that the segmenter learns from. All are drawn here, so their outlines are known exactly.

The ranges of the random numbers are wide on purpose, and none is fitted: each spans what cameras, lamps and
liquids can do.
"""
