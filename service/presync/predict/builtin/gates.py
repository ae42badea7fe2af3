"""Fields behind feature gates. Until its gate is on by default, the server drops a field that is new."""

from presync.model import kinds
from presync.model.objects import GroupKind, dig
from presync.model.paths import Path
from presync.predict.write import Write

_ATTRIBUTES_CLASS: dict[Path, int] = {("spec", "volumeAttributesClassName"): 34}

#: For each field, the first minor version that keeps it. Only fields that transition rules look at.
_GATED: dict[GroupKind, dict[Path, int]] = {
    kinds.CLAIM: _ATTRIBUTES_CLASS,
    kinds.VOLUME: _ATTRIBUTES_CLASS,
    kinds.JOB: {("spec", "successPolicy"): 31, ("spec", "managedBy"): 32},
    kinds.STATEFUL_SET: {("spec", "updateStrategy", "rollingUpdate", "maxUnavailable"): 35},
}


def drop_disabled(kind: GroupKind, write: Write) -> None:
    for path, minor in _GATED.get(kind, {}).items():
        if write.version < (1, minor) and dig(write.old, *path) is None:
            write.put(path, None)
