import threading

import av
import cv2
import numpy as np
import pytest

from rgbtfuse import InputError
from rgbtfuse.media.frames import open_frames, steady_frames
from rgbtfuse.media.prefetch import prefetch
from rgbtfuse.media.video import VideoWriter
from tests.media.clips import number_of, numbered, read_clip, texture, write_clip

COLOURS = [(30, 60, 200), (200, 120, 20), (40, 190, 60), (0, 0, 0), (255, 255, 255)]
MATRICES = {6: (0.299, 0.114), 1: (0.2126, 0.0722), 9: (0.2627, 0.0593)}  # BT.601, BT.709 and BT.2020
KINDS = [("mp4", "libx264"), ("mp4", "mpeg4"), ("mkv", "libx264"), ("mkv", "ffv1"), ("avi", "mpeg4")]


def ycbcr(bgr, matrix, full):
    (blue, green, red), (kr, kb) = np.divide(bgr, 255), MATRICES[matrix]
    y = kr * red + kb * blue + (1 - kr - kb) * green
    chroma = np.array([(blue - y) / (2 - 2 * kb), (red - y) / (2 - 2 * kr)])
    return np.round([255 * y, *(128 + 255 * chroma)] if full else [16 + 219 * y, *(128 + 224 * chroma)])


def images_of(path):
    return [image for _, image in steady_frames(open_frames(path))]


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("matrix", MATRICES)
def test_the_declared_matrix_and_range_are_used_in_reading(tmp_path, matrix, full):
    def tag(target):
        target = getattr(target, "codec_context", target)
        target.colorspace, target.color_range = matrix, 1 + full
        return target

    planes = [np.repeat(ycbcr(colour, matrix, full), [48 * 64, 24 * 32, 24 * 32]) for colour in COLOURS]
    frames = [tag(av.VideoFrame.from_ndarray(p.astype(np.uint8).reshape(-1, 64), "yuv420p")) for p in planes]
    path = write_clip(tmp_path / "a.mkv", frames, codec="ffv1", prepare=tag)
    assert np.abs([image[20, 20] for image in images_of(path)] - np.array(COLOURS)).max() <= 3


def test_written_video_holds_the_colours_that_it_declares_in_a_form_that_browsers_play(tmp_path):
    with VideoWriter(path := tmp_path / "a.mp4", 25, overwrite=False, description="settings") as writer:
        for colour in np.repeat(COLOURS, 3, axis=0):
            writer.write(np.full((48, 64, 3), colour, np.uint8))
    with av.open(path) as container:
        stream = container.streams.video[0]
        codec = stream.codec_context
        assert (codec.name, codec.pix_fmt, codec.colorspace, codec.color_range) == ("h264", "yuv420p", 6, 1)
        assert (stream.average_rate, stream.frames, container.metadata["comment"]) == (25, 15, "settings")
        samples = [[bytes(plane)[0] for plane in frame.planes] for frame in container.decode(video=0)]
    assert np.abs(samples[::3] - np.array([ycbcr(colour, 6, False) for colour in COLOURS])).max() <= 2
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")


@pytest.mark.parametrize("suffix", [".mp4", ".MKV", ".mov", ".avi"])
@pytest.mark.parametrize(
    ("size", "padded"), [((64, 48), (48, 64)), ((65, 47), (48, 66)), ((66, 50), (50, 66))]
)
def test_every_frame_comes_back_and_odd_sizes_gain_one_pixel(tmp_path, suffix, size, padded):
    with VideoWriter(path := tmp_path / f"a:%d é{suffix}", 30000 / 1001, overwrite=False) as writer:
        for number in range(7):
            writer.write(numbered(number, size)[..., 0])
    images = images_of(path)
    assert [number_of(image) for image in images] == list(range(7))
    assert images[0].shape[:2] == padded
    assert open_frames(path).fps == pytest.approx(29.97, abs=0.01)


def test_a_variable_rate_survives_writing_and_reading(tmp_path):
    times = [0, 0.03, 0.2, 0.21, 0.5, 0.55]
    with VideoWriter(path := tmp_path / "a.mp4", 10, overwrite=False) as writer:
        for number, time in enumerate(times):
            writer.write(numbered(number), 100 + time)
    assert [time for time, _ in read_clip(path)] == pytest.approx(times, abs=1e-3)
    assert [time for time, _ in open_frames(path)] == pytest.approx(times, abs=1e-3)


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotation_is_applied_as_opencv_applies_it(tmp_path, degrees):
    path = write_clip(tmp_path / "a.mp4", [texture()] * 2, prepare=lambda s: s.set_display_rotation(degrees))
    expected = cv2.VideoCapture(str(path)).read()[1]
    assert expected.shape[:2] == ((48, 64) if degrees == 180 else (64, 48))
    assert np.abs(images_of(path)[0].astype(int) - expected).mean() < 3


def test_16_bit_video_keeps_every_bit(tmp_path):
    raw = texture()[..., 0].astype(np.uint16) + 29_000
    path = write_clip(tmp_path / "a.mkv", [raw], codec="ffv1", pix_fmt="gray16le")
    assert np.array_equal(images_of(path), [raw])


@pytest.mark.parametrize(("suffix", "codec"), KINDS)
@pytest.mark.parametrize("fault", ["cut", "zeros", "noise"])
def test_damage_is_an_error_and_never_a_shorter_video(tmp_path, capfd, suffix, codec, fault):
    path = write_clip(tmp_path / f"hurt.{suffix}", [texture(seed) for seed in range(30)], codec=codec)
    assert len(images_of(path)) == 30
    content = path.read_bytes()
    at, length = len(content) // 2, len(content) // 12
    junk = bytes(length) if fault == "zeros" else np.random.default_rng(0).bytes(length)
    path.write_bytes(content[:at] + (b"" if fault == "cut" else junk + content[at + length :]))
    with pytest.raises(InputError, match=r"hurt\.\w+ .*cut short"):
        images_of(path)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_a_longer_sound_track_is_no_damage(tmp_path, suffix):
    def add_sound(stream):
        sound = stream.container.add_stream("aac", 44100)
        samples = av.AudioFrame.from_ndarray(np.zeros((2, 44100), np.float32), "fltp", "stereo")
        samples.sample_rate, samples.pts = 44100, 0
        stream.container.mux([*sound.encode(samples), *sound.encode()])

    path = write_clip(tmp_path / f"a.{suffix}", map(numbered, range(10)), prepare=add_sound)
    assert [number_of(image) for image in images_of(path)] == list(range(10))


@pytest.mark.parametrize(
    ("name", "content"), [("a.mp4", b""), ("a.mp4", b"words" * 99), ("a.txt", b"words\n" * 999)]
)
def test_what_is_not_a_video_is_refused_by_name(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        images_of(tmp_path / name)


def test_a_size_that_changes_is_refused(tmp_path):
    parts = [write_clip(tmp_path / f"{w}.h264", [numbered(0, (w, 48))] * 3).read_bytes() for w in (64, 96)]
    (path := tmp_path / "both.h264").write_bytes(b"".join(parts))
    with pytest.raises(InputError, match=r"frame 3 of .*both\.h264 is 96 x 48.*64 x 48"):
        images_of(path)


def test_an_error_leaves_the_old_file_and_no_other(tmp_path):
    (path := tmp_path / "a.mp4").write_bytes(b"old")

    def interrupted():
        with VideoWriter(path, 30, overwrite=True) as writer:
            for number in range(60):
                writer.write(numbered(number))
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_prefetch_is_bounded_and_stops_when_closed(monkeypatch):
    monkeypatch.setenv("RGBTFUSE_THREADS", "2")
    made = []

    def items():
        try:
            while True:
                made.append(threading.get_ident())
                yield len(made)
        finally:
            made.append("closed")

    ahead = prefetch(items(), depth=3)
    assert [next(ahead), next(ahead)] == [1, 2]
    ahead.close()
    assert len(made) <= 2 + 3 + 1
    assert made[-1] == "closed"
    assert threading.get_ident() not in made
