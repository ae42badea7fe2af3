"""The admission plugins, in the order of `AllOrderedPlugins` in Kubernetes' pkg/kubeapiserver/options."""

from typing import TypeGuard

from presync.apiserver.admission.default_storage_class import DefaultStorageClass
from presync.apiserver.admission.limit_ranger import LimitRanger
from presync.apiserver.admission.namespace_lifecycle import NamespaceLifecycle
from presync.apiserver.admission.plugin import AdmissionState, Attributes, Denial, Plugin
from presync.apiserver.admission.pod_security.plugin import PodSecurity
from presync.apiserver.admission.policies import ValidatingPolicies
from presync.apiserver.admission.priority import Priority
from presync.apiserver.admission.quota.plugin import ResourceQuota
from presync.apiserver.admission.runtime_class import RuntimeClass
from presync.apiserver.admission.service_account import ServiceAccount
from presync.apiserver.admission.webhooks import Webhooks
from presync.model.findings import Unchecked
from presync.model.objects import dig

PLUGINS: tuple[type[Plugin], ...] = (
    NamespaceLifecycle,
    LimitRanger,
    ServiceAccount,
    PodSecurity,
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
        plugins = [plugin(state) for plugin in PLUGINS]
        self._for_any_kind = [each for each in plugins if each.handles is None]
        self._by_kind = {
            kind: [each for each in plugins if each.handles is None or kind in each.handles]
            for plugin in plugins
            for kind in plugin.handles or ()
        }
        self._webhooks = Webhooks(state)

    def mutate(self, request: Attributes) -> Attributes:
        for plugin in self._plugins(request):
            if (mutated := plugin.mutate(request)) is not request.object:
                request = request._replace(object=mutated)
        return request

    def validate(self, request: Attributes) -> list[Denial | Unchecked]:
        """Every plugin's answers, although the server stops at the first denial."""
        answers = [answer for plugin in self._plugins(request) for answer in plugin.validate(request)]
        return answers and [self._weighed(each, request) for each in answers]

    def _plugins(self, request: Attributes) -> list[Plugin]:
        return self._by_kind.get(request.key.group_kind, self._for_any_kind)

    def _weighed(self, answer: Denial | Unchecked, request: Attributes) -> Denial | Unchecked:
        if isinstance(answer, Denial) and answer.source and self.state.stand_ins(answer.source):
            advice = f"{answer.advice} The {answer.source.kind} has values that presync cannot know."
            return answer._replace(certain=False, advice=advice)
        return self.unless_mutated(answer, request) if _is_omission(answer, request) else answer

    def unless_mutated(self, denial: Denial, request: Attributes) -> Denial:
        """`denial`, in doubt if a webhook or a policy that presync cannot run alters the object first."""
        if not (mutator := next(self._webhooks.mutating(request), None)):
            return denial
        advice = f"{denial.advice} The {mutator} comes first, and may add what is missing."
        return denial._replace(certain=False, advice=advice)


def _is_omission(answer: Denial | Unchecked, request: Attributes) -> TypeGuard[Denial]:
    """Webhooks commonly fill in what a manifest leaves out, and seldom take back what it says."""
    if not isinstance(answer, Denial) or answer.warns_only or request.object is None:
        return False
    return answer.certain and dig(request.object, *answer.path) is None
