"""The workloads of a sync that will create Pods, each with the Pods that it has now."""

from collections.abc import Iterator

from presync.lazy import cached_property
from presync.model import kinds
from presync.model.apply import Role
from presync.model.findings import Finding, Remedy, Severity
from presync.model.objects import Obj, dig, dig_map, dig_maps
from presync.model.paths import Path, spell
from presync.model.workloads import containers, pod_spec, pod_template, pod_template_path, template_labels
from presync.plan.plan import Action, Plan, Step
from presync.plan.pods import POD_MAKERS
from presync.plan.replacement import Replacement, replacement, wanted_pods
from presync.rules.admission.findings import unknown_paths
from presync.rules.admission.running_pods import RunningPods
from presync.rules.admission.writes import is_invalid
from presync.rules.rollouts.scheduled_pod import claim_names

RULE_ID = "rollout-stuck"

#: The fields of a Pod's spec, besides its containers and claims, that decide where it can run.
PLACEMENT = (
    "affinity",
    "hostNetwork",
    "nodeName",
    "nodeSelector",
    "overhead",
    "priorityClassName",
    "resources",
    "runtimeClassName",
    "tolerations",
    "topologySpreadConstraints",
)
_DECISIVE = frozenset(
    {*PLACEMENT, "ports", "replicas", "strategy", "updateStrategy", "persistentVolumeClaim"}
)


class Rollout:
    """One created or changed workload, or bare Pod, of the sync."""

    def __init__(self, plan: Plan, step: Step, workload: Obj) -> None:
        self.plan, self.step, self.workload = plan, step, workload
        self.kind, self.namespace = step.key.group_kind, step.key.namespace
        #: None where no live workload carries on.
        self.live = None if step.action is Action.RECREATE else step.live
        running = plan.derived(RunningPods)
        self.pods = running.of(step.key)
        self.change = (
            Replacement(created=int(self.live is None))
            if self.kind == kinds.POD
            else replacement(step, running.count(step))
        )

    @property
    def runs_to_completion(self) -> bool:
        return self.kind in (kinds.JOB, kinds.CRON_JOB) or self.step.role is Role.HOOK

    @cached_property
    def has_new_template(self) -> bool:
        return self.live is None or pod_template(self.live) != pod_template(self.workload)

    @cached_property
    def asks_for_more(self) -> bool:
        """Whether it wants more Pods than the live workload, or other places for them."""
        live = self.step.live
        return self.step.key not in self.plan.image_bumps and (
            live is None
            or wanted_pods(self.workload) > wanted_pods(live)
            or _footprint(live) != _footprint(self.workload)
        )

    @property
    def has_unknowns(self) -> bool:
        """Whether the place of its Pods rests on a stand-in for a value that presync cannot know."""
        return any(
            not _DECISIVE.isdisjoint(path) or path[-1:] in ((), ("spec",), ("template",))
            for path in unknown_paths(self.step)
        )

    @property
    def is_blue_green(self) -> bool:
        return "blueGreen" in dig_map(self.workload, "spec", "strategy")

    def in_pod_spec(self, path: Path) -> Path:
        return (*(pod_template_path(self.workload) or ()), "spec", *path) if path else ()

    def finding(self, message: str, path: Path, remedy: Remedy, *notes: str) -> Finding:
        return Finding(
            RULE_ID,
            Severity.WARN,
            self.step.ref,
            message,
            spell(path),
            remedy,
            notes=tuple(filter(None, notes)),
        )


def rollouts_of(plan: Plan) -> Iterator[Rollout]:
    for step in plan.of_kind(*POD_MAKERS, kinds.POD):
        is_changed = not (step.action is Action.LEAVE or step.unread or is_invalid(step))
        if step.predicted and is_changed and not plan.derived(RunningPods).is_reverted(step):
            yield Rollout(plan, step, step.predicted)


def may_free_room(step: Step) -> bool:
    """Whether the live workload's Pods may be gone, fewer, smaller or elsewhere after the sync."""
    old, new = step.live, step.predicted
    if old is None or step.action is Action.LEAVE:
        return False
    return (
        new is None
        or wanted_pods(new) < wanted_pods(old)
        or _footprint(old) != _footprint(new)
        or bool(_is_selective(new) and template_labels(old) != template_labels(new))
    )


def _is_selective(workload: Obj) -> object:
    return dig(pod_spec(workload), "affinity", "podAntiAffinity")


def _footprint(workload: Obj) -> object:
    spec = pod_spec(workload)
    each_container = [
        (
            container.get("resources") or None,
            [
                port
                for port in dig_maps(container, "ports")
                if spec.get("hostNetwork") or port.get("hostPort")
            ],
        )
        for container in containers(workload)
    ]
    return [spec.get(field) or None for field in PLACEMENT], each_container, claim_names(spec)
