"""Outlines, lattices, meshes, locating points and the periodic plane. It knows nothing of bubbles."""
