"""Checks charts against a real API server, and lets the server judge each verdict.

    .venv/bin/python -m scripts.chart_trials [--install] [--verdicts DIRECTORY] CHART...

Each chart is checked with its default values, in server mode, in a namespace of its own. The exit status is
1 if presync failed on a chart that Helm renders, or blocked for a refusal that the server does not make, or
passed a chart that the server refuses.
"""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import click

from presync.cli.options import open_cluster
from presync.config.render import RenderSettings
from presync.config.root import Config
from presync.model.kinds import CRD
from presync.model.objects import Obj, dig, group_kind_of
from presync.render.base import Target
from presync.render.helm import HelmSource
from tests.support.checks import online
from tests.support.plane import Plane, control_plane
from tests.support.programs import helm

REFUSAL_RULES = {"immutable-field", "invalid-merge", "invalid-object", "ownership-conflict"}
SERVER_SIDE = ("--server-side", "--force-conflicts")


class Trial:
    def __init__(self, plane: Plane, chart: Path, config: Path) -> None:
        self.plane = plane
        self.chart = chart
        self.config = config
        self.namespace = plane.new_namespace()

    def check(self) -> Obj:
        options = ("--app=trial", "--apply-mode=server", f"--config={self.config}")
        return online(self.plane, self.chart, self.namespace, *options)

    def helm_renders(self) -> bool:
        return subprocess.run([helm(4), "template", "trial", self.chart], capture_output=True).returncode == 0

    def apply(self, *, dry_run: bool) -> str:
        """What the server refuses. A dry run leaves out the kinds that the chart's own CRDs would bring."""
        state = open_cluster(self.plane.kubeconfig, None, Config()).read()
        settings = RenderSettings(helm=helm(4))
        target = Target(self.namespace, state.version, state.catalog.api_versions(), settings, inspect=False)
        render = HelmSource(self.chart, "trial", skip_tests=True).render(target)
        objects = [manifest.object for manifest in render.manifests if not dials_out(manifest.object)]
        definitions = [obj for obj in objects if group_kind_of(obj) == CRD]
        brought = {dig(crd, "spec", "group") for crd in definitions}
        if definitions and not dry_run:
            self.plane.apply(definitions, *SERVER_SIDE)
            names = [f"crd/{crd['metadata']['name']}" for crd in definitions]
            self.plane.kubectl("wait", "--for=condition=Established", "--timeout=120s", *names)
        sent = [obj for obj in objects if not dry_run or group_kind_of(obj).group not in brought]
        by_namespace: dict[str, list[Obj]] = {}
        for obj in sent:
            by_namespace.setdefault(dig(obj, "metadata", "namespace") or self.namespace, []).append(obj)
        flags = [*SERVER_SIDE, f"--dry-run={'server' if dry_run else 'none'}"]
        done = [
            self.plane.apply(each, *flags, "-n", name, check=False) for name, each in by_namespace.items()
        ]
        return "".join(each.stderr for each in done if each.returncode != 0)


def dials_out(obj: Obj) -> bool:
    return obj["kind"] == "APIService" or dig(obj, "spec", "conversion", "strategy") == "Webhook"


def judge(trial: Trial, verdict: Obj) -> tuple[str, str]:
    """The outcome, in capitals if presync is wrong, and the evidence."""
    if verdict["decision"] == "error":
        wrong = trial.helm_renders() and "no Kubernetes objects" not in verdict["error"]["message"]
        return "FAILED" if wrong else "no render", verdict["error"]["message"]
    refused = trial.apply(dry_run=True)
    foreseen = any(
        each["severity"] == "block" and each["rule"] in REFUSAL_RULES for each in verdict["findings"]
    )
    if foreseen != bool(refused):
        return "FALSE BLOCK" if foreseen else "FALSE PASS", refused
    return verdict["decision"], refused


@click.command(help=__doc__)
@click.argument("charts", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--install", is_flag=True, help="Also apply each chart, and check it again.")
@click.option("--verdicts", type=click.Path(file_okay=False, path_type=Path), help="Keep the verdicts here.")
def main(charts: tuple[Path, ...], install: bool, verdicts: Path | None) -> None:
    outcomes: Counter[str] = Counter()
    findings: Counter[str] = Counter()
    with control_plane(controllers=install) as plane:
        config = plane.directory / "presync.yaml"
        config.write_text(json.dumps({"render": {"helm": helm(4)}}))
        for chart in charts:
            trial = Trial(plane, chart, config)
            for stage in ("before", "after") if install else ("before",):
                if stage == "after" and (refused := trial.apply(dry_run=False)):
                    click.echo(f"{chart} was installed only in part: {refused}")
                verdict = trial.check()
                outcome, evidence = judge(trial, verdict)
                outcomes[f"{stage}: {outcome}"] += 1
                findings.update(
                    {f"{stage}: {each['severity']} {each['rule']}" for each in verdict["findings"]}
                )
                click.echo(f"{chart} {stage}: {outcome} {' '.join(evidence.split())[:300]}")
                if verdicts:
                    verdicts.mkdir(parents=True, exist_ok=True)
                    (verdicts / f"{chart.parent.name}-{chart.name}-{stage}.json").write_text(
                        json.dumps(verdict)
                    )
    for name, charts_seen in [*sorted(outcomes.items()), *sorted(findings.items())]:
        click.echo(f"{charts_seen:4} {name}")
    sys.exit(any(name.partition(": ")[2].isupper() for name in outcomes))


if __name__ == "__main__":
    main()
