"""Times the Flux gate on one chart bump among few and among many consumers, and a recheck of that revision.

Usage: python -m benchmarks.flux_gate [--consumers FEW MANY]

A real API server holds Flux's objects, and this process plays source-controller. Each app is a Kustomization,
an OCIRepository and a HelmRelease. Each commit gives another app a chart with a new selector, and is held.
"""

import argparse
import contextlib
import os
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import yaml

from presync.state.releases import release_secret
from tests.flux.objects import RELEASE_1, RELEASE_2, RIGHTS, Space, kustomization, make
from tests.flux.stage import Stage, minimal_crds, rules
from tests.flux.upstream import files_of, serving
from tests.support.plane import control_plane
from tests.support.programs import helm
from tests.support.service import open_service

HOME = "fleet"


def app(name, tag="1.0.0"):
    spec = {"interval": "1h", "releaseName": "shop", "targetNamespace": name, "storageNamespace": name}
    return [
        make("OCIRepository", name, spec={"url": f"oci://charts.test/{name}", "ref": {"tag": tag}}),
        make("HelmRelease", name, spec=spec | {"chartRef": {"kind": "OCIRepository", "name": name}}),
    ]


def repository(names, bumped=None):
    files = {"root/all.yaml": [kustomization(name, targetNamespace=HOME) for name in names]}
    for name in names:
        source, release = app(name, "2.0.0" if name == bumped else "1.0.0")
        files |= {
            f"{name}/kustomization.yaml": [{"resources": ["source.yaml", "release.yaml"]}],
            f"{name}/source.yaml": [source],
            f"{name}/release.yaml": [release],
        }
    return files


def install(stage, name):
    """As helm-controller would have left the first chart."""
    argv = [helm(4), "template", "shop", RELEASE_1, "--namespace", name, "--skip-tests"]
    objects = list(
        filter(None, yaml.safe_load_all(subprocess.run(argv, capture_output=True, check=True).stdout))
    )
    stage.plane.client.request("POST", "/api/v1/namespaces", body={"metadata": {"name": name}})
    stage.plane.apply(objects, "--namespace", name, "--server-side", "--field-manager=helm-controller")
    Space(stage.plane, name).apply(
        release_secret("shop", name, objects, number=1, status="deployed", server_side=True)
    )


def timed(work):
    """Seconds by the clock, and of processor time in this process and its renderers."""

    def used():
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(each.ru_utime + each.ru_stime for each in usages)

    started, before = time.perf_counter(), used()
    work()
    return time.perf_counter() - started, used() - before


def measure(consumers, commits):
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        plane = stack.enter_context(control_plane(controllers=False))
        plane.apply(list(minimal_crds()))
        plane.kubectl("wait", "crd", "--all", "--for=condition=Established")
        plane.kubectl("create", "namespace", HOME)
        clusters = [{"name": "in-cluster", "kubeconfig": plane.account("presync", RIGHTS)}]
        upstream = stack.enter_context(serving(directory))
        stage = Stage(
            plane,
            HOME,
            upstream,
            lambda config: stack.enter_context(open_service(directory, config | {"clusters": clusters})),
        )
        names = [f"app-{number}" for number in range(consumers // 2)]
        stage.synced(kustomization("root", targetNamespace=HOME), *repository(names)["root/all.yaml"])
        old, new = (stage.artifact(files_of(each, "shop/")) for each in (RELEASE_1, RELEASE_2))
        for name in names:
            stage.synced(kustomization(name, targetNamespace=HOME), *app(name))
            stage.serve(old, name, "OCIRepository")
        answers = []
        for name in names[: commits + 1]:
            install(stage, name)
            status = {"artifact": stage.artifacts[new], "conditions": [{"type": "Ready", "status": "True"}]}
            answers.append(app(name, "2.0.0")[0] | {"status": status})
        stage.gate(repository(names))

        checks, rechecks = [], []
        for name in names[: commits + 1]:
            stage.offer(repository(names, name))
            with stage.source_controller("OCIRepository", answers):
                checks.append(timed(stage.look))
            rechecks += (timed(stage.look) for _ in range(3))
            assert rules(stage.verdicts[0]) == ["immutable-field"], stage.verdicts[0]
    return checks[0], median(checks[1:]), median(rechecks)


def median(times):
    return tuple(map(statistics.median, zip(*times, strict=True)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--consumers", type=int, nargs=2, default=(10, 200))
    sizes = parser.parse_args().consumers
    results = {size: measure(size, commits=4) for size in sizes}
    print(
        f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}. Seconds by the clock (and of processor time)"
    )
    print(
        f"{'Consumers':>9}{'After a start':>18}{'A new commit':>18}{'A recheck':>18}{'Recheck / commit':>18}"
    )
    for size, (first, check, recheck) in results.items():
        cells = (first, check, recheck, [one / other for one, other in zip(recheck, check, strict=True)])
        print(f"{size:>9}" + "".join(f"{f'{clock:.2f} ({processor:.2f})':>18}" for clock, processor in cells))
    clock, processor = (many / few for few, many in zip(*(results[size][1] for size in sizes), strict=True))
    print(
        f"A new commit among {sizes[1]} takes {clock:.2f} ({processor:.2f}) times as long as among {sizes[0]}"
    )


if __name__ == "__main__":
    main()
