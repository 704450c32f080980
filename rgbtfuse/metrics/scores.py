"""Every metric by its key, and `measure`."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from rgbtfuse.core.errors import InputError, unknown_name
from rgbtfuse.core.limits import MAX_SOURCES
from rgbtfuse.core.pixels import to_uint8
from rgbtfuse.fusion.images import check_image, check_same_size, outside_unit_range, size_text
from rgbtfuse.metrics import features, fidelity, gradients, statistics, structure


@dataclass(frozen=True)
class Metric:
    """A score of a fused image. For every one, higher is better."""

    title: str
    range: str
    compute: Callable[[np.ndarray, Sequence[np.ndarray]], Any]
    min_side: int = 1
    variant: int = 0
    """Which value is this metric's, where `compute` returns several."""


def _fmi(name: str, feature: Callable[[np.ndarray], np.ndarray]) -> Metric:
    compute = functools.partial(features.feature_information, feature)
    return Metric(f"Feature mutual information of {name}", "0 to 1", compute, 3)


METRICS = {
    "en": Metric("Entropy", "0 to 8 bits", statistics.entropy),
    "mi": Metric("Mutual information", "0 to 8 bits for each source", statistics.mutual_information),
    "sd": Metric("Standard deviation", "0 to 127.5 grey levels", statistics.deviation),
    "qabf": Metric("Edge information kept", "0 to 1", gradients.edge_transfer),
    "fmi_p": _fmi("edge maps", features.edges),
    "fmi_w": _fmi("wavelet subbands", features.wavelet_subbands),
    "fmi_dct": _fmi("cosine transforms", features.cosine_transform),
    "scd": Metric(
        "Sum of the correlations of differences",
        "-1 to 1 for each source",
        statistics.correlation_of_differences,
    ),
    "ssim": Metric("Structural similarity", "-1 to 1", structure.similarity),
    "ms_ssim": Metric("Multi-scale MEF-SSIM", "0 to 1", structure.multi_scale_similarity, 41),
    "vif": Metric(
        "Visual information fidelity", "0 and up; 1 is lossless", fidelity.information_fidelity, 21
    ),
    "epi": Metric("Edge preservation index", "-1 to 1", statistics.edge_preservation),
    "ag": Metric("Average gradient", "0 to 255 grey levels", gradients.average_gradient, 2),
    "ei": Metric("Edge intensity", "0 to 1141 grey levels", gradients.edge_intensity),
    "sd_paper": Metric(
        "SD as in MDLatLRR's Table I", "0 and up; grows with size", statistics.deviation, 1, 1
    ),
    "vif_paper": Metric("VIF as in MDLatLRR's Table I", "0 and up", fidelity.information_fidelity, 21, 1),
}


def metric_keys(metrics: str | Iterable[str] | None) -> list[str]:
    """Return checked keys from a list or from text with commas. None means every metric."""
    if metrics is None:
        return list(METRICS)
    names = metrics.replace(",", " ").split() if isinstance(metrics, str) else metrics
    keys = list(dict.fromkeys(str(name).strip().lower().replace("-", "_") for name in names))
    for key in keys:
        if key not in METRICS:
            raise unknown_name("metric", key, METRICS)
    if not keys:
        raise InputError(f"No metric is named. Choose from: {', '.join(METRICS)}.")
    return keys


def measure(
    fused: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    *more: np.ndarray,
    metrics: str | Iterable[str] | None = None,
) -> dict[str, float]:
    """Score a fused image against its sources.

    Parameters
    ----------
    fused, a, b, *more : ndarray
        ``(H, W)`` or BGR ``(H, W, 3)``, of one size: uint8, uint16, or floats in 0..1. Each is rounded to
        8 bits, and colour is scored on its luminance. If `b` is raw thermal data, it is first mapped to a
        picture, as `rgbtfuse.fuse` does by default.
    metrics : list of str, optional
        Keys of `METRICS`, which holds each one's title and range. All of them by default.

    Returns
    -------
    dict
        A finite score for each key, in the order given. Higher is better for all. A correlation or share
        that a constant image leaves undefined is 0.

    Examples
    --------
    >>> stripes = np.tile(np.uint8([0, 255]), (8, 4))
    >>> measure(stripes, stripes, stripes, metrics=["en", "mi"])
    {'en': 1.0, 'mi': 2.0}
    """
    keys = metric_keys(metrics)
    result, *sources = _grey_planes(fused, [a, b, *more])
    if too_small := [key for key in keys if min(result.shape) < METRICS[key].min_side]:
        needs = ", ".join(f"{key} needs {METRICS[key].min_side}" for key in too_small)
        raise InputError(
            f"The images are {size_text(result)}, too few pixels each way: {needs}. Name other metrics."
        )
    computations = dict.fromkeys(METRICS[key].compute for key in keys)
    values = {compute: np.ravel(compute(result, sources)) for compute in computations}
    return {key: float(values[METRICS[key].compute][METRICS[key].variant]) for key in keys}


def as_pictures(sources: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return checked sources in 8 bits, the second mapped to a picture if it is raw thermal data."""
    a, b, *more = sources
    if outside_unit_range(b) or b.dtype == np.uint16 != a.dtype:
        from rgbtfuse.fusion.thermal_gain import ThermalGain

        b = ThermalGain()(b, a.dtype)
    for number, source in enumerate((a, b, *more), 1):
        if outside_unit_range(source):
            raise _not_a_picture(source, f"source {number}")
    return [to_uint8(source) for source in (a, b, *more)]


def _not_a_picture(image: np.ndarray, name: str) -> InputError:
    return InputError(f"{name} holds floats from {image.min():g} to {image.max():g}. Scale them to 0..1.")


def _grey_planes(fused: np.ndarray, sources: list[np.ndarray]) -> list[np.ndarray]:
    if len(sources) > MAX_SOURCES:
        raise InputError(f"{len(sources)} sources are over the limit of {MAX_SOURCES}.")
    named = {"the fused image": fused} | {f"source {n}": source for n, source in enumerate(sources, 1)}
    named = {name: check_image(image, name) for name, image in named.items()}
    check_same_size(named)
    fused, *sources = named.values()
    # Deep levels overshoot far at edges, so it is the mean that tells a fused image's scale.
    if fused.dtype.kind == "f" and outside_unit_range(fused.mean()):
        raise _not_a_picture(fused, "the fused image")
    images = map(np.ascontiguousarray, (to_uint8(fused), *as_pictures(sources)))
    return [image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in images]
