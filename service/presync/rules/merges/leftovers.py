"""What an earlier manifest had, this one has not, and the stored object will keep."""

from collections.abc import Iterator
from typing import NamedTuple

from presync.model.apply import Method
from presync.model.objects import LAST_APPLIED, annotations_of, dig_maps
from presync.model.secrets import is_secret
from presync.model.workloads import pod_spec
from presync.plan.places import REPLICAS, Difference, Place, content, differences, is_empty, value_at
from presync.plan.plan import Action
from presync.rules.merges.history import History
from presync.rules.merges.managers import title

#: How the labels and annotations begin that only say who applied an object.
_MARKS = (
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "argocd.argoproj.io/",
    "deprecated.daemonset.",
    "helm.sh/chart",
    "helm.toolkit.fluxcd.io/",
    "kubectl.kubernetes.io/",
    "kustomize.toolkit.fluxcd.io/",
    "meta.helm.sh/",
)
_FAILED = "a failed upgrade applied it, and Helm removes only what the deployed revision had"
_STRING_DATA = "the server moved it from `stringData` to `data`, where no apply removes it"
_ALIAS = "the server fills it in again from `serviceAccount`, its deprecated alias"


class Leftover(NamedTuple):
    """A value that stays although the manifest dropped it."""

    place: Place
    #: A clause that follows "because".
    reason: str


def leftovers(history: History) -> Iterator[Leftover]:
    is_merged = history.step.action in (Action.UPDATE, Action.LEAVE)
    if not is_merged or history.request.method is Method.REPLACE or not _may_leave_any(history):
        return
    for difference in differences(content(history.wanted), content(history.predicted), history.schema):
        place = difference.place
        if difference.new is None or _is_exempt(place) or _is_sent(history, place):
            continue
        if (reason := _reason(history, difference)) and history.is_known(place):
            yield Leftover(place, reason)


def _may_leave_any(history: History) -> bool:
    """With a record, no failure and no shared field, an engine removes all but the server's own copies."""
    if history.attempts or is_secret(history.live) or _keeps_account(history):
        return True
    if history.request.method is Method.SERVER:
        entries = dig_maps(history.live, "metadata", "managedFields")
        name = history.request.manager
        return any(each.get("manager") != name and not each.get("subresource") for each in entries)
    if history.request.method is Method.CLIENT:
        return not annotations_of(history.live).get(LAST_APPLIED)
    return not history.record


def _keeps_account(history: History) -> bool:
    if history.step.action is not Action.UPDATE:
        return False
    sent = pod_spec(history.request.manifest)
    is_named = sent.get("serviceAccountName") or sent.get("serviceAccount")
    return not is_named and bool(pod_spec(history.predicted).get("serviceAccountName"))


def _is_exempt(place: Place) -> bool:
    """A manifest drops `replicas` or a `caBundle` in order to leave it to a controller."""
    is_mark = place[0] == "metadata" and str(place[-1]).startswith(_MARKS)
    return is_mark or place == REPLICAS or place[-1] == "caBundle"


def _is_sent(history: History, place: Place) -> bool:
    return value_at(history.request.manifest, place) is not None


def _reason(history: History, difference: Difference) -> str:
    place, default, kept = difference
    if reason := _copied_by_server(history, place):
        return reason
    if history.request.method is Method.SERVER:
        applied = [each for each in history.ours if each.operation == "Apply"]
        if value_at(history.record, place) is not None or history.owner(applied, place):
            keeper = history.owner([each for each in history.managers if each not in applied], place)
            return f"{title(keeper)} owns it too" if keeper else ""
        if applied:
            return ""
    elif any(not is_empty(value_at(attempt, place)) for attempt in history.attempts):
        is_ours = not history.managers or history.owner(history.ours, place)
        return _FAILED if is_ours else ""
    return _before_first_apply(history, place) if default is None and not is_empty(kept) else ""


def _copied_by_server(history: History, place: Place) -> str:
    """The engine removes the field that it had sent, and not the server's copy of it."""
    if place[-1] in ("serviceAccountName", "serviceAccount") and _keeps_account(history):
        source, reason = (*place[:-1], "serviceAccountName"), _ALIAS
    elif place[0] == "data" and is_secret(history.live):
        source, reason = ("stringData", *place[1:]), _STRING_DATA
        if _is_sent(history, source) or history.owner(history.strangers, place):
            return ""
    else:
        return ""
    was_sent = any(value_at(each, source) is not None for each in (history.record, *history.attempts))
    return reason if was_sent or history.owner(history.ours, source) else ""


def _before_first_apply(history: History, place: Place) -> str:
    """With no record, all that an earlier manifest can have set counts, apart from the defaults."""
    has_defaults = history.handler.strategic or not history.schema.keeps_unknown
    if history.record or not has_defaults:
        return ""
    # Helm may have a record that presync cannot read, by which it removes its own fields.
    if history.lacks_release and history.owner(history.ours, place):
        return ""
    if (owner := history.owner([*history.ours, *history.tools], place)) is None:
        return ""
    if history.request.method is Method.CLIENT:
        return "the live object has no last-applied annotation, by which an apply knows what to remove"
    return f"{title(owner)} set it, and this engine removes only what it has applied itself"
