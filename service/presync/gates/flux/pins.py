"""The pin: the one field of a live source that presync writes."""

import re
from datetime import UTC, datetime

from presync.engines.flux.api import MANAGER, MODE, PIN_FIELDS, is_gated, managers_of, pin_for, text, url_of
from presync.model.flux_sources import PINNED_AT as PINNED_AT
from presync.model.flux_sources import candidate_of as candidate_of
from presync.model.flux_sources import pin_of as pin_of
from presync.model.objects import Obj, annotations_of, dig, dig_map, group_kind_of
from presync.state.client import ApiError, Client

_TEST_FAILED = 422


def is_own_pin(live: Obj) -> bool:
    return MANAGER in managers_of(live, "spec", "ref", PIN_FIELDS.get(group_kind_of(live), ""))


def seconds_pinned(live: Obj) -> float:
    stamp = text(annotations_of(live), PINNED_AT)
    if not re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+\+00:00", stamp):
        return float("inf")
    return abs((datetime.now(UTC) - datetime.fromisoformat(stamp)).total_seconds())


def revision_once_pinned(live: Obj, revision: str) -> str:
    """The candidate's `revision` as the live source will spell it, which is without a tag."""
    reference = text(live, "spec", "ref", "name") or text(live, "spec", "ref", "branch")
    digest = revision.rpartition("@")[2]
    return f"{reference}@{digest}" if reference else digest


def move(client: Client, live: Obj, revision: str) -> bool:
    """Pin `live` to `revision`, unless its spec has changed since it was read.

    The caller reads `live` before it reads the candidate. So a pin that is written always comes from a
    later look at the candidate than the pin it replaces, however slow the verdict and whichever replica.
    """
    kind = group_kind_of(live)
    reference = dig_map(live, "spec", "ref") | {PIN_FIELDS[kind]: pin_for(kind, revision)}
    return _patch(
        client,
        live,
        *[{"op": "test", "path": _annotation(MODE), "value": "gate"}] * is_gated(live),
        {"op": "add", "path": "/spec/ref", "value": reference},
        {"op": "add", "path": _annotation(PINNED_AT), "value": datetime.now(UTC).isoformat()},
    )


def release(client: Client, live: Obj) -> bool:
    return _patch(client, live, {"op": "remove", "path": f"/spec/ref/{PIN_FIELDS[group_kind_of(live)]}"})


def _patch(client: Client, live: Obj, *operations: Obj) -> bool:
    # Not the resourceVersion, which also changes with each write to the status.
    guards = [
        {"op": "test", "path": f"/metadata/{field}", "value": live["metadata"][field]}
        for field in ("uid", "generation")
    ]
    try:
        client.request(
            "PATCH",
            url_of(live),
            query={"fieldManager": MANAGER},
            body=[*guards, *operations],
            content_type="application/json-patch+json",
        )
    except ApiError as error:
        if error.status == _TEST_FAILED and _state(client.get(url_of(live))) != _state(live):
            return False
        raise
    return True


def _state(source: Obj | None) -> list[object]:
    return [dig(source, "metadata", *path) for path in (("uid",), ("generation",), ("annotations", MODE))]


def _annotation(name: str) -> str:
    return f"/metadata/annotations/{name.replace('/', '~1')}"
