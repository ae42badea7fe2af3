"""Jobs and CronJobs. See pkg/apis/batch/validation in Kubernetes."""

import re
import uuid

from presync.apiserver.builtin import checks
from presync.apiserver.builtin.apps import selects_template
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
_SCHEDULE = re.compile(r"((CRON_)?TZ=\S+ +)?(@[a-z]+( \S+)?|\s*\S+(\s+\S+){4}\s*)")
_LONGEST_CRON_JOB_NAME = 52


def _generated_labels(write: Write) -> dict[str, str]:
    """For a create the uid is a stand-in, which is the same for the same Job."""
    known = dig(write.old, "metadata", "uid") or dig(write.old, *_LABELS, _UID_LABELS[1])
    uid = known or str(uuid.uuid5(uuid.NAMESPACE_URL, str(key_of(write.new))))
    name = name_of(write.new) or f"{dig(write.new, 'metadata', 'generateName') or ''}"[:58] + "xxxxx"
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
    yield from _job_spec(spec, ("spec",))
    selector = Selector.parse(spec.get("selector"))
    yield from selects_template(spec, selector)
    if spec["manualSelector"] or selector is None:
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
    if old.get("suspend") and write.version >= (1, 36):
        if before != after:
            write.unchecked.append(
                "what may change in a suspended Job is not measured beyond Kubernetes 1.34"
            )
        return
    if old.get("suspend") and not dig(write.old, "status", "startTime"):
        before, after = _unscheduled(before, after), _unscheduled(after, before)
    path = ("spec", "template")
    yield from changes(
        replaced({}, path, before), replaced({}, path, after), path, "spec.template is immutable"
    )


def _unscheduled(template: Obj, other: Obj) -> Obj:
    """The template less what a queue may change in a Job that is suspended and has never started."""
    spec = without_node_affinity(template["spec"], other["spec"])
    free = {"labels", "annotations", "nodeSelector", "tolerations", "schedulingGates"}
    if spec.get("affinity") == {}:
        free.add("affinity")
    parts = {"metadata": template["metadata"], "spec": spec}
    return {part: {name: each[name] for name in each if name not in free} for part, each in parts.items()}


def _job_spec(spec: Obj, path: Path) -> Refusals:
    pod, pod_path = spec["template"]["spec"], (*path, "template", "spec")
    yield from pod_spec.mounts(pod, pod_path)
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
    elif spec.get("maxFailedIndexes", 0) > spec["completions"]:
        yield invalid(
            (*path, "maxFailedIndexes"), "it may not be above completions", spec["maxFailedIndexes"]
        )


def _validate_cron_job(write: Write) -> Refusals:
    spec, name = write.new["spec"], name_of(write.new)
    if not write.old and len(name) > _LONGEST_CRON_JOB_NAME:
        yield invalid(("metadata", "name"), f"it may have at most {_LONGEST_CRON_JOB_NAME} characters", name)
    if (schedule := spec["schedule"]) and not _SCHEDULE.fullmatch(schedule):
        yield invalid(("spec", "schedule"), "it must have five fields, or be a word such as @daily", schedule)
    elif "TZ" in schedule and ("timeZone" in spec or "TZ" not in (dig(write.old, "spec", "schedule") or "")):
        yield invalid(("spec", "schedule"), "its time zone belongs in spec.timeZone", schedule)
    job, path = spec["jobTemplate"]["spec"], ("spec", "jobTemplate", "spec")
    yield from _job_spec(job, path)
    yield from checks.forbidden(job, path, "selector", "in a CronJob")
    if job.get("manualSelector"):
        yield invalid((*path, "manualSelector"), "it may not be true in a CronJob", True)


RULES = {
    kinds.JOB: KindRules(_prepare, _validate, _transition),
    kinds.CRON_JOB: KindRules(validate=_validate_cron_job),
}
