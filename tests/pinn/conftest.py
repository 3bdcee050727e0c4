import numpy as np
import pytest

import bubbletool
from bubbletool.flow.dataset import make_fields
from bubbletool.runtime import Hardware, start_tensorflow

start_tensorflow(Hardware("cpu"))

UNITS = {"x": "m", "y": "m", "time": "s", "u": "m/s", "v": "m/s", "p": "Pa"}
QUICK = {"width": 24, "depth": 2, "adam_steps": 400, "batch_size": 128}


def exact(x, y, t):
    """A bubble carried through a row of vortices, with its stream function and vorticity."""
    phase = 2 * (x - 0.5 * t)
    psi = 0.5 * y + 0.1 * np.sin(phase) * np.sin(3 * y)
    return {
        "u": 0.5 + 0.3 * np.sin(phase) * np.cos(3 * y),
        "v": -0.2 * np.cos(phase) * np.sin(3 * y),
        "p": 1000 - 5 * x + np.cos(phase) * y,
        "phi": 1 / (1 + np.exp((np.hypot(x - 0.6 - 0.5 * t, y - 0.5) - 0.3) / 0.06)),
        "psi": psi,
        "vorticity": 1.3 * np.sin(phase) * np.sin(3 * y),
    }


def vortex_flow(nodes=300, times=6, seed=0, names=("u", "v", "p", "phi")):
    x, y = np.random.default_rng(seed).uniform([0, 0], [2, 1], (nodes, 2)).T
    t = np.linspace(0, 1, times)
    values = exact(x, y, t[:, None])
    return make_fields(x, y, t, {name: values[name] for name in names}, units=UNITS)


@pytest.fixture(scope="session")
def flow():
    return vortex_flow


@pytest.fixture(scope="session")
def train():
    """Train at a size that takes a second or two, and without the spline, which would hide a bad network."""
    return lambda fields, output=None, **options: bubbletool.train_pinn(
        fields, output, **(QUICK | {"correction": False} | options)
    )


@pytest.fixture(scope="session")
def quick_flags():
    return [f"--{name.replace('_', '-')}={value}" for name, value in QUICK.items()] + ["--no-correction"]


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory, train):
    folder = tmp_path_factory.mktemp("trained") / "run"
    train(vortex_flow(), folder, adam_steps=1500, width=32, lbfgs_steps=40)
    return folder
