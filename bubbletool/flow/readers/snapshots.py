"""From a reader's parts to one clean snapshot a time: in the plane, without repeats, in our names."""

import dataclasses
import functools
import logging

import numpy as np

from bubbletool.errors import InputError
from bubbletool.flow.dataset import Domain
from bubbletool.flow.mesh import nearest
from bubbletool.flow.readers.calibration import calibrate
from bubbletool.flow.readers.missing import Missing
from bubbletool.flow.readers.names import AXES, FLAGS, QUANTITIES, VELOCITY, listing
from bubbletool.flow.readers.phase import Phase
from bubbletool.flow.readers.plane import Flattening, cell_geometry, find_plane, on_a_line
from bubbletool.flow.readers.source import Part, Request, Source
from bubbletool.units import split_unit

log = logging.getLogger(__name__)

#: Values at one node and time are the same if they differ by less than this share of the field's range.
REPEAT_TOLERANCE = 1e-3
SWAPPED = {"x": "y", "y": "x", "u": "v", "v": "u"}


@dataclasses.dataclass
class Mesh:
    points: np.ndarray  #: (node, 2)
    area: np.ndarray | None
    cells: np.ndarray | None


def _joined(parts: list[Part]) -> Part:
    if len(parts) == 1:
        return parts[0]
    sizes = [len(next(iter(part.values.values()))) for part in parts]
    placed = list(zip(parts, sizes, np.cumsum(sizes) - sizes, strict=True))
    roles = dict.fromkeys(role for part in parts for role in part.values)
    whole = Part(
        {
            role: np.concatenate([part.values.get(role, np.full(size, np.nan)) for part, size, _ in placed])
            for role in roles
        }
    )
    cells = [np.where(p.cells < 0, -1, p.cells + start) for p, _, start in placed if p.cells is not None]
    if len(cells) == len(parts) and len({block.shape[1] for block in cells}) == 1:
        whole.cells = np.concatenate(cells)
    outlines = [(part.outline, start) for part, _, start in placed if part.outline]

    def outline(normal: int) -> tuple[np.ndarray, np.ndarray]:
        pieces = [(*piece(normal), start) for piece, start in outlines]
        return np.concatenate([p[0] + p[2] for p in pieces]), np.concatenate([p[1] for p in pieces])

    whole.outline = outline if len(outlines) == len(parts) else None
    return whole


class Snapshots:
    """Loads the times of a source one by one. The mesh is worked out again only when the nodes change."""

    def __init__(self, source: Source, request: Request) -> None:
        self.source, self.request = source, request
        self._loaders: dict[float, list] = {}
        step = request.options.time_step
        for time, load in source.parts:
            self._loaders.setdefault(float(f"{time * step:.15g}" if step else time), []).append(load)
        self.times = np.array(sorted(self._loaders))
        if not len(self.times) or not np.isfinite(self.times).all():
            raise InputError(f"{request.path} has no times, or one that is not a number. Export it again.")
        request.check_size(times=len(self.times))
        self._axes = tuple(index for index, axis in enumerate(AXES) if axis in source.naming.labels)
        self._coordinates: list[np.ndarray] = []
        self._plane: Flattening
        self._mesh: Mesh
        self._roles: dict[str, str] = {}  #: the role in the file of each of our variables
        self._repeats = False
        self.domain = Domain(axisymmetric=source.naming.radial is not None)
        self._planar = False
        self._missing, self.phase = Missing(source, request), Phase(source.naming, request.path)
        self._scales = calibrate(source.naming, request)

    def _choose_roles(self) -> None:
        naming, path = self.source.naming, self.request.path
        roles = {name: AXES[axis] for name, axis in zip("xy", self._plane.axes, strict=True)}
        for name, axis in zip("uv", self._plane.axes, strict=True):
            role = name if name in naming.stated else VELOCITY[axis]
            if role == name or role not in naming.stated:
                roles[name] = role
        roles |= {name: name for name in QUANTITIES if name not in VELOCITY}
        roles = {name: role for name, role in roles.items() if role in naming.labels}
        if "v" in naming.labels and "v" not in roles and "w" not in naming.labels:
            raise InputError(
                f"{path} lies in the plane of {naming.labels[roles['x']]} and {naming.labels[roles['y']]}, "
                f"so {naming.labels['v']} may be across it. Give --field v=NAME if it is in it, or v=none."
            )
        for pair in ("xy", "uv"):
            units = {naming.units.get(roles.get(name, ""), "") for name in pair} - {""}
            if len(units) > 1:
                raise InputError(
                    f"{path} has {' and '.join(pair)} in {' and '.join(sorted(units))}. "
                    "Export them in one unit."
                )
        if roles["y"] == naming.radial:
            self._plane.transpose()
            roles = {
                name: roles[other]
                for name in ("x", "y", *QUANTITIES)
                if (other := SWAPPED.get(name, name)) in roles
            }
        if self._roles and roles != self._roles:
            raise InputError(f"{path} lies in different planes at different times. Export one plane.")
        self._roles = roles

    def _set_mesh(self, part: Part, coordinates: list[np.ndarray]) -> None:
        self.request.check_size(nodes=len(coordinates[0]))
        self._coordinates = coordinates
        plane = self._plane = find_plane(
            np.array(coordinates, float).T, self._axes, part.outline, self.request
        )
        first = not self._roles
        self._choose_roles()
        if first and self.source.domain:
            self.domain = self.source.domain(plane.axes, plane.take(coordinates[3 - sum(plane.axes)]).mean())
        self._planar = self._planar or not on_a_line(plane.points)
        area, cells = part.values.get("area"), part.cells
        if part.outline:
            area, cells = cell_geometry(part.outline, plane, len(coordinates[0]))
        elif plane.kept is not None or plane.merged is not None:
            area = None
            if cells is not None:
                renumbered = plane.renumber(len(coordinates[0]))[cells]
                cells = renumbered[((renumbered < 0) == (cells < 0)).all(axis=1)]
        if area is not None and not (area > 0).all():
            area = None
        if self.source.one_mesh and not first and len(plane.points) == len(self._mesh.points):
            plane.points = self._mesh.points[nearest(self._mesh.points, plane.points)[1]]
        self._mesh = Mesh(plane.points, area, cells if cells is not None and len(cells) else None)
        if scale := self._scales.get(self._roles["x"]):
            self._mesh = Mesh(plane.points * scale, None, self._mesh.cells)

    def _placed(self, part: Part, time: float) -> Part:
        """Without the rows that are only padding. A value without a position is an error."""
        unplaced = ~functools.reduce(np.logical_and, (np.isfinite(part.values[AXES[i]]) for i in self._axes))
        if not unplaced.any() and len(unplaced):
            return part
        filled = (
            np.isfinite(array[unplaced]).any() for role, array in part.values.items() if role in QUANTITIES
        )
        if unplaced.all() or any(filled):
            raise InputError(
                f"{self.request.path} has a missing or infinite position at t = {time:g}. Mend or remove it."
            )
        return Part({role: array[~unplaced] for role, array in part.values.items()})

    def _merged(self, values: np.ndarray, role: str, time: float) -> np.ndarray:
        node = self._plane.merged
        if node is None:
            return values
        seen, count = np.isfinite(values), len(self._plane.points)
        node, known = node[seen], values[seen]
        with np.errstate(invalid="ignore"):
            mean = np.bincount(node, known, count) / np.bincount(node, minlength=count)
        gaps = np.abs(known - mean[node])
        allowed = REPEAT_TOLERANCE * np.ptp(known) + 1e-12 * np.abs(known).max() if len(known) else 0
        if (gaps > allowed).any() and not self.request.options.merge_repeats:
            x, y = self._plane.points[node[gaps.argmax()]]
            when, remedy = f", t = {time:g}", "Remove the repeats"
            if self.source.timeless:
                when, remedy = "", "Add a column of times, or name it with --field t=NAME"
            raise InputError(
                f"{self.request.path} has different values of {self.source.naming.labels[role]} "
                f"at ({x:g}, {y:g}){when}. {remedy}, or give --merge-repeats."
            )
        self._repeats = True
        return mean.astype(values.dtype)

    def _numbers(self, part: Part) -> Part:
        """With fields as floats, and NaN where they are not observed."""
        values = dict(part.values)
        for role in values.keys() & QUANTITIES:
            if values[role].dtype.kind == "c":
                label = self.source.naming.labels[role]
                raise InputError(f"{self.request.path}: {label} is complex. Export its real part.")
            single = values[role].dtype.str[1:] == "f4"
            values[role] = values[role].astype(np.float32 if single else float, copy=False)
        return dataclasses.replace(part, values=self._missing.removed(values))

    def _field(self, values: np.ndarray, role: str, time: float) -> np.ndarray:
        values = self._merged(self._plane.take(values), role, time)
        if role == "phi" and not self.source.ours:
            self.phase.see(self._mesh.points, values)
        return values * self._scales[role] if role in self._scales else values

    def load(self, time: float) -> tuple[Mesh, dict[str, np.ndarray]]:
        """The mesh, which is the same object for as long as it is unchanged, and the (node,) fields.

        phi is as the file has it, for `phase` to convert once all times have been seen.
        """
        part = self._placed(self._numbers(_joined([load() for load in self._loaders[time]])), time)
        coordinates = [part.values[AXES[axis]] for axis in self._axes]
        if not self._coordinates or not all(map(np.array_equal, coordinates, self._coordinates)):
            self._set_mesh(part, coordinates)
        wanted = {
            name: role for name, role in self._roles.items() if name in QUANTITIES and role in part.values
        }
        return self._mesh, {name: self._field(part.values[role], role, time) for name, role in wanted.items()}

    def variables(self) -> list[str]:
        return list(self._roles)

    def units(self) -> dict[str, str]:
        known = self.source.naming.units
        units = {name: known.get(role, "") for name, role in {**self._roles, "time": "t"}.items()}
        length = units["x"] or units["y"]
        phi = "1" if units.get("phi") else ""
        return units | {"x": length, "y": length, "area": length and f"{length}^2", "phi": phi}

    def _say_what_was_read(self) -> None:
        naming, path = self.source.naming, self.request.path
        roles = self._roles | ({"t": "t"} if "t" in naming.labels else {})
        labels = {name: naming.labels[role] for name, role in roles.items()}
        others = [label for role, label in naming.labels.items() if role not in (*FLAGS, "rejected")]
        unused = [label for label in [*others, *naming.unused] if label not in labels.values()]
        if naming.liquid:
            labels["phi"] = f"1 - {labels['phi']}"
        taken = ", ".join(name if name == label else f"{name} = {label}" for name, label in labels.items())
        log.info("Read %s: %s%s", path, taken, f"; left out {listing(unused, 8)}" if unused else "")
        if naming.remark:
            log.info("%s", naming.remark)
        if self.domain.axisymmetric:
            log.info("The flow is axisymmetric: x is the radius, and y runs along the axis.")
        name = split_unit(labels.get("phi", ""))[0]
        if "phi" not in naming.stated and name.lower() in ("phils", "ls.vf2", "pf.vf2"):
            log.info("%s is 1 in COMSOL's fluid 2. If that is the liquid, give --field phi=1-%s.", name, name)
        if ("u" in labels) != ("v" in labels):
            log.warning("%s has only one of u and v. Check that it is a velocity.", path)

    def finish(self) -> None:
        """Check the times that were loaded as a whole, and say what was taken as what."""
        if not self.source.ours and not self.request.positions_only:
            if not self._planar and not self.request.allow_line:
                raise InputError(
                    f"{self.request.path} is a 1D result: its nodes lie on a line. Export a 2D region."
                )
            self._say_what_was_read()
        self.phase.settle()
        self._missing.report()
        if self._repeats:
            log.warning("Repeated nodes or times were merged.")
