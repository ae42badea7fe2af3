"""How the cluster's Flux controllers are configured, as far as it changes a render or an apply."""

import re
from dataclasses import dataclass, field

from presync.config.flux import FluxSettings
from presync.engines.flux.api import HELM_RELEASE, KUSTOMIZATION, resource_of, text
from presync.model.kinds import CRD, DEPLOYMENT
from presync.model.objects import (
    GroupKind,
    Key,
    Obj,
    dig,
    dig_map,
    dig_maps,
    group_kind_of,
    labels_of,
    namespace_of,
)
from presync.model.users import UserInfo
from presync.model.version import KubeVersion
from presync.state.base import State
from presync.state.reader import Purpose, Reader, optional

_PURPOSE = Purpose(cost="the default flags of Flux's controllers were assumed")
_TRUE = frozenset({"1", "t", "true"})
#: Versions are Flux's minors: 9 is Flux 2.9, which has kustomize-controller 1.9 and helm-controller 1.6.
_NEWEST, _OLDEST = 9, 4
_BEHIND_FLUX = {KUSTOMIZATION: 0, HELM_RELEASE: 3}
#: Each Flux is built with the Go types of the Kubernetes that is this many minors ahead: 2.9 with 1.36.
_KUBERNETES_AHEAD = 27
#: A field of the spec that each version's CRD was the first to have, newest first.
_INTRODUCED = {
    KUSTOMIZATION: {
        9: ("postBuild", "substituteStrategy"),
        7: ("ignoreMissingComponents",),
        5: ("deletionPolicy",),
    },
    HELM_RELEASE: {9: ("postRenderStrategy",), 8: ("install", "serverSideApply"), 7: ("commonMetadata",)},
}
_SCHEMA = optional("Flux is taken to be 2.9, unless flux.version says otherwise")


@dataclass(frozen=True)
class Controllers:
    """The flags of kustomize-controller and helm-controller. The defaults are those of Flux 2.9."""

    #: Per consumer kind, whether it may use a source in another namespace. Absent: not known.
    cross_namespace: dict[GroupKind, bool]
    strict_substitution: bool = True
    override_managers: tuple[str, ...] = ()
    helm3_defaults: bool = False
    digest_tracking: bool = True
    #: Per consumer kind, the controller's own user where that is known, and its `--default-service-account`.
    users: dict[GroupKind, UserInfo] = field(default_factory=dict)
    default_accounts: dict[GroupKind, str] = field(default_factory=dict)
    #: The Kubernetes whose Go types kustomize-controller has. None: that of the cluster.
    go_types: KubeVersion | None = None

    def user_for(self, consumer: Obj) -> tuple[UserInfo | None, bool]:
        """As whom a consumer's objects are applied, and whether the controller impersonates that user."""
        kind = group_kind_of(consumer)
        if account := text(consumer, "spec", "serviceAccountName") or self.default_accounts.get(kind):
            return UserInfo.service_account(namespace_of(consumer), account), True
        return None if dig(consumer, "spec", "kubeConfig") else self.users.get(kind), False

    @classmethod
    def read(cls, state: State, settings: FluxSettings) -> "Controllers":
        reader = Reader(state)
        kustomize, helm = (
            _Flags(reader.get(Key(*DEPLOYMENT, settings.controller_namespace, name), purpose=_PURPOSE))
            for name in ("kustomize-controller", "helm-controller")
        )
        cross_namespace, users, default_accounts = {}, {}, {}
        for kind, flags in ((KUSTOMIZATION, kustomize), (HELM_RELEASE, helm)):
            if flags.known:
                users[kind] = UserInfo.service_account(settings.controller_namespace, flags.account)
                default_accounts[kind] = "".join(flags.values("default-service-account")[-1:])
            if settings.cross_namespace_refs is not None:
                cross_namespace[kind] = settings.cross_namespace_refs
            elif flags.known:
                cross_namespace[kind] = not flags.switch("no-cross-namespace-refs")
        kustomize_minor = _minor(KUSTOMIZATION, kustomize, reader, settings)
        return cls(
            cross_namespace,
            strict_substitution=kustomize.gate("StrictPostBuildSubstitutions", kustomize_minor >= 9),
            override_managers=tuple(kustomize.values("override-manager")),
            helm3_defaults=helm.gate("UseHelm3Defaults", _minor(HELM_RELEASE, helm, reader, settings) < 8),
            digest_tracking=not helm.gate("DisableChartDigestTracking", False),
            users=users,
            default_accounts=default_accounts,
            go_types=KubeVersion(1, kustomize_minor + _KUBERNETES_AHEAD) if state.complete else None,
        )


def _minor(kind: GroupKind, flags: "_Flags", reader: Reader, settings: FluxSettings) -> int:
    """The Flux of a kind's controller: by the setting, its image's tag, its label, or else its CRD."""
    if settings.version:
        return int(settings.version.split(".")[1])
    if tag := re.search(r":v?1\.(\d+)\.\d+", flags.image):
        return int(tag[1]) + _BEHIND_FLUX[kind]
    if label := re.match(r"v?2\.(\d+)\.", flags.label):
        return int(label[1])
    crd = reader.get(Key(*CRD, "", f"{resource_of(kind)}.{kind.group}"), purpose=_SCHEMA)
    stored = next((each for each in dig_maps(crd, "spec", "versions") if each.get("storage")), None)
    spec = dig_map(stored, "schema", "openAPIV3Schema", "properties", "spec")
    if not spec.get("properties"):
        return _NEWEST
    for minor, path in _INTRODUCED[kind].items():
        if dig(spec, *(step for name in path for step in ("properties", name))):
            return minor
    return _OLDEST


class _Flags:
    def __init__(self, deployment: Obj | None) -> None:
        container = dig_map(deployment, "spec", "template", "spec", "containers", 0)
        self.known = bool(container)
        self.account = text(deployment, "spec", "template", "spec", "serviceAccountName") or "default"
        self._line = " ".join(map(str, dig(container, "args") or ()))
        self.image = text(container, "image")
        self.label = text(labels_of(deployment or {}), "app.kubernetes.io/version")

    def values(self, name: str) -> list[str]:
        return re.findall(rf"--{name}[= ](\S+)", self._line)

    def switch(self, name: str) -> bool:
        given = re.findall(rf"--{name}(?:=(\S+))?(?!\S)", self._line)
        return bool(given) and (given[-1] or "true").lower() in _TRUE

    def gate(self, name: str, default: bool) -> bool:
        given = re.findall(rf"\b{name}=(\w+)", " ".join(self.values("feature-gates")))
        return given[-1].lower() in _TRUE if given else default
