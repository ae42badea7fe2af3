"""`volatile-immutable`: a label that changes with each release sits where nothing may change."""

import re
from collections.abc import Iterator

from presync.model import kinds
from presync.model.findings import Finding, Remedy, Severity
from presync.model.objects import Obj, dig, dig_map, dig_maps, labels_of
from presync.model.paths import Path, overlaps, spell
from presync.plan.plan import Plan, Step
from presync.remedy.wording import listing
from presync.rules.base import Rule
from presync.rules.selectors.advice import VOLATILE_LABELS

_ALWAYS_VOLATILE = ("app.kubernetes.io/version", "helm.sh/chart")
_DOTTED_VERSION = re.compile(r"\d\.\d")


def check(plan: Plan) -> Iterator[Finding]:
    for step in plan.of_kind(kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET, kinds.REPLICA_SET):
        if step.manifest and (found := [each for each in _volatile(step) if not _is_refused(step, each[0])]):
            yield _finding(step, found)


def _volatile(step: Step) -> Iterator[tuple[Path, str]]:
    for path, key, value in _fixed_labels(step.manifest.object if step.manifest else {}):
        if key not in VOLATILE_LABELS or not isinstance(value, str):
            continue
        # A name that holds the version makes each release a new object. `version: v1` is a mesh subset.
        in_name = f"-{value.replace('.', '-')}-" in f"{step.key.name.replace('.', '-')}-"
        if not in_name and (key in _ALWAYS_VOLATILE or _DOTTED_VERSION.search(value)):
            yield path, key


def _fixed_labels(obj: Obj) -> Iterator[tuple[Path, str, object]]:
    for key, value in dig_map(obj, "spec", "selector", "matchLabels").items():
        yield ("spec", "selector", "matchLabels", key), key, value
    for index, expression in enumerate(dig_maps(obj, "spec", "selector", "matchExpressions")):
        if expression.get("operator") == "In":
            path = ("spec", "selector", "matchExpressions", index)
            yield path, str(expression.get("key")), dig(expression, "values", 0)
    for index, claim in enumerate(dig_maps(obj, "spec", "volumeClaimTemplates")):
        for key, value in labels_of(claim).items():
            yield ("spec", "volumeClaimTemplates", index, "metadata", "labels", key), key, value


def _is_refused(step: Step, path: Path) -> bool:
    """Then the upgrade that this rule foretells is here, and has its own finding."""
    return any(refusal.path and overlaps(refusal.path, path[:2]) for refusal in step.refusals)


def _finding(step: Step, found: list[tuple[Path, str]]) -> Finding:
    labels = listing(key for _, key in found)
    places = listing("selector" if path[1] == "selector" else "claim templates" for path, _ in found)
    if step.live:
        remedy = f"Pin {labels} there to today's value. Or remove it, and a check gives the steps."
    else:
        remedy = f"Remove {labels} from its {places} before this first sync, while that is free."
    return Finding(
        RULE.id,
        Severity.WARN,
        step.ref,
        f"{labels} in its {places} changes with each release, so the next upgrade will be refused",
        field=spell(found[0][0]),
        remedy=Remedy(remedy),
    )


RULE = Rule(
    id="volatile-immutable",
    summary="A version or chart label in a selector or claim template, which the next upgrade will fail on.",
    default="warn",
    may_block=False,
    explanation="""\
A workload's selector and a StatefulSet's claim templates are fixed once the object exists. A label there
whose value follows the release works today, and makes every later upgrade fail.

The rule knows `app.kubernetes.io/version` and `helm.sh/chart`, and `chart`, `version` and `appVersion`
when they hold a dotted version. It is silent if the workload's name holds the version too.""",
    remedy="Keep such labels on the object and its Pod template, out of the selector and claim templates.",
    check=check,
)
