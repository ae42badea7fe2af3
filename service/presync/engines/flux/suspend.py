"""The commands around a remedy, which keep Flux from putting the old object back."""

import re
from collections.abc import Iterator

from presync.engines.flux.api import (
    KUSTOMIZATION,
    KUSTOMIZE_MANAGER,
    RESOURCE_SET,
    is_suspended,
    managers_of,
    resource_of,
    source_of,
)
from presync.engines.flux.consumers import Consumer, ConsumerTree
from presync.engines.flux.helmrelease.release import Release
from presync.engines.flux.inputs import Arrival
from presync.engines.flux.kustomization.build import KustomizationBuild
from presync.model.findings import Command
from presync.model.objects import Key, Obj, dig
from presync.model.paths import differences
from presync.plan.applier import Pause

#: kustomize-controller removes whatever a manager named `kubectl…` has set, but leaves this one's fields.
OPERATOR = "presync-operator"

_PLAIN_KEY = re.compile(r"[A-Za-z_][\w-]*")
_PLAIN_VALUE = re.compile(r"[\w./:+@-]+")


def pause_for(consumer: Consumer, tree: ConsumerTree, source: Key, revision: str, secrets: set[str]) -> Pause:
    """`revision` is spelled as the live source will spell it."""
    live = consumer.live
    if live is None:
        return Pause()
    if consumer.key.group_kind == RESOURCE_SET:
        return _pause_resource_set(consumer, live)
    if is_suspended(live) and OPERATOR not in managers_of(live, "spec", "suspend"):
        return Pause()
    chain = [consumer]
    while (parent := _parent(chain[0], tree, chain)) and _resets_suspend(chain[0]):
        chain.insert(0, parent)
    commands = [command for each in chain for command in _suspend(each)]
    after: list[Command] = []
    for each in chain:
        arrivals = [*_source_arrivals(each), *_spec_arrivals(each, tree, source, revision, secrets)]
        if parent := _parent(each, tree, []):
            arrivals = [*_source_arrivals(parent), *arrivals]
        after += [_wait(key, f"jsonpath={{{path}}}={value}") for key, path, value in arrivals]
        after.append(_patch(each.key, '{"spec":{"suspend":null}}'))
    after.append(_wait(consumer.key, "condition=Ready"))
    return Pause(tuple(commands), tuple(dict.fromkeys(after)))


def _pause_resource_set(consumer: Consumer, live: Obj) -> Pause:
    """It has no `suspend`. Its parent gives it the new spec, which is its next generation."""
    if is_suspended(live):
        return Pause()
    marker = f"{RESOURCE_SET.group}/reconcile"
    annotate = kubectl("annotate", consumer.key, "--overwrite", f"--field-manager={OPERATOR}")
    following = (dig(live, "metadata", "generation") or 0) + 1
    after = (
        _wait(consumer.key, f"jsonpath={{.metadata.generation}}={following}"),
        (*annotate, f"{marker}=enabled", f"reconcile.fluxcd.io/requestedAt=presync-{following}"),
        _wait(consumer.key, "condition=Ready"),
    )
    return Pause(((*annotate, f"{marker}=disabled"),), after)


def kubectl(verb: str, key: Key, *arguments: str) -> Command:
    resource = f"{resource_of(key.group_kind)}.{key.group}"
    return ("kubectl", verb, resource, key.name, "--namespace", key.namespace, *arguments)


def _parent(consumer: Consumer, tree: ConsumerTree, seen: list[Consumer]) -> Consumer | None:
    parent = tree.consumers.get(consumer.parent) if consumer.parent else None
    known = {each.key for each in (consumer, *seen)}
    is_usable = parent and parent.live and parent.key.group_kind == KUSTOMIZATION
    return parent if parent and is_usable and parent.key not in known else None


def _resets_suspend(consumer: Consumer) -> bool:
    """Whether Git says `suspend: false`, which the parent would put back."""
    owned = KUSTOMIZE_MANAGER in managers_of(consumer.live or {}, "spec", "suspend")
    return owned or dig(consumer.object, "spec", "suspend") is False


def _suspend(consumer: Consumer) -> tuple[Command, Command]:
    """A run that has begun would still apply. Once the controller answers this request, that run is over."""
    token = f"presync-{dig(consumer.live, 'metadata', 'generation')}"
    request = f'"metadata":{{"annotations":{{"reconcile.fluxcd.io/requestedAt":"{token}"}}}}'
    return (
        _patch(consumer.key, f'{{{request},"spec":{{"suspend":true}}}}'),
        _wait(consumer.key, f"jsonpath={{.status.lastHandledReconcileAt}}={token}"),
    )


def _source_arrivals(consumer: Consumer) -> tuple[Arrival, ...]:
    if isinstance(consumer.result, Release):
        return consumer.result.chart.arrivals
    return consumer.result.arrivals if isinstance(consumer.result, KustomizationBuild) else ()


def _spec_arrivals(
    consumer: Consumer, tree: ConsumerTree, source: Key, revision: str, secrets: set[str]
) -> Iterator[Arrival]:
    """What shows that the parent has handed down the new spec, values and variables."""
    parent = _parent(consumer, tree, [])
    if parent is None:
        return
    on_source = source_of(parent.object) == source
    # A parent with health checks reports the revision only once all its objects are healthy.
    waits = any(dig(parent.object, "spec", name) for name in ("wait", "healthChecks"))
    changed = list(_changed_field(consumer, secrets)) if waits or not on_source else []
    yield from changed
    if on_source and not changed:
        yield Arrival(parent.key, ".status.lastAppliedRevision", revision)


def _changed_field(consumer: Consumer, secrets: set[str]) -> Iterator[Arrival]:
    for path, _, new in differences(dig(consumer.live, "spec"), dig(consumer.object, "spec")):
        plain = all(isinstance(part, int) or _PLAIN_KEY.fullmatch(part) for part in path)
        value = str(new).lower() if isinstance(new, bool) else str(new)
        usable = isinstance(new, str | int) and _PLAIN_VALUE.fullmatch(value) and path != ("suspend",)
        if plain and usable and not any(secret and secret in value for secret in secrets):
            steps = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
            yield Arrival(consumer.key, f".spec{steps}", value)
            return


def _patch(key: Key, patch: str) -> Command:
    return kubectl("patch", key, "--type=merge", f"--field-manager={OPERATOR}", "--patch", patch)


def _wait(key: Key, condition: str) -> Command:
    return kubectl("wait", key, f"--for={condition}", "--timeout=10m")
