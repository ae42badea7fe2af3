"""Nodes. See `ValidateNodeUpdate` in pkg/apis/core/validation."""

from presync.apiserver.refusals import Refusals
from presync.apiserver.write import KindRules, Write
from presync.model.objects import GroupKind


def _node_transition(write: Write) -> Refusals:
    for name in ("providerID", "podCIDRs"):
        if name in write.old["spec"]:
            yield from write.frozen("spec", name, detail=f"spec.{name} is immutable once set")


RULES = {GroupKind("", "Node"): KindRules(transition=_node_transition)}
