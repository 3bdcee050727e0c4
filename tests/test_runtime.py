import os
import sys

import pytest

from bubbletool import runtime

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the stand-in for nvidia-smi is a shell script")


@pytest.fixture(autouse=True)
def nvidia_smi(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: NVIDIA A100 (UUID: GPU-1234)'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_auto_says_why_it_does_not_take_a_gpu_that_is_there(caplog):
    if runtime.start_tensorflow(runtime.Hardware()).is_gpu:
        pytest.skip("TensorFlow has a GPU here")
    assert "nvidia-smi shows NVIDIA A100, but TensorFlow cannot use it" in caplog.text
    caplog.clear()
    runtime.start_tensorflow(runtime.Hardware(device="cpu"))
    assert "nvidia-smi" not in caplog.text


def test_the_reason_follows_what_is_installed(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    assert "has no CUDA" in runtime.unusable_gpu(built_with_cuda=False)
    assert "'.[gpu]'" in runtime.unusable_gpu(built_with_cuda=True)
    (tmp_path / "nvidia/cudnn").mkdir(parents=True)
    assert "driver" in runtime.unusable_gpu(built_with_cuda=True)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert runtime.unusable_gpu(built_with_cuda=True) is None
