"""What admission and validation make of the Pods and claims that controllers create."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from presync.apiserver.admission import limit_ranger, policy_bindings
from presync.apiserver.admission.chain import Chain
from presync.apiserver.admission.plugin import AdmissionState, Attributes, Denial
from presync.apiserver.admission.quota import plugin as quota
from presync.apiserver.server import ApiServer
from presync.model import kinds
from presync.model.apply import ApplyRequest, Method, Refusal
from presync.model.findings import Unchecked
from presync.model.objects import Obj, dig, dig_map, dig_maps, key_of, namespace_of
from presync.model.paths import Path, differences, overlaps, replaced, spell
from presync.model.workloads import pod_spec, pod_template, pod_template_path
from presync.plan.plan import Plan
from presync.plan.pods import EPHEMERAL_USER, claims_of, controller_user, ephemeral_claim, pod_of

_MANAGER = "kube-controller-manager"
_REVISION: Path = ("metadata", "labels", "controller-revision-hash")
_LONGEST_LABEL = 63
#: Where a controller takes each of these fields of a Pod from.
_ORIGINS: dict[Path, Path] = {
    ("metadata", "name"): ("metadata", "name"),
    _REVISION: ("metadata", "name"),
    ("metadata", "labels", "statefulset.kubernetes.io/pod-name"): ("metadata", "name"),
    ("spec", "hostname"): ("metadata", "name"),
    ("spec", "subdomain"): ("spec", "serviceName"),
}


class Creation(NamedTuple):
    """One object that a controller creates, and the server's answer. Paths are those of the workload."""

    #: As the mutating plugins leave it.
    object: Obj
    #: Nobody reads what the server only warns a controller about, so that is left out.
    refusals: list[Denial]
    unchecked: list[Unchecked]


class Controllers:
    """Sends what controllers would send, to the server as it is in one state."""

    def __init__(self, plan: Plan, state: AdmissionState) -> None:
        self.state = state
        self._chain = Chain(state)
        self._server = plan.derived(_server)
        self._pods: dict[object, tuple[Creation | None, Obj, Obj | None]] = {}

    def pod(self, workload: Obj, unknown: tuple[Path, ...] = (), live: Obj | None = None) -> Creation | None:
        """`live` is the workload as it is now, whose Pods show that this one is valid if it is like them."""
        asked = (id(workload), unknown, id(live))
        if asked not in self._pods:
            # The objects are kept with the answer, so that no other can come to have their ids.
            self._pods[asked] = self._pod(workload, unknown, live), workload, live
        return self._pods[asked][0]

    def _pod(self, workload: Obj, unknown: tuple[Path, ...], live: Obj | None) -> Creation | None:
        pod, template = pod_of(workload), pod_template_path(workload)
        if pod is None or template is None:
            return None
        namespace = namespace_of(workload)
        is_limited = bool(self.state.find(kinds.LIMIT_RANGE, namespace, limit_ranger.PURPOSE))
        # The server has given the template of a built-in kind all but a Pod's own defaults.
        is_plain = not is_limited and workload["kind"] != kinds.ROLLOUT.kind
        request = self._request(workload, pod if is_plain else self._server.decoded(pod), template, unknown)
        if request is None:
            return None
        if is_plain and live and _only_images_change(live, workload) and not self._reads_defaults(namespace):
            creation = self._validated(self._chain.mutate(request))
        else:
            creation = self._create(request)
        origins = _ORIGINS if workload["kind"] == kinds.STATEFUL_SET.kind else {}
        return _moved(creation, lambda path: origins.get(path, (*template, *path)))

    def claims(self, stateful_set: Obj, ordinal: int, unknown: tuple[Path, ...] = ()) -> Iterator[Creation]:
        for index, claim in enumerate(claims_of(stateful_set, ordinal)):
            template: Path = ("spec", "volumeClaimTemplates", index)
            request = self._request(stateful_set, self._server.decoded(claim), template, unknown)
            creation = self._create(request) if request else Creation(claim, [], [])
            yield _moved(creation, template.__add__)

    def ephemeral_claims(
        self, workload: Obj, live: Obj | None, unknown: tuple[Path, ...]
    ) -> Iterator[Creation]:
        """The claims of those of its ephemeral volumes that are new or changed."""
        volumes = dig_maps(pod_spec(workload), "volumes")
        if not any("ephemeral" in each for each in volumes) or not (pod := pod_of(workload)):
            return
        for index, volume in enumerate(volumes):
            if (claim := ephemeral_claim(pod, volume)) and volume not in dig_maps(
                pod_spec(live) if live else {}, "volumes"
            ):
                template = (
                    *(pod_template_path(workload) or ()),
                    "spec",
                    "volumes",
                    index,
                    "ephemeral",
                    "volumeClaimTemplate",
                )
                if request := self._request(workload, self._server.decoded(claim), template, unknown):
                    yield _moved(self._create(request._replace(user=EPHEMERAL_USER)), template.__add__)

    def _request(self, workload: Obj, obj: Obj, at: Path, unknown: tuple[Path, ...]) -> Attributes | None:
        resource = self.state.catalog.exact(obj["apiVersion"], obj["kind"])
        within = unknown and tuple(path[len(at) :] for path in unknown if overlaps(path, at))
        user = controller_user(workload)
        return Attributes("CREATE", resource, key_of(obj), obj, None, user, within) if resource else None

    def _reads_defaults(self, namespace: str) -> bool:
        """Whether a plugin will look at what only the full create fills in, such as requests from limits."""
        has_quota = self.state.find(kinds.QUOTA, namespace, quota.PURPOSE)
        return bool(has_quota or self.state.find(policy_bindings.BINDINGS, "", policy_bindings.PURPOSE))

    def _create(self, request: Attributes) -> Creation:
        sent, request = request.object or {}, self._chain.mutate(request)
        mutated = request.object or sent
        prediction = self._server.apply(ApplyRequest(mutated, Method.REPLACE, _MANAGER), None)
        if prediction.refusals:
            return Creation(mutated, [self._invalid(each, sent, request) for each in prediction.refusals], [])
        prepared = prediction.object
        if dig(mutated, "spec", "priority") is None:
            prepared = replaced(prepared, ("spec", "priority"), None)
        return self._validated(request._replace(object=prepared))

    def _validated(self, request: Attributes) -> Creation:
        answers = self._chain.validate(request)
        refusals = [each for each in answers if isinstance(each, Denial) and not each.warns_only]
        unchecked = [each for each in answers if isinstance(each, Unchecked)]
        return Creation(request.object or {}, refusals, unchecked)

    def _invalid(self, refusal: Refusal, decoded: Obj, request: Attributes) -> Denial:
        detail = f"{spell(refusal.path)} is invalid, as {refusal.detail}"
        denial = Denial("the API server", detail, "Correct the field that it comes from.", refusal.path)
        if refusal.path == _REVISION and len(dig(decoded, *_REVISION)) == _LONGEST_LABEL + 1:
            # One hash in four is a character shorter than the stand-in.
            return denial._replace(certain=False)
        if "volumeMounts" in refusal.path:
            return self._chain.unless_mutated(denial, request)
        if "resources" not in refusal.path:
            return denial
        resources = refusal.path[: refusal.path.index("resources") + 1]
        if dig(decoded, *resources) == dig(request.object, *resources):
            return denial
        ranges = self.state.find(kinds.LIMIT_RANGE, request.key.namespace, limit_ranger.PURPOSE)
        return denial._replace(
            detail=limit_ranger.after_defaults(detail, ranges),
            advice="Set both the request and the limit, so that no default applies.",
            certain=not limit_ranger.defaults_clash(ranges),
        )


def _server(plan: Plan) -> ApiServer:
    return ApiServer(plan.reader, {})


def _moved(creation: Creation, origin: Callable[[Path], Path]) -> Creation:
    if not creation.refusals:
        return creation
    return creation._replace(refusals=[each._replace(path=origin(each.path)) for each in creation.refusals])


def _only_images_change(live: Obj, workload: Obj) -> bool:
    """And nothing suggests that the live template's Pods are refused."""
    status = dig_map(live, "status")
    changes = list(differences(pod_template(live), pod_template(workload)))
    has_pods = status.get("replicas") or status.get("currentNumberScheduled")
    return bool(has_pods or (changes and "observedGeneration" not in status)) and all(
        path[-1:] == ("image",) and isinstance(image, str) and image and image == image.strip()
        for path, _, image in changes
    )
