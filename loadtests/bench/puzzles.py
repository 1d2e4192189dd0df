"""Relational problems with planted rules: trains of cars with loads, and Zendo's structures of pieces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Thing = list[dict[str, Any]]
SHAPES, COLOURS, POSES = (
    ("circle", "triangle", "square", "hexagon"),
    ("red", "green", "blue"),
    ("upright", "flat", "odd"),
)


@dataclass(frozen=True)
class Puzzle:
    facts: str
    examples: str
    bias: str
    held_out: str
    """Further examples, whose labels are never flipped."""


def _bias(head: str, kind: str, types: dict[str, Sequence[str]]) -> str:
    declared = "".join(
        f"body_pred({name},{len(own)}).\ntype({name},({','.join(own)},)).\n" for name, own in types.items()
    )
    one = f":- clause(C), #count{{V : var_type(C,V,{kind})}} != 1.\n"
    return f"head_pred({head},1).\ntype({head},({kind},)).\n{declared}{one}"


def _puzzle(
    head: str,
    draw: Callable[[int], tuple[bool, list[str]]],
    bias: str,
    count: int,
    flipped: float,
    held_out: int,
    seed: int,
) -> Puzzle:
    truths, facts = zip(*map(draw, range(count + held_out)), strict=True)
    flips = np.random.default_rng([seed, 1]).permutation(count) < flipped * count
    labels = [
        f"{'pos' if truth != (at < count and flips[at]) else 'neg'}({head}(e{at})).\n"
        for at, truth in enumerate(truths)
    ]
    return Puzzle(
        "".join(sorted(f"{fact}.\n" for own in facts for fact in own)),
        "".join(sorted(labels[:count])),
        bias,
        "".join(labels[count:]),
    )


def _car(cars: Thing, *traits: str) -> bool:
    return any(
        set(traits) <= {car["length"], car["roof"], car["wheels"], *(shape for shape, _ in car["loads"])}
        for car in cars
    )


TRAINS: dict[str, Callable[[Thing], bool]] = {
    "one clause": lambda cars: _car(cars, "long", "closed", "triangle"),
    "two clauses": lambda cars: (
        _car(cars, "short", "three_wheels", "hexagon") or (_car(cars, "long", "flat_roof") and _car(cars, "peaked"))
    ),
    "three clauses": lambda cars: (
        _car(cars, "circle", "square")
        or _car(cars, "short", "peaked", "two_wheels")
        or any(("hexagon", "heavy") in car["loads"] and car["roof"] == "closed" for car in cars)
    ),
}


def trains(
    rule: str, count: int, flipped: float = 0, held_out: int = 500, seed: int = 0, cars: tuple[int, int] = (2, 4)
) -> Puzzle:
    traits = {
        "length": ("short", "long"),
        "roof": ("roofless", "closed", "flat_roof", "peaked"),
        "wheels": ("two_wheels", "three_wheels"),
    }
    random = np.random.default_rng(seed)

    def pick(options: Sequence[str]) -> str:
        return options[random.integers(len(options))]

    def draw(at: int) -> tuple[bool, list[str]]:
        train, facts = Thing(), []
        for number in range(random.integers(cars[0], cars[1] + 1)):
            name, car = f"c{at}_{number}", {trait: pick(options) for trait, options in traits.items()}
            facts += [f"has_car(e{at},{name})", *(f"{trait}({name})" for trait in car.values())]
            loads = [(pick(SHAPES), pick(("light", "heavy"))) for _ in range(random.integers(3))]
            for place, load in enumerate(loads):
                facts += [f"has_load({name},{name}_{place})", *(f"{trait}({name}_{place})" for trait in load)]
            train.append({**car, "loads": loads})
        return TRAINS[rule](train), facts

    types: dict[str, Sequence[str]] = {"has_car": ("train", "car"), "has_load": ("car", "load")}
    types |= {trait: ("car",) for options in traits.values() for trait in options}
    return _puzzle(
        "east",
        draw,
        _bias("east", "train", types | dict.fromkeys((*SHAPES, "light", "heavy"), ("load",))),
        count,
        flipped,
        held_out,
        seed,
    )


def _pair(pieces: Thing, first: str, second: str, joined: Callable[[Any, Any], bool]) -> bool:
    return any(first in a.values() and second in b.values() and joined(a, b) for a in pieces for b in pieces)


ZENDO: dict[str, Callable[[Thing], bool]] = {
    "one clause": lambda pieces: _pair(pieces, "red", "upright", lambda a, b: b["name"] in a["touches"]),
    "two clauses": lambda pieces: (
        _pair(pieces, "blue", "red", lambda a, b: a["x"] == b["x"])
        or _pair(pieces, "green", "flat", lambda a, b: a is b and a["size"] > 6)
    ),
    "three clauses": lambda pieces: (
        _pair(pieces, "green", "blue", lambda a, b: a["y"] == b["y"])
        or _pair(pieces, "odd", "odd", lambda a, b: b["name"] in a["touches"])
        or _pair(pieces, "red", "upright", lambda a, b: a is b and a["size"] < 4)
    ),
}


def zendo(rule: str, count: int, flipped: float = 0, held_out: int = 500, seed: int = 0) -> Puzzle:
    random = np.random.default_rng(seed)

    def draw(at: int) -> tuple[bool, list[str]]:
        pieces, facts = (
            Thing(),
            [f"{('small', 'medium', 'large')[(size - 1) // 3]}({size})" for size in range(1, 10) if not at],
        )
        for number in range(random.integers(2, 6)):
            name, (x, y, size), (colour, pose) = (
                f"p{at}_{number}",
                random.integers(1, 10, 3).tolist(),
                random.integers(3, size=2),
            )
            pieces.append(
                {
                    "name": name,
                    "x": x,
                    "y": y,
                    "size": size,
                    "colour": COLOURS[colour],
                    "pose": POSES[pose],
                    "touches": [],
                }
            )
            facts += [
                f"piece(e{at},{name})",
                f"x({name},{x})",
                f"y({name},{y})",
                f"size({name},{size})",
                f"{COLOURS[colour]}({name})",
                f"{POSES[pose]}({name})",
            ]
            if number and random.random() < 0.5:
                for a, b in ((pieces[-1], pieces[-2]), (pieces[-2], pieces[-1])):
                    a["touches"].append(b["name"])
                    facts.append(f"touches({a['name']},{b['name']})")
        return ZENDO[rule](pieces), facts

    types: dict[str, Sequence[str]] = {"piece": ("state", "piece"), "touches": ("piece", "piece")}
    types |= dict.fromkeys(("x", "y", "size"), ("piece", "real")) | dict.fromkeys((*COLOURS, *POSES), ("piece",))
    return _puzzle(
        "zendo",
        draw,
        _bias("zendo", "state", types | dict.fromkeys(("small", "medium", "large"), ("real",))),
        count,
        flipped,
        held_out,
        seed,
    )
