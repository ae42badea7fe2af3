"""The ConfigMaps and Secrets whose content this sync changes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from presync.model import kinds
from presync.model.objects import Key, Obj, dig, dig_map, dig_maps
from presync.model.paths import Path, overlaps
from presync.plan.plan import Action, Plan, Step
from presync.rules.reloads.sources import EXTERNAL_SECRET, product_of

_DATA = ("data", "binaryData")


class Edit(NamedTuple):
    key: Key
    entries: frozenset[str]
    #: Deleted and created again, which is no update to Reloader.
    recreated: bool = False
    #: An ExternalSecret fetches from elsewhere, so any entry may or may not change as well.
    open_ended: bool = False


def edits(plan: Plan) -> dict[Key, Edit]:
    return plan.derived(_edits)


def _edits(plan: Plan) -> dict[Key, Edit]:
    found = (
        _edit(step, step.live, step.predicted)
        for step in plan.of_kind(kinds.CONFIG_MAP, kinds.SECRET, EXTERNAL_SECRET)
        # A refused update changes nothing, and has a finding of its own.
        if (step.action is Action.RECREATE or (step.action is Action.UPDATE and not step.refusals))
        and step.live
        and step.predicted
    )
    return {edit.key: edit for edit in found if edit and (edit.entries or edit.open_ended)}


def _edit(step: Step, live: Obj, predicted: Obj) -> Edit | None:
    if step.key.group_kind == EXTERNAL_SECRET:
        return _external_edit(step, live, predicted)
    entries = frozenset(
        entry
        for field in _DATA
        for entry in _differing(dig_map(live, field), dig_map(predicted, field))
        if not is_masked(step, (field, entry)) and not is_masked(step, ("stringData", entry))
    )
    return Edit(step.key, entries, recreated=step.action is Action.RECREATE)


def is_masked(step: Step, path: Path) -> bool:
    """Whether the render does not settle the value at, or some value under, this path."""
    if step.manifest is None:
        return False
    masked = (*step.manifest.unstable, *(unknown.path for unknown in step.manifest.unknown))
    return any(overlaps(path, each) for each in masked)


def _differing(old: Obj, new: Obj) -> Iterator[str]:
    return (name for name in old.keys() | new.keys() if old.get(name) != new.get(name))


def _external_edit(step: Step, live: Obj, predicted: Obj) -> Edit | None:
    old, new = product_of(live), product_of(predicted)
    if old is None or new is None or old.key != new.key or is_masked(step, ("spec",)):
        return None
    if dig(predicted, "spec", "refreshPolicy") == "CreatedOnce":
        return None
    elsewhere = (("dataFrom",), ("secretStoreRef", "name"), ("target", "template", "templateFrom"))
    return Edit(
        new.key,
        frozenset(_differing(recipes(live), recipes(predicted))),
        open_ended=any(dig(live, "spec", *path) != dig(predicted, "spec", *path) for path in elsewhere),
    )


def recipes(external: Obj) -> dict[str, Any]:
    """What each entry of the Secret is made from."""
    fetched = {
        str(entry.get("secretKey")): [
            dig(entry, "remoteRef", field) for field in ("key", "property", "version")
        ]
        for entry in dig_maps(external, "spec", "data")
    }
    template = dig_map(external, "spec", "target", "template")
    templated = {
        name: (text, {source: origin for source, origin in fetched.items() if source in str(text)})
        for name, text in dig_map(template, "data").items()
    }
    return templated if templated and template.get("mergePolicy") != "Merge" else fetched | templated
