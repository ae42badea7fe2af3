"""Jobs and CronJobs. See pkg/apis/batch/validation in Kubernetes."""

import uuid

from presync.apiserver.builtin import checks, feature_gates, fields, job_policies, metadata, schedules
from presync.apiserver.builtin.apps import TEMPLATE, selects_template
from presync.apiserver.builtin.core import pod_spec
from presync.apiserver.builtin.core.pods import without_node_affinity
from presync.apiserver.refusals import Refusals, changes, immutable, invalid
from presync.apiserver.write import KindRules, Write
from presync.model import kinds
from presync.model.objects import Obj, dig, dig_map, key_of, name_of
from presync.model.paths import Path, replaced
from presync.model.selectors import Selector

_LABELS = ("spec", "template", "metadata", "labels")
_UID_LABELS = ("batch.kubernetes.io/controller-uid", "controller-uid")
_NAME_LABELS = ("batch.kubernetes.io/job-name", "job-name")
_IMMUTABLE = (
    "selector",
    "completionMode",
    "podFailurePolicy",
    "backoffLimitPerIndex",
    "managedBy",
    "successPolicy",
)
_MANAGER = checks.Syntax(
    rf"{checks.SUBDOMAIN.pattern}/[-A-Za-z0-9/._~%!$&'()*+,;=:]+",
    63,
    "a domain, a / and a path, in 63 characters",
)
_MANY_INDEXES = 100_000
_LONGEST_CRON_JOB_NAME = 52


def _generated_labels(write: Write) -> dict[str, str]:
    """For a create the uid is a stand-in, which is the same for the same Job."""
    known = dig(write.old, "metadata", "uid") or dig(write.old, *_LABELS, _UID_LABELS[1])
    uid = known or str(uuid.uuid5(uuid.NAMESPACE_URL, str(key_of(write.new))))
    name = name_of(write.new) or metadata.generated_name(dig(write.new, "metadata", "generateName") or "")
    return dict.fromkeys(_UID_LABELS, uid) | dict.fromkeys(_NAME_LABELS, name)


def _prepare(write: Write) -> None:
    if write.old:
        return
    if write.version < (1, 32):
        # Its gate is off, yet only a create drops it.
        write.put(("spec", "managedBy"), None)
    if write.new["spec"]["manualSelector"]:
        return
    generated, own = _generated_labels(write), dig_map(write.new, *_LABELS)
    write.put(_LABELS, generated | own)
    if write.new["metadata"].get("labels", own) is own:
        write.put(("metadata", "labels"), generated | own)
    matched = ("spec", "selector", "matchLabels")
    write.put(matched, {_UID_LABELS[0]: generated[_UID_LABELS[0]]} | dig_map(write.new, *matched))


def _validate(write: Write) -> Refusals:
    spec = write.new["spec"]
    yield from _job_spec(write, ())
    yield from _pod_hostnames(write)
    selector = Selector.parse(spec.get("selector"))
    yield from selects_template(spec, selector)
    if spec["manualSelector"] or selector is None or (write.old and write.version >= (1, 37)):
        return
    generated = _generated_labels(write)
    if not write.old:
        yield from checks.LABEL_VALUE.check(generated["job-name"], ("metadata", "name"))
    elif not all(dig(write.old, *_LABELS, names[0]) for names in (_UID_LABELS, _NAME_LABELS)):
        generated = {names[1]: generated[names[1]] for names in (_UID_LABELS, _NAME_LABELS)}
    if not selector.matches(generated):
        detail = "a Job's own selector needs manualSelector: true"
        yield invalid(("spec", "selector"), detail, spec["selector"])
        return
    for label, value in generated.items():
        if (actual := dig(write.new, *_LABELS, label)) != value:
            yield invalid((*_LABELS, label), "it must keep the value that the server gives it", actual)


def _pod_hostnames(write: Write) -> Refusals:
    """An indexed Job's Pods take its name and their index as their host name."""
    spec = write.new["spec"]
    if spec["completionMode"] == "Indexed" and spec.get("completions", 0) > 0:
        name = _generated_labels(write)["job-name"]
        if not checks.DNS_LABEL.allows(f"{name}-{spec['completions'] - 1}"):
            detail = f"with a hyphen and a Pod's index it must be {checks.DNS_LABEL.wanted}"
            yield invalid(("metadata", "name"), detail, name)


def _transition(write: Write) -> Refusals:
    old, new = write.old["spec"], write.new["spec"]
    for name in _IMMUTABLE:
        yield from write.frozen("spec", name)
    if new["completionMode"] != "Indexed":
        yield from write.frozen("spec", "completions")
    elif new.get("completions") not in (old.get("completions"), new["parallelism"], None):
        detail = "an indexed Job's completions can only change to the value of its parallelism"
        yield immutable(("spec", "completions"), detail, old.get("completions"), new["completions"])
    before, after = old["template"], new["template"]
    if _is_held(write):
        before, after = _unscheduled(before, after), _unscheduled(after, before)
        if write.version >= (1, 36):
            before, after = _unsized(before), _unsized(after)
    path = ("spec", "template")
    yield from changes(
        replaced({}, path, before), replaced({}, path, after), path, "spec.template is immutable"
    )


def _is_held(write: Write) -> bool:
    """Whether the live Job is suspended so that parts of its template are free to change.

    See validationOptionsForJob.
    """
    status = dig_map(write.old, "status")
    is_new = not status.get("startTime")
    if not write.old["spec"].get("suspend") or write.version < (1, 36):
        return is_new and bool(write.old["spec"].get("suspend"))
    conditions = {each.get("type"): each.get("status") for each in status.get("conditions") or ()}
    return (is_new or conditions.get("Suspended") == "True") and not status.get("active")


def _unsized(template: Obj) -> Obj:
    """The template less its metadata and its containers' resources. See validatePodResourceUpdatesOnly."""
    spec = dict(template["spec"])
    for group in spec.keys() & {"containers", "initContainers"}:
        spec[group] = [replaced(container, ("resources",), None) for container in spec[group] or ()]
    return {"spec": spec}


def _unscheduled(template: Obj, other: Obj) -> Obj:
    """The template less what a queue may change in a Job that is held."""
    spec = without_node_affinity(template["spec"], other["spec"])
    free = {"labels", "annotations", "nodeSelector", "tolerations", "schedulingGates"}
    if spec.get("affinity") == {}:
        free.add("affinity")
    parts = {"metadata": template["metadata"], "spec": spec}
    return {part: {name: each[name] for name in each if name not in free} for part, each in parts.items()}


def _job_spec(write: Write, root: Path) -> Refusals:
    """A Job, or the template of one at `root`. See validateJobSpec."""
    path = (*root, "spec")
    spec = dig_map(write.new, *path)
    pod, pod_path = spec["template"]["spec"], (*path, "template", "spec")
    if "scheduling" in spec:
        write.unchecked += feature_gates.unchecked(spec | {"template": None}, dig(write.old, *path))
    yield from pod_spec.validate(write, (*root, *TEMPLATE))
    yield from fields.syntax(spec, path, "managedBy", _MANAGER)
    if "podFailurePolicy" in spec:
        yield from job_policies.failure_policy(spec, path)
    if pod["restartPolicy"] == "Always":
        yield invalid((*pod_path, "restartPolicy"), "a Job needs OnFailure or Never", "Always")
    elif "podFailurePolicy" in spec and pod["restartPolicy"] != "Never":
        yield invalid((*pod_path, "restartPolicy"), "it must be Never with a podFailurePolicy", "OnFailure")
    if "podFailurePolicy" in spec and spec.get("podReplacementPolicy", "Failed") != "Failed":
        where = (*path, "podReplacementPolicy")
        yield invalid(where, "it must be Failed with a podFailurePolicy", spec["podReplacementPolicy"])
    if spec.get("completionMode") != "Indexed":
        for name in ("backoffLimitPerIndex", "maxFailedIndexes", "successPolicy"):
            yield from checks.forbidden(spec, path, name, "unless completionMode is Indexed")
    else:
        yield from _indexed(spec, path)


def _indexed(spec: Obj, path: Path) -> Refusals:
    if "backoffLimitPerIndex" not in spec:
        yield from checks.forbidden(spec, path, "maxFailedIndexes", "without backoffLimitPerIndex")
    if "completions" not in spec:
        yield invalid((*path, "completions"), "it is required when completionMode is Indexed")
    elif "maxFailedIndexes" in spec and spec["maxFailedIndexes"] > spec["completions"]:
        yield invalid(
            (*path, "maxFailedIndexes"), "it may not be above completions", spec["maxFailedIndexes"]
        )
    if "successPolicy" in spec and "completions" in spec:
        yield from job_policies.success_policy(spec, path)
    is_large = spec.get("completions", 0) > _MANY_INDEXES and "backoffLimitPerIndex" in spec
    if is_large and "maxFailedIndexes" not in spec:
        detail = f"it is required with a backoffLimitPerIndex and over {_MANY_INDEXES:,} completions"
        yield invalid((*path, "maxFailedIndexes"), detail)
    for name in ("parallelism", "maxFailedIndexes"):
        yield from fields.within(spec, path, name, 0, 10_000 if is_large else _MANY_INDEXES)


def _validate_cron_job(write: Write) -> Refusals:
    spec, prefix = write.new["spec"], dig(write.new, "metadata", "generateName")
    name = name_of(write.new) or metadata.generated_name(prefix or "")
    if not write.old and len(name) > _LONGEST_CRON_JOB_NAME:
        yield invalid(("metadata", "name"), f"it may have at most {_LONGEST_CRON_JOB_NAME} characters", name)
    yield from _schedule(write)
    job, path = spec["jobTemplate"]["spec"], ("spec", "jobTemplate", "spec")
    yield from _job_spec(write, path[:-1])
    yield from checks.forbidden(job, path, "selector", "in a CronJob")
    if job.get("manualSelector"):
        yield invalid((*path, "manualSelector"), "it may not be true in a CronJob", True)


def _schedule(write: Write) -> Refusals:
    """See validateScheduleFormat and validateTimeZone."""
    spec, old = write.new["spec"], write.old.get("spec", {})
    schedule, zone = spec["schedule"], spec.get("timeZone")
    if schedule and schedule != old.get("schedule") and (fault := schedules.fault(schedule)):
        yield invalid(("spec", "schedule"), fault, schedule)
    elif "TZ" in schedule and (zone is not None or "TZ" not in old.get("schedule", "")):
        yield invalid(("spec", "schedule"), "its time zone belongs in spec.timeZone", schedule)
    if zone is None or zone == old.get("timeZone"):
        return
    if (is_known := schedules.is_time_zone(zone)) is None:
        write.unchecked.append("only some API servers know its time zone")
    elif not is_known:
        yield invalid(("spec", "timeZone"), "it must be an IANA time zone such as Europe/Paris", zone)


RULES = {
    kinds.JOB: KindRules(_prepare, _validate, _transition),
    kinds.CRON_JOB: KindRules(validate=_validate_cron_job),
}

REQUIRED = {"batch.v1.CronJobSpec": ("schedule",)}
ENUMS = {
    "batch.v1.JobSpec": ("completionMode", "podReplacementPolicy"),
    "batch.v1.CronJobSpec": ("concurrencyPolicy",),
}
NOT_NEGATIVE = {
    "batch.v1.JobSpec": (
        "parallelism",
        "completions",
        "activeDeadlineSeconds",
        "backoffLimit",
        "backoffLimitPerIndex",
        "maxFailedIndexes",
        "ttlSecondsAfterFinished",
    ),
    "batch.v1.CronJobSpec": (
        "startingDeadlineSeconds",
        "successfulJobsHistoryLimit",
        "failedJobsHistoryLimit",
    ),
}
