"""Times presync beside `kubectl apply --server-side --dry-run=server`, on one real API server.

Usage: python -m benchmarks.speed [--chart DIR] [--controllers] [--runs N] [--quick]
"""

import argparse
import itertools
import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks import workload
from tests.support.plane import Plane, control_plane
from tests.support.programs import eventually, helm
from tests.support.service import Served, pack, serve

MANAGER = "gitops"
APP = 1_000
LARGE_APP = 10_000
UNRELATED = 50_000

#: Does the preparation that is not to be timed, and returns the work that is.
Trial = Callable[[], Callable[[], Any]]


def medians(runs: int, *trials: Trial) -> list[float]:
    """The trials take turns, so that all meet the same noise. The first round only warms up."""
    times: list[list[float]] = [[] for _ in trials]
    for _ in range(runs + 1):
        for trial, taken in zip(trials, times, strict=True):
            work = trial()
            started = time.perf_counter()
            work()
            taken.append(time.perf_counter() - started)
    return [statistics.median(taken[1:]) for taken in times]


class Bench:
    def __init__(self, plane: Plane, service: Served, runs: int) -> None:
        self.plane = plane
        self.service = service
        self.runs = runs
        self._tags = itertools.count(1)

    def installed(self, size: int) -> str:
        namespace = self.plane.new_namespace()
        workload.install(self.plane.client, namespace, size, MANAGER)
        return namespace

    def revision(self, size: int) -> Path:
        """A render that nothing has seen before, with every image changed."""
        path = self.plane.directory / "revision.yaml"
        path.write_text(workload.as_yaml(size, str(next(self._tags))))
        return path

    def peer(self, namespace: str) -> Trial:
        flags = ["--server-side", "--dry-run=server", f"--field-manager={MANAGER}", "-n", namespace]

        def prepare() -> Callable[[], Any]:
            path = self.revision(APP)
            return lambda: self.plane.kubectl("apply", *flags, "-f", path)

        return prepare

    def http(self, namespace: str, size: int = APP) -> Trial:
        def prepare() -> Callable[[], Any]:
            text = self.revision(size).read_text()
            return lambda: expect(
                self.service.check(text, namespace, applyMode="server", fieldManager=MANAGER), size
            )

        return prepare

    def command_line(self, namespace: str) -> Trial:
        flags = ["--apply-mode=server", f"--field-manager={MANAGER}", "-n", namespace, "-o", "json"]
        argv = [
            sys.executable,
            "-m",
            "presync",
            "check",
            f"--kubeconfig={self.plane.reader_kubeconfig}",
            *flags,
        ]

        def prepare() -> Callable[[], Any]:
            path = self.revision(APP)
            return lambda: expect(json.loads(subprocess.check_output([*argv, path])), APP)

        return prepare

    def peak_memory(self) -> int:
        status = Path(f"/proc/{self.service.worker_pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) // 1024

    def chart(self, chart: Path) -> None:
        namespace, archive = self.plane.new_namespace(), pack(chart)
        template = [helm(4), "template", "shop", str(chart), "-n", namespace, "--include-crds"]
        rendered = subprocess.check_output([*template, "--no-hooks"], text=True)
        apply = ["--server-side", f"--field-manager={MANAGER}"]
        eventually(
            lambda: self.plane.apply(rendered, *apply, check=False).returncode == 0, "the chart to apply"
        )

        def check() -> None:
            verdict = self.service.check(archive, namespace, applyMode="server", fieldManager=MANAGER)
            assert verdict["decision"] in ("allow", "warn"), verdict

        peer, ours = medians(self.runs, lambda: lambda: subprocess.check_output(template), lambda: check)
        report("helm template", peer)
        report(f"{chart.name} through the service", ours, f"{ours / peer:.2f} times helm template")


def expect(verdict: dict[str, Any], size: int) -> None:
    changed = size // workload.OBJECTS_PER_COMPONENT
    assert (verdict["decision"], verdict["actions"]) == (
        "allow",
        {"update": changed, "leave": size - changed},
    ), verdict


def report(what: str, seconds: float, comparison: str = "") -> None:
    print(f"{what:<52}{seconds:8.3f} s  {comparison}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--chart", type=Path, help="a chart with its dependencies, timed beside helm template"
    )
    parser.add_argument("--controllers", action="store_true", help="run the controllers, so Pods exist too")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument(
        "--quick", action="store_true", help="leave out the large app and the crowded cluster"
    )
    chosen = parser.parse_args()
    with (
        control_plane(controllers=chosen.controllers) as plane,
        serve(kubeconfig=plane.reader_kubeconfig, config={"render": {"helm": helm(4)}}) as service,
    ):
        bench = Bench(plane, service, chosen.runs)
        namespace = bench.installed(APP)
        peer, http, cold = medians(
            chosen.runs, bench.peer(namespace), bench.http(namespace), bench.command_line(namespace)
        )
        report("kubectl apply --server-side --dry-run=server", peer)
        report("POST /v1/checks", http, f"{peer / http:.1f} times faster")
        report("presync check, cold", cold, f"{peer / cold:.1f} times faster")
        if chosen.chart:
            bench.chart(chosen.chart.resolve())
        if chosen.quick:
            return

        (alone,) = medians(3 * chosen.runs, bench.http(namespace))
        small, large = medians(
            chosen.runs, bench.http(namespace), bench.http(bench.installed(LARGE_APP), LARGE_APP)
        )
        report(
            f"{LARGE_APP:,} objects", large, f"{large / small:.1f} times the time, {bench.peak_memory()} MiB"
        )

        for _ in range(UNRELATED // APP):
            bench.installed(APP)
        (crowded,) = medians(3 * chosen.runs, bench.http(namespace))
        report(
            f"beside {UNRELATED:,} more objects in other namespaces",
            crowded,
            f"{crowded / alone:.2f} times the time",
        )


if __name__ == "__main__":
    main()
