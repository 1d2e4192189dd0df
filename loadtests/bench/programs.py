"""Learning programs, against Popper and at scale. It needs SWI-Prolog as the judge.

POPPER is Popper's command, and POPPER_EXAMPLES the folder of its own problems. Without them those parts are left out.
"""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import whyserve
from loadtests.bench.measure import duration, heading, line, once, peak_memory, ratio
from loadtests.bench.puzzles import Puzzle, trains, zendo

POPPER_SECONDS = 30
CASES = [(make, rule, 0.0) for make in (trains, zendo) for rule in ("one clause", "two clauses", "three clauses")]
CASES += [(trains, "two clauses", 0.1), (zendo, "two clauses", 0.1)]
PRELUDE = """:- use_module(library(aggregate)), style_check(-discontiguous), style_check(-singleton).
exception(undefined_predicate, Unknown, retry) :- dynamic(Unknown).
"""
Problem = tuple[str, Puzzle, bool]
"""With its title, and whether its labels are noisy."""


def generated() -> Iterator[Problem]:
    for make, rule, flipped in CASES:
        title = f"{make.__name__}, {rule}" + f", {flipped:.0%} flipped" * bool(flipped)
        yield title, make(rule, 400, flipped, seed=7), bool(flipped)


def poppers_own(folder: Path) -> Iterator[Problem]:
    """Those without recursion or invention. A quarter of each label's examples is held out."""
    for problem in sorted(folder.iterdir()):
        facts, examples, bias = ((problem / f"{name}.pl").read_text() for name in ("bk", "exs", "bias"))
        if not re.search(r"(?m)^enable_(recursion|pi)", bias):
            seen, unseen = "", ""
            for label in ("pos", "neg"):
                own = np.random.default_rng(0).permutation(re.findall(rf"(?m)^{label}\(.*\.", examples))
                seen += "".join(f"{one}\n" for one in own[len(own) // 4 :])
                unseen += "".join(f"{one}\n" for one in own[: len(own) // 4])
            yield problem.name, Puzzle(facts + "\n", seen, bias, unseen), problem.name.startswith("noisy")


def accuracy(puzzle: Puzzle, program: str, folder: Path) -> float:
    (file := folder / "judged.pl").write_text(PRELUDE + puzzle.facts + program + puzzle.held_out)
    goal = "aggregate_all(count, (pos(G), once(G) ; neg(G), \\+ G), N), print(N)"
    right = subprocess.check_output(["swipl", "-q", "-g", goal, "-t", "halt", file], stderr=subprocess.DEVNULL)
    return int(right) / max(puzzle.held_out.count("\n"), 1)


def by_popper(puzzle: Puzzle, noisy: bool, folder: Path) -> tuple[float, str]:
    """It may overrun its own limit, and is ended at three times that."""
    for name, text in (("bk", puzzle.facts), ("exs", puzzle.examples), ("bias", puzzle.bias)):
        (folder / f"{name}.pl").write_text(text)
    command = [*shlex.split(os.environ["POPPER"]), str(folder), f"--timeout={POPPER_SECONDS}", "-q"]
    command = ["timeout", "--signal=KILL", str(3 * POPPER_SECONDS), *command, *["--noisy"] * noisy]
    seconds, done = once(lambda: subprocess.run(command, text=True, capture_output=True, check=False))
    return seconds, "".join(re.findall(r"(?m)^\w+\(.*:-.*\n", done.stdout))


def compare(client: Any, title: str, problems: Iterator[Problem], folder: Path) -> None:
    heading(title, "problem", "whyserve", "its accuracy", "Popper", "its accuracy", "ratio")
    for name, puzzle, noisy in problems:
        try:
            ours, program = once(lambda own=puzzle: client.learn_program(own.facts, own.examples, own.bias).result())
        except whyserve.InvalidArgument as error:
            line(name, f"refused: {error}", *[""] * 4)
            continue
        theirs = ["", "", ""]
        if "POPPER" in os.environ:
            seconds, text = by_popper(puzzle, noisy, folder)
            target = 10 if seconds > 5 else 1
            theirs = [duration(seconds), f"{accuracy(puzzle, text, folder):.3f}", ratio(seconds / ours, target)]
        line(name, duration(ours), f"{accuracy(puzzle, program.prolog, folder):.3f}", *theirs)


def measure(repo: str, count: str) -> None:
    puzzle = trains("two clauses", int(count), 0.1, cars=(12, 16))
    with whyserve.local(repo) as client:
        client.learn_program("p(a).", "pos(f(a)).").result()
        seconds, program = once(lambda: client.learn_program(puzzle.facts, puzzle.examples, puzzle.bias).result())
    figures = f"{accuracy(puzzle, program.prolog, Path(repo)):.3f}", duration(seconds), peak_memory()
    line(f"{int(count):,}", f"{puzzle.facts.count(chr(10)):,}", *figures)


def run(repo: Path) -> None:
    with whyserve.local(repo) as client:
        client.learn_program("p(a). q(b).", "pos(f(a)). pos(f(b)). neg(f(c)).").result()
        compare(client, "Generated problems", generated(), repo)
        if folder := os.environ.get("POPPER_EXAMPLES"):
            compare(client, "Popper's problems", poppers_own(Path(folder)), repo)
    heading("Long trains, with 10% of the labels flipped", "examples", "facts", "accuracy", "time", "peak memory")
    for count in (1_000, 10_000):
        subprocess.run([sys.executable, "-m", __name__, str(repo), str(count)], check=True)


if __name__ == "__main__":
    measure(*sys.argv[1:])
