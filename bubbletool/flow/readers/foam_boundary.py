"""What the patches of an OpenFOAM case say of its domain: an axis, periods and walls."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bubbletool.flow.dataset import Domain, Patch
from bubbletool.flow.readers.polymesh import PolyMesh
from bubbletool.geometry.lattice import rounding

Entries = Mapping[str, Mapping[str, Any]]
#: An axis within this share of the radius from 0 is at 0: the points are written with few digits.
AXIS_ROUNDING = 1e-3


def _faces(entry: Mapping[str, Any]) -> slice:
    return slice(entry["startFace"], entry["startFace"] + entry["nFaces"])


def wedge_axis(mesh: PolyMesh, boundary: Entries) -> tuple[int, float] | None:
    """The coordinate that runs along a wedge's radius, and its value on the axis.

    The normal of a wedge's side points mostly across the wedge, and a little along the radius.
    """
    sides = [_faces(entry) for entry in boundary.values() if entry["type"] == "wedge" and entry["nFaces"]]
    if not sides:
        return None
    normal, corner = mesh.normal(sides[0]), mesh.points[mesh.corners[mesh.starts[sides[0].start]]]
    _, radial, across = np.argsort(np.abs(normal))
    origin = corner[radial] + corner[across] * normal[across] / normal[radial]
    if abs(origin) <= AXIS_ROUNDING * np.ptp(mesh.points[:, radial]):
        origin = 0.0
    return radial, origin


def _condition(name: str, entry: Mapping[str, Any], conditions: Entries) -> Mapping[str, Any]:
    """OpenFOAM looks for a patch's name, then for its groups, and then for the last pattern that fits."""
    patterns = [key for key in conditions if key[0] == '"' and re.fullmatch(key.strip('"'), name)]
    keys = [name, *entry.get("inGroups", ()), entry["type"], *patterns[::-1]]
    return next((conditions[key] for key in keys if isinstance(conditions.get(key), Mapping)), {})


def _kind(patch_type: str, condition: Mapping[str, Any]) -> Any:
    given, value = condition.get("type"), condition.get("value", "")
    if "cyclic" in patch_type.lower():
        return "periodic"
    if patch_type.startswith("symmetry") or given == "slip":
        return "slip"
    at_rest = (
        given in ("fixedValue", "movingWallVelocity") and not isinstance(value, str) and not np.any(value)
    )
    if given == "noSlip" or at_rest:
        return "wall"
    if "wall" not in patch_type.lower():
        return "open"
    return "moving" if given else "wall"


def _periods(patches: Mapping[str, Patch]) -> dict[str, tuple[float, float]]:
    """The ends along each axis, where two cyclic patches lie straight across it."""
    cyclic = [patch.edges.reshape(-1, 2) for patch in patches.values() if patch.kind == "periodic"]
    periods = {}
    for axis, name in enumerate("xy"):
        ends = [each[:, axis].mean() for each in cyclic if np.ptp(each[:, axis]) <= rounding(each)]
        if len(ends) > 1:
            periods[name] = (min(ends), max(ends))
    return periods


def domain(
    shares: Sequence[tuple[PolyMesh, Entries]],
    conditions: Entries,
    axes: tuple[int, ...],
    height: float,
    wedge: bool,
) -> Domain:
    """The domain in the plane of `axes`, from the mesh and the patches of each processor's share."""
    patches: dict[str, Patch] = {}
    for mesh, boundary in shares:
        for name, entry in boundary.items():
            if entry["type"] in ("empty", "wedge", "processor") or not entry["nFaces"]:
                continue
            name, edges = entry.get("referPatch", name), mesh.section(_faces(entry), axes, height)
            if name in patches:
                edges = np.concatenate([patches[name].edges, edges])
            if len(edges):
                patches[name] = Patch(_kind(entry["type"], _condition(name, entry, conditions)), edges)
    return Domain(wedge, _periods(patches), patches)
