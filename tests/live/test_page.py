import http.client
import json
import shutil
import socket
from contextlib import closing
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest

from rgbtfuse.live import server
from rgbtfuse.live.access import token_for
from rgbtfuse.live.server import serve_page
from rgbtfuse.workflows.live import LivePipeline
from tests.live.rigs import BOX, PATIENCE, cameras, running, until


@pytest.fixture(scope="module")
def pipeline():
    with running(LivePipeline(*cameras(), tolerance=PATIENCE)) as pipeline:
        yield pipeline


@pytest.fixture
def address(pipeline):
    with serve_page(pipeline, port=0) as address:
        yield address


def ask(address, path, body=None, **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", urlsplit(address).port)) as connection:
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        return response.status, response.read()


def test_the_page_is_on_loopback_and_needs_no_token_there(address):
    assert address.startswith("http://127.0.0.1:")
    assert json.loads(ask(address, "/status")[1])["frames"] > 0


@pytest.mark.parametrize("host", ["0.0.0.0", "", "::", "192.0.2.7", "board.invalid", "localhost.invalid"])
def test_any_other_address_gets_a_token(host):
    assert len(token_for(host, None)) >= 20
    assert token_for(host, None) != token_for(host, "")


def test_a_token_guards_every_picture_figure_and_control(pipeline, monkeypatch):
    listen = server._listen
    monkeypatch.setattr(server, "_listen", lambda host, port: listen("127.0.0.1", port))
    with serve_page(pipeline, "192.0.2.7", port=0) as address:
        for path, body in [
            ("/", None),
            ("/status", None),
            ("/fused.jpg", None),
            ("/thermal.png", None),
            ("/box", "null"),
        ]:
            queries = ["", "token=wrong", "token=%C3%A9", urlsplit(address).query]
            assert [ask(address, f"{path}?{query}", body)[0] for query in queries] == [403, 403, 403, 200]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.invalid"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec_Fetch_Site": "cross-site"},
        {"Sec_Fetch_Site": "same-site"},
        {"Host": "other.invalid", "Origin": "http://other.invalid"},
        {"Host": "[broken"},
    ],
)
def test_other_sites_are_refused(address, headers):
    assert ask(address, "/fused.jpg", **headers)[0] == ask(address, "/levels", "1", **headers)[0] == 403


@pytest.mark.parametrize(
    "body", ["{", "[1, 2]", '"text"', "[NaN, 1, 2, 3]", "[900, 900, 5, 5]", "{}", "99", b"\xff"]
)
def test_a_bad_control_is_refused_and_the_run_goes_on(address, pipeline, body):
    assert ask(address, "/box", body)[0] == ask(address, "/levels", body)[0] == 400
    frame = pipeline.latest
    until(lambda: pipeline.latest is not frame)


def test_a_viewer_that_stops_reading_holds_up_nobody(address):
    with socket.socket() as stuck:
        stuck.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stuck.connect(("127.0.0.1", urlsplit(address).port))
        stuck.sendall(b"GET /visible.png HTTP/1.1\r\nHost: localhost\r\n\r\n" * 300)
        frames = json.loads(ask(address, "/status")[1])["frames"]
        until(lambda: json.loads(ask(address, "/status")[1])["frames"] > frames + 10)
        assert until(lambda: ask(address, "/fused.jpg")[1]).startswith(b"\xff\xd8")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on the PATH")
    playwright.expect.set_options(timeout=PATIENCE * 1000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, timeout=PATIENCE * 1000)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 900, "height": 640}) as context:
        context.set_default_timeout(PATIENCE * 1000)
        yield context.new_page()


def test_watching_dragging_changing_levels_and_a_snapshot_in_chromium(page, pipeline):
    from playwright.sync_api import expect

    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    with serve_page(pipeline, port=0, token="a&b c/d+é") as address:
        page.goto(address)
        expect(page.locator("figure[data-frame]")).to_have_count(3)
        for name, unit in {"rate": " fps", "latency": " ms", "skew": " ms"}.items():
            expect(page.locator(f"#{name}")).to_contain_text(unit)
        assert page.inner_text("#dropped").isdecimal()
        pixel = "canvas => canvas.getContext('2d').getImageData(52, 60, 1, 1).data[0]"
        assert page.locator("#thermal canvas").evaluate(pixel) == pytest.approx(230, abs=4)

        bounds = page.locator("#fused canvas").bounding_box()
        scale = bounds["width"] / 160
        page.mouse.move(bounds["x"] + 64 * scale, bounds["y"] + 72 * scale)
        page.mouse.down()
        page.mouse.move(bounds["x"] + 40 * scale, bounds["y"] + 48 * scale)
        page.mouse.up()
        expect(page.locator("#target")).to_contain_text("%")
        assert pipeline.latest.result.box == pytest.approx(BOX, abs=3)
        page.click("#release")
        expect(page.locator("#target")).to_have_text("none")

        page.select_option("#levels", "3")
        until(lambda: pipeline.status()["levels"] == 3)

        page.click("#visible canvas")
        with page.expect_download() as download:
            page.click("#snapshot")
        assert download.value.suggested_filename.endswith("-visible.png")
        assert np.array_equal(cv2.imread(str(download.value.path())), pipeline.latest.pair.visible)
        assert errors == []
    expect(page.locator("#notice")).to_contain_text("No connection")


def test_the_page_shows_a_lost_target_and_stale_thermal(page):
    from playwright.sync_api import expect

    pipeline = LivePipeline(*cameras(), box=BOX, tracker="tests.live.rigs:Loser", tolerance=1e-7)
    with running(pipeline), serve_page(pipeline, port=0) as address:
        page.goto(address)
        expect(page.locator("#target")).to_have_text("lost")
        expect(page.locator("#notice")).to_contain_text("stale")
