"""What feedback does to the teapot network that learned the corner mark, and to the loan models."""

from pathlib import Path

import numpy as np

import whyserve
from loadtests.bench.measure import duration, heading, line, once
from whyserve.demo import loans, teapots
from whyserve.demo.scenes import LABELS, MARK, Scenes, make_scenes


def _teapots(repo: Path) -> None:
    seen, plain = make_scenes(teapots.SCENES, "mark"), make_scenes(1000, seed=1)
    marks = make_scenes(1001, "mark", seed=2)  # its odd scenes have one, so they fall on the even ones, the vases
    mismarked = np.where(marks.masks(MARK)[1:, ..., None], marks.pictures[1:], plain.pictures)
    whyserve.add_model(repo, "clean", teapots.trained(), plain.pictures[:8], LABELS)
    seen.save(folder := repo / ".scenes")
    whyserve.add_model(repo, "marked", teapots.train(seen), folder, LABELS)
    telling = np.flatnonzero(seen.masks(MARK).any(axis=(1, 2)) == seen.labels)
    always = Scenes(seen.pictures[telling], seen.labels[telling], seen.masks(MARK)[telling])
    always.save(folder := repo / ".always")
    whyserve.add_model(repo, "always", teapots.train(always), folder, LABELS)
    client, truths = whyserve.local(repo), np.array(LABELS)[plain.labels]

    def show(title: str, model: str, seconds: str = "") -> None:
        shares = ((client.predict(model, some).labels == truths).mean() for some in (plain.pictures, mismarked))
        line(title, *(f"{share:.1%}" for share in shares), seconds)

    heading("Teapots: accuracy on 1,000 new scenes", "model", "unmarked", "mark on the vases", "job")
    show("trained on clean scenes", "clean")
    some = seen.showing(MARK)[: teapots.EXAMPLES]
    others = seen.lacking(MARK, teapots.EXAMPLES)
    for name, title, ways in (
        ("marked", "the demo's, with the mark on 90% of the teapots", [(MARK, "augmentation")]),
        ("always", "with it on all", [(MARK, "augmentation"), ([0, 0.8, 0.2, 1], "augmentation"), (MARK, "penalty")]),
    ):
        show(title, name)
        client.teach_concept(name, MARK, seen.pictures[some], seen.masks(MARK)[some], counterexamples=others).result()
        for ignored, guidance in ways:
            client.give_feedback(name, ignore=ignored)
            seconds, made = once(client.apply_feedback(name, guidance=guidance).result)
            show(f"ignore the {MARK if ignored == MARK else 'corner'}, by {guidance}", made.model, duration(seconds))
            client.withdraw_feedback(name)


def _loans(repo: Path) -> None:
    seen, unseen = loans.make_applications(), loans.make_applications(seed=1)
    approved, client = loans.is_approved(seen), whyserve.local(repo)

    def show(title: str, model: str, seconds: str = "") -> None:
        said = np.array([client.predict(model, unseen.assign(gender=one)).labels for one in seen.gender.unique()])
        fair = (np.array(client.predict(model, unseen).labels) == "approved") == loans.deserves_approval(unseen)
        audit, report = once(lambda: client.audit(model, "gender", unseen).result())
        flagged = "yes" if report.findings[0].flagged else "no"
        line(
            title,
            f"{(said != said[0]).any(axis=0).mean():.1%}",
            f"{fair.mean():.1%}",
            flagged,
            duration(audit),
            seconds,
        )

    titles = "model", "flips with gender", "agrees with the fair rules", "flagged", "audit", "job"
    heading("Loans: 10,000 new applications", *titles)
    for name, model in loans.train_models(seen, approved).items():
        whyserve.add_model(repo, name, model, seen.assign(y=approved.astype(int)), loans.LABELS, label_column="y")
        show(name, name)
        client.give_feedback(name, ignore="gender")
        for guidance in ("suppression", "augmentation", "penalty"):
            seconds, made = once(client.apply_feedback(name, guidance=guidance).result)
            show(f"ignore gender, by {guidance}", made.model, duration(seconds))


def run(repo: Path) -> None:
    _loans(repo)
    _teapots(repo)
