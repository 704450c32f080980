"""ResNet-50 up to the fifth block of its third stage, as the deep trackers' features."""

import functools
import importlib.util
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rgbtfuse.core.errors import InputError, import_extra, install_hint
from rgbtfuse.core.parallel import thread_count

DEFAULT_WEIGHTS = "timm/resnet50.a1_in1k"
CHANNELS = 1024
STRIDE = 16

_FILE = "model.safetensors"
_STAGES = ((64, 3), (128, 4), (256, 5))  # width and blocks; the sixth block of the last stage is not needed
MEAN, _DEVIATION = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)  # ImageNet's, in RGB
_EPSILON = 1e-5


def missing() -> str | None:
    """Return a sentence on how to install what the network needs, unless that is there."""
    if all(map(importlib.util.find_spec, ("torch", "huggingface_hub", "safetensors"))):
        return None
    return f"It needs the 'deep' extra. {install_hint('deep')}"


class _Convolution(NamedTuple):
    """A convolution with the batch normalisation after it folded in."""

    weight: Any
    bias: Any
    stride: int

    def __call__(self, maps: Any) -> Any:
        import torch

        return torch.conv2d(maps, self.weight, self.bias, self.stride, self.weight.shape[-1] // 2)


class _Bottleneck(NamedTuple):
    narrow: _Convolution
    spatial: _Convolution
    widen: _Convolution
    shortcut: _Convolution | None

    def __call__(self, maps: Any) -> Any:
        change = self.widen(self.spatial(self.narrow(maps).relu_()).relu_())
        return change.add_(self.shortcut(maps) if self.shortcut else maps).relu_()


def _weights_file(weights: str) -> Path:
    path = Path(weights).expanduser()
    if path.exists():
        return path / _FILE if path.is_dir() else path
    hub = import_extra("huggingface_hub", "deep", "Downloading weights")
    try:
        return Path(hub.try_to_load_from_cache(weights, _FILE) or hub.hf_hub_download(weights, _FILE))
    except Exception as error:  # the client's errors share no base class
        raise InputError(
            f"The weights {weights} are not a folder, and their {_FILE} cannot be fetched from "
            f"huggingface.co ({type(error).__name__}). Check the name, or give a folder that holds that file."
        ) from error


@functools.cache
def _load(file: Path, device: str, dtype: Any) -> tuple[_Convolution, list[_Bottleneck]]:
    import torch
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    try:
        tensors = load_file(file)
    except (OSError, SafetensorError) as error:
        raise InputError(f"Cannot read {file} as safetensors weights: {error}.") from error

    def tensor(name: str, *shape: int) -> Any:
        if name not in tensors or tensors[name].shape != shape:
            raise InputError(
                f"{file} is not a ResNet-50 in timm's naming: it has no {name} of shape {shape}."
            )
        return tensors[name].double()

    def fold(name: str, norm: str, inputs: int, outputs: int, size: int = 1, stride: int = 1) -> _Convolution:
        gain, bias, mean, variance = (
            tensor(f"{norm}.{part}", outputs) for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain = gain / (variance + _EPSILON).sqrt()
        weight = tensor(f"{name}.weight", outputs, inputs, size, size) * gain[:, None, None, None]
        return _Convolution(
            weight.to(device, dtype, memory_format=torch.channels_last),
            (bias - mean * gain).to(device, dtype),
            stride,
        )

    stem, blocks, channels = fold("conv1", "bn1", 3, 64, 7, stride=2), [], 64
    for stage, (width, count) in enumerate(_STAGES, 1):
        for index in range(count):
            at, stride = f"layer{stage}.{index}.", 2 if stage > 1 and index == 0 else 1
            shortcut = None
            if index == 0:
                shortcut = fold(at + "downsample.0", at + "downsample.1", channels, 4 * width, 1, stride)
            narrow = fold(at + "conv1", at + "bn1", channels, width)
            spatial = fold(at + "conv2", at + "bn2", width, width, 3, stride)
            blocks.append(
                _Bottleneck(narrow, spatial, fold(at + "conv3", at + "bn3", width, 4 * width), shortcut)
            )
            channels = 4 * width
    return stem, blocks


class ResNet50Features:
    """Computes ``layer3[4]`` of an ImageNet ResNet-50, on a GPU where there is one.

    Parameters
    ----------
    weights : str
        A model's name on huggingface.co, a folder that holds ``model.safetensors``, or such a file,
        with timm's and torchvision's names for the layers.
    """

    def __init__(self, weights: str = DEFAULT_WEIGHTS) -> None:
        torch = import_extra("torch", "deep", "ResNet-50")
        torch.set_num_threads(min(torch.get_num_threads(), thread_count()))
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        # Where a processor multiplies bfloat16 itself, that is over twice as fast. Older torch cannot tell.
        capabilities = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
        native = self.device == "cpu" and capabilities.get("avx512_bf16")
        self._dtype = torch.bfloat16 if native else torch.float32
        self._stem, self._blocks = _load(_weights_file(str(weights)), self.device, self._dtype)

    def __call__(self, patches: np.ndarray) -> np.ndarray:
        """Map ``(N, H, W, 3)`` RGB patches in 0..255 to float32 ``(N, ceil(H / 16), ceil(W / 16), 1024)``."""
        import torch

        normalised = (patches - np.array(MEAN, np.float32)) / np.array(_DEVIATION, np.float32)
        batch = torch.from_numpy(normalised).to(self.device, self._dtype).permute(0, 3, 1, 2)
        # One patch at a time stays in a CPU's cache.
        parts = batch.split(1) if self.device == "cpu" else [batch]
        with torch.inference_mode():
            return (
                torch.cat([self._forward(part) for part in parts]).permute(0, 2, 3, 1).float().cpu().numpy()
            )

    def _forward(self, images: Any) -> Any:
        import torch

        maps = torch.max_pool2d(self._stem(images), 3, 2, 1).relu_()
        for block in self._blocks:
            maps = block(maps)
        return maps
