"""A CRD's `x-kubernetes-validations`, run where and when the server runs them."""

import re
from dataclasses import dataclass, field

from presync.apiserver.cel.dialect import mentions
from presync.apiserver.custom.nodes import UNPAIRED, Node, in_order_of
from presync.apiserver.refusals import Refusals, immutable, invalid
from presync.model.apply import Refusal
from presync.model.objects import Obj, dig_maps
from presync.model.paths import differences, spell


@dataclass(slots=True)
class RuleRunner:
    ratchets: bool
    unchecked: list[str] = field(default_factory=list)

    def run(self, node: Node, unchanged: bool = False) -> Refusals:
        if node.value is None:
            return
        if rules := dig_maps(node.schema.raw, "x-kubernetes-validations"):
            unchanged = unchanged or node.unchanged
            for rule in rules:
                yield from self._rule(rule, node, unchanged)
        if type(node.value) is list and node.value == node.old:
            unchanged = True
        for child in node.children():
            yield from self.run(child, unchanged)

    def _rule(self, rule: Obj, node: Node, unchanged: bool) -> Refusals:
        source = str(rule.get("rule", ""))
        is_transition, optional = mentions(source, "oldSelf"), bool(rule.get("optionalOldSelf"))
        has_old = node.old is not UNPAIRED and node.old is not None
        runs = (has_old or optional) if is_transition else not (unchanged and self.ratchets)
        if not runs:
            return
        from presync.apiserver.cel import evaluation

        old = in_order_of(node.old, node.value, node.schema) if is_transition and has_old else None
        try:
            if evaluation.holds(source, node.value, old, node.schema, optional_old=optional):
                return
            detail = str(rule.get("message") or f"the CRD's rule fails: {_one_line(source)}").strip()
        except evaluation.FailedError as error:
            detail = f"the CRD's rule ends in an error ({error}): {_one_line(source)}"
        except evaluation.UnsupportedCelError:
            place = spell(node.path) or "the object"
            self.unchecked.append(f"presync cannot evaluate the CRD's rule on {place}: {_one_line(source)}")
            return
        if old is None:
            yield invalid(node.path, detail, node.value if node.path else None)
        else:
            yield _blame(node._replace(old=old), source, detail)


def _one_line(source: str) -> str:
    return " ".join(source.split())


def _blame(node: Node, source: str, detail: str) -> Refusal:
    """Name the change that the rule most likely objects to: the one whose path it mentions most."""
    words = set(re.findall(r"\w+", source.replace("__dash__", "_").replace("__", " ")))
    changed = [each for each in differences(node.old, node.value, node.path) if each[0][:1] != ("metadata",)]
    if not changed:
        return immutable(node.path, detail, None, None)
    path, old, new = max(
        changed, key=lambda each: sum(str(part).replace("-", "_") in words for part in each[0])
    )
    return immutable(path, detail, old, new)
