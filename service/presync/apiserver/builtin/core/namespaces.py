"""Namespaces. See `namespaceStrategy` in pkg/registry/core/namespace."""

from presync.apiserver.builtin import checks
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.write import KindRules, Write
from presync.model import kinds

_OWN_FINALIZER = "kubernetes"
_STANDARD_FINALIZERS = (_OWN_FINALIZER, "orphan", "foregroundDeletion")


def _prepare_namespace(write: Write) -> Refusals:
    if write.old:
        write.put(("spec",), write.old.get("spec", {"finalizers": [_OWN_FINALIZER]}))
        return
    finalizers = write.new["spec"].get("finalizers", [])
    for index, name in enumerate(finalizers):
        if name not in _STANDARD_FINALIZERS and not ("/" in name and checks.QUALIFIED_NAME.allows(name)):
            detail = "it must be kubernetes, or a name with a domain such as example.com/cleanup"
            yield invalid(("spec", "finalizers", index), detail, name)
    if _OWN_FINALIZER not in finalizers:
        write.put(("spec", "finalizers"), [*finalizers, _OWN_FINALIZER])


RULES = {kinds.NAMESPACE: KindRules(prepare=_prepare_namespace)}
