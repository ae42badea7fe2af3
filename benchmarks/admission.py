"""Times the start of a sync on a real Argo CD, through the admission gate and with the gate passed by.

Usage: python -m benchmarks.admission [--runs N], with the environment of the engines' tests.
"""

import argparse
import statistics
import time

from benchmarks import workload
from benchmarks.speed import report
from presync.gates.argocd.admission.questions import BREAK_GLASS
from tests.argocd.support.admission import ask
from tests.argocd.support.engine import argo_cd
from tests.argocd.support.gated import App

OBJECTS = 52


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=9)
    runs = parser.parse_args().runs
    with argo_cd(admission=True) as engine:
        app = App(engine, "shop", workload.app(OBJECTS, "0")).installed()
        times: dict[str, list[float]] = {"true": [], "false": []}
        for tag, passed_by in enumerate(["true", "false"] * (runs + 1), start=1):
            revision = app.commit(workload.app(OBJECTS, str(tag)))
            engine.applications.patch(app.name, {"metadata": {"labels": {BREAK_GLASS: passed_by}}})
            engine.refresh(app.name)
            started = time.perf_counter()
            refusal = ask(engine.plane, app.name, revision=revision, prune=True)
            times[passed_by].append(time.perf_counter() - started)
            assert not refusal, refusal
            assert app.ended(revision)["phase"] == "Succeeded"
        assert [each["decision"] for each in engine.gate.verdicts(app.name)] == ["allow"] * (runs + 2)
    peer, gated = (statistics.median(taken[1:]) for taken in times.values())
    report("the write of an operation, with the gate passed by", peer)
    report(f"through the gate, {OBJECTS} objects", gated, f"{gated - peer:.3f} s more")


if __name__ == "__main__":
    main()
