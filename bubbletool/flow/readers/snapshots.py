"""From a reader's parts to one clean snapshot a time: in the plane, without repeats, in our names."""

import dataclasses
import logging

import numpy as np

from bubbletool.errors import InputError
from bubbletool.flow.dataset import DOMAIN_ATTRS, STRESSES, Domain
from bubbletool.flow.readers import calibration
from bubbletool.flow.readers.missing import Missing
from bubbletool.flow.readers.names import AXES, FLAGS, QUANTITIES, SCALARS, VELOCITY, listing
from bubbletool.flow.readers.phase import Phase
from bubbletool.flow.readers.plane import Flattening, cell_geometry, find_plane, on_a_line
from bubbletool.flow.readers.source import Part, Request, Source
from bubbletool.geometry.meshes import nearest
from bubbletool.units import split_unit

log = logging.getLogger(__name__)

#: Values at one node and time are the same if they differ by less than this share of the field's range.
REPEAT_TOLERANCE = 1e-3
ROUNDING = 1e-12  #: or, in a constant field, by less than this share of its value
#: A velocity across the plane under this share of the greatest in it is a 2D solver's zero, or its rounding.
NO_CROSS_FLOW = 1e-6
SWAPPED = {"x": "y", "y": "x", "u": "v", "v": "u"}
COMSOL_FLUID_2 = ("phils", "ls.vf2", "pf.vf2")


@dataclasses.dataclass
class Mesh:
    points: np.ndarray  #: (node, 2)
    area: np.ndarray | None
    cells: np.ndarray | None


def _joined(parts: list[Part]) -> Part:
    if len(parts) == 1:
        return parts[0]
    sizes = [len(next(iter(part.values.values()))) for part in parts]
    starts = np.cumsum(sizes) - sizes
    whole = Part({})
    for role in dict.fromkeys(role for part in parts for role in part.values):
        pieces = [
            part.values.get(role, np.full(size, np.nan)) for part, size in zip(parts, sizes, strict=True)
        ]
        whole.values[role] = np.concatenate(pieces)

    cells, outlines = [], []
    for part, start in zip(parts, starts, strict=True):
        if part.cells is not None:
            cells.append(np.where(part.cells < 0, -1, part.cells + start))
        if part.outline:
            outlines.append((part.outline, start))
    if len(cells) == len(parts) and len({block.shape[1] for block in cells}) == 1:
        whole.cells = np.concatenate(cells)

    def outline(normal: int) -> tuple[np.ndarray, np.ndarray]:
        owners, corners = [], []
        for outline_of_part, start in outlines:
            cell, places = outline_of_part(normal)
            owners.append(cell + start)
            corners.append(places)
        return np.concatenate(owners), np.concatenate(corners)

    if len(outlines) == len(parts):
        whole.outline = outline
    return whole


def _greatest(values: np.ndarray) -> float:
    return float(np.fmax.reduce(np.abs(values), initial=0))


class Snapshots:
    """Loads the times of a source one by one. The mesh is worked out again only when the nodes change."""

    def __init__(self, source: Source, request: Request) -> None:
        self.source, self.request = source, request
        self._scales = calibration.settle_units(source.naming, request)
        step = calibration.time_step(source.naming, request)
        self._loaders: dict[float, list] = {}
        for time, load in source.parts:
            if step:
                time = float(f"{time * step:.15g}")  # so that 3 steps of 0.1 are 0.3
            self._loaders.setdefault(float(time), []).append(load)
        self.times = np.array(sorted(self._loaders))
        if not len(self.times) or not np.isfinite(self.times).all():
            raise InputError(f"{request.path} has no times, or one that is not a number. Export it again.")
        request.check_size(times=len(self.times))
        self.domain = Domain(axisymmetric=source.naming.radial is not None)
        self.phase = Phase(source.naming, request.path)
        self._missing = Missing(source, request)
        self._axes = tuple(index for index, axis in enumerate(AXES) if axis in source.naming.labels)
        self._coordinates: list[np.ndarray] = []
        self._plane: Flattening
        self._mesh: Mesh
        self._roles: dict[str, str] = {}  #: the role in the file of each of our variables
        self._left_out: set[str] = set()
        self._fastest = dict.fromkeys(VELOCITY, 0.0)
        self._merged_repeats = False
        self._fills_a_plane = False

    def leave_out(self, names: set[str]) -> None:
        """Before any time is loaded."""
        self._left_out = names

    def _roles_in_the_plane(self) -> dict[str, str]:
        """The file's axes that lie in the plane become x and y, and its velocities along them u and v."""
        naming, axes = self.source.naming, self._plane.axes
        roles = {name: AXES[axis] for name, axis in zip("xy", axes, strict=True)}
        normal = 3 - sum(axes)
        for name, axis in zip(VELOCITY, (*axes, normal), strict=True):
            role = VELOCITY[axis]
            if name in naming.stated:
                roles[name] = name
            elif role not in naming.stated:
                roles[name] = role
        roles |= {name: name for name in SCALARS}
        return {name: role for name, role in roles.items() if role in naming.labels}

    def _check_roles(self, roles: dict[str, str]) -> None:
        naming, path = self.source.naming, self.request.path
        if "v" in naming.labels and "v" not in roles and "w" not in naming.labels:
            raise InputError(
                f"{path} lies in the plane of {naming.labels[roles['x']]} and {naming.labels[roles['y']]}, "
                f"so {naming.labels['v']} may be across it. Give --field v=NAME if it is in it, or v=none."
            )
        for pair in (("x", "y"), ("u", "v")):
            units = {naming.units.get(roles[name], "") for name in pair if name in roles} - {""}
            if len(units) > 1:
                raise InputError(
                    f"{path} has {' and '.join(pair)} in {' and '.join(sorted(units))}. "
                    "Export them in one unit."
                )

    def _choose_roles(self) -> None:
        naming = self.source.naming
        roles = self._roles_in_the_plane()
        self._check_roles(roles)
        if roles["y"] == naming.radial:
            self._plane.transpose()
            swapped = {SWAPPED.get(name, name): role for name, role in roles.items()}
            roles = {name: swapped[name] for name in (*AXES, *QUANTITIES) if name in swapped}
        if "u" in roles and "v" in roles:
            for name in STRESSES:
                role = name if name in naming.stated else "".join(sorted(roles[letter] for letter in name))
                if role in naming.labels:
                    roles[name] = role
        else:
            roles.pop("w", None)
        roles = {name: role for name, role in roles.items() if role not in self._left_out}
        if self._roles and roles != self._roles:
            raise InputError(
                f"{self.request.path} lies in different planes at different times. Export one plane."
            )
        self._roles = roles

    def _area_and_cells(self, part: Part, file_nodes: int) -> tuple[np.ndarray | None, np.ndarray | None]:
        plane = self._plane
        area, cells = part.values.get("area"), part.cells
        if part.outline:
            area, cells = cell_geometry(part.outline, plane, file_nodes)
        elif plane.kept is not None or plane.merged is not None:
            area = None
            if cells is not None:
                renumbered = plane.renumber(file_nodes)[cells]
                lost_a_corner = ((renumbered < 0) & (cells >= 0)).any(axis=1)
                cells = renumbered[~lost_a_corner]
        if area is not None and not (area > 0).all():
            area = None
        if cells is not None and not len(cells):
            cells = None
        return area, cells

    def _set_mesh(self, part: Part, coordinates: list[np.ndarray]) -> None:
        file_nodes, is_first = len(coordinates[0]), not self._roles
        self.request.check_size(nodes=file_nodes)
        self._coordinates = coordinates
        self._plane = find_plane(np.array(coordinates, float).T, self._axes, part.outline, self.request)
        plane = self._plane
        self._choose_roles()
        if is_first and self.source.domain:
            height = plane.take(coordinates[3 - sum(plane.axes)]).mean()
            self.domain = self.source.domain(plane.axes, height)
        self._fills_a_plane = self._fills_a_plane or not on_a_line(plane.points)
        area, cells = self._area_and_cells(part, file_nodes)
        if self.source.one_mesh and not is_first and len(plane.points) == len(self._mesh.points):
            _, same_node = nearest(self._mesh.points, plane.points)
            plane.points = self._mesh.points[same_node]
        if scale := self._scales.get(self._roles["x"]):
            self._mesh = Mesh(plane.points * scale, None, cells)
        else:
            self._mesh = Mesh(plane.points, area, cells)

    def _placed(self, part: Part, time: float) -> Part:
        """Without the rows that are only padding. A value without a position is an error."""
        placed = np.all([np.isfinite(part.values[AXES[axis]]) for axis in self._axes], axis=0)
        if len(placed) and placed.all():
            return part
        fields = [array for role, array in part.values.items() if role in QUANTITIES]
        if not placed.any() or any(np.isfinite(array[~placed]).any() for array in fields):
            raise InputError(
                f"{self.request.path} has a missing or infinite position at t = {time:g}. Mend or remove it."
            )
        return Part({role: array[placed] for role, array in part.values.items()})

    def _merged(self, values: np.ndarray, role: str, time: float) -> np.ndarray:
        """The mean of the values at each distinct node."""
        if self._plane.merged is None:
            return values
        seen, count = np.isfinite(values), len(self._plane.points)
        node, known = self._plane.merged[seen], values[seen]
        with np.errstate(invalid="ignore"):
            mean = np.bincount(node, known, count) / np.bincount(node, minlength=count)
        gaps = np.abs(known - mean[node])
        allowed = REPEAT_TOLERANCE * np.ptp(known) + ROUNDING * _greatest(known) if len(known) else 0
        # The two faces of a mesh one cell thick may differ in w by rounding alone.
        if (gaps > allowed).any() and not self.request.options.merge_repeats and role != self._roles.get("w"):
            x, y = self._plane.points[node[gaps.argmax()]]
            when, remedy = f", t = {time:g}", "Remove the repeats"
            if self.source.timeless:
                when, remedy = "", "Add a column of times, or name it with --field t=NAME"
            raise InputError(
                f"{self.request.path} has different values of {self.source.naming.labels[role]} "
                f"at ({x:g}, {y:g}){when}. {remedy}, or give --merge-repeats."
            )
        self._merged_repeats = True
        return mean.astype(values.dtype)

    def _numbers(self, part: Part) -> Part:
        """With fields as floats, and NaN where they are not observed."""
        values = dict(part.values)
        for role in values.keys() & QUANTITIES:
            dtype = values[role].dtype
            if dtype.kind == "c":
                label = self.source.naming.labels[role]
                raise InputError(f"{self.request.path}: {label} is complex. Export its real part.")
            is_single = dtype.kind == "f" and dtype.itemsize == 4
            values[role] = values[role].astype(np.float32 if is_single else float, copy=False)
        return dataclasses.replace(part, values=self._missing.removed(values))

    def _with_signs(self, part: Part) -> Part:
        naming = self.source.naming
        if not naming.negated:
            return part
        values = {role: -array if naming.sign(role) < 0 else array for role, array in part.values.items()}
        if not naming.negated & set(AXES):
            return dataclasses.replace(part, values=values)
        if part.outline or self.source.attrs.keys() & set(DOMAIN_ATTRS) or naming.radial:
            raise InputError(
                f"{self.request.path} has cells, patches or an axis, which cannot be mirrored. "
                "Leave out the minus sign."
            )
        return Part(values)

    def _field(self, values: np.ndarray, role: str, time: float) -> np.ndarray:
        values = self._merged(self._plane.take(values), role, time)
        if role == "phi" and not self.source.ours:
            self.phase.see(self._mesh.points, values)
        if self.source.naming.is_root(role):
            values = values**2
        return values * self._scales[role] if role in self._scales else values

    def load(self, time: float) -> tuple[Mesh, dict[str, np.ndarray]]:
        """The mesh, which is the same object for as long as it is unchanged, and the (node,) fields.

        phi is as the file has it, for `phase` to convert once all times have been seen.
        """
        part = _joined([load() for load in self._loaders[time]])
        part = self._with_signs(self._placed(self._numbers(part), time))
        coordinates = [part.values[AXES[axis]] for axis in self._axes]
        if not self._coordinates or not all(map(np.array_equal, coordinates, self._coordinates)):
            self._set_mesh(part, coordinates)
        fields = {
            name: self._field(part.values[role], role, time)
            for name, role in self._roles.items()
            if name in QUANTITIES and role in part.values
        }
        if "w" in fields:
            for name in fields.keys() & VELOCITY:
                self._fastest[name] = max(self._fastest[name], _greatest(fields[name]))
        return self._mesh, fields

    def variables(self) -> list[str]:
        """Once `finish` has been called, w is among them only if something crosses the plane."""
        return list(self._roles)

    def units(self) -> dict[str, str]:
        known = self.source.naming.units
        units = {name: known.get(role, "") for name, role in self._roles.items()}
        units["time"] = known.get("t", "")
        units["x"] = units["y"] = units["x"] or units["y"]
        if units["x"]:
            units["area"] = f"{units['x']}^2"
        if "w" in units:
            units["w"] = units["w"] or units.get("u", "")
        if units.get("phi"):
            units["phi"] = "1"
        return units

    def _say_what_was_read(self) -> None:
        naming, path = self.source.naming, self.request.path
        labels = {name: naming.labels[role] for name, role in self._roles.items()}
        if "t" in naming.labels:
            labels["t"] = naming.labels["t"]
        others = [label for role, label in naming.labels.items() if role not in (*FLAGS, "rejected")]
        unused = [label for label in [*others, *naming.unused] if label not in labels.values()]
        if naming.liquid and "phi" in labels:
            labels["phi"] = f"1 - {labels['phi']}"
        for name, role in self._roles.items():
            if naming.is_root(role):
                labels[name] += " squared"
            if naming.sign(role) < 0:
                labels[name] = f"-{labels[name]}"
        taken = ", ".join(name if name == label else f"{name} = {label}" for name, label in labels.items())
        log.info("Read %s: %s%s", path, taken, f"; left out {listing(unused, 8)}" if unused else "")
        if naming.remark:
            log.info("%s", naming.remark)
        if self.domain.axisymmetric:
            log.info("The flow is axisymmetric: x is the radius, and y runs along the axis.")
        name = split_unit(labels.get("phi", ""))[0]
        if "phi" not in naming.stated and name.lower() in COMSOL_FLUID_2:
            log.info("%s is 1 in COMSOL's fluid 2. If that is the liquid, give --field phi=1-%s.", name, name)
        if ("u" in labels) != ("v" in labels):
            log.warning("%s has only one of u and v. Check that it is a velocity.", path)

    def finish(self) -> None:
        """Check the times that were loaded as a whole, and say what was taken as what."""
        if self._fastest["w"] <= NO_CROSS_FLOW * max(self._fastest.values()):
            self._roles.pop("w", None)
        if not self.source.ours and not self.request.positions_only:
            if not self._fills_a_plane and not self.request.allow_line:
                raise InputError(
                    f"{self.request.path} is a 1D result: its nodes lie on a line. Export a 2D region."
                )
            self._say_what_was_read()
        self.phase.settle()
        self._missing.report()
        if self._merged_repeats:
            log.warning("Repeated nodes or times were merged.")
