import gc
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import rgbtfuse
from rgbtfuse import InputError, RgbtfuseError
from tests.tracking.scenes import follow, moving_target

PROGRAM = Path(__file__).with_name("trax_program.py")

pytestmark = pytest.mark.skipif(os.name != "posix", reason="TraX programs need Linux or macOS")


def register(folder, mode, **keys):
    keys = {"protocol": "trax", "command": f'"{sys.executable}" "{PROGRAM}"', "timeout": 120} | keys
    lines = ["[outside]", "label = Outside", f"env_MODE = {mode}", f"env_NOTES = {folder}"]
    (folder / "trackers.ini").write_text("\r\n".join(lines + [f"{key} = {keys[key]}" for key in keys]))
    return f"{folder / 'trackers.ini'}:outside"


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def assert_nothing_left(folder):
    def gone():
        pids = ",".join((folder / "pids").read_text().split())
        states = subprocess.run(["ps", "-o", "stat=", "-p", pids], capture_output=True, text=True).stdout
        return all(state.startswith("Z") for state in states.split())

    eventually(gone)
    assert not Path((folder / "folder").read_text()).exists()


@pytest.mark.parametrize("mode", ["path", "memory", "polygon", "mask"])
def test_a_program_gets_the_fused_frames(tmp_path, mode):
    with rgbtfuse.create_tracker(register(tmp_path, mode, arg_speed="high"), method="average") as tracker:
        results, boxes = follow(tracker)
        assert "environment" not in tracker.settings
    assert [result.box for result in results] == boxes
    assert results[-1].confidence == 0.75
    *_, (visible, thermal, _) = moving_target(6)
    fused = rgbtfuse.Fuser(method="average")(visible, thermal)
    np.testing.assert_array_equal(np.load(tmp_path / "last.npy"), fused[..., ::-1])
    assert (tmp_path / "arguments").read_text() == "high"
    assert_nothing_left(tmp_path)


def test_a_python_module_restarts_on_init_and_ends_with_its_tracker(tmp_path):
    name = register(tmp_path, "path", protocol="traxpython", command=PROGRAM.stem, paths=PROGRAM.parent)
    tracker = rgbtfuse.create_tracker(name, input="visible")
    assert follow(tracker) == follow(tracker)
    del tracker
    gc.collect()
    assert len((tmp_path / "pids").read_text().splitlines()) == 2
    assert_nothing_left(tmp_path)


@pytest.mark.parametrize(
    ("mode", "message"),
    [
        ("dies", "outside stopped with exit status 3. Its last output: out of memory"),
        ("dies-at-once", "outside stopped with exit status 1. Its last output: no licence"),
        ("two-channels", "must take one channel"),
    ],
)
def test_a_failing_program_is_named_and_leaves_nothing(tmp_path, mode, message):
    tracker = rgbtfuse.create_tracker(register(tmp_path, mode), input="visible")
    with pytest.raises(RgbtfuseError, match=message):
        follow(tracker)
    assert_nothing_left(tmp_path)


def test_a_hanging_program_is_ended(tmp_path):
    tracker = rgbtfuse.create_tracker(register(tmp_path, "hangs"), input="visible")
    visible, thermal, box = next(moving_target(1))
    tracker.init(visible, thermal, box)
    tracker._method._session._timeout = 0.3  # only now, so that a slow start cannot fail the test
    with pytest.raises(RgbtfuseError, match="did not answer within its timeout"):
        tracker.update(visible, thermal)
    assert_nothing_left(tmp_path)
    with pytest.raises(RgbtfuseError, match="Call init again"):
        tracker.update(visible, thermal)


def test_a_program_that_never_speaks_times_out(tmp_path):
    tracker = rgbtfuse.create_tracker(register(tmp_path, "", command="sleep 300", timeout=0.3), "visible")
    with pytest.raises(RgbtfuseError, match=r"timeout of 0\.3 s"):
        follow(tracker)


def test_a_hanging_program_does_not_outlive_a_killed_parent(tmp_path):
    script = (
        "import sys, rgbtfuse; from tests.tracking.scenes import follow;"
        "follow(rgbtfuse.create_tracker(sys.argv[1], 'visible'))"
    )
    command = [sys.executable, "-c", script, register(tmp_path, "hangs")]
    with subprocess.Popen(command, cwd=PROGRAM.parents[2]) as parent:
        try:
            eventually((tmp_path / "hanging").exists)
        finally:
            parent.kill()
    assert_nothing_left(tmp_path)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"command": "no-such-program"}, "no-such-program, which is not an executable"),
        ({"command": '"unclosed'}, "trackers.ini"),
        ({"command": ""}, "setting command"),
        ({"protocol": "smoke"}, "setting protocol"),
        ({"timeout": "soon"}, "setting timeout"),
        ({"label": "Twice"}, "not a registry"),
    ],
)
def test_a_bad_registry_is_refused(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        rgbtfuse.create_tracker(register(tmp_path, "", **keys))


def test_programs_are_listed_and_suggested(tmp_path, cli):
    name = register(tmp_path, "path")
    assert name in cli("trackers", tmp_path / "trackers.ini").stdout
    with pytest.raises(InputError, match="Did you mean 'outside'"):
        rgbtfuse.create_tracker(name[:-1])
