"""`whyserve demo`."""

import contextlib
import sys
import time
import webbrowser
from pathlib import Path

import whyserve
from whyserve.cli import display, rule_display, teapot_tour
from whyserve.cli.jobs import follow
from whyserve.demo import loans
from whyserve.serving.background import Server, running_server


def _leave_open(server: Server, folder: Path) -> None:
    address = f"http://{server.http}/console/#loans-trees"
    display.say(f"\nThe console is at {address}", "bold")
    display.say(f"Upload {folder / 'applicant.csv'}, or pick the model teapots and “A mistake”. Ctrl-C ends it.")
    with contextlib.suppress(KeyboardInterrupt):
        webbrowser.open(address)
        server.process.wait()


def run(folder: Path) -> None:
    applications = loans.make_applications()
    approved = loans.is_approved(applications)
    cut = len(applications) * 8 // 10
    train, test, repo = applications[:cut], applications[cut:], folder / "models"
    display.say(
        f"Made {len(applications):,} loan applications. One of the rules behind them is unfair: {loans.BIASED_RULE}."
    )
    display.say(f"Training boosted trees and a small network on {cut:,} of them…")
    models = loans.train_models(train, approved[:cut])
    for name, model in models.items():
        known = train.assign(outcome=[loans.LABELS[one] for one in approved[:cut]])
        card = whyserve.add_model(
            repo, name, model, known, loans.LABELS, label_column="outcome", settings=loans.SETTINGS
        )
        whyserve.Repository(repo).promote(card.ref)

    # A woman whom only the unfair rule rejects, with the middle income among those.
    wronged = test[loans.deserves_approval(test) & ~approved[cut:]]
    applicant = wronged.loc[[wronged.income.sort_values().index[len(wronged) // 2]]]
    applicant.to_csv(folder / "applicant.csv", index=False)

    display.say("Adding a network that tells teapots from vases, and teaching it their parts…")
    teapot_tour.prepare(folder)

    display.say("Starting the gateway and Ray Serve…")
    with running_server(repo) as server, whyserve.connect(server.grpc) as client:
        for name in models:
            answers = client.predict(name, test).labels
            accuracy = (approved[cut:] == [answer == "approved" for answer in answers]).mean()
            display.say(
                f"\n{name}: right on {accuracy:.1%} of the other {len(test):,} applications\n",
                "bold underline",
            )
            explanation = client.explain(name, applicant)[0]
            display.show_explanations([explanation], top=6, reasons=3)
            explanation.plot(folder / f"{name}.png", "waterfall")

            times = []
            for _ in range(21):
                started = time.perf_counter()
                client.explain(name, applicant, cache=False)
                times.append(time.perf_counter() - started)
            display.say(f"Through the gateway, uncached, that takes {sorted(times)[10] * 1000:.1f} ms (median of 21).")
            display.say(
                f"The same application from a man is {client.predict(name, applicant.assign(gender='male')).labels[0]}."
            )
        summary = client.summarize("loans-trees", test)
        display.say()
        display.show_summary(summary, top=6)
        summary.plot(folder / "summary.png")
        display.say("\nHow does it decide in general? Learning six rules that imitate the trees…\n")
        rule_display.show_rules(follow(client.learn_rules("loans-trees", max_rules=6, resamples=0), None))
        display.say(client.explain_rules("loans-trees", applicant)[0].text)
        display.say("\nCan these explanations be trusted? Checking SHAP and occlusion on the test applications…")
        report = follow(client.robustness("loans-trees", test, ["shap", "occlusion"]), None)
        report.to_html(folder / "robustness.html")
        display.say(f"Verdict: {report.verdict}. {report.summary}", "bold")
        display.say(f"\nThe plots, the robustness report and the models are in {folder}/.")
        if sys.stdin.isatty() and sys.stdout.isatty():
            _leave_open(server, folder)
    display.say("To go on, with the console at http://127.0.0.1:8080/console/:")
    display.say(f"  whyserve serve --repo {repo}")
    display.say(f"  whyserve ask loans-trees {folder / 'applicant.csv'}")
    display.say(f"  whyserve explain loans-network {folder / 'applicant.csv'} --method lime")
