"""Unknown is not changed: values that presync cannot know are taken from the other side."""

from collections.abc import Iterator
from dataclasses import replace

from presync.manifests.source import STAND_IN, Manifest
from presync.model import secrets
from presync.model.apply import Prediction
from presync.model.findings import Unchecked
from presync.model.objects import Obj, dig, dig_map, ref_of
from presync.model.paths import Path, replaced, spell

_PATHS_SHOWN = 5


def with_live_values(manifest: Manifest, live: Obj | None) -> Manifest:
    obj = manifest.object
    for unknown in manifest.unknown if live else ():
        value = _live_value(live, unknown.path) if unknown.path else None
        # A base revision has the same stand-ins, so what is around them can be compared.
        if value is not None and STAND_IN not in str(value):
            obj = replaced(obj, unknown.path, value)
    return manifest if obj is manifest.object else replace(manifest, object=obj)


def _live_value(live: Obj | None, path: Path) -> object:
    if path[0] != "stringData":
        return dig(live, *path)
    return dig({key: secrets.decode(value) for key, value in dig_map(live, "data").items()}, *path[1:])


def unmasked(live: Obj, desired: Obj) -> Obj:
    """A snapshot's Secret, with the manifest's value under each key that both have."""
    wanted = dig_map(desired, "data") | {
        key: secrets.encode(str(value)) for key, value in dig_map(desired, "stringData").items()
    }
    data = {key: wanted.get(key, value) for key, value in dig_map(live, "data").items()}
    return live | {"data": data} if data else live


def without_guesses(prediction: Prediction, manifest: Manifest) -> Prediction:
    """Drop the refusals that are about a stand-in for an unknown value."""
    if not (manifest.unknown and prediction.refusals):
        return prediction
    paths = {unknown.path for unknown in manifest.unknown}
    paths |= {("data", *path[1:]) for path in paths if path[:1] == ("stringData",)}
    certain = tuple(
        refusal
        for refusal in prediction.refusals
        if not any(refusal.path[: len(path)] == path for path in paths)
    )
    return replace(prediction, refusals=certain)


def unchecked(manifest: Manifest, live: Obj | None = None) -> Iterator[Unchecked]:
    """An entry for each reason, less the values that are live and that nothing in this sync changes."""
    by_reason: dict[str, list[str]] = {}
    for unknown in manifest.unknown:
        if unknown.kept and live and (not unknown.path or _live_value(live, unknown.path) is not None):
            continue
        by_reason.setdefault(unknown.reason, []).append(spell(unknown.path) or "the whole object")
    for reason, fields in by_reason.items():
        more = f" and {len(fields) - _PATHS_SHOWN} more" if len(fields) > _PATHS_SHOWN else ""
        yield Unchecked(ref_of(manifest.object), f"{', '.join(fields[:_PATHS_SHOWN])}{more}: {reason}")
