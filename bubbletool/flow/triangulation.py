"""The mesh as Matplotlib's triangulation, which finds the triangle that holds a point."""

import contextlib

import numpy as np
import xarray as xr
from matplotlib.tri import Triangulation

from bubbletool.flow.dataset import positions
from bubbletool.flow.mesh import triangle_areas, triangles


def triangulation(fields: xr.Dataset, index: int = 0) -> Triangulation | None:
    """The triangles at the time of that index, with their finder built; None if there are none."""
    points = positions(fields, index)
    points = np.where(np.isfinite(points), points, np.nanmin(points, axis=0))
    # The finder refuses cells that overlap or have a hanging node, and then the nodes alone decide.
    for source in (fields, fields.drop_vars("cells", errors="ignore")):
        corners = triangles(source, index)
        corners = corners[triangle_areas(points, corners) > 0]
        with contextlib.suppress(RuntimeError):
            if len(corners):
                mesh = Triangulation(points[:, 0], points[:, 1], corners)
                mesh.get_trifinder()
                return mesh
    return None
