"""The harder metrics written window by window in float64, straight from their definitions."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage


def vif(source, fused, noise=0.4):
    from pyrtools.pyramids import SteerablePyramidSpace

    pyramids = [SteerablePyramidSpace(image.astype(float), 4, 5).pyr_coeffs for image in (source, fused)]
    kept = whole = 0
    for level, window in enumerate((17, 9, 5, 3)):
        for orientation in (0, 3):
            a, f = (pyramid[level, orientation] for pyramid in pyramids)
            a, f = (band[: len(band) // 3 * 3, : band.shape[1] // 3 * 3] for band in (a, f))
            skip = -(-(window // 2) // 3)
            inside = np.s_[skip:-skip, skip:-skip]
            a_mean, f_mean, aa, af, ff = (
                ndimage.uniform_filter(plane, window)[1::3, 1::3][inside]
                for plane in (a, f, a * a, a * f, f * f)
            )
            shared = af - a_mean * f_mean
            gain = np.maximum(shared / (aa - a_mean**2), 0)
            distortion = np.maximum(ff - f_mean**2 - gain * shared, 0)
            blocks = sliding_window_view(a, (3, 3)).reshape(len(a) - 2, -1, 9)
            matrix = np.cov(blocks.reshape(-1, 9).T, bias=True)
            tiles = blocks[::3, ::3][inside]
            strength = (tiles @ np.linalg.inv(matrix) * tiles).mean(axis=2)
            for variance in np.linalg.eigvalsh(matrix):
                kept += np.log2(1 + gain**2 * strength * variance / (distortion + noise)).sum()
                whole += np.log2(1 + strength * variance / noise).sum()
    return kept / whole


def mef_ssim(fused, *sources):
    taps = np.exp(-(np.arange(-5, 6) ** 2) / 4.5)
    gaussian = np.outer(taps, taps).ravel() / taps.sum() ** 2
    images, score, eps, floor = np.array([fused, *sources], float), 1, 2.0**-52, (0.03 * 255) ** 2
    for weight in (0.0448, 0.2856, 0.3001):
        windows = sliding_window_view(images, (11, 11), (1, 2)).reshape(len(images), -1, 121)
        result, parts = windows[0], windows[1:] - windows[1:].mean(axis=2, keepdims=True)
        norms = np.linalg.norm(parts, axis=2)
        consistency = (np.linalg.norm(parts.sum(axis=0), axis=1) + eps) / (norms.sum(axis=0) + eps)
        exponent = np.minimum(np.tan(np.pi / 2 * consistency.clip(eps, 1 - eps)), 10)
        weights = ((norms + 0.001) / 11) ** exponent + eps
        desired = (parts * (weights / weights.sum(axis=0) / (norms + 0.001))[..., None]).sum(axis=0)
        length = np.linalg.norm(desired, axis=1)
        desired *= ((norms.max(axis=0) + 0.001) / np.where(length > 0, length, np.inf))[:, None]
        x, y = (patch - (patch @ gaussian)[:, None] for patch in (desired, result))
        quality = (2 * (x * y) @ gaussian + floor) / ((x * x + y * y) @ gaussian + floor)
        score *= quality.mean() ** (weight / 0.6305)
        even = np.pad(images, [(0, 0), *((0, side % 2) for side in images.shape[1:])], "edge")
        images = even.reshape(len(even), -1, 2, even.shape[2] // 2, 2).mean(axis=(2, 4))
    return score


def _bits(shares):
    shares = shares[shares != 0]
    return -(shares * np.log2(np.abs(shares))).sum()


def _window_information(first, second):
    if (first == second).all():
        return 1
    p, q = ((w - w.min() if np.ptp(w) else np.ones_like(w)).ravel("F") for w in (first, second))
    p, q, places = p / p.sum(), q / q.sum(), np.arange(1, 10)
    c = np.corrcoef(p, q)[0, 1] if np.ptp(p) and np.ptp(q) else 0
    spread = np.prod([np.sqrt(shares @ (places - shares @ places) ** 2) for shares in (p, q)])
    if c == 0 or spread == 0:
        return 0
    big_p, big_q = p.cumsum()[:, None], q.cumsum()
    bound = np.minimum(big_p, big_q) if c >= 0 else np.maximum(big_p + big_q - 1, 0)
    phi = c * spread / (bound - big_p * big_q).sum()
    joint = phi * np.diff(np.diff(bound, axis=0, prepend=0), axis=1, prepend=0) + (1 - phi) * np.outer(p, q)
    return 2 * (1 - _bits(joint) / (_bits(p) + _bits(q)))


def fmi(first, second):
    windows = [
        sliding_window_view(plane.astype(float), (3, 3)).reshape(-1, 3, 3) for plane in (first, second)
    ]
    return np.mean([_window_information(*pair) for pair in zip(*windows, strict=True)])
