import json
import shutil

import av
import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

import rgbtfuse
from rgbtfuse.media.images import read_image
from rgbtfuse.workflows.fuse import fuse_files
from tests.media.clips import number_of, numbered, read_clip, texture, write_clip, write_folder


def heat(seed=0):
    return texture(100 + seed)[..., 0]


def counts(seed=0):
    return heat(seed).astype(np.uint16) * 2 + 7000


def recorded(path):
    with Image.open(path) as image:
        return json.loads(image.info["Description"])["settings"]


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A working folder with two stills, and two folders of five frames."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RGBTFUSE_THREADS", "2")
    write_folder(tmp_path / "v", [f"VIS{n}.png" for n in range(8, 13)], texture)
    write_folder(tmp_path / "i", [f"IR{n}.png" for n in range(8, 13)], heat)
    shutil.copy("v/VIS8.png", "a.png")
    shutil.copy("i/IR8.png", "b.png")
    return tmp_path


def test_stills_equal_the_library_and_record_their_settings(cli, here):
    done = cli("fuse", "a.png", "b.png", "v/VIS9.png", "-o", "新/out.png", "--levels", 3)
    assert (done.returncode, done.stdout) == (0, "")
    assert np.array_equal(read_image("新/out.png"), rgbtfuse.fuse(texture(), heat(), texture(1), levels=3))
    assert recorded("新/out.png").items() >= {"precision": "exact", "stride": 1, "levels": 3}.items()


def test_a_format_without_a_place_for_settings_gets_a_file_beside_it(cli, here):
    assert cli("fuse", "a.png", "b.png", "-o", "out.bmp").returncode == 0
    assert json.loads((here / "out.bmp.json").read_text())["settings"]["precision"] == "exact"


def test_two_16_bit_scans_are_treated_alike(cli, here):
    cv2.imwrite("one.png", counts(0))
    cv2.imwrite("two.tif", counts(1))
    assert cli("fuse", "one.png", "two.tif", "-o", "out.png").returncode == 0
    assert read_image("out.png").dtype == np.uint16
    assert np.array_equal(read_image("out.png"), rgbtfuse.fuse(counts(0), counts(1), thermal_gain="off"))


@pytest.mark.parametrize(
    "raw", [counts, lambda seed: np.float32(heat(seed) / 9 + 12)], ids=["counts", "degrees"]
)
@pytest.mark.parametrize("output", ["still.png", "stills", "frames", "video.mp4"])
def test_raw_thermal_gets_its_gain_on_every_path(cli, here, raw, output):
    write_folder(here / "grey", ["1.png", "2.png"], lambda _: np.full((48, 64), 100, np.uint8))
    write_folder(here / "raw", ["1.tif", "2.tif"], lambda _: raw(0))
    sources = ("grey/1.png", "raw/1.tif") if output == "still.png" else ("grey", "raw")
    assert cli("fuse", *sources, "-o", output, *["--stream"] * (output == "frames")).returncode == 0
    if output == "video.mp4":
        fused = read_clip(output)[1][1][..., 0]
    else:
        fused = read_image(output if "." in output else f"{output}/2.png")
    assert fused.std() > 25
    assert np.corrcoef(fused.ravel(), heat().ravel())[0, 1] > 0.9


def test_folders_are_stills_unless_asked_and_print_their_settings(cli, here):
    done = cli("fuse", "v", "i", "-o", "out")
    assert "stride 1" in done.stderr
    assert np.array_equal(read_image("out/VIS10.png"), rgbtfuse.fuse(texture(2), heat(2)))
    assert "stride 4" in cli("fuse", "v", "i", "-o", "frames", "--stream").stderr
    assert np.array_equal(read_image("frames/VIS10.png"), rgbtfuse.Fuser()(texture(2), heat(2)))
    assert recorded("frames/VIS10.png")["precision"] == "fast"
    assert len(list((here / "frames").iterdir())) == 5


@pytest.mark.parametrize("stream", [[], ["--stream"]])
def test_folder_to_folder_needs_order_and_names_to_agree(cli, here, stream):
    (here / "i/IR8.png").rename("i/IR13.png")
    refused = cli("fuse", "v", "i", "-o", "out", *stream)
    assert refused.returncode == 2
    assert "VIS8.png" in refused.stderr
    assert not (here / "out").exists()
    fuse = rgbtfuse.Fuser() if stream else rgbtfuse.fuse
    for pair, partner, total in (("name", 1, 4), ("order", 2, 5)):
        assert cli("fuse", "v", "i", "-o", pair, "--pair", pair, *stream).returncode == 0
        assert np.array_equal(read_image(f"{pair}/VIS9.png"), fuse(texture(1), heat(partner)))
        assert len(list((here / pair).iterdir())) == total
    assert cli("fuse", "v", "i", "-o", "out.mp4", "--fps", 10).returncode == 0
    assert [time for time, _ in read_clip("out.mp4")] == pytest.approx([0, 0.1, 0.2, 0.3, 0.4])


def test_video_to_video_keeps_frames_and_times(here):
    times = [0, 0.04, 0.1, 0.3, 0.34, 0.38]
    clip = write_clip(here / "in.mp4", map(numbered, range(6)), times=times)
    reports = []
    assert fuse_files([clip, clip], "out.mp4", progress=lambda *report: reports.append(report)).frames == 6
    assert [(round(time, 3), number_of(image)) for time, image in read_clip("out.mp4")] == [
        *zip(times, range(6), strict=True)
    ]
    assert reports[-1] == (6, 6)
    with av.open("out.mp4") as container:
        assert json.loads(container.metadata["comment"])["settings"]["precision"] == "fast"
    fuse_files([clip, clip], "frames")
    assert [number_of(read_image(path)) for path in sorted((here / "frames").iterdir())] == list(range(6))


@pytest.mark.parametrize("output", ["out.png", "out.mp4"])
def test_a_rig_brings_two_sizes_together(cli, here, output):
    cv2.imwrite("small.png", heat()[::2, ::2])
    refused = cli("fuse", "a.png", "small.png", "-o", output)
    assert all(text in refused.stderr for text in ("a.png", "small.png", "64 x 48", "32 x 24"))
    rgbtfuse.Rig(np.diag([2.0, 2, 1])).save("rig.yaml")
    assert cli("fuse", "a.png", "small.png", "-o", output, "--rig", "rig.yaml").returncode == 0


def test_false_colour_is_refused_in_a_stream_only(cli, here):
    cv2.imwrite("iron.png", cv2.applyColorMap(heat(), cv2.COLORMAP_INFERNO))
    assert cli("fuse", "a.png", "iron.png", "-o", "out.png").returncode == 0
    refused = cli("fuse", "a.png", "iron.png", "-o", "out.mp4")
    assert "iron.png: The thermal frame is in false colour" in refused.stderr


def test_one_bad_still_is_named_and_the_rest_are_written(cli, here):
    (here / "i/IR10.png").write_bytes((here / "b.png").read_bytes()[:500])
    done = cli("fuse", "v", "i", "-o", "out")
    assert done.returncode == 2
    assert "IR10.png is damaged" in done.stderr
    assert sorted(path.stem for path in (here / "out").iterdir()) == ["VIS11", "VIS12", "VIS8", "VIS9"]


@pytest.mark.parametrize("output", [["out.mp4"], ["out", "--stream"]])
@pytest.mark.parametrize("fault", ["cut", "size", "nan"])
def test_a_bad_frame_leaves_no_part_of_a_sequence(cli, here, output, fault):
    frames = write_folder(here / "raw", [f"IR{n}.tif" for n in range(8, 13)], lambda n: np.float32(heat(n)))
    pixels = np.float32(heat()[:40] if fault == "size" else heat())
    pixels[3, 3] = np.nan if fault == "nan" else 0
    tifffile.imwrite(bad := frames / "IR11.tif", pixels)
    if fault == "cut":
        bad.write_bytes(bad.read_bytes()[:5000])
    before = {path for path in here.rglob("*") if path.is_file()}
    done = cli("fuse", "v", "raw", "-o", *output)
    assert done.returncode == 2
    assert "IR11.tif" in done.stderr
    assert {path for path in here.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.png gone.png -o out.png", "gone.png: there is no such file"),
        ("a.png -o out.png", "is one source"),
        ("a.png i -o out", "different kinds"),
        ("a.png b.png -o out.gif", "out.gif is not the name of an image"),
        ("a.png b.png -o b.png --overwrite", "b.png is an input"),
        ("a.png b.png -o link.png --overwrite", "link.png is an input"),
        ("a.png b.png -o v/VIS9.png", "VIS9.png exists"),
        ("a.png b.png -o a.png/out.png", "Cannot write a.png/out.png"),
        ("a.png b.png -o out.png --levels 9", "levels cannot be"),
        ("a.png b.png -o out.png --config typo.yaml", "Did you mean 'levels'"),
        ("a.png b.png -o out.png --rig typo.yaml", "typo.yaml"),
        ("a.png b.png -o out.png --projection a.png", "a.png"),
        ("v i -o v --overwrite", "v is an input"),
        ("v i -o i/../i --stream --overwrite", "is an input"),
        ("v i -o out.png", "cannot hold several images"),
        ("v i -o out.webm", "End it in .mp4"),
        ("v i v -o out.mp4", "two sources"),
        ("v empty -o out", "empty holds no images"),
        ("typo.yaml typo.yaml -o out.mp4", "typo.yaml"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(cli, here, arguments, message):
    (here / "typo.yaml").write_text("levles: 2")
    (here / "link.png").symlink_to("a.png")
    (here / "empty").mkdir()
    before = {path: path.is_file() and path.read_bytes() for path in here.rglob("*")}
    done = cli("fuse", *arguments.split())
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr
    assert {path: path.is_file() and path.read_bytes() for path in here.rglob("*")} == before


@pytest.fixture
def benchmark(here):
    for name in ("car", "walk.2"):
        shutil.copytree("v", here / "set" / name / "visible")
        shutil.copytree("i", here / "set" / name / "infrared")
        (here / "set" / name / "infrared.txt").write_text("1,1,9,9\n" * 5)
    return here / "set"


def test_a_benchmark_gives_a_video_for_each_sequence(cli, benchmark):
    assert cli("fuse", "set", "-o", "out", "--workers", 1).returncode == 0
    assert cli("fuse", "set/car", "-o", "car.mp4").returncode == 0
    assert len(read_clip("out/walk.2.mp4")) == 5
    assert np.array_equal(read_clip("out/car.mp4")[4][1], read_clip("car.mp4")[4][1])
    assert "cannot hold the 2 sequences" in cli("fuse", "set", "-o", "all.mp4").stderr


def test_two_folders_of_videos_pair_by_name_on_processes(here):
    for name, first in (("day", 0), ("night", 50)):
        for folder in ("rgb", "lwir"):
            (here / folder).mkdir(exist_ok=True)
            write_clip(here / folder / f"{name}_{folder}.mp4", map(numbered, range(first, first + 3)))
    assert fuse_files(["rgb", "lwir"], "out", workers=2).frames == 6
    assert [number_of(image) for _, image in read_clip("out/night_rgb.mp4")] == [50, 51, 52]


def test_a_cluster_gives_the_local_result(cli, benchmark, tmp_path_factory, monkeypatch):
    distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
    fuse_files(["set"], "local", workers=1, format="png")
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        monkeypatch.chdir(benchmark.parent)
        done = cli("fuse", "set", "-o", "remote", "--format", "png", "--scheduler", cluster.scheduler_address)
    assert done.returncode == 0
    local, remote = (
        [p.read_bytes() for p in sorted(benchmark.parent.glob(f"{k}/*/*"))] for k in ("local", "remote")
    )
    assert len(local) == 10
    assert local == remote


def test_real_raw_files_fuse_to_pictures_with_contrast(cli, shared, here):
    wild = shared / "data/wild"
    paths = [*wild.glob("16bit/**/*.tif*"), *wild.glob("flir_rjpeg/*"), *wild.glob("unregistered/*_ir16.png")]
    assert len(paths) == 13
    for path in paths:
        cv2.imwrite("flat.png", np.full(read_image(path).shape, 128, np.uint8))
        assert cli("fuse", "flat.png", path, "-o", "out.png", "--overwrite", "--stride", 8).returncode == 0
        assert np.ptp(np.percentile(read_image("out.png"), [0.5, 99.5])) > 100
