"""The pictures that the segmenter learns from. All are drawn here, so their outlines are known exactly.

The numbers here are the ends of random ranges. They are wide on purpose, and none is fitted: each spans what
cameras, lamps and liquids can do. `usual` is always the usual radius of a scene's bubbles, in pixels.
A change to what is drawn for a seed needs `make segmenter`.
"""
