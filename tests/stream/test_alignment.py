import contextlib
import http.server
import json
import threading
import time

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rgbtfuse
from benchmarks.warped_pairs import attempt, errors, trials, unregister
from rgbtfuse import InputError
from rgbtfuse.media.images import read_image
from rgbtfuse.stream.alignment_edges import apply
from rgbtfuse.stream.alignment_points import read_points

TRUE = np.array([[1.5, -0.1, 45], [0.1, 1.5, 20], [0, 0, 1]])
SPOTS = np.array([[10, 10], [150, 15], [140, 110], [15, 100], [80, 60], [50, 30], [110, 85]])


def scene(seed=0):
    """Return registered frames of shapes whose brightness says nothing of their heat."""
    random = np.random.default_rng(seed)
    visible, thermal = np.full((240, 320, 3), 120, np.uint8), np.full((240, 320), 120, np.uint8)
    for _ in range(70):
        shape = random.integers(0, (320, 240)) + random.integers(-35, 35, (3, 2))
        for image in (visible, thermal):
            if random.random() < 0.8:
                cv2.fillPoly(image, [shape], random.integers(0, 256, 3).tolist(), cv2.LINE_AA)
    return visible, thermal


def seen_through(matrix, thermal, size=(160, 120)):
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(cv2.GaussianBlur(thermal, (0, 0), 0.7), matrix, size, flags=flags)


def pair(seed=0, matrix=TRUE):
    visible, thermal = scene(seed)
    return visible, seen_through(matrix, thermal)


def miss(rig, true=TRUE, shape=(120, 160)):
    return errors(rig.matrix, true, shape)[1]


def matched(matrix=TRUE, count=7):
    return np.hstack([apply(matrix, SPOTS), SPOTS])[:count]


@pytest.mark.parametrize("seed", range(4))
def test_a_known_warp_comes_back_to_a_fraction_of_a_pixel(seed):
    visible, thermal = scene(seed)
    warped, true = unregister(thermal, np.random.default_rng(seed))
    rig = rgbtfuse.align(visible, warped)
    assert miss(rig, true) < 0.5
    assert 0.5 < rig.confidence <= 1


def test_the_thermal_view_may_be_the_wider():
    visible, thermal = scene()
    rig = rgbtfuse.align(visible[40:190, 70:270], thermal)
    assert miss(rig, np.array([[1, 0, -70], [0, 1, -40], [0, 0, 1.0]]), thermal.shape) < 1


def test_types_and_polarity_do_not_matter():
    visible, thermal = pair()
    assert miss(rgbtfuse.align(visible / 255, 30_000 - thermal.astype(np.uint16))) < 0.5
    assert miss(rgbtfuse.align(visible[..., 1], thermal.astype(np.float32) / 20 + 290)) < 0.5


@pytest.mark.parametrize(
    "change", [[[0, 0, 0], [0, 0.1, 0], [0, 0, 0]], [[0, 0, 0], [0, 0, 0], [5e-4, 0, 0]]]
)
def test_stretch_and_perspective_are_followed(change):
    true = TRUE + change
    assert miss(rgbtfuse.align(*pair(matrix=true)), true) < 1


def test_pairs_too_noisy_alone_succeed_together():
    random = np.random.default_rng(0)
    visibles, thermals = zip(*map(pair, range(8)), strict=True)
    thermals = [thermal + random.normal(0, 220, thermal.shape) for thermal in thermals]
    with pytest.raises(InputError, match="No transform clearly fits"):
        rgbtfuse.align(visibles[0], thermals[0])
    assert miss(rgbtfuse.align(visibles, thermals)) < 2


def doubtful_pairs():
    visible, thermal = pair()
    y, x = np.indices((240, 320))
    board, edge, disc = (x // 20 + y // 20) % 2, x + y > 300, np.hypot(x - 150, y - 110) < 30
    return {
        "unrelated": (visible, pair(1)[1]),
        "mirrored": (visible, thermal[:, ::-1]),
        "upside down": (visible, thermal[::-1, ::-1]),
        "noise": (visible, np.random.default_rng(0).random((120, 160))),
        "blank thermal": (visible, np.full_like(thermal, 7)),
        "blank visible": (np.zeros_like(visible), thermal),
        "tiny": (visible, thermal[:20, :20]),
        "strip": (visible[:40], thermal),
        **{
            name: (pattern.astype(float), seen_through(TRUE, pattern.astype(float)))
            for name, pattern in {
                "chessboard": board,
                "one edge": edge,
                "one disc": disc,
                "ramp": x / 320,
            }.items()
        },
    }


@pytest.mark.parametrize(("visible", "thermal"), doubtful_pairs().values(), ids=doubtful_pairs())
def test_a_doubtful_pair_is_refused(visible, thermal):
    with pytest.raises(InputError, match=r"clearly fits|blank|too small or narrow"):
        rgbtfuse.align(visible, thermal)


def test_frames_that_are_not_pairs_are_refused():
    visible, thermal = pair()
    for visibles, thermals, message in [
        ([visible] * 2, [thermal], "Give pairs"),
        ([], [], "from 1 to 64"),
        ([visible] * 2, [thermal, thermal[1:]], "one size"),
        (visible, np.full(thermal.shape, np.nan), "NaN"),
    ]:
        with pytest.raises(InputError, match=message):
            rgbtfuse.align(visibles, thermals)


def test_real_pairs_come_back_and_unrelated_ones_are_refused(shared):
    cases = list(trials("develop", 1))
    missed = np.array([errors(attempt(a, b), true, b.shape)[0] for _, a, b, true in cases])
    assert np.mean(missed <= 5) >= 0.8
    assert np.nanmax(missed) < 15  # some pairs' own registration is off by 10 pixels
    assert all(attempt(cases[index][1], cases[index - 5][2]) is None for index in range(0, len(cases), 5))


def test_real_rigs(shared):
    folder = shared / "data" / "wild" / "unregistered"
    visible = read_image(folder / "mug_flirone_vis.jpg")
    thermal = read_image(folder / "mug_flirone_ir16.png")
    rig = rgbtfuse.align(visible, thermal)
    # Halving and cropping the visible frame is a second, independent search for the same answer.
    other = rgbtfuse.align(
        cv2.resize(visible[40:, 20:], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), thermal
    )
    assert miss(rig, np.array([[2, 0, 20.5], [0, 2, 40.5], [0, 0, 1]]) @ other.matrix, thermal.shape) < 2
    with pytest.raises(InputError, match="clearly fits"):  # a chessboard, which fits one square on as well
        rgbtfuse.align(read_image(folder / "rgb0000.jpg"), read_image(folder / "thermal0000.jpg"))


BLANK = np.zeros((240, 320), np.uint8), np.zeros((120, 160), np.uint8)


@pytest.mark.parametrize(
    ("model", "count", "change"),
    [
        ("auto", 2, 0),
        ("affine", 3, np.diag([0, 0.2, 0])),
        ("auto", 7, np.diag([0, 0.2, 0])),
        ("homography", 4, np.outer([0, 0, 1], [1e-3, 5e-4, 0])),
        ("auto", 7, np.outer([0, 0, 1], [1e-3, 5e-4, 0])),
    ],
)
def test_points_give_their_transform(model, count, change):
    rig = rgbtfuse.align(*BLANK, points=matched(TRUE + change, count), model=model)
    assert miss(rig, TRUE + change) < 1e-3
    assert rig.confidence == (1 if count == 7 else 0.5)


def test_rough_clicks_keep_the_simple_model():
    rig = rgbtfuse.align(*BLANK, points=matched() + np.random.default_rng(0).normal(0, 0.6, (7, 4)))
    assert miss(rig) < 1.5
    assert rig.matrix[0, 0] == rig.matrix[1, 1]


@pytest.mark.parametrize(
    ("points", "model", "message"),
    [
        (matched() + np.outer(np.arange(7) == 4, [40, 0, 0, 0]), "auto", "misses point 5"),
        (matched(count=1), "auto", "at least 2"),
        (matched(count=3), "homography", "at least 4"),
        (matched()[[0, 0, 0]], "auto", "too close"),
        ([[n, n, n, n] for n in (10, 50, 90)], "affine", "one line"),
        (matched()[:, ::-1], "auto", "outside the"),
        (matched() * np.nan, "auto", "outside the"),
        (matched()[:, :3], "auto", "four numbers"),
        (5, "auto", "four numbers"),
    ],
)
def test_bad_points_are_refused(points, model, message):
    with pytest.raises(InputError, match=message):
        rgbtfuse.align(*BLANK, points=points, model=model)


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2,3,4\n5,6,7,8",
        "\ufeffVisible X,Visible Y,Thermal X,Thermal Y\r\n1.5, 2, 3, 4,\r\n,,,\r\n\r\n5, 6, 7, 8\r\n",
        "x1;y1;x2;y2\n1,5;2;3;4\n5;6;7;8\n",
        "# by eye\n1,5\t2\t3\t4\n5\t6\t7\t8  # the door\n",
        '"1.5" "2" "3" "4"\n5   6 7 8e0',
    ],
)
def test_points_as_people_save_them(tmp_path, text):
    (tmp_path / "points.csv").write_bytes(text.encode())
    assert read_points(tmp_path / "points.csv").tolist() == [[1.5, 2, 3, 4], [5, 6, 7, 8]]


@pytest.mark.parametrize("text", ["1,2,3,4\n5,6,7", "1,2,3,4\nx,y,u,v", "IR_x,IR_y,x,y\n1,2,3,4", "l0,2,3,4"])
def test_an_ambiguous_points_file_is_named(tmp_path, text):
    (tmp_path / "points.csv").write_text(text)
    with pytest.raises(InputError, match=r"points\.csv"):
        read_points(tmp_path / "points.csv")


@given(
    st.lists(
        st.lists(st.sampled_from(["0", "7", "90.5", "-1", "1e999", "nan", "x", ""]), min_size=4, max_size=4)
    ),
    st.sampled_from(",;\t "),
)
def test_any_points_file_gives_a_rig_or_a_message(tmp_path_factory, rows, separator):
    path = tmp_path_factory.mktemp("points") / "points.txt"
    path.write_text("\n".join(separator.join(row) for row in rows))
    try:
        rig = rgbtfuse.align(*BLANK, points=read_points(path))
    except InputError:
        return
    assert np.isfinite(rig.matrix).all()


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, image in zip(("visible", "thermal"), pair(), strict=True):
        cv2.imwrite(f"{name}.png", image)
    return "visible.png", "thermal.png"


def test_the_command_writes_a_rig_that_fuse_takes(cli, files, tmp_path):
    printed = json.loads(cli("align", *files, "-o", "rig.yaml", "--json").stdout)
    rig = rgbtfuse.Rig.load("rig.yaml")
    assert miss(rig) < 0.5
    assert (printed["matrix"], printed["confidence"]) == (rig.matrix.tolist(), rig.confidence)
    overlay = read_image(printed["overlay"])
    assert overlay.shape == (960, 1280, 3)
    assert (overlay == (0, 64, 255)).all(axis=2).any()
    assert cli("fuse", *files, "--rig", "rig.yaml", "-o", "fused.png").returncode == 0
    assert read_image("fused.png").shape == (240, 320, 3)
    assert "--overwrite" in cli("align", *files, "-o", "rig.yaml").stderr


def test_the_command_samples_folders_and_videos(cli, tmp_path):
    for camera, name in enumerate(("visible", "thermal")):
        frames = [pair(seed)[camera] for seed in range(5)]
        (tmp_path / name).mkdir()
        size, codec = frames[0].shape[1::-1], cv2.VideoWriter.fourcc(*"MJPG")
        video = cv2.VideoWriter(str(tmp_path / f"{name}.avi"), codec, 30, size, not camera)
        for index, frame in enumerate(frames):
            cv2.imwrite(str(tmp_path / name / f"{index}.png"), frame)
            video.write(frame)
        video.release()
    for suffix in ("", ".avi"):
        sources, rig = (tmp_path / f"{name}{suffix}" for name in ("visible", "thermal")), tmp_path / "rig.yml"
        assert "from 2 pairs" in cli("align", *sources, "-o", rig, "--pairs", 2, "--overwrite").stdout
        assert miss(rgbtfuse.Rig.load(rig)) < 0.5


def test_the_command_samples_streams(cli, tmp_path):
    frames = dict(zip(("/visible", "/thermal"), pair(), strict=True))

    class MotionJpeg(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            jpeg = cv2.imencode(".jpg", frames[self.path])[1].tobytes()
            part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (
                len(jpeg),
                jpeg,
            )
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace;boundary=frame")
            self.end_headers()
            with contextlib.suppress(OSError):
                while True:
                    self.wfile.write(part)
                    time.sleep(0.02)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), MotionJpeg) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        urls = [f"http://127.0.0.1:{server.server_port}{path}" for path in frames]
        result = cli(
            "align", *urls, "-o", tmp_path / "rig.yaml", "--pairs", 2, "--tolerance", 60, "--timeout", 60
        )
        server.shutdown()
    assert "from 2 pairs" in result.stdout
    assert miss(rgbtfuse.Rig.load(tmp_path / "rig.yaml")) < 0.5


def test_the_command_takes_points(cli, files):
    np.savetxt("points.txt", matched())
    assert cli("align", *files, "-o", "rig.yaml", "--points", "points.txt").returncode == 0
    assert miss(rgbtfuse.Rig.load("rig.yaml")) < 1e-6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["other.png", "-o", "rig.yaml"], "visible.png and other.png: No transform"),
        (["absent.png", "-o", "rig.yaml"], "absent.png"),
        (["thermal.png", "-o", "thermal.png", "--overwrite"], "End it in .yaml"),
        (["thermal.png", "-o", "rig.yaml", "--overlay", "thermal.png", "--overwrite"], "is an input"),
        (["thermal.png", "-o", "rig.yaml", "--model", "afine"], "model"),
    ],
)
def test_the_command_writes_nothing_when_it_refuses(cli, files, tmp_path, arguments, message):
    cv2.imwrite("other.png", pair(1)[1])
    result = cli("align", "visible.png", *arguments)
    assert (result.returncode, message in result.stderr) == (2, True)
    assert len(list(tmp_path.iterdir())) == 3
