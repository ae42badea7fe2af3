"""The Jobs, operators and annotations of an app that may make an object which no manifest holds."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from presync.lazy import cached_property
from presync.model import kinds
from presync.model.apply import Role
from presync.model.objects import GroupKind, Key, Obj, annotations_of, dig, dig_maps, labels_of
from presync.model.workloads import containers, is_over, pod_spec, pod_template
from presync.plan.plan import Action, Plan, Step
from presync.remedy.kubectl import is_custom
from presync.rules.references import producers
from presync.rules.references.consumers import Consumer
from presync.rules.references.needs import Form, Need, needs_of
from presync.rules.references.order import RUN_ONCE, SyncOrder

_INGRESS = GroupKind("networking.k8s.io", "Ingress")
#: Groups whose objects configure routing, scaling or monitoring, and make nothing that other Pods use.
_INERT = re.compile(
    r"(^|\.)(istio\.io|keda\.sh|traefik\.io|containo\.us|cilium\.io|monitoring\.coreos\.com|konghq\.com)$"
    r"|^(cert-manager\.io|cloud\.google\.com|networking\.gke\.io|route\.openshift\.io)$"
)
#: In the key of a label or annotation by which an object asks a controller to fill it.
_FILLED = re.compile(r"inject-|/replicate-from$|/reflects$|^secret-generator\.")
_WORD = re.compile(r"[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?")


class Maker(NamedTuple):
    step: Step
    #: Whether it names the object, and does not merely have the means to make it.
    names_it: bool


class Makers:
    """One for each plan. It goes by the app's manifests, and reads nothing."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._order = plan.derived(SyncOrder)
        self._words: dict[Key, set[str]] = {}

    def of(self, need: Need, consumer: Consumer) -> Maker | None:
        """The likeliest one that the engine does not hold back until `consumer` has started."""
        found = [*self._annotated(need), *self._operated(need.source), *self._running(need, consumer)]
        in_time = [
            each for each in found if not (consumer.step and self._order.waits_for(consumer.step, each.step))
        ]
        return max(in_time, key=lambda each: each.names_it, default=None)

    def _annotated(self, need: Need) -> Iterator[Maker]:
        source = need.source
        step = self._plan.by_key.get(source)
        obj = step.predicted if step else None
        if step and obj and any(map(_FILLED.search, [*annotations_of(obj), *labels_of(obj)])):
            yield Maker(step, names_it=True)
        yield from (Maker(step, names_it=True) for step in self._certified.get(source, ()))

    @cached_property
    def _certified(self) -> dict[Key, list[Step]]:
        """The Services and Ingresses that ask for a certificate, by its Secret."""
        found: dict[Key, list[Step]] = {}
        for step in self._plan.of_kind(kinds.SERVICE, _INGRESS):
            for name in _certificates(step.predicted or {}):
                found.setdefault(Key(*kinds.SECRET, step.key.namespace, str(name)), []).append(step)
        return found

    def _operated(self, source: Key) -> Iterator[Maker]:
        """Operators name what they make after their resource, or as it says."""
        for step in self._custom:
            if step.key.namespace not in ("", source.namespace) and not _is_app(step.key):
                continue
            is_namesake = f"-{step.key.name.replace('.', '-')}-" in f"-{source.name.replace('.', '-')}-"
            is_named = is_namesake or source.name in self._words_of(step)
            if step.action is Action.CREATE or (is_named and step.action is not Action.LEAVE):
                yield Maker(step, is_named)
            elif is_named and not dig(step.live, "status"):
                yield Maker(step, names_it=False)

    def _running(self, need: Need, consumer: Consumer) -> Iterator[Maker]:
        source = need.source
        for step in self._active:
            spec = pod_spec(step.predicted or {})
            # An init container can make what a later container's variables need, but no volume.
            if step is consumer.step and not (need.form is Form.VARIABLE and spec.get("initContainers")):
                continue
            rules = self._rules(step, source)
            if not any(_lists(rule, "verbs", "create", "update", "patch") for rule in rules):
                continue
            if source.name in self._names(step, rules):
                yield Maker(step, names_it=True)
            elif not self._names(step, rules) & self._unrendered(source.group_kind):
                yield Maker(step, names_it=False)

    def _names(self, step: Step, rules: list[Obj]) -> set[str]:
        return self._words_of(step).union(*(_words(rule.get("resourceNames")) for rule in rules))

    def _unrendered(self, kind: GroupKind) -> set[str]:
        """A workload that names one of these is taken to make that one alone."""
        return {key.name for key in self._wanted if key.group_kind == kind and key not in self._plan.by_key}

    @cached_property
    def _wanted(self) -> set[Key]:
        workloads = (step.predicted for step in self._plan.of_kind(*kinds.WORKLOADS))
        return {need.source for obj in workloads if obj for need in needs_of(obj)}

    @cached_property
    def _custom(self) -> list[Step]:
        return [
            step
            for step in self._plan.steps
            if step.predicted
            and is_custom(step.key)
            and step.key.group_kind not in (*producers.KINDS, kinds.ROLLOUT)
            and not _INERT.search(step.key.group)
        ]

    @cached_property
    def _active(self) -> list[Step]:
        """The workloads with rights that run something new: had the others made it, it would be there."""
        return [
            step
            for step in self._plan.of_kind(*kinds.WORKLOADS)
            if step.predicted
            and step.role is not Role.TEST
            and self._grants.get(_account(step))
            and _runs_anew(step, step.predicted)
        ]

    def _rules(self, workload: Step, source: Key) -> list[Obj]:
        """What the app's own roles let its account do to objects like `source`."""
        plural = f"{source.kind.lower()}s"
        return [
            rule
            for namespace, rule in self._grants.get(_account(workload), ())
            if namespace in ("", source.namespace) and _lists(rule, "resources", plural)
        ]

    @cached_property
    def _grants(self) -> dict[tuple[str, str], list[tuple[str, Obj]]]:
        """Each account's rules, with the namespace in which they hold."""
        grants: dict[tuple[str, str], list[tuple[str, Obj]]] = {}
        for binding in self._plan.of_kind(kinds.ROLE_BINDING, kinds.CLUSTER_ROLE_BINDING):
            namespace = binding.key.namespace
            rules = [(namespace, rule) for rule in self._bound_rules(binding)]
            for subject in dig_maps(binding.predicted, "subjects"):
                account = (str(subject.get("namespace") or namespace), str(subject.get("name")))
                grants.setdefault(account, []).extend(rules)
        return grants

    def _bound_rules(self, binding: Step) -> list[Obj]:
        kind, name = (str(dig(binding.predicted, "roleRef", field)) for field in ("kind", "name"))
        namespace = binding.key.namespace if kind == kinds.ROLE.kind else ""
        if role := self._plan.by_key.get(Key(kinds.ROLE.group, kind, namespace, name)):
            return dig_maps(role.predicted, "rules")
        return [{"resources": ["*"], "verbs": ["*"]}] if name in ("cluster-admin", "admin", "edit") else []

    def _words_of(self, step: Step) -> set[str]:
        """What a custom resource's spec mentions, or a workload's commands, variables and scripts."""
        if step.key not in self._words:
            obj = step.predicted or {}
            texts: list[Any] = [obj.get("spec")]
            if step.key.group_kind in kinds.WORKLOADS:
                mounted = (self._plan.by_key.get(need.source) for need in needs_of(obj))
                texts = [dig(each.predicted, "data") for each in mounted if each]
                for container in containers(obj):
                    values = [variable.get("value") for variable in dig_maps(container, "env")]
                    texts += [container.get("command"), container.get("args"), values]
            self._words[step.key] = _words(texts)
        return self._words[step.key]


def _account(workload: Step) -> tuple[str, str]:
    name = pod_spec(workload.predicted or {}).get("serviceAccountName")
    return workload.key.namespace, str(name or "default")


def _runs_anew(step: Step, predicted: Obj) -> bool:
    if step.live is None or step.action is Action.RECREATE:
        return True
    if step.key.group_kind in (*RUN_ONCE, kinds.CRON_JOB):
        return not is_over(step.live)
    return pod_template(step.live) != pod_template(predicted)


def _is_app(key: Key) -> bool:
    return key.group == "argoproj.io" or key.group.endswith(".toolkit.fluxcd.io")


def _certificates(obj: Obj) -> Iterator[object]:
    """The Secrets that OpenShift makes for a Service, and cert-manager for an Ingress."""
    for name, value in annotations_of(obj).items():
        if name.endswith("/serving-cert-secret-name"):
            yield value
        elif name.startswith("cert-manager.io/") or name == "kubernetes.io/tls-acme":
            yield from (entry.get("secretName") for entry in dig_maps(obj, "spec", "tls"))


def _lists(rule: Obj, field: str, *wanted: str) -> bool:
    listed = rule.get(field)
    return isinstance(listed, list) and any(each in listed for each in ("*", *wanted))


def _words(value: Any) -> set[str]:
    if isinstance(value, dict | list):
        return set().union(*map(_words, value.values() if isinstance(value, dict) else value))
    return set(_WORD.findall(value)) if isinstance(value, str) else set()
