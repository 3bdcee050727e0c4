"""The mechanism itself, with a table that has two side files and a folder of pictures."""

import errno
import os
import shutil
import signal
import socket
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bubbletool import InputError, RunError
from bubbletool.checkpoints import resumable
from bubbletool.outputs import Outputs, beside, locks, whole_file

EVERY = ["a.csv", "a_one.txt", "a_two.txt", "pictures/0.txt", "pictures/deep/1.txt"]


def write(home, text, names=("0.txt", "deep/1.txt"), keep=False, during=None, **options):
    with Outputs(**options) as outputs:
        table = outputs.file(home / "a.csv", "bubbles", ["one.txt", "two.txt"])
        folder = outputs.folder(home / "pictures", "labels", names, keep)
        for path in (table, beside(table, "one.txt"), beside(table, "two.txt"), *(folder / n for n in names)):
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        if during:
            during()


def visible(home):
    paths = {path.relative_to(home).as_posix(): path for path in home.rglob("*") if path.is_file()}
    return {name: path.read_text() for name, path in paths.items() if "/." not in f"/{name}"}


def everything(home):
    return {path: path.is_file() and path.read_bytes() for path in home.rglob("*")}


def test_a_repeat_needs_no_flag_even_after_a_copy(tmp_path):
    write(tmp_path / "first", "old")
    shutil.copytree(tmp_path / "first", tmp_path / "copy", copy_function=shutil.copyfile)
    write(tmp_path / "copy", "new")
    assert visible(tmp_path / "copy") == dict.fromkeys(EVERY, "new")
    assert {path.name for path in (tmp_path / "copy").rglob(".*")} == {".a.csv.bubbletool", ".bubbletool"}


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize("written", [False, True])
def test_a_file_that_is_the_users_stops_the_command_before_its_work(tmp_path, name, written):
    if written:
        write(tmp_path, "old")
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("own")
    before = everything(tmp_path)
    with pytest.raises(InputError, match=f"{name}.*--overwrite"):
        write(tmp_path, "new", during=pytest.fail)
    assert everything(tmp_path) == before
    write(tmp_path, "new", overwrite=True)
    assert visible(tmp_path) == dict.fromkeys(EVERY, "new")


def test_an_empty_file_is_replaced_and_permissions_are_kept(tmp_path):
    (tmp_path / "a.csv").touch(mode=0o600)
    write(tmp_path, "old")
    (tmp_path / "a_one.txt").chmod(0o440)
    write(tmp_path, "new")
    assert visible(tmp_path) == dict.fromkeys(EVERY, "new")
    assert [(tmp_path / name).stat().st_mode & 0o777 for name in EVERY[:2]] == [0o600, 0o440]


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS, 524])
def test_a_mount_without_locks_is_written_by_one_job_and_outlives_a_killed_one(tmp_path, monkeypatch, number):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    monkeypatch.setattr(locks, "LEASE", 0.6)
    lease, left = tmp_path / ".a.csv.lease", []

    def second():
        left.append(lease.read_text().replace(socket.gethostname(), "another-node"))
        with pytest.raises(InputError, match="Another job"):
            write(tmp_path, "second")

    write(tmp_path, "first", during=second)
    lease.write_text(left[0])
    write(tmp_path, "requeued")
    assert visible(tmp_path) == dict.fromkeys(EVERY, "requeued")
    assert {path.name for path in tmp_path.rglob(".*")} == {".a.csv.bubbletool", ".bubbletool"}


def test_a_file_that_is_edited_during_the_work_is_kept(tmp_path):
    write(tmp_path, "old")
    with pytest.raises(InputError, match="has changed"):
        write(tmp_path, "new", during=lambda: (tmp_path / "pictures/0.txt").write_text("own"))
    assert visible(tmp_path) == dict.fromkeys(EVERY, "old") | {"pictures/0.txt": "own"}


@given(
    st.lists(st.tuples(st.sets(st.sampled_from("abcd"), min_size=1), st.booleans()), min_size=1, max_size=4)
)
def test_earlier_files_go_unless_they_are_kept(tmp_path_factory, calls):
    home, expected = tmp_path_factory.mktemp("calls"), {}
    for number, (names, keep) in enumerate(calls):
        write(home, str(number), sorted(names), keep)
        expected = (expected if keep else {}) | dict.fromkeys(names, str(number))
    assert visible(home / "pictures") == expected


def test_other_files_stay_where_they_are(tmp_path):
    write(tmp_path, "old")
    folder = tmp_path / "pictures"
    (folder / "deep/notes.txt").write_text("own")
    (folder / "link").symlink_to(tmp_path / "absent")
    inodes = [path.lstat().st_ino for path in (folder, folder / "deep/notes.txt", folder / "link")]
    write(tmp_path, "new", ["2.txt"], overwrite=True)
    assert [path.lstat().st_ino for path in (folder, folder / "deep/notes.txt", folder / "link")] == inodes
    assert set(visible(folder)) == {"2.txt", "deep/notes.txt"}


@pytest.mark.parametrize("name", EVERY)
def test_an_input_is_never_replaced(tmp_path, name):
    write(tmp_path, "old")
    (tmp_path / "link").symlink_to(tmp_path / name)
    with pytest.raises(InputError, match="is an input"):
        write(tmp_path, "new", ["2.txt"], inputs=[tmp_path / "link"], overwrite=True)


@pytest.mark.parametrize(
    "text", ["{", "3", "[1]", '{"files": 1}', "\xff", '{"kind": "labels", "files": {"../a.csv": ""}}']
)
def test_a_damaged_record_vouches_for_nothing(tmp_path, text):
    write(tmp_path, "old")
    (tmp_path / "pictures/.bubbletool").write_text(text, encoding="latin-1")
    with pytest.raises(InputError, match="0.txt exists.*--overwrite"):
        write(tmp_path, "new")
    write(tmp_path, "new", overwrite=True)
    write(tmp_path, "newer")
    assert visible(tmp_path) == dict.fromkeys(EVERY, "newer")


def test_a_second_job_stops_and_leaves_the_first_alone(tmp_path):
    def second():
        with pytest.raises(InputError, match="Another job"):
            write(tmp_path, "second")
        with pytest.raises(InputError, match="Another job"), Outputs() as outputs:
            outputs.folder(tmp_path / "pictures", "labels", [])

    write(tmp_path, "first", during=second)
    assert visible(tmp_path) == dict.fromkeys(EVERY, "first")


def test_a_failure_leaves_no_new_folder(tmp_path):
    with pytest.raises(ZeroDivisionError):
        write(tmp_path / "a/b", "new", during=lambda: 1 / 0)
    assert not everything(tmp_path)


def test_a_link_is_written_through_and_a_loop_is_refused(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "a.csv").symlink_to(tmp_path / "elsewhere/real.csv")
    for text in ("old", "new"):
        write(tmp_path, text)
    assert (tmp_path / "a.csv").is_symlink() and (tmp_path / "elsewhere/real.csv").read_text() == "new"
    (tmp_path / "loop").symlink_to(tmp_path / "loop")
    for claim in (
        lambda o: o.file(tmp_path / "loop", "figure"),
        lambda o: o.folder(tmp_path / "loop", "run", []),
    ):
        with pytest.raises(InputError, match="Cannot write"), Outputs() as outputs:
            claim(outputs)


MOVES = 12  #: five files out, two records, and five files in


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("moves", range(MOVES))
def test_a_failure_at_any_move_puts_everything_back(tmp_path, monkeypatch, moves, failure):
    write(tmp_path, "old")
    before, move, count = everything(tmp_path), shutil.move, iter(range(99))

    def failing(source, target):
        if next(count) == moves:
            raise failure
        move(source, target)

    monkeypatch.setattr(shutil, "move", failing)
    with pytest.raises((RunError, KeyboardInterrupt)):
        write(tmp_path, "new")
    assert everything(tmp_path) == before


KILLER = """
import os, pathlib, runpy, shutil, signal, sys
write, move = runpy.run_path(sys.argv[1])["write"], shutil.move
for moves in range(int(sys.argv[3])):
    home, count = pathlib.Path(sys.argv[2], str(moves)), iter(range(99))
    write(home, "old")
    if not os.fork():
        shutil.move = lambda *pair: os.kill(os.getpid(), 9) if next(count) == moves else move(*pair)
        write(home, "new")
    assert os.wait()[1] == signal.SIGKILL
"""


@pytest.mark.skipif(not hasattr(os, "fork") or not hasattr(signal, "SIGKILL"), reason="needs fork")
def test_a_kill_at_any_move_leaves_no_mixture_and_the_command_can_be_repeated(tmp_path):
    subprocess.run([sys.executable, "-c", KILLER, __file__, tmp_path, str(MOVES)], check=True)
    for home in tmp_path.iterdir():
        left = visible(home)
        assert len(set(left.values())) <= 1 and ("a.csv" not in left or set(left) == set(EVERY))
        write(home, "again")
        assert visible(home) == dict.fromkeys(EVERY, "again") and not list(home.rglob(".partial*"))


def test_checkpoints_outlive_a_failure_and_go_with_the_result(tmp_path):
    def job(finish, **options):
        with Outputs() as outputs:
            draft = outputs.folder(tmp_path / "run", "run", ["metrics.json"])
            checkpoints = resumable(outputs, {"seed": 0}, **options)
            saved = checkpoints.load()
            checkpoints.save({"calls": saved[0]["calls"] + 1 if saved else 1}, {})
            (draft / "metrics.json").write_text(str(checkpoints.load()[0]["calls"]))
            assert finish

    for options in ({}, {"restart": True}, {}):
        with pytest.raises(AssertionError):
            job(False, **options)
    job(True)
    assert visible(tmp_path) == {"run/metrics.json": "3"}


def test_a_job_clears_what_a_kill_left_of_its_checkpoint_and_nothing_else(tmp_path):
    with whole_file(tmp_path / "run/checkpoint.npz") as draft:
        draft.touch()
    draft.parent.mkdir()
    with whole_file(tmp_path / "run/figure.png") as another, Outputs() as outputs:
        outputs.folder(tmp_path / "run", "run", [])
        resumable(outputs, {})
        another.touch()
        assert not draft.parent.exists()
