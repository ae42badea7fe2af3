"""A CRD's `x-kubernetes-validations`, which must compile and keep within a budget."""

import re
from dataclasses import dataclass, field

from presync.apiserver.builtin.apiextensions.places import RULES, Place, field_at
from presync.apiserver.cel.compilation import CompileError, UnknownError, compiled
from presync.apiserver.cel.compilation.cost import Cost
from presync.apiserver.cel.compilation.types import BOOL, REQUEST_BYTES, STRING, Type, declared, optional
from presync.apiserver.refusals import Refusals, invalid
from presync.model.objects import Obj
from presync.model.paths import Path

_REASONS = ("FieldValueDuplicate", "FieldValueForbidden", "FieldValueInvalid", "FieldValueRequired")
_RULE_BUDGET, _SCHEMA_BUDGET = 10_000_000, 100_000_000
_ADVICE = "set maxItems, maxProperties and maxLength on what it reads and on the lists and maps around it"
_LINE_BREAK = re.compile(r"[\n\r]")


def malformed(place: Place) -> Refusals:
    """What is wrong with a place's rules before they are compiled."""
    for index, rule in enumerate(place.raw.get(RULES, ())):
        path = (*place.path, RULES, index)
        source, message = rule.get("rule", "").strip(), rule.get("message", "").strip()
        if not source:
            yield invalid((*path, "rule"), "it is required")
        for name in ("message", "messageExpression"):
            if name in rule and not rule[name].strip():
                yield invalid((*path, name), "it may not be blank")
        if _LINE_BREAK.search(message):
            yield invalid((*path, "message"), "it must be one line", message)
        elif _LINE_BREAK.search(source) and not message:
            yield invalid((*path, "message"), "a rule of several lines requires it")
        if "reason" in rule and rule["reason"] not in _REASONS:
            yield invalid((*path, "reason"), f"it must be one of {', '.join(_REASONS)}", rule["reason"])
        if "fieldPath" in rule and field_at(place.raw, rule["fieldPath"]) is None:
            detail = "it must lead to a field of the schema, as .name or ['name'] does"
            yield invalid((*path, "fieldPath"), detail, rule["fieldPath"])


@dataclass(slots=True)
class RuleCompiler:
    """Compiles the rules of one schema."""

    minor: int
    #: The live CRD's rules. Their expressions may use this version's libraries, and new ones only the last's.
    stored: list[Obj]
    unchecked: list[str]
    _costs: list[Cost] = field(default_factory=list)

    def violations(self, place: Place) -> Refusals:
        if RULES not in place.raw:
            return
        own = declared(place.raw, is_root=place.is_root)
        if own is None:
            yield invalid(
                (*place.path, RULES), "rules need a schema with a type, for its items and values too"
            )
        elif place.in_envelope and own.name == "object":
            self._doubt("compile")
        else:
            count = (
                REQUEST_BYTES // (own.fewest_bytes + 1) if place.cardinality is None else place.cardinality
            )
            for index, rule in enumerate(place.raw[RULES]):
                yield from self._rule(rule, own, count, place.correlates, (*place.path, RULES, index))

    def total(self, path: Path) -> Refusals:
        if (least := sum(each.least for each in self._costs)) > _SCHEMA_BUDGET:
            detail = f"the estimated cost of its rules is {_excess(least, _SCHEMA_BUDGET)} for one schema"
            yield invalid(path, detail)
        elif sum(each.most for each in self._costs) > _SCHEMA_BUDGET:
            self._doubt("keep within the server's cost limits")

    def _rule(self, rule: Obj, own: Type, count: int, correlates: bool, path: Path) -> Refusals:
        # Before 1.30 the server drops `optionalOldSelf`, unless the live CRD has it.
        is_kept = self.minor >= 30 or any("optionalOldSelf" in each for each in self.stored)
        is_optional = rule.get("optionalOldSelf") if is_kept else None
        variables = {"self": own, "oldSelf": optional(own) if is_optional else own}
        for name, result, times in (("rule", BOOL, count), ("messageExpression", STRING, 1)):
            if not (source := rule.get(name)):
                continue
            is_stored = any(each.get(name) == source for each in self.stored)
            try:
                found = compiled(source, variables, result, self.minor if is_stored else self.minor - 1)
            except CompileError as error:
                yield invalid((*path, name), f"it does not compile, since {error}", source)
                return
            except UnknownError:
                self._doubt("compile")
                return
            if not found.complete:
                self._doubt("compile")
            if name == "rule" and "oldSelf" in found.variables and not correlates:
                yield invalid(
                    (*path, name), "it may not use oldSelf within a list that is not of type map", source
                )
            elif name == "rule" and "oldSelf" not in found.variables and is_optional is not None:
                yield invalid((*path, "optionalOldSelf"), "it may not be set unless the rule uses oldSelf")
            cost = Cost(found.cost.least * times, found.cost.most * times)
            if cost.least > _RULE_BUDGET:
                detail = f"its estimated cost is {_excess(cost.least, _RULE_BUDGET)}; {_ADVICE}"
                yield invalid((*path, name), detail, source)
                continue
            self._costs.append(cost)
            if cost.most > _RULE_BUDGET:
                self._doubt("keep within the server's cost limits")

    def _doubt(self, whether: str) -> None:
        if (reason := f"presync cannot tell whether all of the CRD's rules {whether}") not in self.unchecked:
            self.unchecked.append(reason)


def _excess(cost: int, budget: int) -> str:
    return f"{'over 100' if cost > 100 * budget else f'{cost / budget:.3g}'} times the server's limit"
