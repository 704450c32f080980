import cv2
import numpy as np
import pytest

import rgbtfuse
from rgbtfuse.fusion.matrix_files import save_matrix

FOOTAGE = [
    ("RGBT234/aftertree/visible", "RGBT234/aftertree/infrared"),
    ("RGBT234/elecbike3/visible", "RGBT234/elecbike3/infrared"),
    ("GTOT/Quarreling/v", "GTOT/Quarreling/i"),
]


def read(*paths):
    return tuple(cv2.imread(str(path), cv2.IMREAD_ANYCOLOR) for path in paths)


@pytest.fixture(scope="module")
def real_pairs(shared):
    data = shared / "data"
    pairs = {
        "tno21": [read(str(path).replace("/IR", "/VIS"), path) for path in data.glob("tno21/IR*")],
        "colour": [read(path, str(path).replace("_vis", "_ir")) for path in data.glob("colour/*_vis.*")],
        "videos": [],
    }
    for folders in FOOTAGE:
        frames = [sorted((data / folder).iterdir())[::100] for folder in folders]
        pairs[folders[0]] = [read(*paths) for paths in zip(*frames, strict=True)]
    for path in data.glob("videos/visible/*"):
        with rgbtfuse.open_pairs(path, data / "videos/infrared" / path.name) as video:
            first = next(iter(video))
            pairs["videos"].append((first.visible, first.thermal))
    return pairs


@pytest.mark.parametrize(
    ("levels", "worst", "tno_mean"), [(1, 46, 54), (2, 46, 54), (3, 42, 42), (4, 42, 42)]
)
def test_fast_keeps_its_bound_on_real_pairs(real_pairs, levels, worst, tno_mean):
    fast, exact = rgbtfuse.Fuser(levels=levels), rgbtfuse.Fuser(levels=levels, precision="exact")
    assert fast.settings["precision"] == "fast"
    psnr = {
        name: [cv2.PSNR(fast(*pair), exact(*pair)) for pair in pairs] for name, pairs in real_pairs.items()
    }
    print({name: f"{min(values):.1f} ({np.mean(values):.1f})" for name, values in psnr.items()})
    assert len(psnr["tno21"]) == 21
    assert np.mean(psnr["tno21"]) >= tno_mean
    assert min(min(values) for values in psnr.values()) >= worst


@pytest.mark.parametrize(
    "settings",
    [{"levels": 5}, {"stride": 8}, {"norm": "l1"}, {"projection": "l8"}, {"base_weights": (0.9, 0.1)}],
)
def test_streams_are_exact_where_the_bound_is_not_tested(settings):
    assert rgbtfuse.Fuser(**settings).settings["precision"] == "exact"


def test_fast_refuses_a_matrix_that_its_model_does_not_fit(tmp_path):
    path = tmp_path / "odd.npz"
    save_matrix(path, "projection", np.diag(np.linspace(0, 1, 64)), {})
    with pytest.raises(rgbtfuse.InputError, match=r"odd\.npz.*Set precision to exact"):
        rgbtfuse.Fuser(projection=path, precision="fast")
