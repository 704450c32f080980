"""No camera is needed: FFmpeg's raw-video reader stands in for V4L2, and takes the same options."""

import json
from contextlib import closing
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest

from rgbtfuse import InputError
from rgbtfuse.media import cameras
from rgbtfuse.media.images import write_image
from rgbtfuse.media.live_faults import ConnectionLost
from rgbtfuse.media.live_sources import SourceSettings, camera_packets, open_source


@pytest.fixture
def plug(monkeypatch, tmp_path):
    def plug(usb_id, content, backend="rawvideo"):
        (device := tmp_path / "device").write_bytes(content)
        monkeypatch.setattr(cameras, "BACKEND", backend)
        monkeypatch.setattr(cameras, "list_cameras", lambda: [cameras.Camera(2, str(device), "Test", usb_id)])

    return plug


def first_image(source, role="thermal", **settings):
    with closing(open_source(source, role, SourceSettings.parse(settings)).frames()) as frames:
        return next(frames)[1]


def test_cameras_lists_picture_nodes_with_their_profiles(cli, monkeypatch, tmp_path):
    for number, name, usb_id in [
        (10, "PureThermal", "1e4e:0100"),
        (11, "Metadata", "1e4e:0100"),
        (2, "Web", "1:2"),
    ]:
        (interface := tmp_path / f"usb{number}" / "1.0").mkdir(parents=True)
        for file, part in zip(("idVendor", "idProduct"), usb_id.split(":"), strict=True):
            (interface.parent / file).write_text(f"{part}\n")
        (node := tmp_path / f"video{number}").mkdir()
        (node / "name").write_text(f"{name}\n")
        (node / "device").symlink_to(interface)
    monkeypatch.setattr(cameras, "BACKEND", "v4l2")
    monkeypatch.setattr(cameras, "_SYSFS", tmp_path)
    monkeypatch.setattr(cameras, "_captures_video", lambda device: device != "/dev/video11")
    listed = json.loads(cli("cameras", "--json").stdout)["cameras"]
    assert [(one["device"], one["profile"]) for one in listed] == [
        ("/dev/video2", None),
        ("/dev/video10", "lepton"),
    ]
    assert "PureThermal" in cli("cameras").stdout
    assert {cameras.find_camera(name).number for name in (10, "10", "/dev/video10", "Lepton")} == {10}
    with pytest.raises(InputError, match="no camera 'boson'"):
        cameras.find_camera("boson")


def test_the_real_tc001_frame_survives_the_camera_path_bit_for_bit(plug, shared):
    content = (shared / "data/wild/tc001/TC00120240122-131607.raw").read_bytes()[8:]
    plug("0bda:5830", content)
    assert np.array_equal(first_image(2), np.frombuffer(content, "<u2").reshape(384, 256)[192:])
    assert first_image("tc001", thermal_units="celsius").max() == pytest.approx(44.5, abs=0.06)


def test_frames_behind_a_closed_shutter_are_left_out_and_unplugging_can_be_cured(plug):
    words = np.zeros((3, 122, 160), "<u2")
    words[:, :120] = np.array([100, 200, 300])[:, None, None]
    words[1, 120, 3] = 2 << 4
    plug("1e4e:0100", words.tobytes())
    frames = open_source("lepton", "thermal", SourceSettings()).frames()
    (start, first), (later, second) = next(frames), next(frames)
    assert (first[0, 0], second[0, 0], second.shape) == (100, 300, (120, 160))
    assert later > start
    with pytest.raises(ConnectionLost):
        next(frames)


@pytest.mark.filterwarnings("ignore:The demuxer did not use")
@pytest.mark.parametrize(("size", "layout"), [("W160 H122", "mono"), ("W160 H100", "mono16")])
def test_another_format_or_size_than_was_asked_for_is_an_error(plug, size, layout):
    plug("1e4e:0100", f"YUV4MPEG2 {size} F9:1 C{layout}\nFRAME\n".encode() + bytes(160 * 200), "yuv4mpegpipe")
    with pytest.raises(InputError, match=r"delivers gray.*not gray16le") as caught:
        first_image("lepton")
    assert not isinstance(caught.value, ConnectionLost)


def test_a_webcam_gives_bgr_in_the_size_asked_for(plug):
    plug("1:2", bytes([81, 90, 81, 240]) * 32 * 48)
    image = first_image("2", "visible", visible_size="64x48", visible_format="yuyv422", fps=30)
    assert image.shape == (48, 64, 3)
    assert image[0, 0] == pytest.approx([0, 0, 255], abs=3)


def test_swapped_cameras_are_noticed(plug):
    plug("1e4e:0100", b"")
    with pytest.raises(InputError, match="visible one first"):
        first_image(2, "visible")


def test_a_profile_also_reads_saved_raw_frames(tmp_path):
    write_image(tmp_path / "0.png", np.full((384, 256), 64 * 300, np.uint16), overwrite=False)
    image = first_image(tmp_path, thermal_profile="p2pro", thermal_units="celsius")
    assert image == pytest.approx(np.full((192, 256), 26.85), abs=1e-3)
    with pytest.raises(InputError, match="uint16 256x384, not"):
        first_image(tmp_path, thermal_profile="lepton")
    with pytest.raises(InputError, match="without a profile"):
        first_image(tmp_path, thermal_units="celsius")


def test_polling_skips_spoilt_buffers_and_gives_up_on_a_silent_camera():
    packets = [av.Packet(), av.Packet(b"frame")]
    packets[1].time_base = Fraction(1, 30)

    def demux(video):
        while packets:
            yield packets.pop(0)
        raise av.BlockingIOError(11, "Resource temporarily unavailable")

    assert [bytes(packet) for packet in camera_packets(SimpleNamespace(demux=demux), 0.3)] == [b"frame"]
