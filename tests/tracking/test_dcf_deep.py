"""The deep trackers on a small stand-in for the network, and the network on random weights."""

import math

import cv2
import numpy as np
import pytest

import rgbtfuse
from rgbtfuse import InputError
from rgbtfuse.tracking import resnet
from rgbtfuse.tracking.contract import View
from rgbtfuse.tracking.dcf import deep
from rgbtfuse.tracking.dcf.fourier import signed_indices
from rgbtfuse.tracking.dcf.response import find_peak, from_grid
from tests.tracking.scenes import BOX, follow, moving_target

both = pytest.mark.parametrize("name", ["ladcf-deep", "gfsdcf-deep"])


@pytest.fixture
def batches(monkeypatch):
    """Replace the network by random mixtures of blurred colours; the list gathers the shapes it is given."""
    shapes, mixing = [], np.random.default_rng(0).normal(size=(3, resnet.CHANNELS)).astype(np.float32)

    def network(patches):
        shapes.append(patches.shape)
        colours = np.array([cv2.GaussianBlur(patch, (0, 0), 12)[::16, ::16] for patch in patches]) - 100
        return np.maximum(colours @ mixing, 0)

    monkeypatch.setattr(resnet, "missing", lambda: None)
    monkeypatch.setattr(resnet, "ResNet50Features", lambda weights: network)
    return shapes


@both
def test_deep_trackers_follow_and_start_afresh(name, batches):
    tracker = rgbtfuse.create_tracker(name)
    results, truth = follow(tracker, 3)
    np.testing.assert_allclose([result.box for result in results], truth, atol=1.5)
    assert follow(tracker, 3)[0] == results


@pytest.mark.parametrize(("name", "passes"), [("ladcf-deep", [1, 1, 1]), ("gfsdcf-deep", [15, *[1] * 7, 15])])
def test_the_network_sees_its_scales_and_the_published_versions(name, passes, batches):
    follow(rgbtfuse.create_tracker(name), 2)
    assert batches == [(count, 225, 225, 3) for count in passes]


@both
@pytest.mark.parametrize("box", [(50, 50, 1, 1), (0, 60, 160, 1), (-9, -9, 999, 999)])
def test_odd_boxes_and_blank_starts_give_finite_boxes(name, box, batches):
    tracker, frame = rgbtfuse.create_tracker(name, "thermal"), next(moving_target(1))[1]
    for first in (frame, np.zeros_like(frame)):
        tracker.init(None, first, box)
        result = tracker.update(None, frame)
        assert math.isfinite(sum(result.box))
        assert not result.lost


def test_the_blend_trusts_the_response_with_one_clear_peak(batches):
    tracker = deep.GfsDcfDeep()
    tracker.init(View.of(next(moving_target(1))[0]), BOX)
    n = tracker.blocks[0].n

    def bump(x, sigma):
        steps = signed_indices(n)
        return np.exp(-np.add.outer(steps**2, (steps - x) ** 2) / (2 * sigma**2)).astype(np.float32)

    torn = from_grid(bump(-8, 1.5) + 0.9 * bump(8, 1.5))
    (blend,) = tracker.combine([[torn], [torn], [from_grid(bump(6, 3))]])
    assert find_peak(blend, n).x * n == pytest.approx(8, abs=0.3)


@both
def test_without_the_extra_the_install_command_is_given(name, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda module: None)
    with pytest.raises(InputError, match=r"pip install .*\[deep\]"):
        rgbtfuse.create_tracker(name)


@pytest.fixture
def torch():
    if needs := resnet.missing():
        pytest.skip(needs)
    return pytest.importorskip("torch")


def test_the_network_equals_one_built_from_torch_layers(torch, tmp_path, monkeypatch):
    from safetensors.torch import save_file

    torch.manual_seed(0)
    weights, patches = {}, np.random.default_rng(0).integers(0, 256, (2, 49, 33, 3))

    def layer(maps, name, norm, outputs, size=1, stride=1):
        convolution = torch.nn.Conv2d(maps.shape[1], outputs, size, stride, size // 2, bias=False)
        normalisation = torch.nn.BatchNorm2d(outputs).eval()
        weights[f"{name}.weight"] = convolution.weight
        for part in ("weight", "bias", "running_mean", "running_var"):
            weights[f"{norm}.{part}"] = getattr(normalisation, part).uniform_(0.5, 1.5)
        return normalisation(convolution(maps))

    with torch.no_grad():
        maps = torch.tensor((patches / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float()
        maps = torch.max_pool2d(layer(maps.permute(0, 3, 1, 2), "conv1", "bn1", 64, 7, 2).relu(), 3, 2, 1)
        for stage, index in [(s, i) for s, count in ((1, 3), (2, 4), (3, 5)) for i in range(count)]:
            at, width, stride = f"layer{stage}.{index}.", 32 << stage, 2 if stage > 1 and not index else 1
            change = layer(maps, at + "conv1", at + "bn1", width).relu()
            change = layer(change, at + "conv2", at + "bn2", width, 3, stride).relu()
            if not index:
                maps = layer(maps, at + "downsample.0", at + "downsample.1", 4 * width, 1, stride)
            maps = (maps + layer(change, at + "conv3", at + "bn3", 4 * width)).relu()
    save_file(weights, tmp_path / "model.safetensors")
    expected = maps.permute(0, 2, 3, 1).numpy()
    maybe_bfloat16 = resnet.ResNet50Features(str(tmp_path))(patches)
    assert np.linalg.norm(maybe_bfloat16 - expected) < 0.02 * np.linalg.norm(expected)
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict, raising=False)
    np.testing.assert_allclose(resnet.ResNet50Features(str(tmp_path))(patches), expected, atol=1e-3)


def test_bad_weights_are_named(torch, tmp_path):
    from safetensors.torch import save_file

    file = tmp_path / "model.safetensors"
    for make in (lambda: None, lambda: file.write_text("cut"), lambda: save_file({"x": torch.ones(1)}, file)):
        make()
        with pytest.raises(InputError, match=r"model\.safetensors"):
            rgbtfuse.create_tracker("ladcf-deep", weights=tmp_path)
