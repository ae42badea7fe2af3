"""kubectl's record of what it last applied."""

import json

from presync.model.objects import LAST_APPLIED, Obj, annotations_of, dig_map

# Go escapes these, and they count towards the limit on annotations.
_ESCAPED = {"<": r"\u003c", ">": r"\u003e", "&": r"\u0026", "\u2028": r"\u2028", "\u2029": r"\u2029"}
_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode


def last_applied(live: Obj) -> Obj:
    """Empty if there is no record. Raises `ValueError` for one that kubectl cannot read either."""
    record = json.loads(str(annotations_of(live).get(LAST_APPLIED) or "{}"))
    if not isinstance(record, dict):
        raise ValueError("not an object")
    return record


def recorded(manifest: Obj, live: Obj | None = None, before: Obj | None = None) -> Obj:
    """`manifest` with the record of itself. If that is `before`, the live object's text is used again."""
    metadata = dig_map(manifest, "metadata")
    if not isinstance(metadata.get("annotations") or {}, dict):
        return manifest
    own = annotations_of(manifest)
    annotations = {key: "" if value is None else value for key, value in own.items() if key != LAST_APPLIED}
    record = manifest | {"metadata": metadata | {"annotations": annotations}}
    text = annotations_of(live)[LAST_APPLIED] if live and record == before else as_text(record)
    return manifest | {"metadata": metadata | {"annotations": annotations | {LAST_APPLIED: text}}}


def as_text(record: Obj) -> str:
    text = _encode(record) + "\n"
    for character, escape in _ESCAPED.items():
        text = text.replace(character, escape)
    return text
