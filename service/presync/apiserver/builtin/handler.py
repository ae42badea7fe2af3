"""The steps that the server takes with an object of a built-in kind."""

from dataclasses import replace

from presync.apiserver.builtin import apps, constraints, coverage, empties, metadata
from presync.apiserver.builtin.decoding import ChangedStruct, Decoder
from presync.apiserver.builtin.groups import CHECKS, RULES
from presync.apiserver.handler import Handler, Validation
from presync.apiserver.refusals import Refusals
from presync.apiserver.schema import Schema
from presync.apiserver.write import KindRules, Write
from presync.model import kinds
from presync.model.objects import GroupKind, Obj, dig
from presync.model.paths import Path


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
        refusals += empties.refusals(self._kind, sent, write)
        if not (refusals or coverage.is_validated(self._kind, sent["apiVersion"]) or write.new == write.old):
            write.unchecked.append(
                f"presync validates only the types and metadata of a {sent['apiVersion']} {self._kind.kind}"
            )
        return Validation(refusals, decoder.unknown + write.unknown)

    def _validate(self, write: Write, changed: list[ChangedStruct]) -> Refusals:
        if not write.old:
            yield from metadata.check_name(write.new, coverage.name_syntax(self._kind, write.version))
        elif self._kind.kind in coverage.NAMED_AGAIN:
            yield from self._new_prefix(write)
        for type_name, value, path in changed:
            if not (type_name in CHECKS or constraints.constrains(type_name)):
                continue
            if not (self._is_ignored(type_name, path) or apps.skips_validation(write, path)):
                yield from constraints.all_violations(type_name, value, path)
        yield from self._rules.validate(write)

    def _new_prefix(self, write: Write) -> Refusals:
        path = ("metadata", "generateName")
        if (prefix := dig(write.new, *path)) and prefix != dig(write.old, *path):
            syntax = coverage.name_syntax(self._kind, write.version)
            if not syntax.allows_prefix(prefix):
                yield from syntax.check(prefix, path)

    def _is_ignored(self, type_name: str, path: Path) -> bool:
        """A write cannot set the status, and the server takes a metric's selector as it comes."""
        is_metric_selector = self._kind == kinds.AUTOSCALER and type_name.startswith("meta.v1.LabelSelector")
        return is_metric_selector or path[:1] == ("status",)


def _without_status(obj: Obj) -> Obj:
    return {name: value for name, value in obj.items() if name != "status"} if "status" in obj else obj
