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
from urllib.parse import quote

import click

from presync.cli.options import open_cluster
from presync.config.render import RenderSettings
from presync.config.root import Config
from presync.manifests.source import Target
from presync.model.catalog import Catalog, defined_kind
from presync.model.kinds import CRD
from presync.model.objects import Obj, dig, group_kind_of, name_of, namespace_of, ref_of
from presync.render.helm import HelmSource
from presync.state.base import State
from presync.state.client import ApiError
from tests.support.checks import online
from tests.support.plane import Plane, control_plane
from tests.support.programs import eventually, helm

REFUSAL_RULES = {
    "admission-denied",
    "allocation-conflict",
    "immutable-field",
    "invalid-merge",
    "invalid-object",
    "ownership-conflict",
}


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

    def refusals(self) -> str:
        """What the server says to a dry run. The chart's CRDs that its objects need exist meanwhile."""
        objects, catalog = self._render()
        unserved = {group_kind_of(obj) for obj in objects if not is_served(obj, catalog)}
        needed = [obj for obj in objects if group_kind_of(obj) == CRD and defined_kind(obj) in unserved]
        refused = self._define(needed, catalog) if needed else ""
        extended = catalog.with_crds(needed)
        refused += "".join(self._apply(obj, extended, dryRun="All") for obj in objects)
        for obj in needed:
            self.plane.kubectl("delete", "crd", name_of(obj), "--ignore-not-found")
        return refused

    def install(self) -> str:
        """Apply the CRDs and then the rest, and say what was refused."""
        objects, catalog = self._render()
        definitions = [obj for obj in objects if group_kind_of(obj) == CRD]
        refused = self._define(definitions, catalog)
        catalog = catalog.with_crds(definitions)
        return refused + "".join(self._apply(obj, catalog) for obj in objects if group_kind_of(obj) != CRD)

    def _define(self, definitions: list[Obj], catalog: Catalog) -> str:
        refused = "".join(self._apply(obj, catalog) for obj in definitions)
        wanted = set(catalog.with_crds(definitions))
        if not refused:
            eventually(lambda: wanted <= set(self._state().catalog), "the CRDs to be served", 300, 1)
        return refused

    def _state(self) -> State:
        return open_cluster(self.plane.kubeconfig, None, Config()).read()

    def _render(self) -> tuple[list[Obj], Catalog]:
        state = self._state()
        settings = RenderSettings(helm=helm(4))
        target = Target(self.namespace, state.version, state.catalog.api_versions(), settings, inspect=False)
        render = HelmSource(self.chart, "trial", skip_tests=True).render(target)
        return [each.object for each in render.manifests if not dials_out(each.object)], state.catalog

    def _apply(self, obj: Obj, catalog: Catalog, **query: str) -> str:
        resource = catalog.exact(obj["apiVersion"], obj["kind"])
        if resource is None:
            return f"{obj['apiVersion']} {obj['kind']} is not served. "
        try:
            self.plane.client.request(
                "PATCH",
                resource.url(namespace_of(obj) or self.namespace, quote(name_of(obj))),
                query={"fieldManager": "kubectl", "force": "true", **query},
                body=obj,
                content_type="application/apply-patch+yaml",
            )
        except ApiError as error:
            return f"{ref_of(obj)}: {error.message.partition(': ')[2]}. "
        return ""


def is_served(obj: Obj, catalog: Catalog) -> bool:
    return catalog.exact(obj["apiVersion"], obj["kind"]) is not None


def dials_out(obj: Obj) -> bool:
    return obj["kind"] == "APIService" or dig(obj, "spec", "conversion", "strategy") == "Webhook"


def foresees_refusal(verdict: Obj) -> bool:
    return any(each["severity"] == "block" and each["rule"] in REFUSAL_RULES for each in verdict["findings"])


def judge(trial: Trial, verdict: Obj) -> tuple[str, str]:
    """The outcome, in capitals if presync is wrong, and the evidence."""
    if verdict["decision"] == "error":
        wrong = trial.helm_renders() and "no Kubernetes objects" not in verdict["error"]["message"]
        return "FAILED" if wrong else "no render", verdict["error"]["message"]
    refused = trial.refusals()
    foreseen = foresees_refusal(verdict)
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
                if stage == "after" and (refused := trial.install()):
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
