"""The processor and the GPU: how many threads to use, and loading TensorFlow onto the chosen device."""

import contextlib
import dataclasses
import gc
import logging
import math
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bubbletool.errors import InputError, RunError
from bubbletool.settings import option
from bubbletool.wording import counted

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Hardware:
    device: str = option("auto", "auto, cpu, gpu or gpu:N.", panel="Hardware")
    threads: int | None = option(
        None, "CPU threads; by default the job's allowance.", low=1, panel="Hardware"
    )


@dataclasses.dataclass(frozen=True)
class Device:
    name: str  #: as TensorFlow spells it, such as "/GPU:0"
    description: str
    threads: int

    @property
    def is_gpu(self) -> bool:
        return "GPU" in self.name


def cpu_allowance() -> int:
    """Cores that this job may use: the least of its affinity, container quota and Slurm allocation."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    with contextlib.suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        limits.append(math.ceil(int(quota) / int(period)))
    for variable in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "OMP_NUM_THREADS"):
        if os.environ.get(variable, "").isdigit():
            limits.append(int(os.environ[variable]))
    return max(1, min(limits))


def listed_gpus() -> list[str]:
    """The GPUs that `nvidia-smi` shows, unless CUDA_VISIBLE_DEVICES hides them all. It loads nothing."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles"):
        return []
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=20).stdout
    except (OSError, subprocess.TimeoutExpired):
        return []
    return re.findall(r"^GPU \d+: (.*?)(?: \(UUID.*)?$", listing, re.MULTILINE)


def unusable_gpu(built_with_cuda: bool) -> str | None:
    """Where TensorFlow sees no GPU and `nvidia-smi` does, the likely reason."""
    gpus = listed_gpus()
    if not gpus:
        return None
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if not built_with_cuda:
        reason = "this build of TensorFlow has no CUDA. Install the one for Linux, under WSL on Windows"
    elif not any(Path(folder, "nvidia", "cudnn").is_dir() for folder in sys.path):
        reason = "CUDA's libraries are not installed. Install them with pip install '.[gpu]'"
    elif visible is not None:
        reason = f"CUDA_VISIBLE_DEVICES is {visible}. Check that it names a GPU of this machine"
    else:
        reason = "CUDA does not load. Update the driver, or set TF_CPP_MIN_LOG_LEVEL=0 to see what fails"
    return f"nvidia-smi shows {gpus[0]}, but TensorFlow cannot use it: {reason}."


_CHATTER = re.compile(
    r"I\d{4} |WARNING: All log messages|To enable the following instructions|Skipping registering GPU"
    r"|.*(Unable to register cu\w+ factory|computation placer already registered|failed call to cuInit)"
    r"|=== Source Location Trace|external/.*cuda_status.cc:\d+$|INFO: Created TensorFlow Lite"
)


@contextlib.contextmanager
def without_chatter() -> Iterator[None]:
    """Filter what TensorFlow's libraries write to descriptor 2 before any logging setting applies."""
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile("w+", errors="replace") as caught:
        os.dup2(caught.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)
            caught.seek(0)
            for line in caught:
                if line.strip() and not _CHATTER.match(line):
                    log.warning("TensorFlow: %s", line.rstrip())


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """Looking for garbage among TensorFlow's modules, as they load, takes a quarter of the time."""
    with contextlib.ExitStack() as afterwards:
        if gc.isenabled():
            gc.disable()
            afterwards.callback(gc.enable)
        yield


def _not_about_retracing(record: logging.LogRecord) -> bool:
    return "triggered tf.function retracing" not in record.getMessage()


def start_tensorflow(hardware: Hardware) -> Device:
    """Load TensorFlow and choose the device. Call it before importing a module that imports TensorFlow."""
    request = re.fullmatch(r"auto|cpu|gpu(?::(\d+))?", hardware.device.lower())
    if not request:
        raise InputError(f"--device is {hardware.device!r}. Choose auto, cpu, gpu or gpu:N.")
    threads = hardware.threads or cpu_allowance()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    with without_chatter(), _without_collection():
        import tensorflow as tf

        gpus = tf.config.list_physical_devices("GPU")
    # Each model has its own compiled functions, which TensorFlow takes for one traced over and over.
    tf.get_logger().addFilter(_not_about_retracing)
    index = int(request[1] or 0)
    if request[0].startswith("gpu") and index >= len(gpus):
        raise InputError(
            f"--device {hardware.device}: TensorFlow sees {len(gpus)} GPUs. Check nvidia-smi and "
            "CUDA_VISIBLE_DEVICES, install CUDA's libraries with pip install '.[gpu]', or use --device cpu."
        )
    use_gpu = bool(gpus) and request[0] != "cpu"
    # These are fixed once TensorFlow has run anything, as it has in a second call from one program.
    with contextlib.suppress(RuntimeError):
        tf.config.set_visible_devices(gpus[index] if use_gpu else [], "GPU")
        if use_gpu:
            tf.config.experimental.set_memory_growth(gpus[index], True)
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        tf.config.threading.set_inter_op_parallelism_threads(threads)
    # TF32 products change a gradient by about 2.5e-4 of its size, which stalls L-BFGS.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    if use_gpu:
        visible = tf.config.get_visible_devices("GPU")
        if gpus[index] not in visible:
            raise InputError(f"This program already uses another device. Start a new one for GPU {index}.")
        model = tf.config.experimental.get_device_details(gpus[index]).get("device_name", "unnamed")
        device = Device(f"/GPU:{visible.index(gpus[index])}", f"GPU {index} ({model})", threads)
    else:
        device = Device("/CPU:0", f"CPU, {counted(threads, 'thread')}", threads)
        if request[0] == "auto" and (reason := unusable_gpu(tf.test.is_built_with_cuda())):
            log.warning("%s", reason)
    log.info("Device: %s", device.description)
    return device


@contextlib.contextmanager
def running_on(device: Device) -> Iterator[None]:
    """Place TensorFlow's work on `device`, and explain it if memory runs out there."""
    import tensorflow as tf

    try:
        with tf.device(device.name):
            yield
    except (tf.errors.ResourceExhaustedError, MemoryError) as error:
        raise RunError(
            f"Out of memory on {device.description}. Use less data or a smaller model, or ask for more "
            "memory: the same command goes on from its last checkpoint."
        ) from error
