"""Runs one request through the stages."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from presync import deadline
from presync.apiserver.dry_run import DryRun
from presync.config.root import Config
from presync.errors import PresyncError, contained
from presync.manifests.source import Render, Target
from presync.model.change_set import within_limits
from presync.model.findings import Unchecked
from presync.model.verdict import Failure, Verdict
from presync.model.version import NEWEST_MEASURED, OLDEST_MEASURED
from presync.pipeline.lookups import unmet_lookups
from presync.pipeline.policy import may_block, select_rules
from presync.pipeline.redact import redacted
from presync.pipeline.request import Observer, Request
from presync.pipeline.results import Results
from presync.plan import admission, reads
from presync.plan.applier import NoSync
from presync.plan.change_set import change_set
from presync.plan.plan import Plan
from presync.plan.planner import Planner
from presync.rules import charts
from presync.rules.selectors.audit import overlaps
from presync.state.base import State
from presync.state.reader import Reader


def check(request: Request, state: State, config: Config, observer: Observer | None = None) -> Verdict:
    """The verdict. Whatever goes wrong on the way, it is `error` and never an exception."""
    observer = observer or Observer()
    try:
        with contained("the check"), deadline.within(config.check_seconds):
            plan = make_plan(request, state, config, observer)
            with _stage(observer, "rules"):
                return judge(request, plan)
    except PresyncError as error:
        return redacted(replace(_blank(request), error=Failure.of(error)), None, request.secrets)


def audit(state: State, config: Config, namespaces: Sequence[str] = ()) -> Verdict:
    """The verdict on the overlaps that are in these namespaces already, or in all of them."""
    blank = Verdict("audit", namespace=namespaces[0] if len(namespaces) == 1 else "")
    try:
        with contained("the audit"), deadline.within(config.check_seconds):
            reader = Reader(state, config.state.expect_forbidden)
            plan = Plan("", "", (), Render(()), NoSync(), reader, state.catalog, config)
            results = Results(plan)
            results.gather("the audit", lambda plan: overlaps(plan, namespaces), decisive=True)
            return redacted(results.verdict(blank, honour_ignore=False), plan)
    except PresyncError as error:
        return replace(blank, error=Failure.of(error))


def make_plan(request: Request, state: State, config: Config, observer: Observer | None = None) -> Plan:
    """Renders the source, reads its live objects and predicts each one."""
    observer = observer or Observer()
    rules = select_rules(request.rules)
    started = time.perf_counter()
    inspect = any(rule in rules for rule in charts.RULES)
    target = Target(
        request.namespace,
        state.version,
        state.catalog.api_versions(),
        config.render,
        inspect=inspect,
        previous=state.applied_chart,
        expect=lambda keys: state.prefetch(reads.expected(keys, request.namespace, state.catalog)),
    )
    # Nearly every app needs these, and the server can answer while the source renders.
    if request.namespace:
        state.prefetch([*reads.neighbours(request.namespace), *reads.for_admission(request.namespace)])
    state.prefetch(admission.QUERIES)
    reader = Reader(state, config.state.expect_forbidden)
    target = request.applier.begin(reader.state, target)
    before_render = time.perf_counter() - started
    with _stage(observer, "render"):
        render = request.source.render(target)
    with _stage(observer, "read", already=before_render):
        planner = Planner(render, request.applier, reader, request.namespace)
        planner.read()
    with _stage(observer, "predict"):
        client = state.client if _confirms(request, config) else None
        dry_run = DryRun(state, client, observer.disagreement) if client else None
        return planner.plan(request.app, config, dry_run)


def judge(request: Request, plan: Plan) -> Verdict:
    """The verdict on a plan, with the config's severities and waivers applied and Secret values masked."""
    results = Results(plan)
    results.gather("the check of what the chart looks up", unmet_lookups, decisive=False)
    for rule in select_rules(request.rules):
        results.gather(f"the rule {rule.id}", rule.check, decisive=may_block(rule, plan))
    results.gather("the search for webhooks and policies", admission.guarded, decisive=False)
    results.unchecked += _beyond_prediction(request, plan)
    blank = replace(_blank(request), plan=plan.attempt("the change set", lambda: change_set(plan), ()))
    verdict = redacted(results.verdict(blank, honour_ignore=request.honour_ignore), plan, request.secrets)
    return replace(verdict, plan=within_limits(verdict.plan))


def _blank(request: Request) -> Verdict:
    return Verdict(request.app, request.revision, request.engine, request.cluster, request.namespace)


def _confirms(request: Request, config: Config) -> bool:
    return config.state.confirm if request.confirm is None else request.confirm


def _beyond_prediction(request: Request, plan: Plan) -> Iterator[Unchecked]:
    state = plan.reader.state
    if state.caveat:
        yield Unchecked(None, state.caveat)
    if not OLDEST_MEASURED[:2] <= state.version[:2] <= NEWEST_MEASURED[:2]:
        nearest = OLDEST_MEASURED if state.version < OLDEST_MEASURED else NEWEST_MEASURED
        reason = f"Kubernetes {state.version} was judged by the rules of {nearest.major}.{nearest.minor}"
        yield Unchecked(
            None, f"{reason}, the nearest version that presync was measured against", standing=True
        )
    if _confirms(request, plan.config) and state.client is None:
        yield Unchecked(None, "nothing was confirmed by dry run, since there is no cluster to ask")


@contextmanager
def _stage(observer: Observer, name: str, already: float = 0) -> Iterator[None]:
    started = time.perf_counter()
    try:
        yield
    finally:
        observer.stage(name, already + time.perf_counter() - started)
