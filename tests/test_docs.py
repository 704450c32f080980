import re
import runpy
import shlex
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    return [
        pytest.param(code, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, code in enumerate(re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S))
    ]


@pytest.fixture
def example_files(tmp_path, monkeypatch):
    """Work in a folder with the files that the examples name."""
    random = np.random.default_rng(0)
    visible = cv2.resize(random.integers(0, 256, (15, 20, 3), np.uint8), (320, 240), interpolation=0)
    visible = cv2.GaussianBlur(visible, (0, 0), 1)
    for _ in range(40):
        centre, radius = random.integers(0, (320, 240)).tolist(), int(random.integers(4, 30))
        cv2.circle(visible, centre, radius, random.integers(0, 256, 3).tolist(), -1)
    thermal = 255 - visible[..., [1, 1, 1]]
    for image, still, video in ((visible, "visible.png", "rgb.mp4"), (thermal, "thermal.png", "thermal.mp4")):
        cv2.imwrite(str(tmp_path / still), image)
        with av.open(tmp_path / video, "w") as container:
            stream = container.add_stream("h264", 30, width=320, height=240)
            for shift in range(12):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(image, shift, 1), "bgr24")))
            container.mux(stream.encode())
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("example_files")
@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples_run(code):
    compile(code, "example", "exec")
    if not code.startswith("# needs"):
        Path("example.py").write_text(code, "utf-8")
        assert runpy.run_path("example.py", run_name="__main__")


@pytest.mark.usefixtures("example_files")
@pytest.mark.parametrize("code", blocks("(?:sh|bash|console)"))
def test_commands_run_or_at_least_parse(cli, code):
    for line in code.replace("\\\n", " ").splitlines():
        words = shlex.split(line.removeprefix("$ ").removeprefix("./run ").split("|")[0], comments=True)
        if words[:1] != ["rgbtfuse"]:
            continue
        has_its_inputs = words[2:4] in (["rgb.mp4", "thermal.mp4"], ["visible.png", "thermal.png"])
        needs_more = words[1] == "live" or {"--rig", "--config", "--dictionary", "--projection"} & set(words)
        result = cli(*words[1:]) if has_its_inputs and not needs_more else cli(*words[1:], "--help")
        assert result.returncode == 0, (line, result.stderr)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
