"""Hooks, as Helm's and Argo CD's annotations declare them."""

from dataclasses import dataclass

from presync.model.markers import words
from presync.model.objects import Obj, annotations_of

ARGOCD_HOOK = "argocd.argoproj.io/hook"
ARGOCD_DELETE_POLICY = "argocd.argoproj.io/hook-delete-policy"

_HELM_HOOK = "helm.sh/hook"
_HELM_DELETE_POLICY = "helm.sh/hook-delete-policy"
_ARGOCD_EVENTS = {
    "PreSync": "pre-upgrade",
    "Sync": "pre-upgrade",
    "PostSync": "post-upgrade",
    "PreDelete": "pre-delete",
    "PostDelete": "post-delete",
    "SyncFail": "SyncFail",
    "Skip": "Skip",
}
_ARGOCD_POLICIES = {
    "BeforeHookCreation": "before-hook-creation",
    "HookSucceeded": "hook-succeeded",
    "HookFailed": "hook-failed",
}

ON_INSTALL = frozenset({"pre-install", "post-install"})
ON_UPGRADE = frozenset({"pre-upgrade", "post-upgrade"})


@dataclass(frozen=True, slots=True)
class Hook:
    """A hook's events and delete policies, in Helm's words."""

    events: frozenset[str]
    policies: frozenset[str]

    @property
    def is_test(self) -> bool:
        return bool(self.events & {"test", "test-success"})

    @property
    def runs_in_a_sync(self) -> bool:
        """Whether an Argo CD sync that goes well creates it. Argo CD cannot tell installs from upgrades."""
        return bool(self.events & (ON_INSTALL | ON_UPGRADE))

    @property
    def deleted_first(self) -> bool:
        return not self.policies or "before-hook-creation" in self.policies

    @property
    def stays(self) -> bool:
        """Whether the object is still there after a sync that went well."""
        return "hook-succeeded" not in self.policies


def helm_hook(obj: Obj) -> Hook | None:
    """As `manifestFile.sort` in Helm's pkg/release/v1/util, which ignores case."""
    if _HELM_HOOK not in annotations_of(obj):
        return None
    events, policies = words(obj, _HELM_HOOK), words(obj, _HELM_DELETE_POLICY)
    return Hook(frozenset(map(str.lower, events)), frozenset(map(str.lower, policies)))


def argocd_hook(obj: Obj) -> Hook | None:
    """As `IsHook`, `Types` and `DeletePolicies` in gitops-engine's pkg/sync/hook.

    A valid type of Argo CD's wins over Helm's. `Skip` and Helm's tests are hooks that no sync runs.
    """
    annotations = annotations_of(obj)
    if ARGOCD_HOOK not in annotations and annotations.get(_HELM_HOOK, "crd-install") == "crd-install":
        return None
    types = {_ARGOCD_EVENTS[word] for word in words(obj, ARGOCD_HOOK) if word in _ARGOCD_EVENTS}
    policies = {_ARGOCD_POLICIES.get(word) for word in words(obj, ARGOCD_DELETE_POLICY)}
    policies.update(words(obj, _HELM_DELETE_POLICY))
    known = frozenset(policy for policy in _ARGOCD_POLICIES.values() if policy in policies)
    return Hook(frozenset(types or words(obj, _HELM_HOOK)), known)
