"""The information index of the GPRL paper on the Eulerian grid."""

import numpy as np

from bubbletool.rules.settings import RuleSettings

REACH = 5  #: ranges beyond which a Gaussian weight, 4e-6 of its peak, is left out


def convolve_in_space(local: np.ndarray, spatial_range: float, cell: float, gap: float) -> np.ndarray:
    """GPRL Eq. 2 on a (rows, columns) local index: cells with more perimeter count against a cell."""
    rows, columns = local.shape
    reach = min(int(REACH * spatial_range / cell), max(rows, columns))
    padded, total = np.pad(local, reach), np.zeros_like(local)
    for down, right in np.ndindex(2 * reach + 1, 2 * reach + 1):
        distance = cell * np.hypot(down - reach, right - reach) / spatial_range
        if distance <= REACH:
            other = padded[down : down + rows, right : right + columns]
            total += np.exp(-(distance**2) / 2) * np.where(other <= local, other, -other)
    return total * cell**2 * gap / (spatial_range * np.sqrt(2 * np.pi)) ** 3


def time_weights(temporal_range: float, snapshots: int, spacing: float) -> np.ndarray:
    """The half-Gaussian weight of each snapshot times its time step, the latest first."""
    age = np.arange(snapshots) * spacing
    return np.exp(-((age / temporal_range) ** 2) / 2) / (temporal_range * np.sqrt(2 * np.pi)) * spacing


def ranges(settings: RuleSettings) -> list[tuple[float, float]]:
    """The spatial and temporal range of each link function, the shortest first."""
    return [
        (space, time) for space in sorted(settings.spatial_range) for time in sorted(settings.temporal_range)
    ]


def convolved_indices(local: list[np.ndarray], settings: RuleSettings) -> np.ndarray:
    """(links, rows, columns) spatio-temporal indices from the snapshots' local ones, the latest first."""
    assert settings.gap is not None
    in_space = {
        space: np.stack(
            [convolve_in_space(snapshot, space, settings.cell_size, settings.gap) for snapshot in local]
        )
        for space in settings.spatial_range
    }
    return np.stack(
        [
            np.tensordot(time_weights(time, len(local), settings.spacing), in_space[space], 1)
            for space, time in ranges(settings)
        ]
    )
