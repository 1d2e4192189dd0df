"""The command line, and what results say and draw."""

import json
import signal
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
import shap
from click.testing import CliRunner
from matplotlib import image, pyplot
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import SVR

import whyserve
from samples import numbers
from servers import FRAME, LOANS, eventually, fill
from whyserve.cli.main import main


@pytest.fixture
def run(repo):
    def invoke(*arguments, status=0, **options):
        result = CliRunner().invoke(
            main, [*map(str, arguments), "--repo", str(repo)], catch_exceptions=False, **options
        )
        assert result.exit_code == status, result.output
        return result

    return invoke


def test_from_a_model_file_to_an_explanation(run, client, tmp_path):
    model, data, rows = tmp_path / "model.joblib", tmp_path / "data.csv", tmp_path / "rows.csv"
    joblib.dump(LOANS, model)
    FRAME.assign(decision=LOANS.predict(FRAME)).to_csv(data, index=False)
    FRAME[:2].to_csv(rows, index=False)
    added = run(
        "model", "add", model, "--name", "m", "--data", data, "--label-column", "decision", "--labels", "no, yes"
    )
    assert "São Paulo" in added.stdout and "Added m:1" in added.stdout
    assert "promote m:2" in run("model", "configure", "m", "--threshold", "0.999", "--positive-class", "yes").stdout
    run("model", "promote", "m:2")
    assert json.loads(run("model", "show", "m", "--json").stdout)["threshold"] == 0.999
    assert json.loads(run("predict", "m", rows, "--json").stdout)["labels"] == ["no", "no"]
    run("model", "rollback", "m")
    assert run("model", "list").stdout.split()[-4:] == ["m", "1", "1,", "2"]
    assert f"{LOANS.predict_proba(FRAME[:1]).max():.4f}" in run("predict", "m", "-", input=rows.read_bytes()).stdout

    options = "--method", "lime", "--target", "yes", "--samples", "500", "--kernel-width", "2", "--seed", "4"
    printed = json.loads(run("explain", "m", rows, *options, "--json", "--reasons", "1").stdout)
    expected = client.explain("m", FRAME[:2], "lime", "yes", seed=4, samples=500, kernel_width=2)
    assert [len(reasons) for reasons in printed.pop("reasons")] == [1, 1] and printed == expected.to_dict()
    table = run("explain", "m", FRAME.iloc[0].to_json(), *options, "--plot", tmp_path / "plot.png").stdout
    assert expected[0].text in table and "std. error" in table
    assert image.imread(tmp_path / "plot.png").std() > 0.05
    assert "mean absolute effect on yes" in run("summary", "m", "--plot", tmp_path / "swarm.svg").stdout
    assert "income" in (tmp_path / "swarm.svg").read_text()


def test_errors_are_one_line_and_good_rows_are_kept(run, repo, tmp_path):
    fill(repo)
    FRAME[:3].assign(city=["Oslo", "Kyiv", "Lima"]).to_csv(rows := tmp_path / "rows.csv")
    result = run("explain", "loans", rows, status=1)
    assert result.stderr.startswith("error: inputs[1]: column 'city' has no category 'Kyiv'")
    assert "Row 0." in result.stdout and "Row 2." in result.stdout
    assert run("explain", "loan", rows, status=1).stderr.count("\n") == 1
    assert "cannot write" in run("summary", "loans", "--plot", tmp_path / "nowhere/plot.png", status=1).stderr


@pytest.mark.filterwarnings("ignore:Glyph")
def test_users_text_stays_text(run, add, tmp_path):
    x, y = numbers(50, 3)
    frame = pd.DataFrame(x, columns=["[/bold]", r"$\frac$", "\x1b[2Jcost"])
    name = add(LinearRegression().fit(frame, y), frame)
    output = run("explain", name, frame.iloc[0].to_json(), "--plot", tmp_path / "plot.png").stdout
    output += run("model", "show", name).stdout
    assert "[/bold]" in output and r"$\frac$" in output and "\x1b" not in output


@pytest.fixture
def risk():
    """Log-odds of 2·debt - income + 0.5·late against a background of zeros, and one row."""
    frame = pd.DataFrame(np.zeros((2, 3)), columns=["debt", "income", "late"])
    model = LogisticRegression().fit(frame, ["default", "repaid"])
    model.coef_, model.intercept_ = -np.array([[2.0, -1, 0.5]]), np.zeros(1)
    return model, frame, {"debt": 1, "income": 1, "late": 1}


def test_sentences(client, add, risk):
    model, frame, row = risk
    name = add(model, frame, display_names={"late": "late payments"})
    assert client.explain(name, row)[0].text == (
        "The model predicts default (probability 0.818): default is supported by debt = 1 (+2) and "
        "late payments = 1 (+0.5), and opposed by income = 1 (-1), in log-odds."
    )
    assert client.explain(name, row | {"income": 0}, target="repaid")[0].text == (
        "The model predicts default, not repaid (probability 0.0759): repaid is opposed by debt = 1 (-2) and "
        "late payments = 1 (-0.5), in log-odds."
    )
    assert client.explain(name, frame[:1])[0].text.endswith("no feature moves it from the usual.")
    price = LinearRegression().fit([[0], [10]], [1000, 21_000])
    assert client.explain(add(price, pd.DataFrame({"rooms": [2, 4]}), ["price"]), [[1]])[0].text == (
        "The model predicts price = 3,000: it is lowered by rooms = 1 (-4,000)."
    )


def test_reasons_are_adverse_whichever_target_is_explained(client, add, risk):
    model, frame, row = risk
    codes = {"debt": {"code": "D1", "text": "Too much debt"}}
    plain, declared = add(model, frame, reason_codes=codes), add(model, frame, adverse="default")
    for target in (None, "default", "repaid"):
        reasons = client.explain(plain, row, target=target)[0].reasons(3)
        assert [(r.feature, r.code, r.text, r.weight) for r in reasons] == [
            ("debt", "D1", "Too much debt", 2),
            ("late", "", "late = 1", 0.5),
        ]
        repaid = client.explain(declared, row | {"income": 9}, target=target)[0]
        assert (repaid.predicted, [reason.feature for reason in repaid.reasons(1)]) == ("repaid", ["debt"])


def test_plots_show_the_values(client, repo):
    fill(repo)
    explained = client.explain("network", numbers(300, 24)[0][:20])
    one = explained[0]
    bars = one.plot(top=5).axes[0].patches
    order = np.argsort(-np.abs(one.values))
    np.testing.assert_allclose([bar.get_width() for bar in bars], [*one.values[order[:5]], one.values[order[5:]].sum()])
    steps = one.plot(kind="waterfall").axes[0].patches
    np.testing.assert_allclose(
        [steps[-1].get_x(), steps[0].get_x() + steps[0].get_width()], [one.base_value, one.output], atol=1e-4
    )
    summary = client.summarize("loans", FRAME)
    dots = summary.plot().axes[0].collections[0].get_offsets()[:, 0]
    np.testing.assert_allclose(np.sort(dots), np.sort(summary.values[:, summary.importance.argmax()]))
    assert summary.target == "approved" and np.isnan(summary.ranks[:, 1]).all()
    assert (summary.ranks[:, 2].argsort() == FRAME.income.to_numpy().argsort()).all()


def test_to_shap_feeds_shaps_plots(client, repo):
    pyplot.switch_backend("agg")
    fill(repo)
    converted = client.explain("loans", FRAME[:30], target="approved").to_shap()
    shap.plots.beeswarm(converted, show=False)
    pyplot.close()
    labels = [label.get_text() for label in shap.plots.waterfall(converted[0], show=False).get_yticklabels()]
    assert f"{FRAME.city[0]} = city" in labels


def test_the_client_and_help_load_no_server_library():
    script = (
        "import sys, whyserve, whyserve.cli.main, whyserve.cli.display\n"
        "whyserve.connect, whyserve.connect_async\n"
        "heavy = {'ray', 'torch', 'numba', 'pandas', 'sklearn', 'onnxruntime', 'yaml', 'cachetools', 'matplotlib'}\n"
        "print(*heavy & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"


def test_ctrl_c_stops_an_in_process_explanation(repo, tmp_path):
    """Each row alone would take minutes, in the helper threads as in the main one."""
    x, y = numbers(300, 24)
    whyserve.add_model(repo, "slow", SVR().fit(x, y), x)
    whyserve.local(repo).explain("slow", x[:1], samples=8)  # numba would lose a Ctrl-C that comes while it compiles
    np.savetxt(rows := tmp_path / "rows.csv", x[:8], delimiter=",")
    command = [sys.executable, "-m", "whyserve", "explain", "slow", rows, "--samples", "1000000", "--repo", repo]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            eventually(lambda: psutil.Process(process.pid).cpu_times().user > 4)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=30)[1].strip() == "Aborted!"
        finally:
            process.kill()
