"""`doctor`: what is installed, and whether it computes correctly on the chosen device."""

import importlib.metadata
import platform
from typing import Any

from bubbletool import __version__
from bubbletool.runtime import Hardware, cpu_allowance, running_on, start_tensorflow
from bubbletool.settings import resolve

PACKAGES = (
    "tensorflow",
    "tensorflow-probability",
    "tf-keras",
    "ai-edge-litert",
    "numpy",
    "scipy",
    "pandas",
    "xarray",
    "numba",
    "opencv-python-headless",
    "scikit-image",
    "matplotlib",
    "pyvista",
)


def versions() -> dict[str, str]:
    found = {"bubbletool": __version__, "Python": platform.python_version(), "system": platform.platform()}
    for name in PACKAGES:
        try:
            found[name] = importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            found[name] = "not installed"
    return found


def self_test(**options: Any) -> dict[str, Any]:
    """The devices, and the result of the self-test on the chosen one. A failure is a RunError."""
    device = start_tensorflow(resolve(Hardware, options))
    from bubbletool.pinn.self_test import check, gpu_names

    gpus = ", ".join(gpu_names()) or "none"
    with running_on(device):
        results = check()
    return {
        "CPU cores allowed": cpu_allowance(),
        "GPUs": gpus,
        "device in use": device.description,
        **results,
    }
