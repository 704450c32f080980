"""Finding a transform with no first guess: every scale, angle and shift is tried at low resolution."""

import functools
from collections.abc import Sequence

import cv2
import numpy as np

from rgbtfuse.core.parallel import map_threads
from rgbtfuse.stream.alignment_edges import Camera, Match, apply, corners, similarity, warp_fields
from rgbtfuse.stream.alignment_refine import refine

# The side, in pixels, of a square as large as the narrower field of view at each stage.
_SEARCH_SIDE = 64
_RANKING_SIDE = 100
_FINAL_SIDE = 160

_SCALE_STEP = 1.05
_NARROWEST_THERMAL = 0.33  # as a share of the other camera's field of view
_NARROWEST_VISIBLE = 0.5
_ANGLES = np.radians(np.linspace(-9, 9, 7))
_CANDIDATES = 8
_FINALISTS = 3
_ENERGY_FLOOR = 0.3
_PREFERENCE = 0.25  # for like fields of view: a narrow one fits in more places by chance
_SAME_PLACE = 0.04  # of the thermal frame's side, at its corners
_CHANCE_SCORE = 0.025  # what one pair of unrelated pictures reaches at the least
_LEAST_SUPPORT = 3.5
_PERSPECTIVE_GAIN = 1.5  # parallax alone lets a freer model score up to about this much better
_AFFINE_SHARE = 0.9
_TRANSFORM_SIZES = (32, 48, 64, 80, 96, 128, 160, 192, 256, 320, 384, 512, 640, 768, 1024)


def _spectra(fields: np.ndarray, offset: Sequence[int], size: tuple[int, ...]) -> list[np.ndarray]:
    """Return the packed spectrum of each real plane, padded to `size`."""
    padded = np.zeros((len(fields), 2, *size), np.float32)
    (top, left), (height, width) = offset, fields.shape[1:3]
    padded[..., top : top + height, left : left + width] = fields.transpose(0, 3, 1, 2)
    return [cv2.dft(plane, nonzeroRows=top + height) for plane in padded.reshape(-1, *size)]


def _weights(scenes: np.ndarray, view_size: np.ndarray, overhang: np.ndarray) -> np.ndarray:
    """Return a factor for each shift that keeps the busy parts of the scene from matching everything."""
    energy = np.einsum("nhwc,nhwc->hw", scenes, scenes) / len(scenes)
    padded = cv2.copyMakeBorder(energy, *overhang.repeat(2), cv2.BORDER_CONSTANT)
    means = cv2.blur(padded, view_size[::-1], anchor=(0, 0))[: 1 - view_size[0], : 1 - view_size[1]]
    return 1 / np.sqrt(means + _ENERGY_FLOOR)


def _place_within(wide: Camera, narrow: Camera, shares: Sequence[float]) -> list[Match]:
    """Return, for each angle and each share of the wide view, the best two transforms from narrow to wide."""
    views, to_view = narrow.fields(_SEARCH_SIDE / narrow.side)
    view_size = np.array(views.shape[1:3])
    centre = view_size[::-1] / 2
    turns = [similarity(1, angle, centre, centre) for angle in _ANGLES]
    turned = [warp_fields(views, turn, views.shape[1:3]) for turn in turns]

    # The narrow view keeps its size while the wide one is scaled, so its spectra serve many scales.
    @functools.cache
    def view_spectra(size: tuple[int, ...]) -> list[list[np.ndarray]]:
        return [_spectra(fields, (0, 0), size) for fields in turned]

    def best_shifts(share: float) -> list[Match]:
        scenes, to_scene = wide.fields(_SEARCH_SIDE / (wide.side * share))
        scene_size = np.array(scenes.shape[1:3])
        overhang = view_size - np.minimum(scene_size, view_size) * 2 // 3
        size = tuple(min(n for n in _TRANSFORM_SIZES if n >= length) for length in scene_size + overhang)
        rows, columns = scene_size + 2 * overhang - view_size + 1
        scene_spectra, from_scene = _spectra(scenes, overhang, size), np.linalg.inv(to_scene)
        weights = _weights(scenes, view_size, overhang) * np.float32(share**_PREFERENCE)
        matches = []
        for turn, spectra in zip(turns, view_spectra(size), strict=True):
            pairs = zip(scene_spectra, spectra, strict=True)
            product = functools.reduce(cv2.add, (cv2.mulSpectrums(*pair, 0, conjB=True) for pair in pairs))
            scores = cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE, nonzeroRows=rows)
            scores = scores[:rows, :columns] * weights
            for _ in range(2):  # a repeating pattern has its rival at the same scale and angle
                _, score, _, shift = cv2.minMaxLoc(scores)
                cv2.circle(scores, shift, round(2 * _SAME_PLACE * _SEARCH_SIDE), (0,), cv2.FILLED)
                placed = turn.copy()
                placed[:2, 2] += shift - overhang[::-1]
                matches.append(Match(from_scene @ placed @ to_view, score))
        return matches

    return [match for matches in map_threads(best_shifts, shares) for match in matches]


def _shares(narrowest: float) -> list[float]:
    return [share for step in range(100) if (share := _SCALE_STEP**-step) > narrowest / _SCALE_STEP**0.5]


def _distinct(matches: Sequence[Match], thermal: Camera, tolerance: float) -> list[Match]:
    """Return the best matches, best first, without those that repeat a better one."""
    kept: list[Match] = []
    frame = corners(thermal.shape)
    ranked = sorted(matches, key=lambda match: -match.score)
    places = np.array([apply(match.matrix, frame) for match in ranked])
    free = np.ones(len(ranked), bool)
    while free.any() and len(kept) < _CANDIDATES:
        place = places[best := int(free.argmax())]
        kept.append(ranked[best])
        side = np.linalg.norm(place[2] - place[0]) / 2**0.5
        free &= np.linalg.norm(places - place, axis=2).mean(axis=1) > tolerance * side
    return kept


def find_similarity(visible: Camera, thermal: Camera) -> tuple[Match, float]:
    """Return the scale, turn and shift at which the edges agree best, and the evidence that it is no accident.

    The evidence is the match's support, times its lead over the best rival at each of two resolutions.
    """

    def refined(matches: Sequence[Match], side: int) -> list[Match]:
        return map_threads(lambda match: refine(visible, thermal, match.matrix, side, "similarity"), matches)

    def lead(best: Match, matches: Sequence[Match]) -> float:
        rivals = (match.score for match in matches if match is not best)
        return best.score / max([_CHANCE_SCORE / visible.count**0.5, *rivals])

    found = _place_within(visible, thermal, _shares(_NARROWEST_THERMAL))
    for match in _place_within(thermal, visible, _shares(_NARROWEST_VISIBLE)[1:]):
        found.append(Match(np.linalg.inv(match.matrix), match.score))
    # A chance likeness fades as the resolution rises, and a true one does not.
    candidates = refined(_distinct(found, thermal, 2 * _SAME_PLACE), _RANKING_SIDE)
    coarse = _distinct(candidates, thermal, _SAME_PLACE)[:_FINALISTS]
    fine = refined(coarse, _FINAL_SIDE)
    best, before = max(zip(fine, coarse, strict=True), key=lambda stages: stages[0].score)
    leads = lead(before, coarse) * lead(best, _distinct(fine, thermal, _SAME_PLACE))
    return best, best.support * leads if best.support > _LEAST_SUPPORT else 0.0


def fit_model(visible: Camera, thermal: Camera, start: Match, model: str) -> Match:
    """Refine a similarity as `model`. ``auto`` keeps it, unless a freer model is far better."""

    def fit(model: str) -> Match:
        rough = refine(visible, thermal, start.matrix, _SEARCH_SIDE, model)
        rough = refine(visible, thermal, rough.matrix, _RANKING_SIDE, model)
        return refine(visible, thermal, rough.matrix, _FINAL_SIDE, model)

    if model != "auto":
        return start if model == "similarity" else max(fit(model), start, key=lambda match: match.score)
    if (homography := fit("homography")).score < _PERSPECTIVE_GAIN * start.score:
        return start
    return affine if (affine := fit("affine")).score > _AFFINE_SHARE * homography.score else homography
