"""Learning programs, against Popper where POPPER is its command, and at scale. It needs SWI-Prolog as the judge."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import whyserve
from loadtests.bench.measure import duration, heading, line, once, peak_memory, ratio
from loadtests.bench.puzzles import Puzzle, trains, zendo

POPPER_SECONDS = 30
CASES = [(make, rule, 0.0) for make in (trains, zendo) for rule in ("one clause", "two clauses", "three clauses")]
CASES += [(trains, "two clauses", 0.1), (zendo, "two clauses", 0.1)]


def accuracy(puzzle: Puzzle, program: str, folder: Path) -> float:
    text = f":- style_check(-discontiguous).\n:- dynamic east/1, zendo/1.\n{puzzle.facts}{program}{puzzle.held_out}"
    (file := folder / "judged.pl").write_text(text)
    goal = "aggregate_all(count, (pos(G), once(G) ; neg(G), \\+ G), N), print(N)"
    return int(subprocess.check_output(["swipl", "-q", "-g", goal, "-t", "halt", file])) / puzzle.held_out.count("\n")


def by_popper(puzzle: Puzzle, noisy: bool, folder: Path) -> tuple[float, str]:
    for name, text in (("bk", puzzle.facts), ("exs", puzzle.examples), ("bias", puzzle.bias)):
        (folder / f"{name}.pl").write_text(text)
    command = [
        *shlex.split(os.environ["POPPER"]),
        str(folder),
        "--timeout",
        str(POPPER_SECONDS),
        "-q",
        *["--noisy"] * noisy,
    ]
    seconds, printed = once(lambda: subprocess.check_output(command, text=True))
    return seconds, "".join(re.findall(r"(?m)^\w+\(.*:-.*\n", printed))


def measure(repo: str, count: str) -> None:
    puzzle = trains("two clauses", int(count), 0.1, cars=(12, 16))
    with whyserve.local(repo) as client:
        client.learn_program("p(a).", "pos(f(a)).").result()
        seconds, program = once(lambda: client.learn_program(puzzle.facts, puzzle.examples, puzzle.bias).result())
    figures = f"{accuracy(puzzle, program.prolog, Path(repo)):.3f}", duration(seconds), peak_memory()
    line(f"{int(count):,}", f"{puzzle.facts.count(chr(10)):,}", *figures)


def run(repo: Path) -> None:
    heading("Programs", "problem", "flipped", "whyserve", "its accuracy", "Popper", "its accuracy", "ratio")
    with whyserve.local(repo) as client:
        client.learn_program("p(a). q(b).", "pos(f(a)). pos(f(b)). neg(f(c)).").result()
        for make, rule, flipped in CASES:
            puzzle, theirs = make(rule, 400, flipped, seed=7), ["", "", ""]
            ours, program = once(lambda own=puzzle: client.learn_program(own.facts, own.examples, own.bias).result())
            if "POPPER" in os.environ:
                seconds, text = by_popper(puzzle, bool(flipped), repo)
                theirs = [
                    duration(seconds),
                    f"{accuracy(puzzle, text, repo):.3f}",
                    ratio(seconds / ours, 10 if seconds > 5 else 1),
                ]
            line(
                f"{make.__name__}, {rule}",
                f"{flipped:.0%}",
                duration(ours),
                f"{accuracy(puzzle, program.prolog, repo):.3f}",
                *theirs,
            )
    heading("Long trains, with 10% of the labels flipped", "examples", "facts", "accuracy", "time", "peak memory")
    for count in (1_000, 10_000):
        subprocess.run([sys.executable, "-m", __name__, str(repo), str(count)], check=True)


if __name__ == "__main__":
    measure(*sys.argv[1:])
