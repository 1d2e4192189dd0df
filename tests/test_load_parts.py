"""The parts of `whyserve loadtest` that need no server."""

from itertools import islice

import numpy as np
import pytest
from click.testing import CliRunner

from loadtests.models import SCENARIOS
from whyserve.cli.main import main
from whyserve.client.load.figures import judge
from whyserve.client.load.generator import SAMPLE, Load, arrivals
from whyserve.client.load.scenario import make_scenario, read_scenario
from whyserve.client.load.search import highest_rate
from whyserve.core.methods import METHODS

WORKLOAD = '[[workload]]\nmodel = "m"\ninputs = "rows.csv"\n'


def scenario(**fields):
    return make_scenario({"workload": [{"model": "m", "inputs": "rows.csv"}], **fields})


def test_figures_leave_out_the_warm_up_and_keep_errors_apart():
    answered = [(0, at / 10, 0, (at + 1) / 1000, 0, at % 2) for at in range(100)]
    samples = np.array([(0, -1, 0, 0.5, 0, 0), *answered, *[(0, 5, 0, 0.0001, 8, 0)] * 25], SAMPLE)
    point = judge(scenario(thresholds={"p50_ms": 50, "p99_ms": 98, "errors": 0.1}), Load(12.5), samples)
    total = point.total
    assert (total.calls, total.p50_ms, total.p95_ms, total.p99_ms, total.hit_share) == (125, 50, 95, 99, 0.5)
    assert total.errors == {"RESOURCE_EXHAUSTED": 25} and total.throughput == pytest.approx(10, abs=0.11)
    assert point.missed == ["p99 is 99.0 ms, above 98 ms", "20.00% of the calls failed, above 10.00%"]


def test_a_run_without_an_answer_never_passes():
    assert judge(scenario(), Load(1), np.array([(0, 1, 0, 0.1, 14, 0)], SAMPLE)).missed == ["no call was answered"]


@pytest.mark.parametrize(("kind", "spread"), [("poisson", 1), ("even", 0)])
def test_arrivals_keep_their_rate(kind, spread):
    gaps = np.diff(list(islice(arrivals(scenario(arrivals=kind), 200), 20_000)))
    assert (gaps.mean() * 200, gaps.std() * 200) == pytest.approx((1, spread), abs=0.03)


@pytest.mark.parametrize("capacity", [1.5, 10, 777, 40_000])
def test_the_search_ends_within_a_tenth_of_the_limit(capacity):
    assert capacity / 1.1 <= highest_rate(lambda rate: rate <= capacity, 10, 1) <= capacity
    assert highest_rate(lambda rate: False, 10, 1) is None


def test_every_method_has_a_scenario():
    scenarios = [read_scenario(file, {}) for file in SCENARIOS.glob("*.toml")]
    assert {workload.method for one in scenarios for workload in one.workload} >= METHODS.keys()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("rate = ", "not valid TOML"),
        ("rate = 5", "workload"),
        ("rates = 5\n" + WORKLOAD, "did you mean 'rate'"),
        ("rate = 0\n" + WORKLOAD, "greater than 0"),
        ("rate = 5\ncallers = 5\n" + WORKLOAD, "not both"),
        ("hits = 50\n" + WORKLOAD, "less than or equal to 1"),
        ("search = true\n" + WORKLOAD, "needs a latency threshold"),
        (WORKLOAD + "thresholds = { p99 = 5 }", "p99_ms"),
        (WORKLOAD + 'call = "predict"\nhits = 0.5', "never cached"),
        (WORKLOAD * 2, "give each a name"),
    ],
)
def test_a_bad_scenario_is_refused_with_its_cause(tmp_path, text, words):
    (file := tmp_path / "scenario.toml").write_text(text)
    result = CliRunner().invoke(main, ["loadtest", str(file)])
    assert result.exit_code == 1 and words in " ".join(result.output.split())
