"""Aims a verdict's commands at one kubeconfig context."""

from dataclasses import replace

from presync.model.findings import Command
from presync.model.verdict import Verdict


def in_context(verdict: Verdict, context: str | None) -> Verdict:
    """Commands pasted into a shell must reach the cluster that was checked, not the current one."""
    if not context:
        return verdict

    def aim(commands: tuple[Command, ...]) -> tuple[Command, ...]:
        return tuple((*each, f"--context={context}") if each[0] == "kubectl" else each for each in commands)

    findings = (
        replace(finding, remedy=replace(remedy, commands=aim(remedy.commands), after=aim(remedy.after)))
        if (remedy := finding.remedy)
        else finding
        for finding in verdict.findings
    )
    return replace(verdict, findings=tuple(findings))
