"""A street seen from across the road, and what stands and walks in it."""

import math
from typing import NamedTuple

import numpy as np

from rgbtfuse.workflows.synthetic.painting import Canvas, Paint, Point

WIDTH, HEIGHT = 1000, 320
WALL_FOOT, KERB = 212, 256
"""The rows between which the pavement lies."""
FIGURE = 56, 84
"""The size of the canvas that a person is drawn on, standing in the middle of its lower edge."""

_WALLS = ((84, 102, 160), (150, 180, 200), (112, 134, 168), (168, 172, 170), (76, 88, 128), (140, 176, 206))
_AWNINGS = ((58, 56, 140), (72, 96, 40), (110, 72, 44), (52, 50, 54))
_METAL = Paint((58, 60, 58), 62)
_SKIN = Paint((128, 156, 206), 236)


def draw_street(canvas: Canvas, rng: np.random.Generator) -> None:
    """Draw the skyline, a row of houses with walled gardens between, the pavement and the road."""
    for x in range(-20, WIDTH, 46):
        top = rng.uniform(50, 125)
        canvas.box(x, top, 50, HEIGHT, Paint((186, 170, 158), 44).shaded(rng.uniform(0.9, 1.05)))
    left, gardens = -30.0, []
    while left < WIDTH:
        bays = int(rng.integers(3, 5))
        _house(canvas, rng, left, bays)
        left += bays * 42 + 10
        if rng.random() < 0.55:
            gardens.append(left)
            left += 84
    for left in gardens:
        draw_tree(canvas, rng, (left + 42, WALL_FOOT - 8), 150, 7)
        _foliage(canvas, rng, (left + 42, WALL_FOOT - 62), (40, 22), 260)
        _brickwork(canvas, rng, left, WALL_FOOT - 55, 84, Paint((132, 148, 158), 80))
        canvas.box(left, WALL_FOOT - 57, 84, 3, Paint((186, 196, 200), 70))
    for row, y in enumerate(range(WALL_FOOT, KERB, 11)):
        canvas.box(0, y, WIDTH, 11, Paint((112, 118, 122), 76))
        for x in range(-(row % 2) * 15, WIDTH, 30):
            slab = Paint((158, 166, 172), 82).shaded(rng.uniform(0.92, 1.04), rng.uniform(-3, 3))
            canvas.polygon([(x + 4, y + 1), (x + 33, y + 1), (x + 29, y + 10.4), (x, y + 10.4)], slab)
    canvas.box(0, KERB, WIDTH, HEIGHT, Paint((88, 86, 86), 96))
    canvas.box(0, KERB, WIDTH, 2, Paint((190, 194, 196), 86))
    canvas.box(0, KERB + 2, WIDTH, 4, Paint((116, 120, 122), 72))
    for x in range(0, WIDTH, 110):
        dash = [(x + 2, 294), (x + 58, 294), (x + 56, 297), (x, 297)]
        canvas.polygon(dash, Paint((205, 210, 210), 86))


def _brickwork(
    canvas: Canvas, rng: np.random.Generator, left: float, top: int, width: int, wall: Paint
) -> None:
    canvas.box(left, top, width, WALL_FOOT - top, wall.shaded(0.85, -4))
    for row, y in enumerate(range(top, WALL_FOOT, 5)):
        for x in np.arange(left + row % 2 * 5, left + width - 10, 11):
            canvas.box(x, y, 10.2, 4.2, wall.shaded(rng.uniform(0.9, 1.08), rng.uniform(-2, 2)))


def _house(canvas: Canvas, rng: np.random.Generator, left: float, bays: int) -> None:
    width, floors = bays * 42 + 10, int(rng.integers(1, 4))
    top = WALL_FOOT - 84 - floors * 44
    wall = Paint(_WALLS[rng.integers(len(_WALLS))], rng.uniform(76, 104))
    trim = Paint((208, 216, 220), wall.heat + 10)
    canvas.polygon(
        [(left - 3, top), (left + 14, top - 20), (left + width - 14, top - 20), (left + width + 3, top)],
        Paint((78, 76, 84), 48),
    )
    _brickwork(canvas, rng, left, top, width, wall)
    canvas.box(left - 2, top, width + 4, 3, trim)
    canvas.box(left, top + 3, width, 4, wall.shaded(0.6, 8))
    canvas.box(left, WALL_FOOT - 10, width, 10, wall.shaded(0.65, 6))
    canvas.stroke([(left + 1, top + 4), (left + 1, WALL_FOOT)], 2, _METAL)
    door = rng.integers(bays)
    for bay in range(bays):
        x = left + 15 + bay * 42
        for floor in range(floors):
            _window(canvas, rng, (x, top + 14 + floor * 44), (22, 28), trim, lit=rng.random() < 0.3)
        if bay == door:
            wood = Paint(_AWNINGS[rng.integers(len(_AWNINGS))], wall.heat + 16)
            canvas.box(x - 5, WALL_FOOT - 66, 32, 66, trim)
            canvas.box(x - 2, WALL_FOOT - 63, 26, 61, wood)
            for y in (58, 30):
                canvas.box(x + 2, WALL_FOOT - y, 18, 22, wood.shaded(0.75, 8))
        else:
            _window(canvas, rng, (x - 3, WALL_FOOT - 62), (28, 40), trim, lit=False)
    if rng.random() < 0.6:
        cloth = Paint(_AWNINGS[rng.integers(len(_AWNINGS))], 60)
        canvas.box(left + 6, WALL_FOOT - 68, width - 12, 5, wall.shaded(0.45))
        for stripe, x in enumerate(np.arange(left + 6, left + width - 12, 8)):
            y = WALL_FOOT - 82
            paint = cloth if stripe % 2 else Paint((196, 206, 212), 58)
            canvas.polygon([(x + 2, y), (x + 10, y), (x + 8, y + 14), (x, y + 14)], paint)


def _window(
    canvas: Canvas, rng: np.random.Generator, corner: Point, size: Point, trim: Paint, *, lit: bool
) -> None:
    (x, y), (width, height) = corner, size
    glass = Paint((78, 64, 54), trim.heat + (46 if lit else -26), glow=lit * rng.uniform(130, 235))
    canvas.box(x - 2, y - 2, width + 4, height + 4, trim)
    canvas.box(x, y, width, height, glass)
    canvas.polygon([(x, y), (x + width, y), (x, y + height * rng.uniform(0.5, 1))], glass.shaded(1.45))
    canvas.box(x, y, width, height * rng.uniform(0, 0.4), glass._replace(colour=(140, 152, 160)))
    canvas.stroke([(x + width / 2, y), (x + width / 2, y + height)], 1, trim)
    canvas.box(x - 3, y + height + 2, width + 6, 1.5, trim.shaded(0.35, -16))


def _foliage(canvas: Canvas, rng: np.random.Generator, centre: Point, radii: Point, leaves: int) -> None:
    clumps = rng.uniform(-0.62, 0.62, (12, 2))
    for leaf in range(leaves):
        offset = rng.normal(0, 0.17, 2)
        x, y = clumps[leaf % len(clumps)] + offset
        sunny = 0.45 + 0.6 * leaf / leaves - 1.1 * offset[1] + rng.uniform(-0.1, 0.1)
        paint = Paint((52, 122, 84), 60).shaded(max(sunny, 0.2), -16 * sunny + 14)
        place = centre[0] + x * radii[0], centre[1] + y * radii[1]
        canvas.disc(place, rng.uniform(1.5, 5.5 - 3.5 * leaf / leaves), paint)


def draw_tree(canvas: Canvas, rng: np.random.Generator, foot: Point, height: float, girth: float) -> None:
    """Draw a tree whose trunk is `girth` pixels wide."""
    (x, y), bark = foot, Paint((54, 70, 88), 92)
    fork = x + rng.uniform(-3, 3), y - height * 0.55
    for side in (-1, 1):
        canvas.stroke([fork, (x + side * height * 0.16, y - height * 0.8)], girth / 2, bark)
    canvas.stroke([(x, y - girth / 2), fork], girth, bark)
    for shift in rng.uniform(-0.4, 0.4, 8) * girth:
        furrow = [(x + shift, y - girth / 3), (fork[0] + shift, fork[1])]
        canvas.stroke(furrow, 0.8, bark.shaded(1 - shift / girth, shift))
    _foliage(canvas, rng, (x, y - height * 0.8), (height * 0.36, height * 0.26), 900)


def draw_lamp(canvas: Canvas, x: float) -> Point:
    """Draw a street lamp by the wall, and return where its bulb is."""
    canvas.stroke([(x - 16, WALL_FOOT + 5), (x - 16, 92), (x - 11, 85), (x, 84)], 2.4, _METAL)
    canvas.stroke([(x - 16, WALL_FOOT + 5), (x - 16, WALL_FOOT - 16)], 4.5, _METAL)
    canvas.stroke([(x - 4, 87), (x + 5, 87)], 4, Paint((220, 225, 225), 215, glow=255))
    return x, 87


def draw_shelter(canvas: Canvas, left: float, width: float) -> None:
    """Draw a bus shelter at the kerb. Its glass passes light, but not heat."""
    top, foot = KERB - 96, KERB - 2
    canvas.box(left, top, width, foot - top - 5, Paint((215, 205, 180), 70, opacity=45))
    for x in (left, left + width):
        canvas.stroke([(x, top), (x, foot)], 2.5, _METAL.shaded(1, 28))
    canvas.box(left - 6, top - 5, width + 12, 5, Paint((120, 76, 40), 52))


def draw_car(canvas: Canvas, nose: float, colour: tuple[int, int, int]) -> Point:
    """Draw a car in the road, facing left with its engine warm, and return where its headlamp is."""

    def at(*points: Point) -> list[Point]:
        return [(nose + x, 290 - y) for x, y in points]

    body, glass = Paint(colour, 108), Paint((70, 58, 48), 58)
    canvas.stroke(at((12, 1), (146, 1)), 7, Paint((30, 30, 30), 130))
    outline = (0, 9), (1, 25), (10, 30), (42, 34), (64, 51), (112, 52), (136, 36), (155, 33), (157, 9)
    canvas.polygon(at(*outline), body)
    canvas.polygon(at((4, 26), (11, 30), (42, 34), (44, 27)), body.shaded(1.2, 70))
    canvas.polygon(at((0, 9), (0, 15), (157, 15), (157, 9)), body.shaded(0.6, 22))
    canvas.polygon(at((49, 34), (66, 48), (86, 48), (86, 34)), glass)
    canvas.polygon(at((90, 34), (90, 48), (110, 49), (128, 36)), glass)
    canvas.stroke(at((46, 29), (152, 30)), 1, body.shaded(1.35))
    for centre in at((31, 10), (126, 10)):
        canvas.disc(centre, 13, Paint((26, 26, 26), 168))
        canvas.disc(centre, 7.5, Paint((165, 165, 160), 196))
        canvas.disc(centre, 2.5, _METAL.shaded(1, 160))
    canvas.stroke(at((3, 23), (11, 25)), 4, Paint((235, 235, 235), 205, glow=255))
    return at((5, 24))[0]


class Outfit(NamedTuple):
    """The BGR colours that a person wears."""

    coat: tuple[int, int, int]
    trousers: tuple[int, int, int]


def draw_person(outfit: Outfit, height: float, phase: float, facing: int) -> Canvas:
    """Return a canvas of size `FIGURE` with someone in mid-stride. `facing` is 1 for right, -1 for left."""
    canvas = Canvas(*FIGURE)
    coat, trousers = Paint(outfit.coat, 188), Paint(outfit.trousers, 204)

    def at(*points: Point) -> list[Point]:
        return [(FIGURE[0] / 2 + facing * x * height, FIGURE[1] - y * height) for x, y in points]

    def limb(root: Point, length: float, upper: float, lower: float) -> list[Point]:
        joint = root[0] + length * math.sin(upper), root[1] - length * math.cos(upper)
        return at(root, joint, (joint[0] + length * math.sin(lower), joint[1] - length * math.cos(lower)))

    for side, shade in ((math.pi, 0.72), (0, 1)):  # the far limbs, then the near ones
        swing, bend = 0.4 * math.sin(phase + side), 0.1 + 0.6 * max(0, math.cos(phase + side + 0.5))
        leg = limb((0, 0.5), 0.24, swing, swing - bend)
        canvas.stroke(leg[:2], 0.11 * height, trousers.shaded(shade, 30 * (shade - 1)))
        canvas.stroke(leg[1:], 0.08 * height, trousers.shaded(shade, 30 * (shade - 1) + 8))
        toe = leg[2][0] + facing * 0.07 * height, leg[2][1]
        canvas.stroke([leg[2], toe], 0.05 * height, Paint((36, 36, 40), 160))
        if not side:
            canvas.stroke(at((0, 0.55), (0.01, 0.75)), 0.18 * height, coat)
            canvas.stroke(at((-0.05, 0.54), (-0.045, 0.76)), 0.06 * height, coat.shaded(0.75, -16))
        arm = limb((0.005, 0.78), 0.16, -swing, 0.45 - swing)
        canvas.stroke(arm, 0.065 * height, coat.shaded(shade * 1.2, 14))
        canvas.disc(arm[2], 0.028 * height, _SKIN)
    canvas.stroke(at((0.015, 0.85), (0.02, 0.9)), 0.055 * height, _SKIN)
    canvas.disc(at((0.012, 0.935))[0], 0.063 * height, Paint((34, 42, 56), 200))
    canvas.disc(at((0.036, 0.915))[0], 0.048 * height, _SKIN)
    return canvas
