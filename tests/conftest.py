import subprocess
import sys
from pathlib import Path

import hypothesis
import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"

hypothesis.settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and outside references."""
    if not SHARED.is_dir():
        pytest.skip("needs the real data and references in ../shared")
    return SHARED


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command line in this process; the result has returncode, stdout and stderr."""
    from rgbtfuse.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rgbtfuse", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return subprocess.CompletedProcess(arguments, stop.value.code or 0, *capsys.readouterr())

    return run
