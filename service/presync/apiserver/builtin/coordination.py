"""Leases. See `ValidateLeaseSpec` in pkg/apis/coordination/validation."""

from presync.apiserver.builtin import checks, fields
from presync.apiserver.refusals import Refusals
from presync.apiserver.write import KindRules, Write
from presync.model.objects import GroupKind, Obj, dig
from presync.model.paths import Path

_MICRO_TIME = checks.Syntax(
    r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{1,2}:[0-9]{2}:[0-9]{2}[.,][0-9]{6}(?:Z|[-+][0-9]{2}:[0-9]{2})",
    checks.UNLIMITED,
    "a time with microseconds, such as 2024-01-01T00:00:00.000000Z",
)


def _prepare(write: Write) -> None:
    """The gate for coordinated leader election is off by default."""
    for name in ("strategy", "preferredHolder"):
        if name in write.new["spec"] and dig(write.old, "spec", name) is None:
            write.put(("spec", name), None)


def _spec(spec: Obj, path: Path) -> Refusals:
    yield from fields.within(spec, path, "leaseDurationSeconds", 1)
    yield from fields.within(spec, path, "leaseTransitions", 0)
    for name in ("acquireTime", "renewTime"):
        yield from fields.syntax(spec, path, name, _MICRO_TIME)


RULES = {GroupKind("coordination.k8s.io", "Lease"): KindRules(_prepare)}

CHECKS: dict[str, checks.Check] = {"coordination.v1.LeaseSpec": _spec}
