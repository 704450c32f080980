import threading
from fractions import Fraction

import numpy as np
import pytest

from rgbtfuse import InputError, open_pairs
from tests.media.clips import number_of, numbered, write_clip, write_folder


@pytest.fixture(autouse=True)
def _decode_on_threads(monkeypatch):
    monkeypatch.setenv("RGBTFUSE_THREADS", "2")


def clip(path, count, fps=30, **options):
    return write_clip(path, map(numbered, range(count)), fps, **options)


def numbers(visible, thermal, **settings):
    with open_pairs(visible, thermal, **settings) as pairs:
        return [(number_of(pair.visible), number_of(pair.thermal)) for pair in pairs]


def test_folders_pair_in_natural_order_whatever_their_first_numbers(tmp_path):
    visible = write_folder(tmp_path / "v", [f"{n + 2}v.png" for n in range(12)])
    thermal = write_folder(tmp_path / "i", [f"{n + 1:05d}i.jpg" for n in range(12)])
    assert numbers(visible, str(thermal)) == [(n, n) for n in range(12)]


@pytest.mark.parametrize("kinds", ["folder folder", "folder video", "video folder"])
def test_unequal_lengths_are_named(tmp_path, kinds):
    sources = [
        clip(tmp_path / f"{name}.mp4", count)
        if kind == "video"
        else write_folder(tmp_path / name, [f"{n}.png" for n in range(count)])
        for kind, name, count in zip(kinds.split(), ("rgb", "ir"), (5, 7), strict=True)
    ]
    with pytest.raises(InputError, match=r"rgb\S* has 5 frames, but .*ir\S* has 7"):
        numbers(*sources)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts"])
@pytest.mark.parametrize("rate", [30, 9, 60, Fraction(2987, 100)], ids=str)
def test_videos_pair_by_the_nearest_time(tmp_path, suffix, rate):
    thermal = clip(tmp_path / f"t.{suffix}", int(2 * rate) + 1, rate)
    found = np.array(numbers(clip(tmp_path / "v.mp4", 60), thermal))
    assert found[:, 0].tolist() == list(range(60))
    assert np.abs(found[:, 0] / 30 - found[:, 1] / float(rate)).max() <= 0.5 / rate + 1e-3


def test_frames_dropped_from_either_video_shift_nothing(tmp_path):
    kept = [[n for n in range(40) if n not in lost] for lost in ({3, 4, 5}, {10, *range(20, 30)})]
    paths = [
        write_clip(tmp_path / name, map(numbered, ns), times=np.divide(ns, 30))
        for name, ns in zip(("v.mp4", "t.mkv"), kept, strict=True)
    ]
    with open_pairs(*paths) as pairs:
        found = {number_of(pair.visible): pair for pair in pairs}
    assert list(found) == kept[0]
    assert all(number_of(found[n].thermal) == n for n in found if n in kept[1])
    assert [found[n].stale for n in (10, 19, 24, 25, 30)] == [False, False, True, True, False]


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_late_start_pairs_by_its_timestamps_and_says_so(tmp_path, caplog, suffix):
    late = write_clip(tmp_path / f"t.{suffix}", map(numbered, range(6, 20)), times=np.arange(6, 20) / 30)
    assert numbers(clip(tmp_path / "v.mp4", 20), late)[6:] == [(n, n) for n in range(6, 20)]
    assert numbers(late, tmp_path / "v.mp4") == [(n, n) for n in range(6, 20)]
    assert "at 0.20 s" in caplog.text


def test_unrelated_clocks_pair_from_their_starts(tmp_path, caplog):
    other = clip(tmp_path / "t.mkv", 10, times=500 + np.arange(10) / 30)
    assert numbers(clip(tmp_path / "v.mp4", 10), other) == [(n, n) for n in range(10)]
    assert "share no time" in caplog.text


def test_the_delay_of_a_fragmented_file_is_no_late_start(tmp_path):
    fragments = clip(tmp_path / "t.mp4", 10, movflags="frag_keyframe+empty_moov")
    assert numbers(clip(tmp_path / "v.mp4", 10), fragments) == [(n, n) for n in range(10)]


def test_offset_moves_thermal_in_time(tmp_path):
    path = clip(tmp_path / "a.mp4", 10)
    assert numbers(path, path, offset=-0.1) == [(n, n + 3) for n in range(7)]


@pytest.mark.parametrize("counts", [(10, 6), (6, 10)])
def test_pairs_stop_with_the_shorter_video_and_say_so(tmp_path, caplog, counts):
    paths = [clip(tmp_path / f"{count}.mp4", count) for count in counts]
    assert numbers(*paths) == [(n, n) for n in range(6)]
    assert "6.mp4 ends at 0.20 s" in caplog.text


def test_leaving_early_ends_the_threads(tmp_path):
    path, before = clip(tmp_path / "a.mp4", 30), set(threading.enumerate())
    with open_pairs(path, path) as pairs:
        next(pairs)
        assert set(threading.enumerate()) - before
    assert not set(threading.enumerate()) - before


def test_real_videos_pair_frame_for_frame(shared, caplog):
    paths = [shared / "data/videos" / kind / "1230_1202.mp4" for kind in ("visible", "infrared")]
    with open_pairs(*paths) as pairs:
        assert (pairs.fps, [pair.skew for pair in pairs]) == (22, [0] * 205)
    assert not caplog.text
