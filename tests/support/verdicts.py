"""Made-up verdicts, for tests of what stores and shows them."""

from datetime import UTC, datetime, timedelta

from presync.model.findings import Change, Disruption, Finding, Remedy, Severity
from presync.model.objects import Ref
from presync.model.verdict import Failure, Verdict

NOW = datetime.now(UTC).replace(microsecond=0)


def minutes_ago(minutes):
    return NOW - timedelta(minutes=minutes)


def finding(severity="block", rule="immutable-field", namespace="prod", name="shop", **fields):
    details = {
        "message": "the API server will refuse this update",
        "field": "spec.selector",
        "changes": (Change("spec.selector.matchLabels", {"app": "shop"}, {"app": "shop", "tier": "web"}),),
        "remedy": Remedy(
            "Delete it and keep its Pods.",
            Disruption.NONE,
            (("kubectl", "delete", "deployment", name, "--cascade=orphan"),),
        ),
    }
    return Finding(
        rule, Severity(severity), Ref("apps/v1", "Deployment", namespace, name), **details | fields
    )


def verdict(decision="allow", app="shop", *, age=0, **fields):
    """`age` is in minutes."""
    details = {
        "revision": "r1",
        "engine": "argocd",
        "cluster": "in-cluster",
        "namespace": "prod",
        "created_at": minutes_ago(age),
    }
    if decision in ("block", "warn"):
        details["findings"] = (finding(decision, namespace=fields.get("namespace", "prod")),)
    if decision == "error":
        details["error"] = Failure("the template failed", "templates/server.yaml", 7)
    return Verdict(app, **details | fields)


def within(stored, shown):
    """Whether `shown` has all of `stored`. A later release may add keys."""
    if isinstance(stored, dict):
        return all(key in shown and within(value, shown[key]) for key, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(shown) and all(map(within, stored, shown))
    return stored == shown
