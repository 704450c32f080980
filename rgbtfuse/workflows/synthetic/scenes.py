"""Four walks down a street, each with something that blinds a camera."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from rgbtfuse.workflows.synthetic import street
from rgbtfuse.workflows.synthetic.painting import Canvas, Cutout, blob, clouds
from rgbtfuse.workflows.synthetic.street import FIGURE, HEIGHT, WIDTH, Outfit

FRAMES = 336
"""Enough for the whole EAO interval of VOT-RGBT2019."""
SIZE = 384, 288
FPS = 30

Stretch = tuple[float, float]
"""The middle and the half-width of a part of the street."""


class Scene(NamedTuple):
    """The conditions of one sequence. Places are columns of the street."""

    story: str
    daylight: tuple[float, float, float]
    noise: float
    """Of the visible camera, in grey levels."""
    lamps: tuple[float, ...] = ()
    headlamps: tuple[float, ...] = ()
    sunny: tuple[Stretch, ...] = ()
    """Where the sun has warmed everything to the temperature of a person."""
    smoke: tuple[Stretch, ...] = ()
    glass: tuple[Stretch, ...] = ()
    trees: tuple[float, ...] = ()


SCENES = {
    "darkness": Scene(
        "Between the street lamps the visible camera sees only noise.",
        daylight=(0.035, 0.022, 0.018),
        noise=5,
        lamps=(215, 590),
    ),
    "glare": Scene(
        "At dusk, headlamps wash out the visible picture.",
        daylight=(0.5, 0.42, 0.46),
        noise=2.5,
        lamps=(180, 560),
        headlamps=(390, 690),
    ),
    "crossover": Scene(
        "Sunlit walls are as warm as a person, who fades from the thermal picture.",
        daylight=(1.0, 1.06, 1.1),
        noise=1.2,
        sunny=((390, 85), (660, 80)),
    ),
    "occlusion": Scene(
        "Smoke blinds the visible camera, a glass shelter the thermal one, and a tree both.",
        daylight=(0.92, 0.9, 0.88),
        noise=1.5,
        smoke=((350, 75),),
        glass=((580, 55),),
        trees=(725,),
    ),
}


class Frame(NamedTuple):
    """What the two cameras see, and where the target is."""

    visible: np.ndarray
    thermal: np.ndarray
    box: tuple[float, float, float, float]
    hampered: bool
    """Whether the scene's condition hides the target from a camera."""


class _Walker(NamedTuple):
    outfit: Outfit
    start: float
    speed: float
    foot: int
    height: float

    def position(self, index: int) -> float:
        return self.start + self.speed * (index + 7 * math.sin(index / 31))


_TARGET = _Walker(Outfit((48, 52, 188), (92, 60, 44)), start=205, speed=1.75, foot=243, height=70)
_PASSER_BY = _Walker(Outfit((96, 104, 84), (60, 60, 62)), start=700, speed=-1.3, foot=226, height=62)
_BODY_HEAT = 198
_LAMPLIGHT = np.array([0.5, 0.82, 1.0], np.float32)


def _within(stretches: tuple[Stretch, ...]) -> np.ndarray:
    """Return, for each column, 1 inside any of the `stretches`, falling smoothly to 0 outside."""
    columns = np.arange(WIDTH, dtype=np.float32)
    return sum((np.exp(-(((columns - x) / reach) ** 6)) for x, reach in stretches), 0 * columns)


class _Stage:
    """All that stands still in a scene."""

    def __init__(self, scene: Scene, rng: np.random.Generator) -> None:
        back, front = Canvas(WIDTH, HEIGHT), Canvas(WIDTH, HEIGHT)
        street.draw_street(back, rng)
        self.light = np.full((HEIGHT, WIDTH, 3), scene.daylight, np.float32)
        flare = np.zeros((HEIGHT, WIDTH, 4), np.float32)
        for x in scene.lamps:
            bulb = street.draw_lamp(back, x)
            self.light += 0.85 * blob(WIDTH, HEIGHT, (x, 205), (58, 105)) * _LAMPLIGHT
            for strength, radius in ((255, 8), (60, 26)):
                flare[..., :3] += strength * blob(WIDTH, HEIGHT, bulb, (radius, radius)) * _LAMPLIGHT
        for x in scene.headlamps:
            lamp = street.draw_car(front, x, (120, 84, 52) if x < WIDTH / 2 else (150, 152, 150))
            for strength, radii in ((520, (74, 92)), (70, (130, 140)), (160, (170, 4))):
                flare[..., :3] += (
                    strength * blob(WIDTH, HEIGHT, lamp, radii) * np.array([0.88, 0.97, 1], np.float32)
                )
        for x, reach in scene.glass:
            street.draw_shelter(front, x - reach, 2 * reach)
        for x in scene.trees:
            street.draw_tree(front, rng, (x, street.KERB + 2), 215, 17)
        self.sun = _within(scene.sunny)
        if scene.sunny:
            self.light *= 0.72 + 0.4 * self.sun[:, None]

        night = 1 - min(1, max(scene.daylight) ** 2 * 1.5)
        stains, patches = (clouds(rng, WIDTH, HEIGHT, 64, roughness) for roughness in (0.9, 0.6))
        grain = 1 + np.dstack([0.055 * stains] * 3 + [0.035 * patches])
        self.back = self._sky(scene, rng)
        back.finish(self.light, night, grain).lay_on(self.back, 0, 0)
        heat = self.back[..., 3].astype(np.float32)
        baked = self.sun * np.clip((heat - 44) / 24, 0, 1)  # the sky and the leaves stay cool
        self.back[..., 3] = heat + baked * (_BODY_HEAT + 0.3 * (heat - 85) - heat)
        pixels, clear = front.finish(self.light, night, grain)
        self.front = Cutout(cv2.add(pixels, cv2.convertScaleAbs(flare)), clear)

        self.hampering = np.maximum.reduce(
            [
                self.light[215].max(axis=1) < 0.1,
                flare[215, :, 1] > 200,
                _within((*scene.sunny, *scene.smoke, *scene.glass, *((x, 14) for x in scene.trees))) > 0.5,
            ]
        )

    @staticmethod
    def _sky(scene: Scene, rng: np.random.Generator) -> np.ndarray:
        cover = clouds(rng, WIDTH // 3, HEIGHT, 32, 0.5) * 0.3 + np.linspace(0.1, 1.4, HEIGHT)[:, None]
        cover = cv2.resize(cover.clip(0, 1), (WIDTH, HEIGHT))[..., None]
        sky = (1 - cover) * (222, 168, 118, 12) + cover * (236, 232, 230, 34)
        return cv2.convertScaleAbs(sky * (*np.sqrt(scene.daylight) * np.power(scene.daylight, 0.2), 1))

    def figure(self, walker: _Walker, index: int) -> tuple[Cutout, int, int]:
        """Return a walker's picture, and where in the street its upper left corner goes."""
        x = walker.position(index)
        phase, facing = x / walker.height * 8, 1 if walker.speed > 0 else -1
        canvas = street.draw_person(walker.outfit, walker.height, phase, facing)
        pixels, clear = canvas.finish(self.light[walker.foot - 35, round(x)])
        evened = _BODY_HEAT * (1 - clear[..., 3] / 255)  # clothes warm in the sun as walls do
        pixels[..., 3] = pixels[..., 3] + 0.95 * self.sun[round(x)] * (evened - pixels[..., 3])
        return Cutout(pixels, clear), round(x) - FIGURE[0] // 2, walker.foot - FIGURE[1]


def _smoke(billows: np.ndarray, density: np.ndarray, index: int) -> Cutout:
    """Return the smoke in view, which rises with time. Heat passes through it."""
    billows = np.roll(billows, -index, axis=0)[: SIZE[1]]
    opacity = np.minimum(density * (1 + 0.22 * billows), 1).clip(0)
    grey, clear = cv2.convertScaleAbs(opacity * (186 + 9 * billows)), cv2.convertScaleAbs(255 - 255 * opacity)
    none = np.zeros_like(grey)
    return Cutout(cv2.merge([grey, grey, grey, none]), cv2.merge([clear, clear, clear, none + 255]))


def film(name: str, seed: int = 0, step: int = 1) -> Iterator[Frame]:
    """Yield every `step`-th frame of the scene `name`, as a hand-held pair of cameras follows the target."""
    scene = SCENES[name]
    rng = np.random.default_rng([seed, list(SCENES).index(name)])
    stage, (width, height) = _Stage(scene, rng), SIZE
    shake = cv2.GaussianBlur(rng.standard_normal((FRAMES, 2)), (1, 0), sigmaX=0, sigmaY=4) * 9
    billows = clouds(rng, WIDTH, HEIGHT, 48, 0.5)
    billows = np.vstack([billows, billows[::-1]])  # so that it wraps without a seam
    density = np.zeros((HEIGHT, WIDTH), np.float32)
    for x, reach in scene.smoke:
        density += 1.9 * blob(WIDTH, HEIGHT, (x, 205), (reach, 115))[..., 0]
    # Each frame takes its sensor noise from another part of one sheet.
    noise = rng.standard_normal((2 * height, 2 * width, 4), np.float32) * np.array(
        [*[scene.noise] * 3, 2], np.float32
    )
    noise = noise.round().astype(np.int8)
    stripes = np.tile(rng.normal(0, 0.8, width).round().astype(np.int8), (height, 1))

    for index in range(0, FRAMES, step):
        pan = _TARGET.start + _TARGET.speed * index - width / 2 + 55 * math.sin(index / 48)
        left, top = np.clip(np.add((pan, 16), shake[index]), 0, (WIDTH - width, HEIGHT - height)).astype(int)
        view = np.s_[top : top + height, left : left + width]
        picture = stage.back[view].copy()
        for walker in (_PASSER_BY, _TARGET):
            figure, x, y = stage.figure(walker, index)
            figure.lay_on(picture, x - left, y - top)
        stage.front.lay_on(picture, -left, -top)
        if density[205, view[1]].max() > 0.004:
            _smoke(billows[:, view[1]], density[view], index).lay_on(picture, 0, 0)

        picture[..., 3] = cv2.GaussianBlur(picture[..., 3], (0, 0), 1.0)  # thermal lenses are softer
        row, column = rng.integers(height), rng.integers(width)
        picture = cv2.add(picture, noise[row : row + height, column : column + width], dtype=cv2.CV_8U)
        thermal = cv2.add(picture[..., 3], stripes, dtype=cv2.CV_8U)
        middle, tall = round(_TARGET.position(index)), _TARGET.height
        box = float(middle - left - 0.2 * tall), float(_TARGET.foot - tall - top), 0.4 * tall, tall
        yield Frame(cv2.cvtColor(picture, cv2.COLOR_BGRA2BGR), thermal, box, bool(stage.hampering[middle]))
