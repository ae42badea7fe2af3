"""Keeps many clients on two replicas that share a PostgreSQL database and read a real API server.

It fails unless every answer is the right verdict or 429, every answered verdict is in the database,
and each replica's memory stays flat.

Usage: python -m benchmarks.soak [--clients N] [--seconds N] [--objects N]
"""

import argparse
import contextlib
import random
import statistics
import subprocess
import sys
import threading
import time
import uuid
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import urllib3
import yaml

from benchmarks import workload
from tests.support.plane import Plane, control_plane
from tests.support.postgres import postgres
from tests.support.programs import EXAMPLES, eventually, helm
from tests.support.service import Served, pack, serve

MIB = 1024 * 1024
MANAGER = "gitops"
#: From the second fifth of the run, when the service is warm, to the last.
MOST_GROWTH = 1.1


@dataclass(frozen=True)
class Case:
    source: str | bytes
    namespace: str
    decision: str
    #: The names of the objects that the API server refuses.
    refused: tuple[str, ...] = ()

    def submit(self, replica: Served, revision: str) -> Any:
        source = self.source.replace(":TAG", f":{revision}") if isinstance(self.source, str) else self.source
        return replica.submit(
            source, self.namespace, revision=revision, applyMode="server", fieldManager=MANAGER
        )

    def agrees_with(self, verdict: dict[str, Any], revision: str) -> bool:
        blocked = tuple(each["object"]["name"] for each in verdict["findings"] if each["severity"] == "block")
        return (verdict["revision"], verdict["decision"], blocked) == (revision, self.decision, self.refused)


@dataclass
class Results:
    outcomes: list[str] = field(default_factory=list)
    answered: list[str] = field(default_factory=list)
    check_seconds: list[float] = field(default_factory=list)
    probe_seconds: list[float] = field(default_factory=list)


def make_cases(plane: Plane, size: int) -> list[Case]:
    """New images, a changed selector, the example chart's second release and broken YAML."""
    large, story = plane.new_namespace(), plane.new_namespace()
    server_side = ("--server-side", f"--field-manager={MANAGER}")
    workload.install(plane.client, large, size, MANAGER)
    plane.apply(rendered("release-1"), "-n", story, *server_side)

    def refused_by_the_server(text: str, namespace: str) -> tuple[str, ...]:
        said = plane.apply(text, "-n", namespace, "--dry-run=server", *server_side, check=False).stderr
        return tuple(line.split('"')[1] for line in said.splitlines() if "is invalid" in line)

    objects = workload.app(size, "TAG")
    good = yaml.dump_all(objects)
    for labels in (
        objects[-1]["spec"]["selector"]["matchLabels"],
        objects[-1]["spec"]["template"]["metadata"]["labels"],
    ):
        labels["tier"] = "front"
    bad = yaml.dump_all(objects)
    chart = pack(EXAMPLES / "selector-change" / "release-2")
    return [
        Case(good, large, "allow", refused_by_the_server(good, large)),
        Case(bad, large, "block", refused_by_the_server(bad, large)),
        Case(chart, story, "block", refused_by_the_server(rendered("release-2"), story)),
        Case(good + "---\nkind: [", large, "error"),
    ]


def rendered(release: str) -> str:
    argv = [helm(4), "template", "shop", EXAMPLES / "selector-change" / release, "--skip-tests"]
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout


def run_client(replicas: list[Served], cases: list[Case], deadline: float, results: Results) -> None:
    replicas = [replica.for_another_client() for replica in replicas]
    while time.monotonic() < deadline:
        case, revision, started = random.choice(cases), uuid.uuid4().hex, time.perf_counter()
        try:
            response = case.submit(random.choice(replicas), revision)
        except urllib3.exceptions.HTTPError as error:
            results.outcomes.append(f"failed after {time.perf_counter() - started:.0f} s: {error!r}")
            continue
        if response.status == 429:
            results.outcomes.append("429")
            time.sleep(int(response.headers["Retry-After"]))
        elif response.status == 200 and case.agrees_with(verdict := response.json(), revision):
            results.outcomes.append(f"right {case.decision}")
            results.answered.append(verdict["id"])
            results.check_seconds.append(time.perf_counter() - started)
        else:
            results.outcomes.append(f"wrong: {response.status} {response.data[:400]!r}")


def watch_memory(replicas: list[Served], deadline: float, results: Results) -> list[list[float]]:
    """Each replica's resident MiB, sampled throughout."""
    samples: list[list[float]] = [[] for _ in replicas]
    while time.monotonic() < deadline:
        for replica, series in zip(replicas, samples, strict=True):
            started = time.perf_counter()
            if replica.get("/healthz").status != 200:
                results.outcomes.append("failed: /healthz")
            results.probe_seconds.append(time.perf_counter() - started)
            series.append(replica.metric("process_resident_memory_bytes") / MIB)
        time.sleep(2)
    return samples


def overhead(replica: Served, case: Case, runs: int = 30) -> tuple[float, float]:
    """With one client: the median time in the pipeline, and what HTTP and the history add to it."""
    inside, added = [], []
    for _ in range(runs):
        before = replica.metric("presync_check_duration_seconds_sum", stage="total")
        started = time.perf_counter()
        case.submit(replica, uuid.uuid4().hex)
        elapsed = time.perf_counter() - started
        inside.append(replica.metric("presync_check_duration_seconds_sum", stage="total") - before)
        added.append(elapsed - inside[-1])
    return statistics.median(inside), statistics.median(added)


def report(results: Results, memory: list[list[float]], stored: set[str], restarts: int) -> bool:
    for outcome, count in sorted(Counter(results.outcomes).items()):
        print(f"{count:>8}  {outcome}")
    lost = len(set(results.answered) - stored)
    print(f"{lost:>8}  answered but not in the database\n{restarts:>8}  worker restarts")
    for name, seconds in (("a check", results.check_seconds), ("/healthz", results.probe_seconds)):
        print(f"{name}: median {statistics.median(seconds):.3f} s, longest {max(seconds):.3f} s")
    flat = True
    for number, series in enumerate(memory, 1):
        size = len(series)
        fifths = [statistics.median(series[size * part // 5 : size * (part + 1) // 5]) for part in range(5)]
        print(f"replica {number}, median MiB in each fifth of the run:", *(f"{each:.0f}" for each in fifths))
        flat &= fifths[-1] <= MOST_GROWTH * fifths[1]
    all_right = all(outcome == "429" or outcome.startswith("right") for outcome in results.outcomes)
    return all_right and flat and not lost and not restarts


def soak(clients: int, seconds: int, objects: int) -> bool:
    with contextlib.ExitStack() as stack:
        plane = stack.enter_context(control_plane(controllers=False))
        database = stack.enter_context(postgres())
        options = {
            "config": {"render": {"helm": helm(4)}},
            "kubeconfig": plane.reader_kubeconfig,
            "env": {"PRESYNC_DATABASE_URL": database.url()},
        }
        replicas = [stack.enter_context(serve(**options)) for _ in range(2)]
        cases, results = make_cases(plane, objects), Results()
        inside, added = overhead(replicas[0], cases[0])
        print(
            f"one client: {inside * 1000:.0f} ms in the pipeline, {added * 1000:.1f} ms around it", flush=True
        )

        deadline = time.monotonic() + seconds
        threads = [
            threading.Thread(target=run_client, args=(replicas, cases, deadline, results))
            for _ in range(clients)
        ]
        for thread in threads:
            thread.start()
        memory = watch_memory(replicas, deadline, results)
        for thread in threads:
            thread.join()

        eventually(lambda: not any(each.metric("presync_history_spooled") for each in replicas), "the spools")
        stored = {row[0] for row in database.execute("SELECT id FROM presync_verdicts")}
        return report(results, memory, stored, sum(len(each.logs("serving")) - 1 for each in replicas))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--objects", type=int, default=200)
    passed = soak(**vars(parser.parse_args()))
    print("passed" if passed else "FAILED")
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
