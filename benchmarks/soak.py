"""Keeps many clients on two replicas that share a PostgreSQL database and read a real API server.

The largest uploads are mixed in, and the API server is stopped for a while. It fails unless every answer is
the right verdict, 429 or a timely error, every answered verdict is in the database, and each replica with its
renderers stays under the chart's memory limit. With --calm there is neither, and memory must stay flat.

Usage: python -m benchmarks.soak [--clients N] [--seconds N] [--objects N] [--calm]
"""

import argparse
import contextlib
import json
import math
import mmap
import multiprocessing
import os
import random
import signal
import statistics
import subprocess
import sys
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import urllib3
import yaml

from benchmarks import workload
from presync.config.root import Config
from tests.support.chart import CHART
from tests.support.objects import config_map
from tests.support.plane import Plane, control_plane
from tests.support.postgres import postgres
from tests.support.programs import EXAMPLES, eventually, helm
from tests.support.service import Served, pack, serve

MIB = 1024 * 1024
MANAGER = "gitops"
#: From the second fifth of the run, when the service is warm, to the last.
MOST_GROWTH = 1.1
LIMITS = yaml.safe_load((CHART / "values.yaml").read_text())["resources"]["limits"]
LIMIT = int(LIMITS["memory"].removesuffix("Gi")) * 1024 * MIB
CHECK_SECONDS = 30
#: For what the client times too, such as its own encoding, on a saturated machine.
SLACK_SECONDS = 15
#: Longer than a replica takes to collect its garbage.
RESTING_SECONDS = 12
#: Each of the largest uploads is sent once for so many of each other request.
RARITY = 8


@dataclass(frozen=True)
class Case:
    source: str | bytes
    namespace: str
    decision: str
    #: The names of the objects that the API server refuses.
    refused: tuple[str, ...] = ()
    #: Says which of the largest uploads it is.
    label: str = ""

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
    error_seconds: list[float] = field(default_factory=list)
    #: From when to when the API server was stopped.
    outage: tuple[float, float] = (math.inf, math.inf)

    def excuse(self, verdict: dict[str, Any], case: Case, started: float) -> str:
        """Why `error`, or a `warn` that names an unanswered read, is fair here. Empty if it is not."""
        message = verdict["error"]["message"] if verdict["decision"] == "error" else ""
        if (case.decision, verdict["decision"], verdict["findings"]) == ("allow", "warn", []):
            message = next(each["reason"] for each in verdict["unchecked"] if each.get("warns"))
        is_unanswered = "checkSeconds" in message or "cannot reach the cluster" in message
        if is_unanswered and started < self.outage[1] and time.monotonic() > self.outage[0]:
            return "the API server was stopped"
        return next((key for key in ("checkSeconds", "maxMemoryBytes") if case.label and key in message), "")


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


def largest_cases(plane: Plane, story: Case) -> list[Case]:
    """Each is just within a default limit: of the body, the unpacked source, or Helm."""
    namespace, defaults = plane.new_namespace(), Config()
    most = defaults.service.max_body_bytes - MIB
    release = EXAMPLES / "selector-change" / "release-2"
    chart = {
        str(path.relative_to(release)): path.read_text() for path in release.rglob("*") if path.is_file()
    }

    def padding(size: int) -> dict[str, str]:
        """In files that Helm takes, and that pack to about a fifth."""
        return {f"files/{n}.bin": os.urandom(MIB // 6).hex().ljust(MIB) for n in range(size // MIB)}

    texts = [config_map(f"text-{n}", data={"text": "x" * (MIB - 1000)}) for n in range(most // MIB)]
    count = most // len(json.dumps(workload.as_yaml(400, "1"))) * 390
    directory = {"app.yaml": json.dumps(config_map())} | padding(defaults.render.max_unpacked_bytes - MIB)
    hoard = '{{ $all := list }}{{ range until 700 }}{{ $all = append $all (repeat 1000000 "x") }}{{ end }}'
    return [
        Case(pack(directory), namespace, "allow", label="127 MiB directory"),
        Case(pack(chart | padding(99 * MIB)), story.namespace, "block", story.refused, "99 MiB chart"),
        Case(
            pack(chart | {"templates/hoard.yaml": hoard}),
            story.namespace,
            "block",
            story.refused,
            "700 MB in Helm",
        ),
        Case("\n---\n".join(map(json.dumps, texts)), namespace, "allow", label="31 MiB of ConfigMaps"),
        Case(workload.as_yaml(count, "1"), namespace, "allow", label=f"{count} objects"),
    ]


def rendered(release: str) -> str:
    argv = [helm(4), "template", "shop", EXAMPLES / "selector-change" / release, "--skip-tests"]
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout


def run_client(replicas: list[Served], cases: list[Case], deadline: float, results: Results) -> None:
    replicas = [replica.for_another_client() for replica in replicas]
    while time.monotonic() < deadline:
        case, revision, started = random.choice(cases), uuid.uuid4().hex, time.monotonic()
        try:
            response = case.submit(random.choice(replicas), revision)
        except urllib3.exceptions.HTTPError as error:
            results.outcomes.append(f"failed after {time.monotonic() - started:.0f} s: {error!r}")
            continue
        elapsed, verdict = time.monotonic() - started, response.json() if response.status == 200 else None
        if verdict:
            results.answered.append(verdict["id"])
        if elapsed > CHECK_SECONDS + SLACK_SECONDS:
            results.outcomes.append(f"late: {response.status} after {elapsed:.0f} s {case.label}")
        elif response.status == 429:
            results.outcomes.append("429")
            time.sleep(int(response.headers["Retry-After"]))
        elif verdict and case.agrees_with(verdict, revision):
            results.outcomes.append(f"right {case.decision} {case.label}")
            results.check_seconds.append(elapsed)
        elif verdict and (excuse := results.excuse(verdict, case, started)):
            results.outcomes.append(f"timely {verdict['decision']} ({excuse}) {case.label}")
            results.error_seconds.append(elapsed)
        else:
            said = verdict and (
                verdict["decision"],
                verdict.get("error"),
                verdict["unchecked"][-2:],
                verdict["findings"][:1],
            )
            results.outcomes.append(f"wrong: {case.label} {response.status} {said or response.data!r:.900}")


def stop_api_server(plane: Plane, after: float, seconds: float, results: Results) -> None:
    time.sleep(after)
    results.outage = (time.monotonic(), time.monotonic() + seconds)
    plane.apiserver.send_signal(signal.SIGSTOP)
    try:
        time.sleep(seconds)
    finally:
        plane.apiserver.send_signal(signal.SIGCONT)


def anonymous_bytes(roots: list[int]) -> Counter[int]:
    """For each of these processes, with all that descend from it: what a container's limit cannot reclaim."""
    parents, totals = {}, Counter[int]()
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError):
            parents[int(pid)] = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
    for pid in parents:
        root = pid
        while root in parents and root not in roots:
            root = parents[root]
        if root in roots:
            with contextlib.suppress(OSError, ValueError):
                _, resident, of_files = map(int, Path(f"/proc/{pid}/statm").read_text().split()[:3])
                totals[root] += (resident - of_files) * mmap.PAGESIZE
    return totals


def watch_peaks(pids: list[int], peaks: Any) -> None:
    """Runs in a process of its own, so that the clients' threads never make it miss a peak."""
    while True:
        now = anonymous_bytes(pids)
        peaks[:] = [max(peak, now[pid]) for peak, pid in zip(peaks, pids, strict=True)]
        time.sleep(0.1)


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


def report(results: Results, memory: list[list[float]], stored: set[str], restarts: int, calm: bool) -> bool:
    for outcome, count in sorted(Counter(results.outcomes).items()):
        print(f"{count:>8}  {outcome}")
    lost = len(set(results.answered) - stored)
    print(f"{lost:>8}  answered but not in the database\n{restarts:>8}  worker restarts")
    timings = {
        "a check": results.check_seconds,
        "an error": results.error_seconds,
        "/healthz": results.probe_seconds,
    }
    for name, seconds in timings.items():
        if seconds:
            print(f"{name}: median {statistics.median(seconds):.3f} s, longest {max(seconds):.3f} s")
    flat = True
    for number, series in enumerate(memory, 1):
        size = len(series)
        fifths = [statistics.median(series[size * part // 5 : size * (part + 1) // 5]) for part in range(5)]
        print(f"replica {number}, median MiB in each fifth of the run:", *(f"{each:.0f}" for each in fifths))
        flat &= fifths[-1] <= MOST_GROWTH * fifths[1]
    all_right = all(outcome.startswith(("429", "right", "timely")) for outcome in results.outcomes)
    return all_right and (flat or not calm) and not lost and not restarts


def soak(clients: int, seconds: int, objects: int, calm: bool) -> bool:
    with contextlib.ExitStack() as stack:
        plane = stack.enter_context(control_plane(controllers=False))
        database = stack.enter_context(postgres())
        options = {
            "config": {"checkSeconds": CHECK_SECONDS, "render": {"helm": helm(4)}},
            "kubeconfig": plane.reader_kubeconfig,
            "env": {"PRESYNC_DATABASE_URL": database.url(), "PRESYNC_MEMORY_LIMIT": LIMIT},
        }
        replicas = [stack.enter_context(serve(**options)) for _ in range(2)]
        cases, results = make_cases(plane, objects), Results()
        inside, added = overhead(replicas[0], cases[0])
        print(
            f"one client: {inside * 1000:.0f} ms in the pipeline, {added * 1000:.1f} ms around it", flush=True
        )

        peaks = multiprocessing.Array("q", len(replicas), lock=False)
        watcher = multiprocessing.Process(
            target=watch_peaks, args=([each.process.pid for each in replicas], peaks)
        )
        watcher.start()
        stack.callback(watcher.kill)
        if not calm:
            cases = cases * RARITY + largest_cases(plane, cases[2])

        deadline = time.monotonic() + seconds
        with ThreadPoolExecutor(clients + 1) as pool:
            work = [pool.submit(run_client, replicas, cases, deadline, results) for _ in range(clients)]
            if not calm:
                work.append(pool.submit(stop_api_server, plane, seconds / 3, 1.5 * CHECK_SECONDS, results))
            memory = watch_memory(replicas, deadline, results)
        for each in work:
            each.result()

        eventually(lambda: not any(each.metric("presync_history_spooled") for each in replicas), "the spools")
        stored = {row[0] for row in database.execute("SELECT id FROM presync_verdicts")}
        time.sleep(RESTING_SECONDS)
        print(
            "MiB at rest:", *(round(each.metric("process_resident_memory_bytes") / MIB) for each in replicas)
        )
        print(f"peak MiB with renderers, of {LIMIT // MIB}:", *(peak // MIB for peak in peaks))
        restarts = sum(len(each.logs("serving")) - 1 for each in replicas)
        return report(results, memory, stored, restarts, calm) and max(peaks) < LIMIT


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--objects", type=int, default=200)
    parser.add_argument("--calm", action="store_true")
    passed = soak(**vars(parser.parse_args()))
    print("passed" if passed else "FAILED")
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
