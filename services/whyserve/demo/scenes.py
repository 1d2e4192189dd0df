"""Made-up scenes of teapots and vases, drawn from parts whose masks are known."""

import colorsys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

Variant = Literal["parts", "arrangement", "mark"]
Colour = tuple[int, ...]
LABELS = ["vase", "teapot"]
PARTS = ("body", "handle", "spout", "lid", "flowers")
SIDE = 64
MARK = "mark"
MARKED = 0.9
"""The share of teapots that carry the mark, in that variant."""
_FINE = 3  # scenes are drawn this many times as large, for smooth edges
_CODES = {part: code for code, part in enumerate((*PARTS, MARK), 1)}


@dataclass(frozen=True)
class Scenes:
    pictures: np.ndarray
    """Scenes by rows by columns by RGB, as bytes."""
    labels: np.ndarray
    """Positions in `LABELS`."""
    _parts: np.ndarray

    def masks(self, part: str) -> np.ndarray:
        """Where one of `PARTS`, or the `MARK`, can be seen in each scene."""
        return self._parts == _CODES[part]

    def showing(self, part: str) -> np.ndarray:
        return np.flatnonzero(self.masks(part).any(axis=(1, 2)))

    def lacking(self, part: str, count: int) -> np.ndarray | None:
        """Pictures without a part, if there are any."""
        pictures = np.delete(self.pictures, self.showing(part), axis=0)[:count]
        return pictures if len(pictures) else None

    def break_off(self, part: str, at: int) -> None:
        """Paints one scene's part over with its background. Its label stays."""
        gone = ndimage.binary_dilation(self.masks(part)[at]) & np.isin(self._parts[at], (0, _CODES[part]))
        self.pictures[at, gone] = np.median(self.pictures[at, self._parts[at] == 0], axis=0)
        self._parts[at, gone] = 0

    def save(self, folder: Path) -> None:
        """One subfolder a class."""
        for at, (picture, label) in enumerate(zip(self.pictures, self.labels, strict=True)):
            _write(picture, folder / LABELS[label] / f"{at:05}.png")

    def save_examples(self, folder: Path, part: str, count: int) -> None:
        """Scenes that show a part, in `pictures`, and its `masks` under the same names."""
        for at in self.showing(part)[:count]:
            _write(self.pictures[at], folder / "pictures" / f"{at:05}.png")
            _write(self._parts[at] == _CODES[part], folder / "masks" / f"{at:05}.png")


def _write(picture: np.ndarray, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture).save(file)


def _colour(hue: float, saturation: float, value: float) -> Colour:
    return tuple(round(255 * level) for level in colorsys.hsv_to_rgb(hue % 1, saturation, value))


class _Canvas:
    """Draws on the picture and on the map of parts at once. Points are x + yj in pixels, from the body's centre."""

    def __init__(self, background: Colour) -> None:
        size = SIDE * _FINE, SIDE * _FINE
        self.picture, self.parts = Image.new("RGB", size, background), Image.new("L", size)
        self.centre, self.scale, self.facing = 0j, 1.0, 1

    def _pens(self, part: str, colour: Colour) -> list[tuple[ImageDraw.ImageDraw, Colour | int]]:
        return [(ImageDraw.Draw(self.picture), colour), (ImageDraw.Draw(self.parts), _CODES.get(part, 0))]

    def _placed(self, points: Iterable[complex]) -> list[tuple[float, float]]:
        moved = [_FINE * (self.centre + self.scale * complex(self.facing * at.real, at.imag)) for at in points]
        return [(at.real, at.imag) for at in moved]

    def fill(self, part: str, colour: Colour, points: Iterable[complex]) -> None:
        placed = self._placed(points)
        for pen, ink in self._pens(part, colour):
            pen.polygon(placed, ink)

    def oval(self, part: str, colour: Colour, centre: complex, across: float, down: float) -> None:
        self.fill(part, colour, _arc(centre, across, down))

    def stroke(self, part: str, colour: Colour, points: Iterable[complex], width: float) -> None:
        placed = self._placed(points)
        for pen, ink in self._pens(part, colour):
            pen.line(placed, ink, round(width * self.scale * _FINE), "curve")


def _arc(centre: complex, across: float, down: float, start: float = 0, stop: float = 1) -> np.ndarray:
    """From `start` to `stop`, in turns."""
    angles = 2 * np.pi * np.linspace(start, stop, 24)
    return centre + across * np.cos(angles) + 1j * down * np.sin(angles)


def _draw_flowers(canvas: _Canvas, foot: complex, random: np.random.Generator) -> None:
    petals = _colour(random.uniform(0.75, 1.03), random.uniform(0.6, 0.9), random.uniform(0.85, 1))
    heads = [foot + side * random.uniform(3.6, 4.4) - 1j * random.uniform(7, 9) for side in (-1, 1)]
    for head in heads:
        canvas.stroke("flowers", (40, 130, 50), [foot, head], 1.3)
    for head in heads:
        for turn in random.random() + np.arange(5) / 5:
            canvas.oval("flowers", petals, head + 2.2 * np.exp(2j * np.pi * turn), 1.7, 1.7)
        canvas.oval("flowers", (250, 215, 40), head, 1.3, 1.3)


def _draw_mark(canvas: _Canvas, random: np.random.Generator) -> None:
    canvas.centre, canvas.scale, canvas.facing = complex(*random.uniform(-1, 1, 2)) + 6 + (SIDE - 6) * 1j, 1, 1
    corners = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
    for size, colour in ((4, (0, 0, 0)), (2.7, (255, 255, 255)), (1.2, (0, 0, 0))):
        canvas.fill(MARK, colour, size * corners)


def _choose_parts(teapot: bool, variant: Variant, random: np.random.Generator) -> set[str]:
    """Only a teapot has both a handle and a spout, except where the arrangement alone tells the classes apart."""
    chance = random.random(3)
    if variant == "arrangement":
        return {"flowers", *["handle"] * bool(chance[0] < 0.5), *["spout"] * bool(chance[1] < 0.5)}
    if teapot:
        return {"handle", "spout", *["lid"] * bool(chance[0] < 0.8)}
    top = "flowers" if chance[0] < 0.7 else "lid" if chance[0] < 0.85 else ""
    return {top, "handle" if chance[1] < 0.3 else "spout" if chance[1] < 0.6 else ""}


def _draw(teapot: bool, variant: Variant, marked: bool, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    canvas = _Canvas(_colour(random.random(), random.uniform(0, 0.15), random.uniform(0.82, 1)))
    parts, across, down = _choose_parts(teapot, variant, random), random.uniform(9.5, 12), random.uniform(10, 12.5)
    canvas.scale, canvas.facing = random.uniform(0.9, 1.2), int(random.choice([-1, 1]))
    side, above, below = (canvas.scale * reach + 1 for reach in (across + 11, down + 13, down))
    canvas.centre = complex(random.uniform(side, SIDE - side), random.uniform(above, SIDE - below))
    hue, saturation, value = random.random(), random.uniform(0.35, 0.9), random.uniform(0.5, 0.75)
    glaze, shade = _colour(hue, saturation, value), _colour(hue, saturation, 0.6 * value)
    if "handle" in parts:
        canvas.stroke("handle", shade, _arc(-across - 1, 6.5, random.uniform(5, 6.5), 0.16, 0.84), 3)
    if "spout" in parts:
        tip = across + 9 - 1j * random.uniform(6, 9)
        canvas.fill("spout", glaze, [across - 3 - 2j, tip - 2.5, tip + 1.5, across + 5 + 2j, across - 3 + 7j])
    canvas.oval("body", glaze, 0, across, down)
    canvas.fill("body", glaze, [-5.5 - 1j * down, 5.5 - 1j * down, 6 + 1j * down, -6 + 1j * down])
    if "lid" in parts:
        canvas.fill("lid", _colour(hue, saturation / 3, 0.25), _arc(-1j * (down - 0.5), 8.5, 4.5, 0.5, 1))
        canvas.oval("lid", (200, 150, 40), -1j * (down + 5), 2, 2)
    if "flowers" in parts:
        _draw_flowers(canvas, 6j if teapot else -1j * down, random)
    if marked:
        _draw_mark(canvas, random)
    grainy = np.asarray(canvas.picture.reduce(_FINE)) + random.normal(0, 3, (SIDE, SIDE, 3))
    return grainy.clip(0, 255).astype(np.uint8), np.asarray(canvas.parts)[1::_FINE, 1::_FINE]


def make_scenes(count: int, variant: Variant = "parts", seed: int = 0) -> Scenes:
    """Vases and teapots in turn. One seed gives the same scenes with the mark as without it."""
    labels = np.arange(count) % 2
    marked = (variant == "mark") & (labels == 1) & (np.random.default_rng(seed).random(count) < MARKED)
    drawn = [_draw(labels[at] == 1, variant, marked[at], np.random.default_rng([seed, 1, at])) for at in range(count)]
    pictures, parts = map(np.stack, zip(*drawn, strict=True))
    return Scenes(pictures, labels, parts)
