"""Namespaces. See `namespaceStrategy` in pkg/registry/core/namespace."""

from presync.apiserver.write import KindRules, Write
from presync.model import kinds


def _prepare_namespace(write: Write) -> None:
    write.put(("spec",), write.old.get("spec", {"finalizers": ["kubernetes"]}))


RULES = {kinds.NAMESPACE: KindRules(prepare=_prepare_namespace)}
