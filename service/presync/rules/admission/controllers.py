"""What admission and validation make of the Pods and claims that controllers create."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from presync.apiserver.admission import limit_ranger
from presync.apiserver.admission.chain import Chain
from presync.apiserver.admission.plugin import AdmissionState, Attributes, Denial
from presync.apiserver.server import ApiServer
from presync.model import kinds
from presync.model.apply import ApplyRequest, Method, Refusal
from presync.model.findings import Unchecked
from presync.model.objects import Obj, dig, key_of, namespace_of
from presync.model.paths import Path, replaced, spell
from presync.model.workloads import pod_template_path
from presync.plan.plan import Plan
from presync.plan.pods import claims_of, controller_user, pod_of

_MANAGER = "kube-controller-manager"
#: Where a controller takes each of these fields of a Pod from.
_ORIGINS: dict[Path, Path] = {
    ("metadata", "name"): ("metadata", "name"),
    ("metadata", "labels", "controller-revision-hash"): ("metadata", "name"),
    ("metadata", "labels", "statefulset.kubernetes.io/pod-name"): ("metadata", "name"),
    ("spec", "hostname"): ("metadata", "name"),
    ("spec", "subdomain"): ("spec", "serviceName"),
}


class Creation(NamedTuple):
    """One object that a controller creates, and the server's answer. Paths are those of the workload."""

    #: As the mutating plugins leave it.
    object: Obj
    denials: list[Denial]
    unchecked: list[Unchecked]


class Controllers:
    """Sends what controllers would send, to the server as it is in one state."""

    def __init__(self, plan: Plan, state: AdmissionState) -> None:
        self.state = state
        self._chain = Chain(state)
        self._server = plan.derived(_server)

    def pod(self, workload: Obj, unknown: tuple[Path, ...] = ()) -> Creation | None:
        pod, template = pod_of(workload), pod_template_path(workload)
        if pod is None or template is None:
            return None
        origins = _ORIGINS if workload["kind"] == kinds.STATEFUL_SET.kind else {}
        creation = self._create(workload, pod, _within(template, unknown))
        denials = [
            each._replace(path=origins.get(each.path, (*template, *each.path))) for each in creation.denials
        ]
        return creation._replace(denials=denials)

    def claims(self, stateful_set: Obj, ordinal: int, unknown: tuple[Path, ...] = ()) -> Iterator[Creation]:
        for index, claim in enumerate(claims_of(stateful_set, ordinal)):
            template: Path = ("spec", "volumeClaimTemplates", index)
            creation = self._create(stateful_set, claim, _within(template, unknown))
            denials = [each._replace(path=(*template, *each.path)) for each in creation.denials]
            yield creation._replace(denials=denials)

    def _create(self, workload: Obj, obj: Obj, unknown: tuple[Path, ...]) -> Creation:
        resource = self.state.catalog.exact(obj["apiVersion"], obj["kind"])
        if resource is None:
            return Creation(obj, [], [])
        decoded, user = self._server.decoded(obj), controller_user(workload)
        request = self._chain.mutate(
            Attributes("CREATE", resource, key_of(obj), decoded, None, user, unknown)
        )
        mutated = request.object or decoded
        prediction = self._server.apply(ApplyRequest(mutated, Method.REPLACE, _MANAGER), None)
        if prediction.refusals:
            return Creation(
                mutated, [self._invalid(each, decoded, mutated) for each in prediction.refusals], []
            )
        prepared = prediction.object
        if obj["kind"] == kinds.POD.kind and dig(mutated, "spec", "priority") is None:
            prepared = replaced(prepared, ("spec", "priority"), None)
        answers = self._chain.validate(replace(request, object=prepared))
        denials = [each for each in answers if isinstance(each, Denial)]
        return Creation(prepared, denials, [each for each in answers if isinstance(each, Unchecked)])

    def _invalid(self, refusal: Refusal, decoded: Obj, mutated: Obj) -> Denial:
        detail = f"{spell(refusal.path)} is invalid, as {refusal.detail}"
        denial = Denial("the API server", detail, "Correct the field that it comes from.", refusal.path)
        if "resources" not in refusal.path:
            return denial
        resources = refusal.path[: refusal.path.index("resources") + 1]
        if dig(decoded, *resources) == dig(mutated, *resources):
            return denial
        ranges = self.state.find(kinds.LIMIT_RANGE, namespace_of(mutated), limit_ranger.PURPOSE)
        return denial._replace(
            detail=limit_ranger.after_defaults(detail, ranges),
            advice="Set both the request and the limit, so that no default applies.",
            certain=not limit_ranger.defaults_clash(ranges),
        )


def _server(plan: Plan) -> ApiServer:
    return ApiServer(plan.reader, {})


def _within(template: Path, unknown: tuple[Path, ...]) -> tuple[Path, ...]:
    return tuple(path[len(template) :] for path in unknown if path[: len(template)] == template[: len(path)])
