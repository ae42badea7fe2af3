"""Works out which values of a check are a Secret's, and has its verdict masked."""

import contextlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from presync.manifests.yaml.scalars import ScalarError, as_value, resolve
from presync.model import secrets
from presync.model.kinds import SECRET, VALIDATING_WEBHOOKS
from presync.model.masking.masker import Masker
from presync.model.masking.values import credentials_in, is_name_like, names_in
from presync.model.masking.verdicts import leaves, masked_verdict
from presync.model.objects import LAST_APPLIED, Obj, annotations_of, dig, dig_map, dig_maps, labels_of
from presync.model.verdict import Verdict
from presync.model.workloads import containers, template_labels
from presync.plan.plan import Action, Plan
from presync.state import releases

_NUMBER = re.compile(r"[-+.]?\d[\w.+-]{0,100}")
_BOOKKEEPING = (LAST_APPLIED, "managedFields", "status")


def redacted(verdict: Verdict, plan: Plan | None, extra: Iterable[str] = ()) -> Verdict:
    """`verdict` without the values of any Secret that the plan renders or has read, nor those in `extra`."""
    if not (verdict.findings or verdict.unchecked or verdict.error or verdict.plan):
        return verdict
    known = list(_secrets(plan)) if plan else []
    values = {*extra, *(value for secret in known for value in credentials_in(secret))}
    names = {name for secret in known for name in names_in(secret)}
    values = {value.strip() for value in values} | {value for value in values if "\n" in value}
    values.update([number for value in values for number in _as_numbers(value)])
    if plan:
        webhooks = (step.live for step in plan.of_kind(VALIDATING_WEBHOOKS) if step.live)
        values.update(key for live in webhooks for key in secrets.admission_keys(live))
        public = _public(values | names, plan)
        values, names = values - public, names - public
        rotated = set(_other_versions(plan, Masker(values)))
        values |= rotated - _public(rotated, plan)
    return masked_verdict(verdict, values, names)


def _secrets(plan: Plan) -> Iterator[Obj]:
    """The app's Secrets as they are, were and will be, and any other that a rule has read."""
    found = [secret for secret in plan.reader.secrets if not releases.is_record(secret)]
    for step in plan.of_kind(SECRET):
        rendered = step.manifest.object if step.manifest else None
        released = step.treatment.baseline if step.treatment else None
        found += (secret for secret in (step.live, rendered, released) if secret)
    for secret in found:
        yield secret
        with contextlib.suppress(TypeError, ValueError):
            yield dig_map(json.loads(annotations_of(secret).get(LAST_APPLIED, "")))


def _as_numbers(value: str) -> Iterator[str]:
    """What YAML and Helm make of a value that a template leaves unquoted, such as `0123456` or `1e6`."""
    if _NUMBER.fullmatch(value):
        with contextlib.suppress(ScalarError, OverflowError):
            if isinstance(number := as_value(resolve(value)), int | float):
                yield from (str(number), str(float(number)), re.sub(r"\.?0*e", "e", f"{number:.14e}"))


def _public(values: set[str], plan: Plan) -> set[str]:
    """A user name often equals a name or a label. To hide it there would give it away."""
    names = {value for value in values if is_name_like(value)}
    if not names:
        return set()
    objects = ((step.key, step.predicted or step.live or {}) for step in plan.steps)
    known = (
        f"{key} {labels_of(obj)} {template_labels(obj) if obj else ''}"
        if key.group_kind != SECRET
        else str(key)
        for key, obj in objects
    )
    public = "\n".join((plan.app, plan.namespace, *known))
    return {each for name in names if name in public for each in (name, secrets.encode(name))}


def _other_versions(plan: Plan, masker: Masker) -> Iterator[str]:
    """What a changed object has on one side, where its other side has or refers to a Secret's value.

    That is the value before or after a rotation, of which presync may see only one.
    """
    for step in plan.steps:
        if step.action is not Action.LEAVE and step.key.group_kind != SECRET and step.live and step.manifest:
            sides = (step.live, step.predicted or step.manifest.object)
            if step.key in plan.image_bumps and not masker.finds(_images(sides)):
                continue
            references = {f"$({name})" for side in sides for name in _variables_from_secrets(side)}
            yield from _opposite(*sides, partial(_hidden, masker, references))


def _images(workloads: Iterable[Obj]) -> list[Any]:
    return [container.get("image") for workload in workloads for container in containers(workload)]


def _variables_from_secrets(obj: Obj) -> Iterator[str]:
    variables = (variable for container in containers(obj) for variable in dig_maps(container, "env"))
    return (str(each.get("name")) for each in variables if dig(each, "valueFrom", "secretKeyRef"))


def _hidden(masker: Masker, references: set[str], text: str) -> str:
    """`text` without Secret values, and without the `$(NAME)` that the kubelet replaces by one."""
    for reference in references:
        text = text.replace(reference, secrets.HIDDEN)
    return masker.mask(text)


def _opposite(old: Any, new: Any, hide: Callable[[str], str]) -> Iterator[str]:
    if old == new or old is None or new is None:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        if dig(old, "valueFrom", "secretKeyRef") or dig(new, "valueFrom", "secretKeyRef"):
            yield from (str(side["value"]) for side in (old, new) if side.get("value"))
        for key, before in old.items():
            if (after := new.get(key)) is not before and key not in _BOOKKEEPING:
                yield from _opposite(before, after, hide)
    elif (by_name := _by_name(old)) and (other := _by_name(new)):
        yield from _opposite(by_name, other, hide)
    else:
        one, two = (set(map(str, leaves(side))) for side in (old, new))
        for known, unknown in ((one - two, two - one), (two - one, one - two)):
            for hidden in {hide(text) for text in known} - known:
                yield from (_in_place_of(hidden, each) for each in unknown)


def _by_name(items: Any) -> Obj:
    is_named = isinstance(items, list) and all(isinstance(dig(item, "name"), str) for item in items)
    return {item["name"]: item for item in items} if is_named else {}


def _in_place_of(masked: str, text: str) -> str:
    """The part of `text` that stands where `masked` is hidden, as `old` in `--password=old`."""
    before, after = masked.partition(secrets.HIDDEN)[0], masked.rpartition(secrets.HIDDEN)[2]
    if text.startswith(before) and text.endswith(after) and len(text) > len(before + after):
        return text[len(before) : len(text) - len(after)]
    return text
