"""Runs one request through the stages."""

import time
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from presync.apiserver.dry_run import DryRun
from presync.config.root import Config
from presync.errors import PresyncError
from presync.manifests.source import Target
from presync.model.findings import Finding, Unchecked
from presync.model.verdict import Failure, Verdict
from presync.model.version import NEWEST_MEASURED, OLDEST_MEASURED
from presync.pipeline.policy import apply_policy, select_rules
from presync.pipeline.redact import redacted
from presync.pipeline.request import Observer, Request
from presync.plan import admission, reads
from presync.plan.plan import Plan
from presync.plan.planner import Planner
from presync.rules import charts
from presync.state.base import State
from presync.state.reader import Reader


def check(request: Request, state: State, config: Config, observer: Observer | None = None) -> Verdict:
    """The verdict. Whatever goes wrong on the way, it is `error` and never an exception."""
    observer = observer or Observer()
    try:
        plan = make_plan(request, state, config, observer)
        with _stage(observer, "rules"):
            return judge(request, plan)
    except PresyncError as error:
        return redacted(replace(_blank(request), error=Failure.of(error)), None, request.secrets)
    except Exception as error:
        # Its message could quote a Secret, so only its kind and place are told.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = "/".join(Path(frame.filename).parts[-2:])
        message = (
            f"presync failed with {type(error).__name__} at {place}:{frame.lineno}. This is a bug in presync"
        )
        return replace(_blank(request), error=Failure(message))


def make_plan(request: Request, state: State, config: Config, observer: Observer | None = None) -> Plan:
    observer = observer or Observer()
    rules = select_rules(request.rules)
    started = time.perf_counter()
    inspect = any(rule in rules for rule in charts.RULES)
    target = Target(
        request.namespace, state.version, state.catalog.api_versions(), config.render, inspect=inspect
    )
    # Nearly every app needs these, and the server can answer while the source renders.
    state.prefetch([*(reads.neighbours(request.namespace) if request.namespace else ()), *admission.QUERIES])
    target = request.applier.begin(state, target)
    before_render = time.perf_counter() - started
    with _stage(observer, "render"):
        render = request.source.render(target)
    with _stage(observer, "read", already=before_render):
        planner = Planner(
            render, request.applier, Reader(state, config.state.expect_forbidden), request.namespace
        )
        planner.read()
    with _stage(observer, "predict"):
        client = state.client if _confirms(request, config) else None
        dry_run = DryRun(state, client, observer.disagreement) if client else None
        return planner.plan(request.app, config, dry_run)


def judge(request: Request, plan: Plan) -> Verdict:
    results = [result for rule in select_rules(request.rules) for result in rule.check(plan)]
    findings = [_completed(result, plan) for result in results if isinstance(result, Finding)]
    findings = apply_policy(findings, plan, honour_ignore=request.honour_ignore)
    unchecked = [
        *plan.render.unchecked,
        *plan.unchecked,
        *(result for result in results if isinstance(result, Unchecked)),
        *_beyond_prediction(request, plan),
        *plan.reader.unchecked(),
    ]
    verdict = replace(
        _blank(request),
        findings=tuple(sorted(findings, key=lambda finding: finding.severity.rank)),
        unchecked=tuple(dict.fromkeys(unchecked)),
        actions=dict(Counter(step.action.value for step in plan.steps)),
    )
    return redacted(verdict, plan, request.secrets)


def _blank(request: Request) -> Verdict:
    return Verdict(request.app, request.revision, request.engine, request.cluster, request.namespace)


def _confirms(request: Request, config: Config) -> bool:
    return config.state.confirm if request.confirm is None else request.confirm


def _completed(finding: Finding, plan: Plan) -> Finding:
    """The finding with its place in the source, and the engine paused around its commands."""
    if not finding.location and finding.object and (manifest := plan.manifest_of(finding.object)):
        finding = replace(finding, location=manifest.location)
    if (remedy := finding.remedy) and remedy.commands:
        pause = plan.applier.pause()
        remedy = replace(remedy, commands=pause.commands + remedy.commands, after=pause.after + remedy.after)
        finding = replace(finding, remedy=remedy)
    return finding


def _beyond_prediction(request: Request, plan: Plan) -> Iterator[Unchecked]:
    state = plan.reader.state
    if state.caveat:
        yield Unchecked(None, state.caveat)
    if not OLDEST_MEASURED[:2] <= state.version[:2] <= NEWEST_MEASURED[:2]:
        nearest = OLDEST_MEASURED if state.version < OLDEST_MEASURED else NEWEST_MEASURED
        reason = f"Kubernetes {state.version} was judged by the rules of {nearest.major}.{nearest.minor}"
        yield Unchecked(None, f"{reason}, the nearest version that presync was measured against")
    if _confirms(request, plan.config) and state.client is None:
        yield Unchecked(None, "nothing was confirmed by dry run, since there is no cluster to ask")
    yield from admission.guarded(plan)


@contextmanager
def _stage(observer: Observer, name: str, already: float = 0) -> Iterator[None]:
    started = time.perf_counter()
    try:
        yield
    finally:
        observer.stage(name, already + time.perf_counter() - started)
