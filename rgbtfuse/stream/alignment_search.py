"""Finding a transform with no first guess: every scale, angle and shift is tried at low resolution."""

import functools
import math
from collections.abc import Iterable, Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from rgbtfuse.core.parallel import map_threads
from rgbtfuse.stream.alignment_edges import Camera, Match, corners, similarity, warp_fields
from rgbtfuse.stream.alignment_refine import Fit

ENOUGH_EVIDENCE = 8  # unrelated pictures reach about 4
_PLENTY_OF_EVIDENCE = 20  # ends the search early; the rough grid can miss the rivals that would lower it

# The side, in pixels, of a square as large as the narrower field of view at each stage.
_SEARCH_SIDES = (48, 96)  # the second only if the first leaves doubt
_RANKING_SIDE = 100
_FINAL_SIDE = 160

_NARROWEST_THERMAL = 0.33  # as a share of the other camera's field of view
_NARROWEST_VISIBLE = 0.5
_LARGEST_ANGLE = math.radians(9)
_GRID_STEP = 3.3  # between neighbouring scales and angles: the pixels by which the view's far side moves
_ENERGY_FLOOR = 0.3
_PREFERENCE = 0.25  # for like fields of view: a narrow one fits in more places by chance
_SAME_PLACE = 0.04  # of the thermal frame's side, at its corners
_CANDIDATES_PER_PIXEL = 1 / 8  # of the search's side
_FINALISTS = 3
_CHANCE_SCORE = 0.025  # what one pair of unrelated pictures reaches at the least
_LEAST_SUPPORT = 3.5
_LEAST_FIRMNESS = 0.02
_PERSPECTIVE_GAIN = 1.5  # parallax alone lets a freer model score up to about this much better
_AFFINE_SHARE = 0.9


def _spectra(fields: np.ndarray, offset: Sequence[int], size: tuple[int, ...]) -> list[np.ndarray]:
    """Return the packed spectrum of each real plane, padded to `size`."""
    padded = np.zeros((len(fields), 2, *size), np.float32)
    (top, left), (height, width) = offset, fields.shape[1:3]
    padded[..., top : top + height, left : left + width] = fields.transpose(0, 3, 1, 2)
    return [cv2.dft(plane, nonzeroRows=top + height) for plane in padded.reshape(-1, *size)]


def _weights(scenes: np.ndarray, view_size: np.ndarray, overhang: np.ndarray) -> np.ndarray:
    """Return a factor for each shift that keeps the busy parts of the scene from matching everything."""
    energy = np.einsum("nhwc,nhwc->hw", scenes, scenes) / len(scenes)
    (height, width), (rows, columns) = view_size.tolist(), overhang.tolist()
    padded = cv2.copyMakeBorder(energy, rows, rows, columns, columns, cv2.BORDER_CONSTANT)
    means = cv2.blur(padded, (width, height), anchor=(0, 0))[: 1 - height, : 1 - width]
    return 1 / np.sqrt(means + _ENERGY_FLOOR)


def _transform_size(length: int) -> int:
    """Round up to 4, 5 or 6 times a power of two: few sizes, and all fast."""
    unit = 1 << max(int(length).bit_length() - 3, 0)
    return next(multiple * unit for multiple in (4, 5, 6, 8) if multiple * unit >= length)


def _place_within(wide: Camera, narrow: Camera, narrowest: float, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the best two matrices from narrow to wide at each scale and angle, and their scores."""
    step = _GRID_STEP / side
    shares = np.geomspace(1, narrowest, round(-math.log(narrowest) / step) + 1)
    angles = np.linspace(-_LARGEST_ANGLE, _LARGEST_ANGLE, 2 * round(_LARGEST_ANGLE / step) + 1)
    views, to_view = narrow.fields(side / narrow.side)
    view_size = np.array(views.shape[1:3])
    turns = np.array([similarity(1, angle, view_size[::-1] / 2, view_size[::-1] / 2) for angle in angles])
    turned = [warp_fields(views, turn, views.shape[1:3]) for turn in turns]

    # The narrow view keeps its size while the wide one is scaled, so its spectra serve several scales.
    @functools.lru_cache(maxsize=2)
    def view_spectra(size: tuple[int, ...]) -> list[list[np.ndarray]]:
        return [_spectra(fields, (0, 0), size) for fields in turned]

    def best_shifts(share: float) -> tuple[np.ndarray, list[float]]:
        scenes, to_scene = wide.fields(side / (wide.side * share))
        scene_size = np.array(scenes.shape[1:3])
        overhang = view_size - np.minimum(scene_size, view_size) * 2 // 3
        size = tuple(map(_transform_size, scene_size + overhang))
        scene_spectra = _spectra(scenes, overhang.tolist(), size)
        weights = _weights(scenes, view_size, overhang) * np.float32(share**_PREFERENCE)
        rows, columns = weights.shape
        scores, shifts = [], []
        for spectra in view_spectra(size):
            pairs = zip(scene_spectra, spectra, strict=True)
            product = functools.reduce(cv2.add, (cv2.mulSpectrums(a, b, 0, conjB=True) for a, b in pairs))
            surface = cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE, nonzeroRows=rows)
            surface = surface[:rows, :columns] * weights
            for _ in range(2):  # a repeating pattern has its rival at the same scale and angle
                _, score, _, shift = cv2.minMaxLoc(surface)
                cv2.circle(surface, shift, round(2 * _SAME_PLACE * side), (0,), cv2.FILLED)
                scores.append(score)
                shifts.append(shift)
        placed = turns.repeat(2, axis=0)
        placed[:, :2, 2] += shifts - overhang[::-1]
        return np.linalg.inv(to_scene) @ placed @ to_view, scores

    matrices, scores = zip(*map_threads(best_shifts, shares), strict=True)
    return np.concatenate(matrices), np.concatenate(scores)


def _distinct(
    matrices: ArrayLike, scores: ArrayLike, thermal: Camera, tolerance: float, count: int
) -> list[int]:
    """Return the indices of the best similarities, best first, without those that repeat a better one."""
    places = np.asarray(matrices)[:, :2] @ np.vstack([corners(thermal.shape).T, np.ones(4)])
    left = np.array(scores, float)
    kept: list[int] = []
    while len(kept) < count and left.max() > -np.inf:
        kept.append(best := int(left.argmax()))
        side = np.linalg.norm(places[best, :, 2] - places[best, :, 0]) / 2**0.5
        left[np.linalg.norm(places - places[best], axis=1).mean(axis=1) <= tolerance * side] = -np.inf
    return kept


def _candidates(visible: Camera, thermal: Camera, side: int) -> np.ndarray:
    matrices, scores = _place_within(visible, thermal, _NARROWEST_THERMAL, side)
    inverses, more_scores = _place_within(thermal, visible, _NARROWEST_VISIBLE, side)
    matrices, scores = np.concatenate([matrices, np.linalg.inv(inverses)]), np.append(scores, more_scores)
    return matrices[
        _distinct(matrices, scores, thermal, 2 * _SAME_PLACE, round(side * _CANDIDATES_PER_PIXEL))
    ]


def find_similarity(visible: Camera, thermal: Camera) -> tuple[Match, float]:
    """Return the scale, turn and shift at which the edges agree best, and the evidence for it.

    The evidence grows with the match's support, and with its lead over the best rival at two resolutions:
    a chance likeness fades as the resolution rises, and a true one does not.
    """

    def refined(matrices: Iterable[np.ndarray], side: int) -> list[Fit]:
        return map_threads(lambda matrix: Fit(visible, thermal, matrix, side, "similarity"), matrices)

    def finalists(matches: Sequence[Match]) -> list[int]:
        matrices, scores = zip(*matches, strict=True)
        return _distinct(matrices, scores, thermal, _SAME_PLACE, _FINALISTS)

    def lead(best: int, matches: Sequence[Match], indices: Sequence[int]) -> float:
        rivals = (matches[index].score for index in indices if index != best)
        return max(matches[best].score, 0) / max([_CHANCE_SCORE / visible.count**0.5, *rivals])

    coarse: list[Match] = []
    for side in _SEARCH_SIDES:
        coarse += [fit.match for fit in refined(_candidates(visible, thermal, side), _RANKING_SIDE)]
        coarse = [coarse[index] for index in finalists(coarse)]
        fits = refined((match.matrix for match in coarse), _FINAL_SIDE)
        fine = [fit.match for fit in fits]
        best, *rivals = finalists(fine)
        leads = lead(best, coarse, range(len(coarse))) * lead(best, fine, rivals)
        support = fits[best].support()
        held = support > _LEAST_SUPPORT and fits[best].firmness() > _LEAST_FIRMNESS
        if (evidence := support * max(leads - 1, 0) * held) >= _PLENTY_OF_EVIDENCE:
            break
    return fine[best], evidence


def fit_model(visible: Camera, thermal: Camera, start: Match, model: str) -> Match:
    """Refine a similarity as `model`. ``auto`` keeps it, unless a freer model is far better."""

    def fit(model: str) -> Match:
        match = start
        for side in (_RANKING_SIDE * 2 // 3, _RANKING_SIDE, _FINAL_SIDE):
            match = Fit(visible, thermal, match.matrix, side, model).match
        return match

    if model != "auto":
        return start if model == "similarity" else max(fit(model), start, key=lambda match: match.score)
    if (homography := fit("homography")).score < _PERSPECTIVE_GAIN * start.score:
        return start
    return affine if (affine := fit("affine")).score > _AFFINE_SHARE * homography.score else homography
