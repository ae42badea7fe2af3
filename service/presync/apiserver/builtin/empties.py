"""Values that the server judges as they were sent, and that decoding loses. Most are empty ones."""

from presync.apiserver.builtin import fields
from presync.apiserver.refusals import Refusals, immutable, invalid
from presync.apiserver.write import Write
from presync.model import kinds
from presync.model.objects import GroupKind, Obj, dig

#: Immutable maps that the server compares so strictly that an empty one differs from none.
_STRICT_MAPS = {kinds.STORAGE_CLASS: "parameters", kinds.CONFIG_MAP: "binaryData", kinds.SECRET: "data"}


def refusals(kind: GroupKind, sent: Obj, write: Write) -> Refusals:
    """`sent` is the object before it was decoded."""
    if kind == kinds.AUTOSCALER:
        for direction in ("scaleUp", "scaleDown"):
            path = ("spec", "behavior", direction, "policies")
            if dig(sent, *path) == []:
                yield invalid(path, "it must have a policy, or be left out", [])
    elif kind == kinds.SERVICE and write.new["spec"]["type"] == "ExternalName":
        yield from fields.choice(sent["spec"], ("spec",), "internalTrafficPolicy", ("Cluster", "Local"))
    elif write.old and (name := _STRICT_MAPS.get(kind)):
        is_fixed = write.version < (1, 36) if kind == kinds.STORAGE_CLASS else write.old.get("immutable")
        if is_fixed and sent.get(name) == {} and name not in write.old and name not in write.new:
            yield immutable((name,), f"{name} is immutable, and an empty map counts as a change", None, {})
