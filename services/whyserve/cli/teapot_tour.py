"""`whyserve demo parts`, `arrangement` and `mark`, and the teapot model of `whyserve demo`."""

from pathlib import Path
from typing import Any

import numpy as np

import whyserve
from whyserve.cli import concept_display, rule_display
from whyserve.cli.display import say, show_table
from whyserve.cli.jobs import follow
from whyserve.demo import matches, teapots
from whyserve.demo.scenes import LABELS, MARK, PARTS, Scenes, Variant, make_scenes

_PREPARED, _BROKEN, _TAUGHT = 160, 3, 16


def _step(title: str) -> None:
    say(f"\n{title}\n", "bold underline")


def _discover(client: Any, model: str, unseen: Scenes, folder: Path) -> None:
    _step("Which concepts does it use?")
    index = follow(client.discover_concepts(model), None)
    index.plot(folder / "gallery.png")
    rows = [
        (
            one.id,
            len(one.channels),
            f"{one.classes[0].label} {one.classes[0].share:+.0%}",
            found.part,
            f"{found.share:.0%}",
            f"{found.chance:.0%}",
        )
        for one, found in zip(index, matches.match(client, model, unseen, index.concepts), strict=True)
    ]
    show_table(("concept", "channels", "matters for", "true part", "of its heat", "by chance"), rows, [1, 4, 5])


def _teach(client: Any, model: str, seen: Scenes, unseen: Scenes, folder: Path) -> None:
    _step(f"Teaching it the parts, from {teapots.EXAMPLES} masks each")
    rows = []
    for part in (part for part in PARTS if len(seen.showing(part))):
        seen.save_examples(own := folder / "examples" / part, part, teapots.EXAMPLES)
        job = client.teach_concept(
            model, part, own / "pictures", own / "masks", counterexamples=seen.lacking(part, teapots.EXAMPLES)
        )
        found = matches.locate(client, model, unseen, concept := follow(job, None))
        bearing = ", ".join(f"{one.label} {one.score:.2f}" for one in concept.tcav if one.significant)
        false_finds = "" if np.isnan(found.false_finds) else f"{found.false_finds:.1%}"
        rows.append(
            (
                part,
                concept.layer,
                f"{found.located:.1%} of {found.scenes}",
                f"{found.overlap:.2f}",
                false_finds,
                bearing,
            )
        )
    show_table(("part", "layer", "located", "overlap", "false finds", "significant TCAV"), rows, [2, 3, 4])
    explained = client.explain_concepts(model, unseen.pictures[1], top=2)[0]
    explained.plot(folder / "explained.png")
    say(explained.text)


def prepare(folder: Path) -> str:
    """Adds a network that is trained already, with its concepts and rules. A few teapots have lost their spouts."""
    scenes, repo = make_scenes(_PREPARED), folder / "models"
    for at in scenes.showing("lid")[scenes.labels[scenes.showing("lid")] == 1][-_BROKEN:]:
        scenes.break_off("spout", at)
    scenes.save(folder / "teapots")
    model = whyserve.add_model(repo, "teapots", teapots.trained(), folder / "teapots", LABELS, positive_class="teapot")
    whyserve.Repository(repo).promote(model.ref)
    with whyserve.local(repo) as client:
        for part in PARTS:
            some, others = scenes.showing(part)[:_TAUGHT], scenes.lacking(part, _TAUGHT)
            examples = scenes.pictures[some], scenes.masks(part)[some]
            follow(client.teach_concept(model.ref, part, *examples, counterexamples=others, layer="block4"), None)
        follow(client.learn_rules(model.ref, resamples=0), None)
    return model.ref


def run(folder: Path, variant: Variant) -> None:
    seen, unseen = make_scenes(teapots.SCENES, variant), make_scenes(teapots.UNSEEN, variant, seed=1)
    repo, folder = folder / "models", folder / variant
    seen.save(folder / "train")
    unseen.save(folder / "test")
    say(f"Drew {len(seen.labels):,} scenes. Training a small network on them…")
    network, truths = teapots.train(seen), np.array(LABELS)[unseen.labels]
    model = whyserve.add_model(
        repo, f"teapots-{variant}", network, folder / "train", LABELS, positive_class="teapot"
    ).ref
    whyserve.Repository(repo).promote(model)
    with whyserve.local(repo) as client:
        accuracy = (truths == client.predict(model, unseen.pictures).labels).mean()
        say(f"It is right on {accuracy:.1%} of {len(truths)} other scenes, on which all below is measured.")
        _discover(client, model, unseen, folder)
        _teach(client, model, seen, unseen, folder)
        if variant == "arrangement":
            _step("Which rules does it follow?")
            rule_display.show_rules(follow(client.learn_rules(model), None))
            (proved := client.explain_rules(model, unseen.pictures[unseen.labels == 0][0])[0]).plot(
                folder / "proof.png"
            )
            say(proved.text)
        _step("Does it need its most relevant concepts?")
        concept_display.show_ablation(follow(client.ablate_concepts(model, inputs=folder / "test"), None))
        _step("Does it take a shortcut?")
        report = follow(client.find_clusters(model, unseen.pictures), None)
        report.plot(folder / "clusters.png")
        concept_display.show_clusters(report)
        if len(marked := unseen.showing(MARK)):
            caught = np.isin(first := report.clusters[0].members, marked).sum()
            say(f"Cluster 0 holds {caught} of the {len(marked)} marked scenes, and {len(first) - caught} others.")
    say(f"\nThe scenes and the pictures are in {folder}/. To go on:")
    say(f"  whyserve concepts explain {model} {folder / 'test/teapot/00001.png'} --plot why.png --repo {repo}")
