"""Times `presync plan` on generated repositories, beside the bare renderers and flux-local.

Usage: python -m benchmarks.plan [--runs N] [--flux-local PROGRAM]
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks import workload
from benchmarks.speed import medians, report
from tests.flux.upstream import serving
from tests.repository import checkouts
from tests.repository.checkouts import Checkout

#: Each app has a Deployment, a Service, a ConfigMap and a ServiceAccount for each of three components.
OBJECTS = 3 * workload.OBJECTS_PER_COMPONENT
_TAG = "TAG"


def app_files(engine: str, name: str, tag: str) -> dict[str, Any]:
    """Every second app is a chart, and the others are kustomizations."""
    if int(name.rpartition("-")[2]) % 2:
        objects = workload.as_yaml(OBJECTS, tag)
        return {
            f"apps/{name}/all.yaml": objects,
            f"apps/{name}/kustomization.yaml": {"resources": ["all.yaml"]},
        }
    if engine == "Flux":
        return {f"apps/{name}/release.yaml": checkouts.release(name, "app", "1.0.0", values={"tag": tag})}
    return {f"apps/{name}/values.yaml": {"tag": tag}}


def definition(engine: str, name: str, charts: str) -> dict[str, Any]:
    if engine == "Flux":
        return {f"clusters/prod/{name}.yaml": checkouts.kustomization(name)}
    chart = {"repoURL": charts, "chart": "app", "targetRevision": "1.0.0"}
    chart_with_values = chart | {"helm": {"valueFiles": [f"$own/apps/{name}/values.yaml"]}}
    sources = (
        []
        if int(name.rpartition("-")[2]) % 2
        else [chart_with_values, {"repoURL": checkouts.URL, "ref": "own"}]
    )
    return {f"argocd/{name}.yaml": checkouts.application(name, *sources)}


def fleet(directory: Path, engine: str, size: int, changed: int, charts: str) -> Checkout:
    """A repository whose working tree has new images for its first apps."""
    names, checkout = [f"app-{number}" for number in range(size)], Checkout(directory)
    if engine == "Flux":
        repository = checkouts.flux("HelmRepository", "charts", url=charts)
        checkout.write(checkouts.bootstrap() | {"clusters/prod/charts.yaml": repository})
    for name in names:
        checkout.write(definition(engine, name, charts) | app_files(engine, name, "old"))
    checkout.commit({}).git("worktree", "add", "--detach", f"{directory}-base")
    for name in names[:changed]:
        checkout.write(app_files(engine, name, "new"))
    return checkout


def planning(checkout: Checkout, changed: int) -> Callable[[], None]:
    def work() -> None:
        argv = [sys.executable, "-m", "presync", "plan", "--output=json"]
        result = json.loads(subprocess.check_output(argv, cwd=checkout.directory))
        restarted = [each for each in result["verdicts"] if any(entry["restarts"] for entry in each["plan"])]
        assert (result["decision"], len(restarted)) == ("allow", changed), result["verdicts"][0]

    return work


def rendering(checkout: Checkout, size: int, archive: Path) -> Callable[[], None]:
    """Each app's one run of Helm or Kustomize for each revision, on every core."""
    commands = [
        ["kustomize", "build", f"{top}/apps/app-{number}"]
        if number % 2
        else [
            "helm",
            "template",
            f"app-{number}",
            str(archive),
            f"--values={top}/apps/app-{number}/values.yaml",
        ]
        for top in (checkout.directory, f"{checkout.directory}-base")
        for number in range(size)
    ]

    def work() -> None:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(subprocess.check_output, commands))

    return work


def peer(argv: list[str], checkout: Checkout) -> Callable[[], None]:
    def work() -> None:
        done = subprocess.run(argv, cwd=checkout.directory, capture_output=True, text=True)
        assert ":new" in done.stdout, done.stderr

    return work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--flux-local", metavar="PROGRAM", help="It needs `flux` on PATH.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, serving(top := Path(name)) as host:
        os.environ["PRESYNC_CACHE"] = str(top / "cache")
        template = workload.as_yaml(OBJECTS, _TAG).replace(_TAG, "{{ .Values.tag }}")
        Checkout(top / "charts").write(checkouts.chart("app", template=template))
        host.publish_chart(top / "charts/app")
        (archive := top / "app.tgz").write_bytes(host.served["/charts/app-1.0.0.tgz"][0])
        charts = f"{host.url}/charts"

        def compare(*works: Callable[[], None]) -> list[float]:
            return medians(options.runs, *(lambda work=work: work for work in works))

        for engine in ("Argo CD", "Flux"):
            small, large = (fleet(top / f"{engine[0]}{size}", engine, size, 1, charts) for size in (20, 500))
            few, many = compare(planning(small, 1), planning(large, 1))
            report(f"{engine}: one app changed among 20", few)
            report(f"{engine}: one app changed among 500", many, f"{many / few:.2f} times that")

        everything = fleet(top / "all", "Argo CD", 200, 200, charts)
        bare, ours = compare(rendering(everything, 200, archive), planning(everything, 200))
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024
        report("helm and kustomize, 200 apps in both revisions", bare)
        report("all of 200 apps changed", ours, f"{ours / bare:.2f} times that, and {peak} MiB at the peak")

        if options.flux_local:
            shared = fleet(top / "peers", "Flux", 60, 1, charts)
            paths = ["--path=clusters/prod", f"--path-orig={shared.directory}-base/clusters/prod"]
            argv = [options.flux_local, "diff", "hr", "--all-namespaces", *paths]
            theirs, ours = compare(peer(argv, shared), planning(shared, 1))
            report("flux-local, one release changed among 60 apps", theirs)
            report("presync plan", ours, f"{theirs / ours:.1f} times as fast")


if __name__ == "__main__":
    main()
