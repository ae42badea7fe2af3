"""Helm's release records: one Secret for each revision or, with `HELM_DRIVER=configmap`, one ConfigMap."""

import base64
import gzip
import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from presync.config.render import RenderSettings
from presync.errors import RenderError, StateError
from presync.lazy import cached_property
from presync.manifests.documents import load_documents
from presync.manifests.source import AppliedChart
from presync.model.kinds import CONFIG_MAP, SECRET
from presync.model.objects import Obj, dig, dig_map, dig_maps, group_kind_of, key_of, labels_of
from presync.model.secrets import is_secret
from presync.state.base import Query

RELEASE_TYPE = "helm.sh/release.v1"

_GZIP_MAGIC = b"\x1f\x8b\x08"
_LARGEST_RECORD = 128 * 2**20


@dataclass(frozen=True)
class Revision:
    """One revision. Its record holds rendered Secrets, so no part of it may be shown."""

    #: The Secret or ConfigMap that holds the record.
    secret: Obj

    @property
    def number(self) -> int:
        version = str(labels_of(self.secret).get("version"))
        return int(version) if version.isdecimal() else 0

    @property
    def status(self) -> str:
        return str(labels_of(self.secret).get("status"))

    @property
    def server_side(self) -> bool:
        return self.record.get("apply_method") == "ssa"

    def objects(self, settings: RenderSettings) -> list[Obj]:
        """What this revision rendered, without its hooks."""
        try:
            text = str(self.record.get("manifest") or "").encode()
            return [manifest.object for manifest in load_documents(text, "release", settings)]
        except RenderError as error:
            raise StateError(
                f"the manifest in {key_of(self.secret)} is unreadable: {error.message}"
            ) from None

    def chart(self, objects: Sequence[Obj]) -> AppliedChart | None:
        """The chart that gave these `objects`. None if the record lacks it, as a snapshot's does."""
        chart = dig_map(self.record, "chart")
        try:
            files = {
                str(each.get("name")): base64.b64decode(each.get("data") or "")
                for each in (*dig_maps(chart, "files"), *dig_maps(chart, "templates"))
            }
        except (TypeError, ValueError):
            return None
        if not dig_map(chart, "metadata"):
            return None
        files |= {"Chart.yaml": _text(chart["metadata"]), "values.yaml": _text(dig_map(chart, "values"))}
        return AppliedChart(
            files, (_text(dig_map(self.record, "config")),), tuple(objects), has_subcharts=False
        )

    @cached_property
    def record(self) -> Obj:
        try:
            data = base64.b64decode(dig(self.secret, "data", "release"))
            if is_secret(self.secret):
                data = base64.b64decode(data)
            if data.startswith(_GZIP_MAGIC):
                data = zlib.decompressobj(wbits=31).decompress(data, _LARGEST_RECORD)
            return dict(json.loads(data))
        except (TypeError, ValueError, zlib.error):
            raise StateError(f"{key_of(self.secret)} does not hold a readable Helm release") from None


def _text(data: Obj) -> bytes:
    return json.dumps(data, ensure_ascii=False).encode(errors="replace")


def history_query(name: str, namespace: str) -> Query:
    return Query(SECRET, namespace, labels=f"owner=helm,name={name}")


def is_record(obj: Obj) -> bool:
    """Whether `obj` is a revision in either of Helm's stores."""
    if is_secret(obj):
        return obj.get("type") == RELEASE_TYPE
    is_helms = labels_of(obj).get("owner") == "helm" and "release" in dig_map(obj, "data")
    return is_helms and group_kind_of(obj) == CONFIG_MAP


def in_use(records: Sequence[Obj]) -> list[Obj]:
    """Of one release's records, those in the store that Helm wrote to last."""
    last = max(records, key=lambda record: str(dig(record, "metadata", "creationTimestamp")), default={})
    return [record for record in records if record["kind"] == last["kind"]]


def history(secrets: Sequence[Obj]) -> list[Revision]:
    """Newest first."""
    return sorted(map(Revision, secrets), key=lambda revision: -revision.number)


def baseline(revisions: Sequence[Revision]) -> Revision | None:
    """The revision that an upgrade diffs against: the newest deployed one, else a last one that failed."""
    deployed = next((revision for revision in revisions if revision.status == "deployed"), None)
    if deployed is None and revisions and revisions[0].status in ("failed", "superseded"):
        return revisions[0]
    return deployed


def pack(record: Obj) -> str:
    """Helm encodes the record once, and the API encodes every Secret's data again."""
    return base64.b64encode(base64.b64encode(gzip.compress(json.dumps(record).encode(), mtime=0))).decode()


def release_secret(
    name: str, namespace: str, objects: Sequence[Obj], *, number: int, status: str, server_side: bool
) -> Obj:
    """A record with only what presync reads: no chart, no values and no hooks."""
    record = {
        "manifest": "\n---\n".join(json.dumps(obj) for obj in objects),
        "apply_method": "ssa" if server_side else "csa",
    }
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "type": RELEASE_TYPE,
        "metadata": {
            "name": f"sh.helm.release.v1.{name}.v{number}",
            "namespace": namespace,
            "labels": {"owner": "helm", "name": name, "status": status, "version": str(number)},
        },
        "data": {"release": pack(record)},
    }
