"""The concept service against the truth, on scenes that the networks have not seen. Each seed trains anew."""

from pathlib import Path
from typing import Any

import numpy as np

import whyserve
from loadtests.bench.measure import heading, line
from whyserve.demo import matches, teapots
from whyserve.demo.scenes import LABELS, MARK, PARTS, Scenes, Variant, make_scenes

SEEDS = 11, 12, 13
Trial = tuple[str, Scenes, Scenes]


def trial(repo: Path, variant: Variant, seed: int) -> Trial:
    seen = make_scenes(teapots.SCENES, variant, seed)
    model = whyserve.add_model(repo, variant, teapots.train(seen, seed=seed), seen.pictures, LABELS).ref
    return model, seen, make_scenes(1000, variant, seed + 100)


def spread(values: Any, form: str = ".1%") -> str:
    low, high = format(np.min(values), form), format(np.max(values), form)
    return "" if np.isnan(values).any() else low if low == high else f"{low} to {high}"


def taught(client: Any, trials: dict[str, list[Trial]]) -> None:
    heading("Taught concepts", "scenes", "taught from", "part", "located", "overlap", "false finds")
    usual = teapots.EXAMPLES
    for variant, count, masked in (
        ("parts", usual, 1),
        ("parts", 10, 1),
        ("parts", usual, 0),
        ("arrangement", usual, 1),
    ):
        for part in PARTS:
            found = []
            for model, seen, unseen in trials[variant]:
                examples, others = seen.showing(part)[:count], seen.lacking(part, count)
                if len(examples) and (masked or others is not None):
                    masks = seen.masks(part)[examples] if masked else None
                    job = client.teach_concept(model, part, seen.pictures[examples], masks, counterexamples=others)
                    found.append(vars(matches.locate(client, model, unseen, job.result())))
            if found:
                located, overlap, false = ([one[key] for one in found] for key in ("located", "overlap", "false_finds"))
                source = f"{count} {'masks' if masked else 'pictures'}"
                line(variant, source, part, spread(located), spread(overlap, ".2f"), spread(false))


def discovered(client: Any, trials: list[Trial]) -> None:
    heading("Discovered concepts", "part", "concepts of each network", "their heat on it", "by chance")
    found = [
        matches.match(client, model, unseen, client.discover_concepts(model).result()) for model, _, unseen in trials
    ]
    for part in PARTS:
        own = [one for each in found for one in each if one.part == part]
        counts = ", ".join(str(sum(one.part == part for one in each)) for each in found)
        line(
            part, counts, *(spread([getattr(one, key) for one in own] or np.nan, ".0%") for key in ("share", "chance"))
        )


def ablated(client: Any, trials: list[Trial]) -> None:
    heading("Ablation", "suppressed", "concepts", "channels", "F1")
    reports = [
        client.ablate_concepts(model, inputs=unseen.pictures, labels=np.array(LABELS)[unseen.labels]).result()
        for model, _, unseen in trials
    ]
    line("nothing", 0, 0, spread([report.f1 for report in reports], ".3f"))
    for arms in zip(*(report.arms for report in reports), strict=True):
        columns = ("count", ".0f"), ("channels", ".0f"), ("f1", ".3f")
        line(arms[0].name, *(spread([getattr(arm, key) for arm in arms], form) for key, form in columns))


def clustered(client: Any, trials: dict[str, list[Trial]]) -> None:
    heading("The first cluster", "scenes", "kind", "shortcut score", "of it marked", "of the marked in it")
    for variant, own in trials.items():
        firsts = [client.find_clusters(model, unseen.pictures).result().clusters[0] for model, _, unseen in own]
        pairs = [(first.members, unseen.showing(MARK)) for first, (*_, unseen) in zip(firsts, own, strict=True)]
        shares = [
            spread([np.isin(*pair[::way]).mean() for pair in pairs]) if variant == MARK else "" for way in (1, -1)
        ]
        kinds = ", ".join(sorted({first.kind for first in firsts}))
        line(variant, kinds, spread([first.shortcut for first in firsts], ".2f"), *shares)


def run(repo: Path) -> None:
    trials = {variant: [trial(repo, variant, seed) for seed in SEEDS] for variant in ("parts", "arrangement", "mark")}
    with whyserve.local(repo) as client:
        taught(client, trials)
        discovered(client, trials["parts"])
        ablated(client, trials["parts"])
        clustered(client, trials)
