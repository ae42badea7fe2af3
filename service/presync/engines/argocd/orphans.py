"""Under label tracking, Argo CD takes a remedy's orphans for the app's own, and would prune them."""

from dataclasses import replace

from presync.engines.argocd.tracking import Tracking
from presync.model.findings import Command, Finding
from presync.model.markers import ARGOCD_NO_PRUNE, ARGOCD_SYNC_OPTIONS

_ORPHANS = {
    "deployment": "replicaset",
    "rollout.argoproj.io": "replicaset",
    "statefulset": "pod,controllerrevision",
    "daemonset": "pod,controllerrevision",
    "cronjob": "job",
}


def with_orphans_spared(finding: Finding, tracking: Tracking, app: str) -> Finding:
    """The finding, with a command that marks the orphans `Prune=false` before each one that makes them."""
    if tracking.method != "label" or finding.remedy is None:
        return finding
    commands: list[Command] = []
    for command in finding.remedy.commands:
        match command:
            case ("kubectl", "delete", target, *flags, "-n", namespace) if "--cascade=orphan" in flags:
                # By label and not by name, since Pods may come and go before the command is run.
                orphans = (_ORPHANS.get(target.partition("/")[0], "pod"), "-l", f"{tracking.label}={app}")
                mark = f"{ARGOCD_SYNC_OPTIONS}={ARGOCD_NO_PRUNE}"
                commands.append(("kubectl", "annotate", *orphans, mark, "--overwrite", "-n", namespace))
        commands.append(command)
    return replace(finding, remedy=replace(finding.remedy, commands=tuple(commands)))
