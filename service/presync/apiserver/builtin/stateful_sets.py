"""StatefulSets. See ValidateStatefulSet and ValidateStatefulSetUpdate in Kubernetes."""

from dataclasses import replace

from presync.apiserver.builtin import apps, checks, fields, metadata
from presync.apiserver.builtin.core import pod_spec
from presync.apiserver.builtin.core.pod_spec import PodWrite, annotations
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.schema import builtin_types
from presync.apiserver.tables import nearest_minor
from presync.apiserver.write import KindRules, Write
from presync.model import kinds
from presync.model.objects import Obj, dig
from presync.model.paths import Path

_MUTABLE = {
    "replicas",
    "ordinals",
    "template",
    "updateStrategy",
    "persistentVolumeClaimRetentionPolicy",
    "minReadySeconds",
}
_ROLLING = ("spec", "updateStrategy", "rollingUpdate")
_RETENTION = ("Retain", "Delete")


def _prepare(write: Write) -> None:
    rolling = dig(write.new, *_ROLLING)
    if write.version >= (1, 37) and rolling is not None and rolling != dig(write.old, *_ROLLING):
        write.put(_ROLLING, {"maxUnavailable": 1} | rolling)


def _validate(write: Write) -> Refusals:
    spec = write.new["spec"]
    yield from apps.keeps_pods_running(write)
    if not write.old and write.version >= (1, 33) and spec.get("serviceName"):
        yield from checks.DNS_LABEL.check(spec["serviceName"], ("spec", "serviceName"))
    if dig(write.old, "spec", "updateStrategy", "type") != "Recreate":
        where = ("spec", "updateStrategy")
        yield from fields.choice(spec["updateStrategy"], where, "type", ("RollingUpdate", "OnDelete"))
    pod = PodWrite.at(write, apps.TEMPLATE)
    if pod_spec.is_as_valid_as_before(pod):
        return
    yield from annotations.validate(pod)
    if write.version >= (1, 34):
        pod_spec.note_unchecked(write, pod)
        refusals = list(_pod_spec(write, pod))
        # A template that is invalid already may become anything.
        if refusals and not (write.old and any(_pod_spec(write, replace(pod, new=pod.old)))):
            yield from refusals


def _pod_spec(write: Write, pod: PodWrite) -> Refusals:
    """The pod spec as the controller will complete it, with a volume for each claim and a name of its own."""
    # These two gather the tables of all groups, and so import this module.
    from presync.apiserver.builtin import constraints
    from presync.apiserver.builtin.decoding import Decoder

    claims = {
        claim["metadata"].get("name", ""): (*path, "metadata", "name")
        for claim, path in fields.items(write.new["spec"], ("spec",), "volumeClaimTemplates")
    }
    for name, path in claims.items():
        yield from checks.DNS_LABEL.check(name, path)
    made = {name: {"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims}
    volumes = []
    for volume in pod.spec.get("volumes", ()):
        if volume["name"] not in claims:
            volumes.append(volume)
        elif volume["name"] in made:
            volumes.append(made.pop(volume["name"]))
    volumes += (each for name, each in made.items() if checks.DNS_LABEL.allows(name))
    spec = {name: value for name, value in pod.spec.items() if name not in ("hostname", "subdomain")}
    decoder = Decoder(lenient=True)
    schema = builtin_types(nearest_minor(write.version)).named("io.k8s.api.core.v1.PodSpec")
    spec = decoder.decode(spec | {"volumes": volumes}, schema, None, pod.path)
    for type_name, struct, path in decoder.changed:
        if not metadata.is_tolerated_selector(write, path):
            yield from constraints.all_violations(type_name, struct, path)
    yield from pod_spec.violations(replace(pod, new=pod.new | {"spec": spec}))


def _transition(write: Write) -> Refusals:
    mutable = _MUTABLE | ({"revisionHistoryLimit"} if write.version >= (1, 33) else set())
    for name in write.old["spec"] | write.new["spec"]:
        if name not in mutable:
            yield from write.frozen("spec", name)


def _rolling_update(limits: Obj, path: Path) -> Refusals:
    yield from checks.count_or_percentage(limits, path, "maxUnavailable")
    if checks.amount(limits.get("maxUnavailable")) == 0:
        yield invalid((*path, "maxUnavailable"), "it may not be 0", limits["maxUnavailable"])


RULES = {kinds.STATEFUL_SET: KindRules(_prepare, _validate, _transition)}

ENUMS = {"apps.v1.StatefulSetSpec": ("podManagementPolicy",)}
CHOICES = {
    "apps.v1.StatefulSetPersistentVolumeClaimRetentionPolicy": {
        "whenDeleted": _RETENTION,
        "whenScaled": _RETENTION,
    },
}
NOT_NEGATIVE = {
    "apps.v1.StatefulSetSpec": ("replicas", "minReadySeconds"),
    "apps.v1.StatefulSetOrdinals": ("start",),
    "apps.v1.RollingUpdateStatefulSetStrategy": ("partition",),
}
CHECKS: dict[str, checks.Check] = {"apps.v1.RollingUpdateStatefulSetStrategy": _rolling_update}
