"""How the cluster's Flux controllers are configured, as far as it changes a render or an apply."""

import re
from dataclasses import dataclass, field

from presync.config.flux import FluxSettings
from presync.engines.flux.api import HELM_RELEASE, KUSTOMIZATION, text
from presync.model.kinds import DEPLOYMENT
from presync.model.objects import GroupKind, Key, Obj, dig, dig_map, group_kind_of, namespace_of
from presync.model.users import UserInfo
from presync.state.base import State
from presync.state.reader import Purpose, Reader

_PURPOSE = Purpose(cost="the default flags of Flux's controllers were assumed")
_TRUE = frozenset({"1", "t", "true"})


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
        return cls(
            cross_namespace,
            strict_substitution=kustomize.gate("StrictPostBuildSubstitutions", not kustomize.before(1, 9)),
            override_managers=tuple(kustomize.values("override-manager")),
            helm3_defaults=helm.gate("UseHelm3Defaults", helm.before(1, 5)),
            digest_tracking=not helm.gate("DisableChartDigestTracking", False),
            users=users,
            default_accounts=default_accounts,
        )


class _Flags:
    def __init__(self, deployment: Obj | None) -> None:
        container = dig_map(deployment, "spec", "template", "spec", "containers", 0)
        self.known = bool(container)
        self.account = text(deployment, "spec", "template", "spec", "serviceAccountName") or "default"
        self._line = " ".join(map(str, dig(container, "args") or ()))
        self._version = re.search(r":v(\d+)\.(\d+)\.", text(container, "image"))

    def values(self, name: str) -> list[str]:
        return re.findall(rf"--{name}[= ](\S+)", self._line)

    def switch(self, name: str) -> bool:
        given = re.findall(rf"--{name}(?:=(\S+))?(?!\S)", self._line)
        return bool(given) and (given[-1] or "true").lower() in _TRUE

    def gate(self, name: str, default: bool) -> bool:
        given = re.findall(rf"\b{name}=(\w+)", " ".join(self.values("feature-gates")))
        return given[-1].lower() in _TRUE if given else default

    def before(self, major: int, minor: int) -> bool:
        return bool(self._version and (int(self._version[1]), int(self._version[2])) < (major, minor))
