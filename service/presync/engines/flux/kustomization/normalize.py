"""kustomize-controller passes a built-in kind through its Go type, which drops what the type lacks.

Follows https://github.com/fluxcd/pkg/blob/main/ssa/normalize/normalize.go.
"""

from presync.apiserver.builtin.decoding import Decoder
from presync.apiserver.schema import builtin_types
from presync.apiserver.tables import nearest_minor
from presync.model.objects import Obj
from presync.model.paths import Path, replaced
from presync.model.version import KubeVersion

_SENT_AS_THEY_ARE = frozenset({"Role", "ClusterRole", "CustomResourceDefinition", "APIService"})


def through_go_type(obj: Obj, version: KubeVersion) -> tuple[Obj, list[Path]]:
    """The object as it is sent, and the fields that were dropped for being unknown."""
    schema = builtin_types(nearest_minor(version)).of_kind(obj["apiVersion"], obj["kind"])
    if schema is None or obj["kind"] in _SENT_AS_THEY_ARE:
        return obj, []
    decoder = Decoder(lenient=True)
    decoder.decode(obj, schema)
    if decoder.faults:
        return obj, []
    for path in decoder.unknown:
        obj = replaced(obj, path, None)
    # An immutable ConfigMap would refuse an empty `binaryData`, which the type leaves out.
    empty = [name for name, field in schema.fields.items() if field.values and obj.get(name) == {}]
    return {name: value for name, value in obj.items() if name not in empty}, decoder.unknown
