"""A seeded suite of hard clips, made on the fly from all the annotated real footage.

Each clip starts somewhere in a sequence, runs forwards or backwards, may skip frames, and suffers some of:
a passing occluder or look-alike, misalignment, camera jolts, and a camera that is dark, washed out or frozen.
Footage from one camera gets a dead second camera. At every moment one camera works. Ground truth is the
thermal one.

The two parts differ only in their seed. Develop on ``develop``, and keep ``confirm`` for the end.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import DATA
from rgbtfuse.evaluation.annotations import read_truth
from rgbtfuse.evaluation.regions import bounding_boxes
from rgbtfuse.evaluation.sequences import AnnotatedSequence
from rgbtfuse.media.images import read_image
from rgbtfuse.media.names import list_images

PARTS = ("develop", "confirm")
CLIP_LENGTH = 80
VISIBLE, THERMAL = 0, 1


@dataclass(frozen=True)
class Footage:
    """An annotated sequence under the data folder. A camera that it lacks is None."""

    folder: str
    cameras: tuple[str | None, str | None]
    boxes: str
    first_pixel: int = 0
    corners: bool = False

    def paths(self, camera: int) -> list[Path] | None:
        name = self.cameras[camera]
        return None if name is None else list_images(DATA / self.folder / name)

    def truth(self) -> np.ndarray:
        regions = read_truth(DATA / self.folder / self.boxes, corners=self.corners)
        return bounding_boxes(regions) - [self.first_pixel, self.first_pixel, 0, 0]


TWO_CAMERAS = (
    Footage("RGBT234/aftertree", ("visible", "infrared"), "infrared.txt"),
    Footage("RGBT234/elecbike3", ("visible", "infrared"), "infrared.txt"),
    Footage("GTOT/Quarreling", ("v", "i"), "groundTruth_i.txt", corners=True),
)
ONE_CAMERA = (
    Footage("OTB/Crossing", ("img", None), "groundtruth_rect.txt", first_pixel=1),
    Footage("OTB/DragonBaby", ("img", None), "groundtruth_rect.txt", first_pixel=1),
    Footage("PTB-TIR/airplane", (None, "img"), "groundtruth_rect.txt"),
    Footage("VOT-TIR/horse", (None, "."), "groundtruth.txt"),
)


@dataclass
class Clip:
    """Frames in memory: ``frames[VISIBLE]`` and ``frames[THERMAL]``, with an ``(N, 4)`` array of boxes."""

    frames: tuple[list[np.ndarray], list[np.ndarray]]
    truth: np.ndarray

    @property
    def centres(self) -> np.ndarray:
        return self.truth[:, :2] + self.truth[:, 2:] / 2

    @property
    def size(self) -> np.ndarray:
        return np.array(self.frames[VISIBLE][0].shape[1::-1])


Stress = Callable[[Clip, np.random.Generator], None]


def _move(image: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return cv2.warpAffine(image, matrix, image.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


def _shift(offset: np.ndarray) -> np.ndarray:
    return np.column_stack([np.eye(2), offset])


def _direction(angle: float) -> np.ndarray:
    return np.array([np.cos(angle), np.sin(angle)])


def _pass_by(clip: Clip, middle: int, source: tuple, miss: np.ndarray, pace: np.ndarray) -> None:
    """Carry an oval, ``(frame, centre, size)``, past the target: `miss` from it on the frame `middle`."""
    origin, centre, size = source
    velocity = (clip.centres[middle + 5] - clip.centres[middle - 5]) / 10 + pace
    oval = np.zeros(clip.size[::-1], np.float32)
    oval = cv2.GaussianBlur(cv2.ellipse(oval, (tuple(centre), tuple(size), 0), 1, -1), (0, 0), 1)
    for frames in clip.frames:
        scene = frames[origin]
        for index in range(1, len(frames)):
            path = _shift(clip.centres[middle] + miss + velocity * (index - middle) - centre)
            cover = cv2.warpAffine(oval, path, oval.shape[::-1])
            frames[index] = cv2.blendLinear(_move(scene, path), frames[index], cover, 1 - cover)


def _sideways(random: np.random.Generator) -> np.ndarray:
    return _direction(random.uniform(-0.4, 0.4) + random.choice([0, np.pi]))


def occluder(clip: Clip, random: np.random.Generator) -> None:
    """Pass an oval piece of the scene, larger than the target, in front of it, hiding it for a few frames."""
    count = len(clip.truth)
    middle = int(random.integers(count // 4, 3 * count // 4))
    size = np.minimum(clip.truth[middle, 2:] * random.uniform((1.6, 1.3), (2.4, 1.7)), clip.size / 2)
    places = random.uniform(size / 2, clip.size - size / 2, (20, 2))
    clear = (np.abs(places - clip.centres[0]) > (size + clip.truth[0, 2:]) / 2).any(axis=1)
    pace = size[0] / random.uniform(8, 16) * _sideways(random)
    _pass_by(clip, middle, (0, places[clear.argmax()], size), np.zeros(2), pace)


def lookalike(clip: Clip, random: np.random.Generator) -> None:
    """Pass the target itself, as it looks on the last frame, partly in front of it."""
    count = len(clip.truth)
    middle = int(random.integers(count // 4, count // 2))
    size = clip.truth[-1, 2:]
    miss = size * (0, random.uniform(0.15, 0.4))
    pace = size[0] / random.uniform(5, 10) * _sideways(random)
    _pass_by(clip, middle, (-1, clip.centres[-1], 1.3 * size), miss, pace)


def misaligned(clip: Clip, random: np.random.Generator) -> None:
    """Move the visible camera 2 to 6 pixels off the thermal one, changing slowly, as parallax does."""
    angle, turn = random.uniform(0, 2 * np.pi), random.uniform(-1, 1)
    ends = [random.uniform(2, 6) * _direction(angle + change) for change in (0, turn)]
    frames = clip.frames[VISIBLE]
    for index, offset in enumerate(np.linspace(*ends, len(frames))):
        frames[index] = _move(frames[index], _shift(offset))


def jolts(clip: Clip, random: np.random.Generator) -> None:
    """Hold the rig by hand: it trembles, and now and then jumps 1 to 4 target widths, with blur and roll."""
    count = len(clip.truth)
    moments = set(np.cumsum(random.integers(14, 40, count)).tolist())
    offset, roll = np.zeros(2), 0.0
    for index in range(1, count):
        box, centre = clip.truth[index], clip.centres[index]
        step = random.normal(0, 0.7, 2) - 0.03 * offset
        if index in moments:
            reach = min(box[2] * random.uniform(1, 4), 0.25 * clip.size.min())
            step = reach * _direction(random.uniform(0, 2 * np.pi))
            roll = random.uniform(-2, 2)
        # The operator keeps the target in the picture.
        room = np.minimum(-box[:2], 0), np.maximum(clip.size - box[:2] - box[2:], 0)
        previous, offset = offset, np.clip(offset + step, *room)
        matrix = cv2.getRotationMatrix2D(tuple(centre), roll, 1)
        matrix[:, 2] += offset
        for frames in clip.frames:
            frames[index] = _move(frames[index], matrix)
            if index in moments:
                frames[index] = _smear(frames[index], 0.15 * (offset - previous))
        box[:2] += offset


def _smear(image: np.ndarray, path: np.ndarray) -> np.ndarray:
    copies = [_move(image, _shift(path * part)) for part in np.linspace(-0.5, 0.5, 7)]
    return np.mean(copies, axis=0).round().astype(np.uint8)


def _faint(image: np.ndarray, contrast: float, level: float, random: np.random.Generator) -> np.ndarray:
    """Leave a trace of the scene around a grey level, under sensor noise."""
    noise = 2 * random.standard_normal(image.shape[:2], np.float32) + np.float32(level)
    noise = cv2.merge([noise] * 3) if image.ndim == 3 else noise
    return cv2.addWeighted(image, contrast, noise, 1, 0, dtype=cv2.CV_8U)


def _break_camera(clip: Clip, camera: int, span: range, random: np.random.Generator) -> None:
    """Black out, flatten or freeze a camera over `span`."""
    frames, fault = clip.frames[camera], random.choice(["dark", "flat", "frozen"])
    level = 6 if fault == "dark" else (235, 120)[camera]
    for index in span:
        frames[index] = frames[span[0]] if fault == "frozen" else _faint(frames[index], 0.02, level, random)


def outage(clip: Clip, random: np.random.Generator) -> None:
    """Break one camera for a third to a half of the clip."""
    count = len(clip.truth)
    start, length = random.integers((5, count // 3), count // 2)
    _break_camera(clip, random.integers(2), range(start, start + length), random)


def handover(clip: Clip, random: np.random.Generator) -> None:
    """Break one camera, perhaps from the first frame, and later the other."""
    count, first = len(clip.truth), random.integers(2)
    start = random.choice([0, count // 8])
    _break_camera(clip, first, range(start, 2 * count // 5), random)
    _break_camera(clip, 1 - first, range(3 * count // 5, count), random)


def dead(clip: Clip, random: np.random.Generator) -> None:
    """Break one camera for the whole clip."""
    _break_camera(clip, random.integers(2), range(len(clip.truth)), random)


# Stresses apply in the order in which light meets them: scene, optics, sensor.
_ONE_CAMERA_STRESSES: list[tuple[Stress, ...]] = [(lookalike,), (occluder,), (jolts,), (occluder, jolts)]
_TWO_CAMERA_STRESSES: list[tuple[Stress, ...]] = [
    *_ONE_CAMERA_STRESSES,
    (misaligned, handover),
    (lookalike, misaligned, jolts),
    (occluder, outage),
    (occluder, handover),
    (misaligned, jolts, outage),
    (jolts, dead),
]


@dataclass(frozen=True)
class Case:
    """A clip that is not yet made."""

    name: str
    footage: Footage
    make: Callable[[], Clip]

    def sequence(self) -> AnnotatedSequence:
        """Make the clip, ready for a protocol."""
        clip = self.make()
        return AnnotatedSequence(self.name, clip.truth, *clip.frames)


def _read(footage: Footage, indices: np.ndarray) -> Clip:
    visible, thermal = (
        paths and [read_image(paths[index]) for index in indices] for paths in map(footage.paths, (0, 1))
    )
    return Clip((visible or list(thermal), thermal or list(visible)), footage.truth()[indices])


def _stressed(footage: Footage, stresses: tuple[Stress, ...], seed: tuple[int, ...]) -> Clip:
    random = np.random.default_rng(seed)
    total = len(footage.truth())
    step = int(random.integers(1, min(3, total // 50) + 1))
    start = random.integers(max(total - CLIP_LENGTH * step, 0) + step)
    clip = _read(footage, np.arange(start, total, step)[:CLIP_LENGTH][:: random.choice([1, -1])])
    for stress in stresses:
        stress(clip, random)
    for camera, level in ((VISIBLE, 6), (THERMAL, 120)):
        if footage.cameras[camera] is None:
            blank = np.zeros(clip.size[::-1], np.uint8)
            clip.frames[camera][:] = [_faint(blank, 0, level, random) for _ in clip.truth]
    return clip


def cases(part: str) -> Iterator[Case]:
    """Yield the clips of a part, or for ``real`` the RGB-thermal sequences as they are."""
    for number, footage in enumerate(TWO_CAMERAS + ONE_CAMERA):
        name, paired = Path(footage.folder).name, footage in TWO_CAMERAS
        if part == "real":
            if paired:
                yield Case(name, footage, functools.partial(_read, footage, np.arange(len(footage.truth()))))
            continue
        for index, stresses in enumerate(_TWO_CAMERA_STRESSES if paired else _ONE_CAMERA_STRESSES):
            label = "+".join(stress.__name__ for stress in stresses)
            seed = PARTS.index(part), number, index
            yield Case(f"{name}-{label}", footage, functools.partial(_stressed, footage, stresses, seed))
