"""The schemas of a CRD's versions. See `validateCustomResourceDefinitionValidation`."""

from collections.abc import Callable
from typing import Any

from presync.apiserver.builtin.apiextensions import default_values, keywords, rules, structural
from presync.apiserver.builtin.apiextensions.places import (
    KEEPS_UNKNOWN,
    LIST_KEYS,
    RULES,
    Place,
    field_at,
    places,
)
from presync.apiserver.builtin.apiextensions.props import PropsDecoder
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.tables import nearest_minor
from presync.apiserver.write import Write
from presync.lazy import cached_property
from presync.model.apply import Refusal
from presync.model.objects import Obj, dig, dig_maps
from presync.model.paths import Path, spell

_SCHEMA = ("schema", "openAPIV3Schema")
_ROOT_KEYWORDS_WITH_STATUS = frozenset(
    (
        *("description", "title", "example", "externalDocs", "type", "format", "pattern", "required"),
        *(
            "maximum",
            "exclusiveMaximum",
            "minimum",
            "exclusiveMinimum",
            "multipleOf",
            "maxLength",
            "minLength",
        ),
        *("maxItems", "minItems", "uniqueItems", "items", "properties", KEEPS_UNKNOWN, RULES),
    )
)
_NOT_WITH_STATUS = "it may not be set at the root with the status subresource"
_MOST_SELECTABLE = 8

_Check = Callable[[Place], Refusals]


def review(write: Write) -> Refusals:
    """Bring each changed schema to its stored form, and validate it."""
    reviewer, sent = _Reviewer(write), dig_maps(write.new, "spec", "versions")
    for index, version in enumerate(sent):
        yield from reviewer.version(version, ("spec", "versions", index))
    yield from _empty_lists(sent, dig_maps(write.new, "spec", "versions"))


def _empty_lists(sent: list[Obj], decoded: list[Obj]) -> Refusals:
    """Beside a status subresource even an empty list is refused. Of equal schemas, the first is read."""
    has_status = [dig(each, "subresources", "status") is not None for each in sent]
    if all(dig(each, *_SCHEMA) == dig(decoded[0], *_SCHEMA) for each in decoded):
        has_status = [any(has_status)]
    for index, version in enumerate(sent[: len(has_status)]):
        for name in ("enum", "allOf", "anyOf", "oneOf", LIST_KEYS):
            if has_status[index] and dig(version, *_SCHEMA, name) == []:
                yield invalid(("spec", "versions", index, *_SCHEMA, name), _NOT_WITH_STATUS)


class _Reviewer:
    def __init__(self, write: Write) -> None:
        self._write = write
        self._old_versions = dig_maps(write.old, "spec", "versions")
        self._old = [dig(each, *_SCHEMA) for each in self._old_versions]
        #: Only a CRD from before pruning existed can have this, and its schemas need not be structural.
        self._is_partial = bool(dig(write.new, "spec", "preserveUnknownFields"))
        starts_pruning = dig(write.old, "spec", "preserveUnknownFields") and not self._is_partial
        #: The schemas that need no validation: those that are stored, and those that have had it.
        self._known = [] if starts_pruning else list(self._old)

    def version(self, version: Obj, path: Path) -> Refusals:
        raw, where = dig(version, *_SCHEMA), (*path, *_SCHEMA)
        if raw is None:
            if None not in self._old or (version["served"] and not self._is_partial):
                yield invalid(where, "it is required")
            return
        if raw in self._known and version in self._old_versions:
            return
        decoder = PropsDecoder()
        schema = decoder.decode(raw, "schema", where)
        if decoder.faults:
            yield from decoder.faults
            return
        if nearest_minor(self._write.version) == self._write.version.minor:
            self._write.unknown += decoder.unknown
        else:
            self._write.unchecked += (
                f"presync does not know the field {spell(each)}" for each in decoder.unknown
            )
        if raw not in self._known and schema not in self._known:
            self._known.append(schema)
            yield from self._schema(Place(schema, where, is_root=True))
        if schema != raw:
            self._write.put(where, schema)
        if dig(version, "subresources", "status") is not None:
            for name in sorted(schema.keys() - _ROOT_KEYWORDS_WITH_STATUS):
                yield invalid((*where, name), _NOT_WITH_STATUS)
        if self._write.version >= (1, 31):
            yield from self._selectable(version, schema, (*path, "selectableFields"))

    @cached_property
    def _old_places(self) -> list[Place]:
        decoder = PropsDecoder()
        roots = [decoder.decode(each, "schema", ()) for each in self._old if each is not None]
        return [] if decoder.faults else [each for raw in roots for each in places(Place(raw, (), True))]

    def _schema(self, root: Place) -> Refusals:
        parts = list(places(root))

        def run(check: _Check, among: list[Place] = parts) -> list[Refusal]:
            return [refusal for each in among for refusal in check(each)]

        def ratcheted(check: _Check) -> list[Refusal]:
            """One such fault anywhere in the live CRD lets all of its kind through."""
            found = run(check)
            return [] if found and run(check, self._old_places) else found

        refusals = (ratcheted if self._is_partial else run)(structural.violations)
        refusals += run(keywords.violations) + run(rules.malformed)
        for check in (keywords.unknown_type, keywords.granular_set_items, keywords.optional_keys):
            refusals += ratcheted(check)
        if self._is_partial and any("default" in each.raw for each in parts):
            detail = "it must be false for the schema to have defaults"
            refusals.append(invalid(("spec", "preserveUnknownFields"), detail, True))
        refusals = refusals or list(self._rules(parts))
        defaulted = [each for each in parts if "default" in each.raw]
        yield from refusals or [
            *ratcheted(default_values.unpruned),
            *run(lambda each: default_values.violations(each, self._write), defaulted),
        ]

    def _rules(self, parts: list[Place]) -> Refusals:
        if ruled := [each for each in parts if RULES in each.raw]:
            stored = [rule for each in self._old_places for rule in each.raw.get(RULES, ())]
            compiler = rules.RuleCompiler(self._write.version.minor, stored, self._write.unchecked)
            for each in ruled:
                yield from compiler.violations(each)
            yield from compiler.total(parts[0].path)

    def _selectable(self, version: Obj, schema: Obj, path: Path) -> Refusals:
        """Mirrors `ValidateCustomResourceSelectableFields`."""
        fields: list[Any] = version.get("selectableFields") or []
        for index, each in enumerate(fields):
            dotted, where = each["jsonPath"], (*path, index, "jsonPath")
            found = field_at(schema, dotted) if dotted and "[" not in dotted else None
            if found is None or found.get("type") not in ("string", "boolean", "integer"):
                yield invalid(
                    where, "it must lead to a string, boolean or integer field, as .spec.name does", dotted
                )
            elif dotted.startswith(".metadata."):
                yield invalid(where, "it may not lead into metadata", dotted)
            elif each in fields[:index]:
                yield invalid(where, "an earlier item has the same jsonPath", dotted)
        stored = [each.get("selectableFields") for each in self._old_versions]
        if len(fields) > _MOST_SELECTABLE and fields not in stored:
            yield invalid(path, f"it may have at most {_MOST_SELECTABLE} items")
