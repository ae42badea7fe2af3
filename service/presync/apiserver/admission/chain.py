"""The admission plugins, in the order of `AllOrderedPlugins` in Kubernetes' pkg/kubeapiserver/options."""

from dataclasses import replace

from presync.apiserver.admission.default_storage_class import DefaultStorageClass
from presync.apiserver.admission.limit_ranger import LimitRanger
from presync.apiserver.admission.namespace_lifecycle import NamespaceLifecycle
from presync.apiserver.admission.plugin import AdmissionState, Attributes, Denial, Plugin
from presync.apiserver.admission.policies import ValidatingPolicies
from presync.apiserver.admission.priority import Priority
from presync.apiserver.admission.quota.plugin import ResourceQuota
from presync.apiserver.admission.runtime_class import RuntimeClass
from presync.apiserver.admission.service_account import ServiceAccount
from presync.model.findings import Unchecked

PLUGINS: tuple[type[Plugin], ...] = (
    NamespaceLifecycle,
    LimitRanger,
    ServiceAccount,
    # Pod Security goes here.
    Priority,
    DefaultStorageClass,
    RuntimeClass,
    ValidatingPolicies,
    ResourceQuota,
)


class Chain:
    """Every plugin over one state. The server mutates an object, validates it, and then asks `validate`."""

    def __init__(self, state: AdmissionState) -> None:
        self.state = state
        self._plugins = [plugin(state) for plugin in PLUGINS]

    def mutate(self, request: Attributes) -> Attributes:
        for plugin in self._plugins:
            if (mutated := plugin.mutate(request)) is not request.object:
                request = replace(request, object=mutated)
        return request

    def validate(self, request: Attributes) -> list[Denial | Unchecked]:
        """Every plugin's answers, although the server stops at the first denial."""
        return [answer for plugin in self._plugins for answer in plugin.validate(request)]
