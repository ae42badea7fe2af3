"""Hooks, as Helm's and Argo CD's annotations declare them."""

from dataclasses import dataclass

from presync.model.objects import Obj, annotations_of

_ARGOCD_EVENTS = {"PreSync": "pre-upgrade", "Sync": "pre-upgrade", "PostSync": "post-upgrade"}
_ARGOCD_POLICIES = {"BeforeHookCreation": "before-hook-creation", "HookSucceeded": "hook-succeeded"}

ON_INSTALL = frozenset({"pre-install", "post-install"})
ON_UPGRADE = frozenset({"pre-upgrade", "post-upgrade"})


@dataclass(frozen=True, slots=True)
class Hook:
    """Events and delete policies, in Helm's words."""

    events: frozenset[str]
    policies: frozenset[str]

    @property
    def is_test(self) -> bool:
        return bool(self.events & {"test", "test-success"})

    @property
    def deleted_first(self) -> bool:
        return not self.policies or "before-hook-creation" in self.policies

    @property
    def stays(self) -> bool:
        """Whether the object is still there after a sync that went well."""
        return "hook-succeeded" not in self.policies


def helm_hook(obj: Obj) -> Hook | None:
    if "helm.sh/hook" not in annotations_of(obj):
        return None
    events, policies = _words(obj, "helm.sh/hook"), _words(obj, "helm.sh/hook-delete-policy")
    return Hook(frozenset(map(str.lower, events)), frozenset(map(str.lower, policies)))


def any_hook(obj: Obj) -> Hook | None:
    """Argo CD's annotation wins over Helm's, as it does in Argo CD."""
    if not (events := _words(obj, "argocd.argoproj.io/hook")):
        return helm_hook(obj)
    policies = _words(obj, "argocd.argoproj.io/hook-delete-policy") + _words(
        obj, "helm.sh/hook-delete-policy"
    )
    return Hook(
        frozenset(_ARGOCD_EVENTS.get(event, event) for event in events),
        frozenset(_ARGOCD_POLICIES.get(policy, policy) for policy in policies),
    )


def _words(obj: Obj, annotation: str) -> list[str]:
    return [
        word.strip() for word in str(annotations_of(obj).get(annotation) or "").split(",") if word.strip()
    ]
