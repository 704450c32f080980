import errno
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rgbtfuse import InputError
from rgbtfuse.cli.app import COMMANDS
from rgbtfuse.core.files import write_file, writing
from rgbtfuse.core.parallel import map_threads
from rgbtfuse.core.settings import read_yaml
from rgbtfuse.fusion.stills import Fusion


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_a_full_disk_keeps_the_old_file(tmp_path):
    def fill(path):
        with writing(path, overwrite=True) as partial:
            partial.write_text("half")
            raise OSError(errno.ENOSPC, "No space left on device")

    write_file(tmp_path / "out.txt", "old", overwrite=False)
    with pytest.raises(InputError, match=r"out\.txt: No space left"):
        fill(tmp_path / "out.txt")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_an_input_is_never_replaced_even_through_a_link(tmp_path):
    (tmp_path / "in").write_text("kept")
    (tmp_path / "link").symlink_to(tmp_path / "in")
    with pytest.raises(InputError, match="is an input"):
        write_file(tmp_path / "in", "lost", overwrite=True, inputs=[tmp_path / "link"])


@pytest.mark.parametrize(
    "text",
    [
        "levels: 3\nnorm: l1\nthermal_gain: 'off'\nbase_weights: [0.3, 0.7]\n",
        "\ufeff# mine\r\nLevels: 3\r\n\r\nNorm: L1\r\nThermal-Gain: off\r\nbase weights: 0.3, 0.7\r\n",
        "levels:\t3\nnorm: l1\nthermal_gain: OFF\nbase_weights: 0.3 0.7",
        '{"levels": "3", "norm": "l1", "thermal_gain": false, "base_weights": [0.3, 0.7]}',
    ],
)
def test_settings_as_people_save_them(tmp_path, text):
    (tmp_path / "mine.yaml").write_bytes(text.encode())
    expected = Fusion({"levels": 3, "norm": "l1", "thermal_gain": "off", "base_weights": (0.3, 0.7)})
    assert Fusion(read_yaml(tmp_path / "mine.yaml")).settings == expected.settings


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no settings"),
        ("levels: [", "not valid YAML"),
        ("levels: 2\nLevels: 3", "levels twice"),
        ("levels: 2\nlevels: 3", "levels twice"),
        ("levels: !!python/name:os.getcwd", "not valid YAML"),
    ],
)
def test_unclear_settings_files_are_refused(tmp_path, text, cause):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=f"mine.yaml.*{cause}"):
        read_yaml(tmp_path / "mine.yaml")


@given(st.lists(st.sampled_from([*"\n\t:-[]{},&*!?'3 ", "levels", "norm", ": ", "base_weights", ".nan"])))
def test_any_settings_file_gives_settings_or_a_message(tmp_path_factory, pieces):
    path = tmp_path_factory.mktemp("settings") / "mine.yaml"
    path.write_text("".join(pieces))
    try:
        outcome = Fusion(read_yaml(path)).settings
    except InputError as error:
        outcome = str(error)
    assert outcome


def test_threads_keep_order_and_pass_errors_on(monkeypatch):
    monkeypatch.setenv("RGBTFUSE_THREADS", "3")
    assert map_threads(lambda n: sum(map_threads(abs, range(n))), range(5)) == [0, 0, 1, 3, 6]
    with pytest.raises(ZeroDivisionError):
        map_threads(lambda n: 1 / n, range(-20, 20))


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_explains_itself(cli, command):
    result = cli(command, "--help")
    assert result.returncode == 0
    assert COMMANDS[command].split()[0] in result.stdout


def test_help_imports_no_heavy_library():
    imported = python("-X", "importtime", "-m", "rgbtfuse", "--help").stderr.split()
    assert not {"numpy", "numba", "cv2", "pydantic", "rich"} & set(imported)


@pytest.mark.parametrize("use", [("-m", "rgbtfuse", "trackers"), ("-c", "from rgbtfuse import measure")])
def test_a_missing_libgl_gives_the_repair(tmp_path, use):
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file')")
    assert "apt-get install libgl1" in python(*use, PYTHONPATH=str(tmp_path)).stderr


def test_a_cached_kernel_follows_changes_to_what_it_calls(tmp_path):
    header = "from rgbtfuse.core.kernels import kernel, subkernel\n"
    (tmp_path / "outer.py").write_text(f"{header}from .inner import g\n@kernel\ndef f():\n return g()")
    program = f"import rgbtfuse as r; r.__path__ += [{str(tmp_path)!r}]\nfrom rgbtfuse.outer import f"
    for value, compiles in ((1, True), (1, False), (22, True)):
        (tmp_path / "inner.py").write_text(f"{header}@subkernel\ndef g():\n return {value}")
        result = python("-c", f"{program}; print(f())")
        assert (result.stdout.strip(), "Compiling" in result.stderr) == (str(value), compiles)


def test_the_version_is_printed(cli):
    from importlib.metadata import version

    assert cli("--version").stdout == f"rgbtfuse {version('rgbtfuse')}\n"
