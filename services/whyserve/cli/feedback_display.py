"""Feedback, revisions, audits and studies in a terminal."""

import math
from typing import TYPE_CHECKING

from whyserve.cli.display import say, show_table

if TYPE_CHECKING:
    from whyserve.client.feedback import BiasReport, Record, Revision


def _known(number: float, form: str = ".1%") -> str:
    return "" if math.isnan(number) else format(number, form)


def _interval(one: Record | None, form: str = ".1%") -> str:
    return f"{one.value:{form}} ({one.low:{form}} to {one.high:{form}})" if one else ""


def show_feedback(one: Record) -> None:
    more = filter(None, [one.author, one.note, "withdrawn" * one.withdrawn])
    say(f"{one.id}  {one.create_time[:10]}  {one.text}" + "".join(f" ({part})" for part in more))
    for conflict in one.conflicts:
        say(f"  {conflict}", "yellow")


def show_all_feedback(listed: Record) -> None:
    for one in listed.feedback:
        show_feedback(one)
    if not listed.feedback:
        say("There is no feedback.")
    if listed.suspects:
        say("\nThese reference examples look mislabelled:")
        rows = [(one.index, one.truth, one.predicted, f"{one.score:.3g}") for one in listed.suspects]
        show_table(("index", "labelled", "predicted", "score"), rows, [0, 3])


def show_revision(made: Revision) -> None:
    rows = [(one.group, one.name, _known(one.before), _known(one.after)) for one in made.measures]
    show_table(("", "", made.parent, made.model), rows, [2, 3])
    if made.rules:
        say()
        shares = "coverage", "support", "adherence"
        lines = [(one.text, *(_known(getattr(one, name)) for name in shares), f"{one.trust:.2f}") for one in made.rules]
        show_table(("rule", *shares, "trust"), lines, [1, 2, 3, 4])
    for title, text in (
        ("before", made.rules_before),
        ("under the feedback", made.rules_constrained),
        ("after", made.rules_after),
    ):
        if text:
            say(f"\nRules {title}", "bold")
            say(text.rstrip())
    say(f"\n{made.text}")


def show_bias(report: BiasReport) -> None:
    for finding in report.findings:
        say(f"{finding.feature}: {'flagged' if finding.flagged else 'not flagged'}", "bold")
        say(finding.text)
        groups = [
            (one.name, f"{one.size:,}", _interval(one.favourable), _interval(one.attribution, ".2f"))
            for one in finding.groups
        ]
        show_table(("group", "rows", report.target, "attribution"), groups, [1])
        if finding.proxies:
            proxies = [
                (one.feature, _interval(one.association, ".2f"), _interval(one.carries)) for one in finding.proxies
            ]
            show_table(("likely proxy", "association", "gap that it carries"), proxies)
        for rule in finding.rules:
            say(f"Rule: {rule}.", "dim")
        say()
    say(f"{report.model} on {report.inputs:,} rows; attributions by {report.attribution}; 95% intervals", "dim")


def show_study(study: Record) -> None:
    say(f"{study.id}  {study.model}  {study.title}")


def show_studies(listed: Record) -> None:
    for study in listed.studies:
        show_study(study)
    if not listed.studies:
        say("There are no studies.")


def show_erased(_: Record) -> None:
    say("It is erased.")


def show_analysis(found: Record) -> None:
    counts = "reviewers", "biased_overridden", "biased_supported", "sound_overridden", "sound_supported"
    arms = [(arm.name, *(getattr(arm, name) for name in counts), _known(arm.seconds, ".1f")) for arm in found.arms]
    show_table(("arm", *(name.replace("_", " ") for name in counts), "seconds a case"), arms, range(1, 7))
    figures = "difference", "t", "p_two_tailed", "p_one_tailed"
    tests = [
        (
            f"{one.second} - {one.first}",
            one.measure,
            *(_known(getattr(one, name), ".3g") for name in figures),
            one.needed or "",
        )
        for one in found.tests
    ]
    say()
    show_table(("arms", "measure", "difference", "t", "p, two-tailed", "one-tailed", "would need"), tests, range(2, 7))
    say()
    pairs = [(one.name, one.reviewers, _known(one.r, ".2f"), _known(one.p_value, ".3g")) for one in found.correlations]
    show_table(("answer", "reviewers", "r with right decisions", "p"), pairs, [1, 2, 3])
    say(f"\nAn effect of half a standard deviation would need {found.needed} reviewers an arm.")
    say(f"The p-values are not corrected for their number. {found.unfinished} unfinished reviews are left out.", "dim")
