"""Released names that presync itself no longer calls. `_released.MOVED` leads here."""

import os
from collections.abc import Mapping
from typing import Any

from presync.apiserver.server import ApiServer
from presync.config.render import RenderSettings
from presync.engines.argocd.sources.build import expand_variables
from presync.engines.flux.api import HELM_RELEASE, KUSTOMIZE_MANAGER, applied_by, is_prunable
from presync.engines.options import ApplyMode, ApplyOptions
from presync.lazy import cached_property
from presync.model import kinds
from presync.model.apply import ApplyRequest, Method
from presync.model.catalog import Catalog
from presync.model.hooks import argocd_hook
from presync.model.kinds import CRD
from presync.model.objects import GroupKind, Key, Obj, key_of, labels_of
from presync.plan.applier import Applier
from presync.state.base import ForwardingState, Query, State
from presync.state.reader import Reader


def expand(text: str) -> str:
    return expand_variables(text, os.environ)


def is_hook(obj: Obj) -> bool:
    return argocd_hook(obj) is not None


def runs_in_a_sync(hook: Obj) -> bool:
    parsed = argocd_hook(hook)
    return parsed is not None and parsed.runs_in_a_sync


def is_deleted_first(hook: Obj) -> bool:
    parsed = argocd_hook(hook)
    return parsed is None or parsed.deleted_first


def applier_for(
    mode: ApplyMode, *, app: str, namespace: str, settings: RenderSettings, **options: Any
) -> Applier:
    return ApplyOptions(apply_mode=mode, **options).applier(app, namespace, settings)


#: What one consumer may bring for another: its APIs and namespaces, and all that admission consults.
FOUNDATIONS = (
    kinds.CRD,
    kinds.NAMESPACE,
    kinds.SERVICE_ACCOUNT,
    kinds.ROLE,
    kinds.ROLE_BINDING,
    kinds.CLUSTER_ROLE,
    kinds.CLUSTER_ROLE_BINDING,
    kinds.PRIORITY_CLASS,
    kinds.STORAGE_CLASS,
    kinds.LIMIT_RANGE,
    kinds.QUOTA,
    kinds.RUNTIME_CLASS,
    GroupKind("admissionregistration.k8s.io", "ValidatingAdmissionPolicy"),
    GroupKind("admissionregistration.k8s.io", "ValidatingAdmissionPolicyBinding"),
)


class RevisionOverlay(ForwardingState):
    """A destination with other consumers' `FOUNDATIONS` in it, and without what they prune.

    With `certain` false, others may bring more than presync can see, so absence is no fact.
    """

    def __init__(
        self, state: State, brought: Mapping[Key, Obj], dropped: Mapping[Key, Key], certain: bool
    ) -> None:
        super().__init__(state)
        self._brought = brought
        #: Objects that another consumer no longer renders, each with that consumer.
        self._dropped = dropped
        self._certain = certain
        self._predicted: dict[Key, Obj] = {}

    @property
    def catalog(self) -> Catalog:
        return self._catalog

    @cached_property
    def _catalog(self) -> Catalog:
        return self.inner.catalog.with_crds(
            obj for key, obj in self._brought.items() if key.group_kind == CRD
        )

    @property
    def complete(self) -> bool:
        return self._certain and self.inner.complete

    def find(self, query: Query) -> list[Obj]:
        found = self.inner.find(query)
        if self._dropped:
            found = [obj for obj in found if not self._is_pruned(obj)]
        if query.kind not in FOUNDATIONS or query.labels:
            return found
        objects = {key_of(obj): obj for obj in found}
        for key, obj in self._brought.items():
            if (
                key.group_kind == query.kind
                and query.name in ("", key.name)
                and query.namespace in ("", key.namespace)
            ):
                objects[key] = self._stored(key, obj, objects.get(key))
        return list(objects.values())

    def _stored(self, key: Key, obj: Obj, live: Obj | None) -> Obj:
        """What another consumer's manifest comes to. The live object knows more, such as being deleted."""
        if key.group_kind == CRD:
            return obj
        if key not in self._predicted:
            manager = "helm-controller" if applied_by(obj, HELM_RELEASE) else KUSTOMIZE_MANAGER
            # The Namespace that a release creates is only a name, and changes nothing that is there.
            is_bare = obj.keys() <= {"apiVersion", "kind", "metadata"} and not labels_of(obj)
            request = ApplyRequest(obj, Method.SERVER, manager, via_kubectl=False)
            self._predicted[key] = live if live and is_bare else self._server.apply(request, live).object
        return self._predicted[key]

    @cached_property
    def _server(self) -> ApiServer:
        return ApiServer(Reader(self.inner), {})

    def _is_pruned(self, obj: Obj) -> bool:
        consumer = self._dropped.get(key_of(obj))
        return consumer is not None and is_prunable(obj, consumer)
