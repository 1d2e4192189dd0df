"""The surrogate service's results in a terminal."""

from collections.abc import Sequence

import click
import numpy as np

from whyserve.cli.concept_display import show_ablation
from whyserve.cli.display import say, say_more, show_table
from whyserve.client.rules import Program, Rule, RuleExplanation, RuleSet

_INPUTS = 10
_TIMED_OUT = "Time ran out, so these are the best so far; raise --seconds."


def _figure(value: float, form: str = ".2f") -> str:
    return "" if np.isnan(value) else format(value, form)


def _show(rules: Sequence[Rule], numbered: int) -> None:
    rows = [
        (
            at if at <= numbered else "",
            one.text,
            _figure(one.coverage, ".1%"),
            _figure(one.precision),
            _figure(one.stability),
        )
        for at, one in enumerate(rules, 1)
    ]
    show_table(("", "rule", "covers", "precision", "stability"), rows, [0, 2, 3, 4])


def show_rules(rules: RuleSet) -> None:
    say(
        f"{len(rules.rules)} rules of {rules.size} literals imitate {rules.model}. The first that fires decides.",
        "bold",
    )
    _show([*rules.rules, rules.otherwise], len(rules.rules))
    interval = f"{rules.fidelity_low:.3f} to {rules.fidelity_high:.3f}"
    say(f"Fidelity on {len(rules.held_out):,} held-out inputs: {rules.fidelity:.3f} ({interval}).", "bold")
    tree = f", and a tree with {len(rules.tree)} leaves {rules.tree_fidelity:.3f}" if rules.tree else ""
    say(f"The commonest label alone has {rules.baseline:.3f}{tree}.")
    say(f"The calibration error of the rules' probabilities is {rules.calibration_error:.3f}.")
    if not np.isnan(rules.stability):
        say(f"Stability over resamples: {rules.stability:.2f}. Their labels agree with these on {rules.agreement:.1%}.")
    if rules.timed_out:
        say(_TIMED_OUT)
    if rules.ablation:
        say()
        show_ablation(rules.ablation)


def show_tree(rules: RuleSet) -> None:
    if not rules.tree:
        return say("Only rules about a table have a tree beside them.")
    say(f"A tree with {len(rules.tree)} leaves has a fidelity of {rules.tree_fidelity:.3f}.", "bold")
    return _show(rules.tree, len(rules.tree))


def show_clusters(rules: RuleSet) -> None:
    rows = [
        (
            ", ".join(str(at + 1) for at in one.rules) or "none",
            f"{len(one.members):,}",
            f"{one.fidelity:.2f}",
            one.description or f"input {one.prototype}",
        )
        for one in rules.clusters
    ]
    show_table(("rules", "inputs", "fidelity", "prototype"), rows, [1, 2])


def show_program(program: Program) -> None:
    """All that is not Prolog is a comment, so that it can be saved as it is."""
    counts = f"{program.false_positives:,} false positives and {program.false_negatives:,} false negatives"
    notes = [f"Right on {program.accuracy:.1%} of its examples, with {counts}.", *[_TIMED_OUT] * program.timed_out]
    click.echo(("".join(f"% {note}\n" for note in notes) + program.prolog).encode(), nl=False)


def show_proofs(explanations: Sequence[RuleExplanation], names: Sequence[str]) -> None:
    for one in explanations[:_INPUTS]:
        say((f"{names[one.index]}: " if names else f"Input {one.index}. " * (len(explanations) > 1)) + one.text, "bold")
        for line in str(one.proof or "").splitlines():
            say(line)
        say(f"By the rules, {one.label} has a probability of {one.probability:.3f}.\n", "dim")
    say_more(len(explanations), _INPUTS, "inputs")
