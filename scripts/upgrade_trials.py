"""Checks each upgrade of a chart to its next release, makes it, and lets the control plane judge the verdict.

    .venv/bin/python -m scripts.upgrade_trials --results DIRECTORY [OPTION]... [CHART]...

A CHART holds a directory for each version, as `scripts.chart_releases` makes them. A chart whose results
are in DIRECTORY is not run again. The figures cover all of DIRECTORY. The exit status is 1 if a block was
false, a refusal was not foreseen, or presync failed on an upgrade that Helm makes.
"""

import copy
import itertools
import json
import multiprocessing
import re
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import click
import yaml

from presync.model.objects import Obj
from scripts.chart_releases import may_dial_out, mentions, version_key
from scripts.chart_trials import foresees_refusal
from scripts.trial_cluster import Release, trial_cluster
from scripts.upgrade_harm import harm_done, stuck_workloads, why_stuck
from tests.support.checks import online
from tests.support.plane import Plane
from tests.support.programs import helm

USER_VALUES = Path(__file__).with_name("upgrade_values.yaml")
#: How long a Service's endpoints get to follow its Pods, before their absence counts.
_ENDPOINT_SECONDS = 3
#: Charts with CRDs or a Node's ports would get in each other's way, so they run one after another.
_CLUSTER_WIDE = re.compile(rb"kind: *CustomResourceDefinition|(?m:^hostNetwork: true)")


def try_upgrade(release: Release, chart: Path) -> Obj:
    before = release.observe()
    options = (
        "--apply-mode=helm",
        f"--app={release.name}",
        f"--values={release.values}",
        f"--helm={helm(4)}",
    )
    verdict = online(release.plane, chart, release.name, *options)
    refusal = release.apply("upgrade", chart)
    harm = [f"refused: {refusal.strip()}"] if refusal else []
    render = partial(release.render, chart)
    if not refusal:
        harm = harm_done(before, release.observe(), render)
    if any(each.startswith("no endpoints:") for each in harm):
        time.sleep(_ENDPOINT_SECONDS)
        harm = harm_done(before, release.observe(), render)
    stuck = [why_stuck(before, name) for name in sorted(stuck_workloads(before))]
    return {"verdict": verdict, "harm": harm, "stuckBefore": stuck}


def try_chart(plane: Plane, chart: Path, values: Obj) -> Iterator[Obj]:
    """An upgrade starts from the one before. After harm that lasts, it starts from a new install."""
    release, with_crds = None, mentions(chart, _CLUSTER_WIDE)
    for old, new in itertools.pairwise(sorted(chart.iterdir(), key=lambda path: version_key(path.name))):
        refusal = ""
        if release is None:
            release = Release(plane, values)
            refusal = release.apply("install", old)
        result = {"notInstalled": refusal} if refusal else try_upgrade(release, new)
        yield {"chart": f"{chart.parent.name}/{chart.name}", "from": old.name, "to": new.name, **result}
        if refusal or any(not each.startswith("secret rotated") for each in result["harm"]):
            release.remove(with_crds=with_crds)
            release = None
    if release:
        release.remove(with_crds=with_crds)


def results_file(directory: Path, chart: Path) -> Path:
    return directory / f"{chart.parent.name}-{chart.name}.json"


def try_charts(plane: Plane, values: Obj, directory: Path, charts: list[Path]) -> None:
    for chart in charts:
        results = []
        for result in try_chart(plane, chart, values.get(chart.name, {})):
            click.echo(describe(result))
            results.append(result)
        results_file(directory, chart).write_text(json.dumps(results))


def try_side_by_side(plane: Plane, values: Obj, directory: Path, charts: list[Path], jobs: int) -> None:
    portable = copy.copy(plane)
    portable.reader_kubeconfig = plane.reader_kubeconfig
    # Neither a connection nor a child process can be handed to another process.
    del portable.client, portable.apiserver
    wide = [chart for chart in charts if mentions(chart, _CLUSTER_WIDE)]
    batches = [wide, *([chart] for chart in charts if chart not in wide)]
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(partial(try_charts, portable, values, directory), batches))


def outcome_of(result: Obj) -> str:
    """What the upgrade did and what presync said, in capitals if presync is wrong."""
    if "notInstalled" in result:
        return "not installed"
    verdict, harm = result["verdict"], result["harm"]
    decision, refused = verdict["decision"], any(each.startswith("refused") for each in harm)
    if refused:
        return f"refused, {decision}" if decision in ("block", "error") else "FALSE PASS"
    if decision == "error":
        return "FAILED"
    if foresees_refusal(verdict) or (decision == "block" and not harm):
        return "FALSE BLOCK"
    return f"{'harm' if harm else 'no harm'}, {decision}"


def loud_findings(result: Obj) -> set[str]:
    findings = result.get("verdict", {}).get("findings", ())
    return {
        f"{each['severity']} {each['rule']}" for each in findings if each["severity"] in ("block", "warn")
    }


def describe(result: Obj) -> str:
    evidence = "; ".join(result.get("harm", [result.get("notInstalled")]))
    heading = f"{result['chart']} {result['from']} to {result['to']}: {outcome_of(result)}"
    return f"{heading} {sorted(loud_findings(result))} {' '.join(evidence.split())[:300]}"


def summarize(results: list[Obj]) -> None:
    outcomes = Counter(map(outcome_of, results))
    findings = Counter(f"{outcome_of(each)}: {name}" for each in results for name in loud_findings(each))
    for name, count in [*sorted(outcomes.items()), *sorted(findings.items())]:
        click.echo(f"{count:4} {name}")
    harmless = [each["verdict"]["decision"] for each in results if each.get("harm") == []]
    charts = len({each["chart"] for each in results})
    click.echo(f"{charts} charts: {harmless.count('allow')} of {len(harmless)} harmless upgrades are allow")


@click.command(help=__doc__)
@click.argument("charts", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--results", "directory", required=True, type=click.Path(file_okay=False, path_type=Path))
@click.option("--user-values", is_flag=True, help=f"Use {USER_VALUES.name}, and skip charts that it lacks.")
@click.option("--attach", is_flag=True, help="Start a Pod only once its volumes are attached to its Node.")
@click.option("--again", is_flag=True, help="Also run the charts that have results.")
@click.option("--jobs", default=1, type=click.IntRange(1), help="How many charts run at once.")
def main(
    charts: tuple[Path, ...], directory: Path, user_values: bool, attach: bool, again: bool, jobs: int
) -> None:
    values = yaml.safe_load(USER_VALUES.read_text()) if user_values else {}
    directory.mkdir(parents=True, exist_ok=True)
    due = [
        chart for chart in map(Path.resolve, charts) if again or not results_file(directory, chart).exists()
    ]
    due = [chart for chart in due if not user_values or chart.name in values]
    if unsafe := [str(chart) for chart in due if may_dial_out(chart)]:
        raise click.UsageError(f"These charts could open a connection: {', '.join(unsafe)}")
    if due:
        with trial_cluster(attach=attach) as plane:
            try_side_by_side(plane, values, directory, due, jobs)
    results = [each for file in sorted(directory.glob("*.json")) for each in json.loads(file.read_text())]
    summarize(results)
    sys.exit(any(outcome_of(each).isupper() for each in results))


if __name__ == "__main__":
    main()
