import errno
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import bubbletool
from bubbletool.checkpoints import Checkpoints
from bubbletool.flow.dataset import verdict_of
from bubbletool.outputs import sole_writer
from bubbletool.pinn.training.loop import Trainer


@pytest.fixture
def data(flow, tmp_path):
    return bubbletool.write_fields(flow(names=("p",)), tmp_path / "flow.nc")


def interrupt_in(monkeypatch, stage):
    """Checkpoint after every round, and stop after the second checkpoint of that stage."""
    save, seen = Trainer.save, []

    def saving(trainer):
        save(trainer)
        seen.append(trainer.record.stage)
        if seen.count(stage) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoints, "due", True)
    monkeypatch.setattr(Trainer, "save", saving)


def interrupted(train, data, folder, stage=0, **options):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_in(patch, stage)
        train(data, folder, **options)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if "checkpoint" not in path.name}


def test_a_run_broken_in_every_stage_ends_as_an_unbroken_one(train, data, tmp_path):
    options = {"lbfgs_steps": 70, "patience": 5}
    for stage in range(3):
        interrupted(train, data, tmp_path / "run", stage, **options)
        assert not (tmp_path / "run/metrics.json").exists()
    resumed, whole = train(data, tmp_path / "run", **options), train(data, **options)
    np.testing.assert_array_equal(resumed.weights["weights"], whole.weights["weights"])
    assert resumed.history.equals(whole.history) and resumed.metrics["mae"] == whole.metrics["mae"]
    assert not list(tmp_path.glob("run/checkpoint*"))


def test_signals_end_the_command_unfinished_and_it_goes_on(train, data, tmp_path, quick_flags, cli):
    arguments = ["train-pinn", data, "-o", tmp_path / "run", *quick_flags, "--adam-steps=4000"]
    eager = "from bubbletool import checkpoints, cli; checkpoints.Checkpoints.due = True; cli.main()"
    checkpoint = tmp_path / "run/checkpoint.npz"
    for number in (signal.SIGTERM, signal.SIGKILL):
        started = time.time()
        job = subprocess.Popen(
            [sys.executable, "-c", eager, *map(str, arguments)], stderr=subprocess.PIPE, text=True
        )
        while job.poll() is None and not any(
            p.stat().st_mtime > started for p in tmp_path.glob("run/*.earlier.npz")
        ):
            time.sleep(0.01)
        job.send_signal(number)
        log = job.communicate()[1]
        assert job.returncode != 0 and not checkpoint.with_name("metrics.json").exists()
        assert all(
            line.startswith(("Device", "Networks", "Going on", "Adam")) for line in log.splitlines()
        ), log
    assert "Going on from the checkpoint" in cli(*arguments).err
    whole = train(data, adam_steps=4000)
    np.testing.assert_array_equal(
        bubbletool.load_run(tmp_path / "run").weights["weights"], whole.weights["weights"]
    )
    assert not list(tmp_path.rglob(".partial*"))


def test_changed_data_or_settings_are_never_mixed_in(train, flow, data, tmp_path):
    interrupted(train, data, tmp_path / "run")
    with pytest.raises(bubbletool.InputError, match="differs in: seed"):
        train(data, tmp_path / "run", seed=1)
    with pytest.raises(bubbletool.InputError, match="differs in: data"):
        train(flow(seed=1, names=("p",)), tmp_path / "run")
    assert train(data, tmp_path / "run", seed=1, restart=True).description["settings"]["seed"] == 1


def test_a_damaged_checkpoint_falls_back_on_the_one_before(train, data, tmp_path, caplog):
    interrupted(train, data, tmp_path / "run")
    checkpoint = tmp_path / "run/checkpoint.npz"
    checkpoint.write_bytes(checkpoint.read_bytes()[:5000])
    assert train(data, tmp_path / "run").metrics["mae"] == train(data).metrics["mae"]
    assert "damaged" in caplog.text


def fail_with(error):
    def failing(*arguments, **keywords):
        raise error

    return failing


def test_failures_leave_an_earlier_run_whole(train, data, tmp_path, cli, quick_flags, monkeypatch):
    folder = tmp_path / "run"
    train(data, folder)
    (folder / "notes.txt").write_text("mine")
    before = contents(folder)
    again = ["train-pinn", data, "-o", folder, *quick_flags, "--seed=1", "--restart"]
    assert "not finite" in cli(*again, "--learning-rate=1e30", "--loss=squared", status=1).err
    with sole_writer(folder):
        assert "Another job" in cli(*again, status=2).err
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "run", fail_with(tf.errors.ResourceExhaustedError(None, None, "OOM")))
        assert "Out of memory" in cli(*again, status=1).err
    with monkeypatch.context() as patch:
        patch.setattr(np, "savez_compressed", fail_with(OSError(errno.ENOSPC, "No space left on device")))
        assert "No space left" in cli(*again, status=1).err
    assert contents(folder) == before
    assert "Going on" in cli(*again[:-1]).err
    assert (
        contents(folder)["weights.npz"] != before["weights.npz"] and contents(folder)["notes.txt"] == b"mine"
    )
    assert "already holds the result" in cli(*again[:-1]).err


def test_a_wrong_output_is_found_before_the_work(data, tmp_path, cli):
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis/history.csv").write_text("mine")
    for output, message in [
        ("thesis", "--overwrite"),
        ("flow.nc/run", "Cannot write"),
        ("flow.nc", "is an input"),
    ]:
        outcome = cli("train-pinn", data, "-o", tmp_path / output, status=2)
        assert message in outcome.err and "Device" not in outcome.err


def test_a_time_budget_ends_cleanly_with_a_trained_model(train, data):
    run = train(data, adam_steps=10**7, lbfgs_steps=10**6, max_time="5s")
    assert run.metrics["stages"][0]["reason"] == "the time budget is spent"
    assert run.metrics["mae"]["p"] < 0.1


FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_a_run_and_fields_of_format_version_1_open():
    stored = bubbletool.read_fields(FIXTURES / "fields-v1.nc")
    predicted = bubbletool.predict(FIXTURES / "run-v1", like=stored, psi=True)
    assert list(stored) == ["u", "v", "p", "phi", "psi"] and stored["p"].attrs["units"] == "Pa"
    for name in stored:
        np.testing.assert_allclose(predicted[name], stored[name], atol=1e-4)


def test_a_run_of_format_version_1_has_no_intervals():
    with pytest.raises(bubbletool.InputError, match="Train again"):
        bubbletool.predict(FIXTURES / "run-v1", error=True)


@pytest.mark.parametrize("name", ["run-v2", "run-v2-inferred"])
def test_runs_of_format_version_2_keep_their_predictions(name):
    stored = pd.read_csv(FIXTURES / f"{name}.csv")
    predicted = bubbletool.predict(FIXTURES / name, grid="6x4", time=[0.4], error=True, despite_verdict=True)
    assert list(predicted) == list(stored) and "p_high" in stored
    np.testing.assert_allclose(predicted.to_array()[:, 0].T, stored, rtol=1e-3, atol=1e-4)


def test_an_earlier_run_that_said_not_to_trust_p_gives_none():
    assert bubbletool.load_run(FIXTURES / "run-v2").verdict.sound
    doubted = FIXTURES / "run-v2-inferred"
    assert bubbletool.load_run(doubted).verdict.doubted_fields == ["p"]
    left = bubbletool.predict(doubted, grid="6x4", error=True)
    assert "u_high" in left and not {"p", "p_high"} & set(left) and verdict_of(left).sound
    assert verdict_of(bubbletool.predict(doubted, grid="6x4", despite_verdict=True)).doubted_fields == ["p"]


def test_a_run_of_a_later_format_or_with_a_pickle_is_refused(run_folder, tmp_path):
    for path in run_folder.iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    np.savez(tmp_path / "weights.npz", weights=np.array([{}], object))
    with pytest.raises(bubbletool.InputError, match="damaged"):
        bubbletool.load_run(tmp_path)
    (tmp_path / "settings.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(bubbletool.InputError, match="Upgrade"):
        bubbletool.load_run(tmp_path)
