"""The ServiceAccount plugin: a Pod's account must exist, and gives it a token and pull Secrets."""

from collections.abc import Iterator

from presync.apiserver.admission.plugin import Attributes, Denial, Plugin
from presync.apiserver.admission.requests import created
from presync.apiserver.admission.resources import containers_of
from presync.model.kinds import POD, SERVICE_ACCOUNT
from presync.model.objects import Key, Obj, annotations_of, dig, dig_map, dig_maps
from presync.model.paths import Path, replaced
from presync.state.reader import Purpose, optional

_DEFAULT = "default"
_NAMED = Purpose(cost="it cannot say whether new Pods have their ServiceAccount")
_UNNAMED = optional("new Pods were judged without what the default ServiceAccount gives them")
_MIRROR = "kubernetes.io/config.mirror"
_ENFORCES = "kubernetes.io/enforce-mountable-secrets"
_TRUE = ("1", "t", "T", "true", "True", "TRUE")

_TOKEN_PREFIX = "kube-api-access-"
_TOKEN_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"
_NAMESPACE_FILE = {"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}}
_TOKEN_SOURCES = [
    {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
    {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
    {"downwardAPI": {"items": [_NAMESPACE_FILE]}},
]


class ServiceAccount(Plugin):
    handles = (POD,)

    def mutate(self, request: Attributes) -> Obj | None:
        pod = created(request, POD)
        if pod is None or _MIRROR in annotations_of(pod):
            return request.object
        key, account = self._account(request, pod)
        spec = dig_map(pod, "spec") | {"serviceAccountName": key.name, "serviceAccount": key.name}
        if not spec.get("imagePullSecrets") and account.get("imagePullSecrets"):
            spec["imagePullSecrets"] = account["imagePullSecrets"]
        mounts = spec.get("automountServiceAccountToken", account.get("automountServiceAccountToken", True))
        return _with_token(pod | {"spec": spec}) if mounts else pod | {"spec": spec}

    def validate(self, request: Attributes) -> Iterator[Denial]:
        pod = created(request, POD)
        if pod is None or _MIRROR in annotations_of(pod):
            return
        key, account = self._account(request, pod)
        # A controller gives every namespace its default account.
        if not account and key.name != _DEFAULT and self.state.lacks(key):
            yield Denial(
                "the API server",
                f"there is no ServiceAccount {key.name} in {key.namespace}",
                f"Add the ServiceAccount {key.name} to the app, or name one that exists.",
                ("spec", "serviceAccountName"),
                key,
            )
        if annotations_of(account).get(_ENFORCES) in _TRUE:
            for field, name, path in _secret_references(pod):
                if all(entry.get("name") != name for entry in dig_maps(account, field)):
                    yield Denial(
                        f"the ServiceAccount {key.name}",
                        f"it allows only the Secrets that it lists, and {name} is not among them",
                        f"List {name} under {field} in the ServiceAccount {key.name}.",
                        path,
                        key,
                    )

    def _account(self, request: Attributes, pod: Obj) -> tuple[Key, Obj]:
        name = str(dig(pod, "spec", "serviceAccountName") or _DEFAULT)
        key = Key(*SERVICE_ACCOUNT, request.key.namespace, name)
        return key, self.state.get(key, _UNNAMED if name == _DEFAULT else _NAMED) or {}


def _with_token(pod: Obj) -> Obj:
    """As `mountServiceAccountToken`. The server ends the volume's name at random."""
    volumes = dig_maps(pod, "spec", "volumes")
    own = [name for volume in volumes if (name := str(volume.get("name"))).startswith(_TOKEN_PREFIX)]
    mount = {"name": own[0] if own else f"{_TOKEN_PREFIX}bcdfg", "readOnly": True, "mountPath": _TOKEN_PATH}
    spec = mounted = pod["spec"]
    for container, path in containers_of(pod):
        mounts = dig_maps(container, "volumeMounts")
        if all(each.get("mountPath") != _TOKEN_PATH for each in mounts):
            mounted = replaced(mounted, path[1:], container | {"volumeMounts": [*mounts, mount]})
    if mounted is not spec and not own:
        volume = {"name": mount["name"], "projected": {"sources": _TOKEN_SOURCES, "defaultMode": 0o644}}
        mounted = mounted | {"volumes": [*volumes, volume]}
    return pod | {"spec": mounted}


def _secret_references(pod: Obj) -> Iterator[tuple[str, str, Path]]:
    """Those that `limitSecretReferences` looks at, each with the account's field that must list it."""
    places: list[tuple[str, Path, Path]] = [
        ("secrets", ("spec", "volumes"), ("secret", "secretName")),
        ("imagePullSecrets", ("spec", "imagePullSecrets"), ("name",)),
    ]
    for _, path in containers_of(pod):
        places.append(("secrets", (*path, "env"), ("valueFrom", "secretKeyRef", "name")))
        places.append(("secrets", (*path, "envFrom"), ("secretRef", "name")))
    for field, entries, inner in places:
        for index, entry in enumerate(dig_maps(pod, *entries)):
            if name := dig(entry, *inner):
                yield field, name, (*entries, index, *inner)
