import cv2
import numpy as np
import pytest
import tifffile

from rgbtfuse.media.images import read_image
from tests.media.clips import texture

IMAGES = {
    "colour": texture(),
    "raw": texture()[..., 0].astype(np.uint16) + 7000,
    "flat": np.full((5, 90), 21.5, np.float32),
}


@pytest.mark.parametrize("kind", IMAGES)
def test_the_layers_sum_to_the_image(cli, tmp_path, kind):
    cv2.imwrite(source := tmp_path / "a.tif", IMAGES[kind])
    out = tmp_path / "out"
    assert cli("decompose", source, "-o", out, "--levels", 3).returncode == 0
    layers = [read_image(out / f"{name}.tif") for name in ("base", "detail_1", "detail_2", "detail_3")]
    assert np.allclose(sum(layers), IMAGES[kind], atol=0.01)
    assert kind == "flat" or read_image(out / "sheet.png").std() > 20
    assert "exists" in cli("decompose", source, "-o", out).stderr


def test_nan_is_refused_by_name(cli, tmp_path):
    tifffile.imwrite(tmp_path / "holes.tif", np.full((9, 9), np.nan, np.float32))
    done = cli("decompose", tmp_path / "holes.tif", "-o", tmp_path / "out")
    assert done.returncode == 2
    assert "holes.tif has NaN" in done.stderr
    assert not (tmp_path / "out").exists()
