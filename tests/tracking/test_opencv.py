import cv2
import numpy as np
import pytest

import rgbtfuse
from rgbtfuse import InputError
from rgbtfuse.tracking import opencv
from tests.tracking.scenes import ODD_BOXES, follow, moving_target


def message(*fields):
    """Encode a protocol buffer from (field number, value) pairs."""

    def varint(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)

    def field(number, value):
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        value = value.encode() if isinstance(value, str) else value
        return varint(number << 3 | 2) + varint(len(value)) + value

    return b"".join(field(*pair) for pair in fields)


def write_network(path, inputs, source, heads, patch):
    """Write an ONNX file. Each output is ``gain * brightness + bias`` over the patches of `source`."""

    def value(name, shape):
        sides = message(*((1, message((1, side))) for side in shape))
        return message((1, name), (2, message((1, message((1, 1), (2, sides))))))

    def tensor(name, array):
        shape = ((1, side) for side in array.shape)
        return message(*shape, (2, 1), (8, name), (9, array.astype("<f4").tobytes()))

    graph = [(11, value(name, shape)) for name, shape in inputs.items()]
    for name, (gains, biases) in heads.items():
        weights = np.multiply.outer(gains, np.ones((3, patch, patch))) / (3 * patch**2)
        sizes = {"kernel_shape": patch, "strides": 16 if patch > 1 else 1}
        attributes = [(5, message((1, key), (8, size), (8, size), (20, 7))) for key, size in sizes.items()]
        node = message((1, source), (1, f"{name}w"), (1, f"{name}b"), (2, name), (4, "Conv"), *attributes)
        graph += [(1, node), (5, tensor(f"{name}w", weights)), (5, tensor(f"{name}b", np.array(biases)))]
        graph.append((12, value(name, (1, len(gains), 16, 16))))
    path.write_bytes(message((1, 7), (8, message((2, 13))), (7, message(*graph))))
    return path


@pytest.fixture
def models(tmp_path):
    """Networks with the real ones' inputs and outputs, which look for the brightest patch."""
    vit = write_network(
        tmp_path / "vit.onnx",
        {"template": (1, 3, 128, 128), "search": (1, 3, 256, 256)},
        "search",
        {"output1": ([0.1], [0.5]), "output2": ([0, 0], [0.25, 0.25]), "output3": ([0, 0], [0.5, 0.5])},
        16,
    )
    backbone = write_network(
        tmp_path / "backbone.onnx",
        {"input": (1, 3, 255, 255)},
        "input",
        {"output": ([1, 1, 1], [0, 0, 0])},
        15,
    )
    head = write_network(
        tmp_path / "head.onnx",
        {"input1": (1, 3, 8, 8), "input2": (1, 3, 16, 16)},
        "input2",
        {"output1": ([0, 0.2], [0, -24]), "output2": ([0] * 4, [32] * 4)},
        1,
    )
    return {"vit": {"vit_model": vit}, "nano": {"nano_backbone": backbone, "nano_head": head}}


@pytest.mark.parametrize("name", ["nano", "vit"])
def test_networks_run_from_their_files(name, models):
    tracker = rgbtfuse.create_tracker(name, "visible", **models[name])
    results, boxes = follow(tracker, 16)
    (x, y, width, height), (left, top, true_width, true_height) = results[-1].box, boxes[-1]
    assert left - 4 < x + width / 2 < left + true_width + 4
    assert top - 4 < y + height / 2 < top + true_height + 4
    assert 0 < results[-1].confidence < 1
    assert follow(tracker, 16)[0] == results


@pytest.mark.parametrize("name", ["nano", "vit"])
def test_networks_survive_odd_boxes_and_blank_frames(name, models):
    tracker = rgbtfuse.create_tracker(name, "visible", **models[name])
    visible, *_ = next(moving_target(1))
    for box in ODD_BOXES:
        tracker.init(visible, None, box)
        for frame in (visible, np.zeros_like(visible)):
            assert np.isfinite(tracker.update(frame, None).box).all()


def test_model_files_that_are_missing_or_wrong_are_named(models, tmp_path):
    with pytest.raises(InputError, match="vit_model is not given"):
        rgbtfuse.create_tracker("vit")
    with pytest.raises(InputError, match=r"absent\.onnx, which is not a file"):
        rgbtfuse.create_tracker("vit", vit_model=tmp_path / "absent.onnx")
    with pytest.raises(InputError, match=r"head\.onnx: not the ONNX"):
        rgbtfuse.create_tracker("vit", vit_model=models["nano"]["nano_head"])
    (tmp_path / "cut.onnx").write_bytes(models["vit"]["vit_model"].read_bytes()[:100])
    with pytest.raises(InputError, match=r"cut\.onnx: not the ONNX"):
        rgbtfuse.create_tracker("vit", vit_model=tmp_path / "cut.onnx")


@pytest.mark.parametrize(
    ("wheels", "remedy"),
    [
        (["opencv-contrib-python"], "pip install --force-reinstall --no-deps opencv-contrib-python$"),
        (["opencv-contrib-python-headless"], "--no-deps opencv-contrib-python-headless$"),
        ([], r"\[contrib\]"),
    ],
)
def test_without_csrt_the_remedy_fits_what_is_installed(monkeypatch, wheels, remedy):
    monkeypatch.delattr(cv2, "TrackerCSRT", raising=False)
    monkeypatch.setattr(opencv.importlib.metadata, "distributions", lambda name: [name] * (name in wheels))
    with pytest.raises(InputError, match=remedy):
        rgbtfuse.create_tracker("csrt")


def test_a_lost_target_keeps_its_last_box():
    if needs := opencv.Kcf.missing():
        pytest.skip(needs)
    tracker = rgbtfuse.create_tracker("kcf", "visible")
    results, _ = follow(tracker)
    visible, *_ = next(moving_target(1))
    assert tracker.update(np.zeros_like(visible), None) == (results[-1].box, 0, True)
