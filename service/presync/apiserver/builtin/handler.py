"""The steps that the server takes with an object of a built-in kind."""

from dataclasses import replace

from presync.apiserver.builtin import apps, checks, constraints, metadata
from presync.apiserver.builtin.decoding import ChangedStruct, Decoder
from presync.apiserver.builtin.groups import CHECKS, RULES
from presync.apiserver.handler import Handler, Validation
from presync.apiserver.refusals import Refusals, immutable
from presync.apiserver.schema import Schema
from presync.apiserver.write import KindRules, Write
from presync.model import kinds
from presync.model.objects import GroupKind, Obj

_SUBDOMAIN_NAMED = (
    *kinds.WORKLOADS,
    kinds.AUTOSCALER,
    kinds.CLAIM,
    kinds.CONFIG_MAP,
    kinds.SECRET,
    kinds.STORAGE_CLASS,
    kinds.VOLUME,
    GroupKind("", "LimitRange"),
    GroupKind("", "ResourceQuota"),
    GroupKind("", "ServiceAccount"),
    GroupKind("networking.k8s.io", "Ingress"),
    GroupKind("networking.k8s.io", "NetworkPolicy"),
    GroupKind("scheduling.k8s.io", "PriorityClass"),
)
_NAMES = dict.fromkeys(_SUBDOMAIN_NAMED, checks.SUBDOMAIN) | {
    kinds.NAMESPACE: checks.DNS_LABEL,
    kinds.STATEFUL_SET: checks.DNS_LABEL,
    kinds.SERVICE: checks.SERVICE_NAME,
}

#: Immutable maps that the server compares so strictly that an empty one differs from none.
_STRICT_MAPS = {kinds.STORAGE_CLASS: "parameters", kinds.CONFIG_MAP: "binaryData", kinds.SECRET: "data"}


class BuiltinHandler(Handler):
    strategic = True

    def __init__(self, kind: GroupKind, schema: Schema, *, lenient: bool = False) -> None:
        self.schema = schema
        self.keeps_status = "status" in schema.fields
        self._kind = kind
        self._rules = RULES.get(kind, KindRules())
        self.lenient = lenient

    def normal_form(self, obj: Obj) -> Obj:
        decoded: Obj = Decoder(lenient=True).decode(obj, self.schema)
        return decoded if "status" in obj else _without_status(decoded)

    def review(self, write: Write, *, applied: bool) -> Validation:
        sent, decoder = write.new, Decoder(self.lenient, write.version.minor)
        write.new = decoder.decode(sent, self.schema, write.old or None)
        if "status" not in sent:
            write.new = _without_status(write.new)
        if decoder.faults:
            # Server-side apply fails on a wrong type before validation, with an error that is not Invalid.
            faults = [replace(each, status=500) for each in decoder.faults] if applied else decoder.faults
            return Validation(faults, decoder.unknown)
        refusals = [*(self._rules.prepare(write) or ()), *self._validate(write, decoder.changed)]
        if write.old:
            refusals += (*metadata.transition(write), *self._rules.transition(write))
            refusals += self._empty_for_absent(sent, write)
        return Validation(refusals, decoder.unknown)

    def _validate(self, write: Write, changed: list[ChangedStruct]) -> Refusals:
        if not write.old:
            syntax = _NAMES.get(self._kind, checks.PATH_SEGMENT)
            relaxed = syntax is checks.SERVICE_NAME and write.version >= (1, 36)
            yield from metadata.check_name(write.new, checks.DNS_LABEL if relaxed else syntax)
        for type_name, value, path in changed:
            if apps.skips_validation(write, path):
                continue
            if constraints.constrains(type_name):
                yield from constraints.violations(type_name, value, path)
            if check := CHECKS.get(type_name):
                yield from check(value, path)
        yield from self._rules.validate(write)

    def _empty_for_absent(self, sent: Obj, write: Write) -> Refusals:
        name = _STRICT_MAPS.get(self._kind, "")
        is_fixed = self._kind == kinds.STORAGE_CLASS or write.old.get("immutable")
        if is_fixed and sent.get(name) == {} and name not in write.old and name not in write.new:
            yield immutable((name,), f"{name} is immutable, and an empty map counts as a change", None, {})


def _without_status(obj: Obj) -> Obj:
    return {name: value for name, value in obj.items() if name != "status"} if "status" in obj else obj
