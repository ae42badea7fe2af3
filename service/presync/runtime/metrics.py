"""What the service exports. No label value comes from a request to the API."""

from collections.abc import Iterator, Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from presync import __version__
from presync.model.findings import Severity
from presync.model.verdict import Decision, Verdict
from presync.pipeline import Observer
from presync.rules.index import RULES
from presync.store.history import History
from presync.store.records import AppStatus, Kept

_ENGINES = ("api", "argocd", "flux")
_SECONDS = (0.005, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)
#: Prometheus gives each series its target's `namespace`, and often its `cluster`.
_APP_LABELS = ("engine", "app", "dest_cluster", "dest_namespace")


class Metrics(Observer):
    """One replica's counters. It is also the pipeline's observer."""

    def __init__(self, registry: CollectorRegistry, history: History) -> None:
        def counter(name: str, documentation: str, *labels: str) -> Counter:
            return Counter(f"presync_{name}", documentation, labels, registry=registry)

        def gauge(name: str, documentation: str, *labels: str) -> Gauge:
            return Gauge(f"presync_{name}", documentation, labels, registry=registry)

        self._verdicts = counter("verdicts", "Verdicts given.", "engine", "decision")
        self._findings = counter("findings", "Findings in those verdicts.", "rule", "severity")
        self._unchecked = counter("unchecked", "Entries under `unchecked` in those verdicts.", "engine")
        self._overrides = counter("overrides", "Verdicts that an operator let through.", "engine")
        self._disagreements = counter("disagreements", "Dry runs that contradicted the prediction.", "kind")
        self._writes = counter("history_writes", "Verdicts by where they were kept.", "result")
        self.requests = counter("http_requests", "Requests answered.", "route", "status")
        self.restarts = counter(
            "background_restarts", "Background work that died and was started again.", "work"
        )
        self.in_flight = gauge("checks_in_flight", "Checks running now.", "pool")
        self._durations = Histogram(
            "presync_check_duration_seconds",
            "Time spent in each stage of a check.",
            ("stage",),
            buckets=_SECONDS,
            registry=registry,
        )
        gauge("history_up", "Whether the database answers.").set_function(lambda: history.up)
        gauge("history_spooled", "Verdicts that wait for the database.").set_function(history.spooled)
        Info("presync_build", "The running version.", registry=registry).info({"version": __version__})
        ProcessCollector(registry=registry)
        self._start_at_zero()

    def stage(self, name: str, seconds: float) -> None:
        self._durations.labels(name).observe(seconds)

    def disagreement(self, kind: str) -> None:
        self._disagreements.labels(kind).inc()

    def count(self, verdict: Verdict, kept: Kept) -> None:
        self._verdicts.labels(verdict.engine, verdict.decision).inc()
        self._unchecked.labels(verdict.engine).inc(len(verdict.unchecked))
        self._overrides.labels(verdict.engine).inc(verdict.override is not None)
        self._writes.labels(kept).inc()
        for finding in verdict.findings:
            self._findings.labels(finding.rule, finding.severity).inc()

    def _start_at_zero(self) -> None:
        """`increase()` misses the first event of a series that appears with it."""
        for engine in _ENGINES:
            self._unchecked.labels(engine)
            self._overrides.labels(engine)
            for decision in Decision:
                self._verdicts.labels(engine, decision)
        for rule in RULES:
            for severity in Severity:
                self._findings.labels(rule, severity)
        for kept in Kept:
            self._writes.labels(kept)
        self._durations.labels("total")


class AppSeries(Collector):
    """Each app's latest decision. It comes from the database, so restarts and replicas agree."""

    def __init__(self, apps: Sequence[AppStatus], limit: int) -> None:
        self._apps = apps[:limit]
        self._omitted = len(apps) - len(self._apps)

    def collect(self) -> Iterator[Metric]:
        def family(name: str, documentation: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"presync_app_{name}", documentation, labels=(*_APP_LABELS, *labels))

        decision = family("decision", "1 for the app's latest decision.", "decision")
        decided = family("verdict_timestamp_seconds", "When the app's latest verdict was given.")
        unchecked = family("unchecked", "Entries under `unchecked` in the app's latest verdict.")
        held_since = family("held_since_timestamp_seconds", "Since when a gate has held the app.")
        held_by = family("held", "1 for each rule that holds the app, or for `error`.", "rule")
        for app in self._apps:
            latest = app.latest
            labels = (latest.engine, latest.app, latest.cluster, latest.namespace)
            decision.add_metric((*labels, latest.decision), 1)
            decided.add_metric(labels, latest.created_at.timestamp())
            unchecked.add_metric(labels, latest.unchecked)
            if app.held_since:
                held_since.add_metric(labels, app.held_since.timestamp())
                for rule in latest.rules if latest.decision == Decision.BLOCK else ("error",):
                    held_by.add_metric((*labels, rule), 1)
        yield from (decision, decided, unchecked, held_since, held_by)
        yield GaugeMetricFamily("presync_apps_omitted", "Apps past `service.maxAppSeries`.", self._omitted)
