"""`python -m loadtests.load [SCENARIO...]` serves the load models, and runs `whyserve loadtest` on each scenario."""

import json
import subprocess
import sys
from pathlib import Path

from loadtests.bench.measure import heading, line
from loadtests.models import FOLDER, SCENARIOS, repository
from whyserve.cli.loadtest import HEADERS, cells
from whyserve.client.load.figures import Figures
from whyserve.serving.background import running_server


def run(scenario: Path, address: str) -> bool:
    kept = FOLDER / scenario.stem
    options = ["--address", address, "--json", "--plot", f"{kept}.png"]
    done = subprocess.run([sys.executable, "-m", "whyserve", "loadtest", scenario, *options], capture_output=True)
    if not done.stdout:
        line(scenario.stem, "failed", done.stderr.decode().strip())
        return False
    kept.with_suffix(".json").write_bytes(done.stdout)
    report = json.loads(done.stdout)
    for point in report["points"]:
        load = f"{point['rate']:,g}/s" if point["rate"] else point["callers"]
        line(scenario.stem, load, *cells(Figures(**point["total"])), "; ".join(point["missed"]))
    if report["highest_rate"]:
        line(scenario.stem, f"highest rate: {report['highest_rate']:,g}/s")
    return done.returncode == 0


def main() -> None:
    known = {file.stem: file for file in sorted(SCENARIOS.glob("*.toml"))}
    if unknown := set(sys.argv[1:]) - known.keys():
        sys.exit(f"no scenario is called {sorted(unknown)}; choose from {list(known)}")
    with running_server(repository(), "--max-replicas", "1") as server:
        heading("One replica of each service", "scenario", "callers or rate", *HEADERS[2:], "missed")
        failed = [name for name in sys.argv[1:] or known if not run(known[name], server.grpc)]
    if failed:
        sys.exit(f"these missed a threshold: {', '.join(failed)}")


if __name__ == "__main__":
    main()
