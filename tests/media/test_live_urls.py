from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rgbtfuse import InputError
from rgbtfuse.media.live_urls import checked_url, is_url, redact

FORMS = [
    "rtsp://admin:{}@cam/main",
    "RTSP://admin:{}@cam:554",
    "rtsp:/admin:{}@cam/main",
    "admin:{}@cam/main",
    "http://cam/video.cgi?user=admin&pwd={}",
    "rtsp://cam:554/user=admin&password={}&channel=1",
    "rtsp://cam/main;token={}",
]


@settings(max_examples=300)
@given(st.sampled_from(FORMS), st.text("a1:/@?#=;&% \\", max_size=5))
def test_no_part_of_a_password_is_shown(form, middle):
    shown = redact(form.format(f"LEFT{middle}RIGHT"))
    assert "LEFT" not in shown
    assert "RIGHT" not in shown


def test_the_host_and_path_stay_readable():
    assert redact("rtsp://admin:p@ss@cam:554/main") == "rtsp://***@cam:554/main"
    assert redact(Path("rtsp://admin:pass@cam/main")) == "rtsp:/***@cam/main"


@pytest.mark.parametrize("name", ["rgb.mp4", "C:/clips/a@b.mp4", r"C:\clips\a@b.mp4", "12:30:00.mp4", 0])
def test_files_and_cameras_are_not_addresses(name):
    assert not is_url(name)
    assert redact(name) == str(name)


@pytest.mark.parametrize("url", ["rtsp://a:b@cam:554/x", "rtsp://cam:554/a@b", "rtsp://[::1]:554/x?user=a@b"])
def test_good_addresses_pass_in_any_case(url):
    assert checked_url(f" {url.replace('rtsp', 'RTSP')}\n", ["rtsp"]) == url


@pytest.mark.parametrize(
    ("url", "remedy"), [("rtsp://a:LEFT/RIGHT@cam/x", "%2F"), ("ftp://a:LEFT@cam", "start with")]
)
def test_bad_addresses_are_refused_before_any_connection(url, remedy):
    with pytest.raises(InputError, match=remedy) as caught:
        checked_url(url, ["rtsp"])
    assert "LEFT" not in str(caught.value)
