import itertools
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import rgbtfuse
from rgbtfuse import InputError
from rgbtfuse.media import frames
from rgbtfuse.media.images import encode_image, write_image
from rgbtfuse.media.live_faults import ConnectionLost, Outage
from rgbtfuse.stream.live_pairs import LivePairs


def numbered(folder, count):
    for index in range(count):
        write_image(folder / f"{index}.png", np.full((8, 8), index, np.uint8), overwrite=False)
    return folder


def ticking(shape=(8, 8)):
    for index in itertools.count():
        yield np.full(shape, index % 256, np.uint8)
        time.sleep(0.01)


def test_folders_play_at_their_rate_from_the_first_frame_to_the_last(tmp_path):
    with LivePairs(numbered(tmp_path / "v", 20), numbered(tmp_path / "t", 20), fps=50) as pairs:
        seen = list(pairs)
        assert time.monotonic() - pairs.started >= 19 / 50
    assert [pair.index for pair in seen] == list(range(len(seen)))
    assert len(seen) + pairs.dropped == 20
    assert (seen[0].visible[0, 0], seen[-1].visible[0, 0]) == (0, 19)
    for pair in seen:
        assert (pair.thermal[0, 0], pair.timestamp) == (
            pair.visible[0, 0],
            pytest.approx(pair.visible[0, 0] / 50),
        )


@pytest.mark.parametrize("slow", ["v", "t"])
def test_recordings_stay_in_step_when_one_decodes_too_slowly(tmp_path, monkeypatch, slow):
    read = frames.read_image
    monkeypatch.setattr(
        frames, "read_image", lambda path: time.sleep(0.04 * (path.parent.name == slow)) or read(path)
    )
    with LivePairs(numbered(tmp_path / "v", 12), numbered(tmp_path / "t", 12), fps=200) as pairs:
        assert {(int(pair.thermal[0, 0]) - int(pair.visible[0, 0]), pair.stale) for pair in pairs} == {
            (0, False)
        }


def test_folders_of_unequal_length_need_both_rates(tmp_path):
    visible, thermal = numbered(tmp_path / "v", 30), numbered(tmp_path / "t", 9)
    with pytest.raises(InputError, match="thermal_fps"):
        LivePairs(visible, thermal)
    with LivePairs(visible, thermal, fps=60, thermal_fps=18) as pairs:
        assert max(abs(pair.thermal[0, 0] - 0.3 * pair.visible[0, 0]) for pair in pairs) < 1


def test_the_run_ends_when_the_thermal_source_does():
    with LivePairs(ticking(), itertools.islice(ticking(), 5)) as pairs:
        list(pairs)
    assert pairs.finished


@pytest.mark.parametrize(
    ("thermal", "message"),
    [
        ([], "No thermal picture"),
        ([None], "must be an"),
        ([np.zeros((8, 8), np.uint8), np.zeros((6, 8), np.uint8)], "changed from 8 x 8 uint8 to 8 x 6"),
    ],
)
def test_a_source_that_misbehaves_is_named(thermal, message):
    with pytest.raises(InputError, match=message), LivePairs(ticking(), thermal) as pairs:
        list(pairs)


def test_closing_ends_the_reading_threads():
    before = set(threading.enumerate())
    with LivePairs(ticking(), ticking()) as pairs:
        next(pairs)
        started = set(threading.enumerate()) - before
    for thread in started:
        thread.join(30)
    assert [thread.is_alive() for thread in started] == [False, False]


def test_the_wait_to_reconnect_doubles_and_starts_afresh():
    outage, lost = Outage("camera"), ConnectionLost("Lost.")
    assert [outage.failed(lost) for _ in range(5)] == [0.25, 0.5, 1, 2, 2]
    outage.over()
    assert (outage.recoveries, outage.fault, outage.failed(lost)) == (1, None, 0.25)


class MjpegCamera(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        with suppress(ConnectionError):
            for image in itertools.islice(ticking((48, 64, 3)), 30):
                jpeg = encode_image(image, ".jpg")
                header = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                self.wfile.write(header.encode() + jpeg + b"\r\n")

    def log_message(self, *_):
        pass


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_open_pairs_reads_http_cameras_and_reconnects_when_they_hang_up():
    with serving(MjpegCamera) as url, rgbtfuse.open_pairs(f"{url}/a", f"{url}/b", timeout=30) as pairs:
        pair = next(pair for pair in itertools.islice(pairs, 3000) if pairs.reconnects >= 2)
    assert pair.visible.shape == pair.thermal.shape == (48, 64, 3)
