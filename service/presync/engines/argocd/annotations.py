"""What an object's annotations tell Argo CD: whether it is a hook, and how to sync it."""

from presync.model.objects import Obj, annotations_of

HOOK = "argocd.argoproj.io/hook"
HOOK_DELETE_POLICY = "argocd.argoproj.io/hook-delete-policy"
SYNC_OPTIONS = "argocd.argoproj.io/sync-options"

_HELM_HOOK = "helm.sh/hook"
_HELM_DELETE_POLICY = "helm.sh/hook-delete-policy"

_IN_A_SYNC = {"PreSync", "Sync", "PostSync"}
_HOOK_TYPES = _IN_A_SYNC | {"SyncFail", "Skip", "PreDelete", "PostDelete"}
_HELM_IN_A_SYNC = {"pre-install", "pre-upgrade", "post-install", "post-upgrade"}


def sync_options(obj: Obj | None) -> list[str]:
    return _words(obj, SYNC_OPTIONS) if obj else []


def is_hook(obj: Obj) -> bool:
    """Also true for `Skip` and for Helm's tests, which are never applied."""
    annotations = annotations_of(obj)
    return HOOK in annotations or annotations.get(_HELM_HOOK, "crd-install") != "crd-install"


def runs_in_a_sync(hook: Obj) -> bool:
    """Whether a sync that goes well creates this hook. A valid type of Argo CD's wins over Helm's."""
    if types := _HOOK_TYPES.intersection(_words(hook, HOOK)):
        return bool(types & _IN_A_SYNC)
    return not _HELM_IN_A_SYNC.isdisjoint(_words(hook, _HELM_HOOK))


def is_deleted_first(hook: Obj) -> bool:
    """`BeforeHookCreation` is the default only where no policy is given."""
    own, helms = _words(hook, HOOK_DELETE_POLICY), _words(hook, _HELM_DELETE_POLICY)
    if "BeforeHookCreation" in own or "before-hook-creation" in helms:
        return True
    return not ({"HookSucceeded", "HookFailed"} & set(own) or {"hook-succeeded", "hook-failed"} & set(helms))


def _words(obj: Obj, annotation: str) -> list[str]:
    text = annotations_of(obj).get(annotation)
    return [word.strip() for word in text.split(",")] if isinstance(text, str) else []
