"""Keeps `unchecked` to what bears on this sync's changes. An entry that warns always does."""

import re
from collections.abc import Iterable, Iterator

from presync.model import secrets
from presync.model.apply import Role
from presync.model.findings import Unchecked
from presync.model.objects import LAST_APPLIED
from presync.model.paths import Path, differences
from presync.plan.plan import Action, Plan, Step

_BOOKKEEPING = (
    ("status",),
    ("metadata", "generation"),
    ("metadata", "managedFields"),
    ("metadata", "annotations", LAST_APPLIED),
)
#: The ends of the paths that a new image changes, also where it comes with a release of the chart.
_IMAGE_FIELDS = re.compile(r"image|chart|helm\.sh/chart|app\.kubernetes\.io/version|checksum/.*")


def on_changed_objects(entries: Iterable[Unchecked], plan: Plan) -> Iterator[Unchecked]:
    """The prediction's entries, less those about an object that the sync leaves as it is."""
    for entry in entries:
        step = plan.by_key.get(entry.object.key) if entry.object else None
        if entry.warns or step is None or _may_change(step):
            yield entry


def without_standing(entries: Iterable[Unchecked], plan: Plan) -> list[Unchecked]:
    """The entries, less those that hold for every sync of the app, if this one changes images at most."""
    entries = list(entries)
    others = [entry for entry in entries if entry.warns or not entry.standing]
    return others if len(others) < len(entries) and _is_everyday(plan) else entries


def _may_change(step: Step) -> bool:
    if step.action is not Action.LEAVE:
        return True
    if step.manifest is None or (step.treatment and step.treatment.skip):
        return False
    if step.manifest.changed is not None:
        return step.manifest.changed
    # A new value for an immutable Secret would be refused, and a snapshot cannot show that it is new.
    is_sealed = bool(step.live and secrets.is_masked(step.live) and step.live.get("immutable"))
    return is_sealed or any(not unknown.kept for unknown in step.manifest.unknown)


def _is_everyday(plan: Plan) -> bool:
    steps = [step for step in plan.steps if step.role is Role.RESOURCE and not step.unread]
    return any(step.live for step in steps) and all(map(_changes_only_images, steps))


def _changes_only_images(step: Step) -> bool:
    if step.action is Action.LEAVE:
        return not (step.manifest and step.manifest.changed)
    if step.action is not Action.UPDATE or step.refusals:
        return False
    return all(_is_routine(path) for path, _, _ in differences(step.live, step.predicted))


def _is_routine(path: Path) -> bool:
    is_image = bool(path) and _IMAGE_FIELDS.fullmatch(str(path[-1])) is not None
    return is_image or any(path[: len(each)] == each for each in _BOOKKEEPING)
