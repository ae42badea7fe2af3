"""The severity and the words of a need that is not met."""

from collections.abc import Iterator
from typing import NamedTuple

from presync.model import kinds
from presync.model.findings import Finding, Remedy, Severity
from presync.model.objects import ref_of
from presync.model.paths import spell
from presync.remedy.wording import listing, named
from presync.rules.references.consumers import Consumer, Start
from presync.rules.references.lacks import Fault, Lack
from presync.rules.references.needs import Form, Need

_STATES = {
    Fault.REMOVED: "which this sync removes",
    Fault.LATE: "which this sync brings only once they have run",
    Fault.FLEETING: "which is deleted as soon as the hooks have succeeded",
    Fault.TERMINATING: "which is being deleted",
    Fault.UNDECLARED: "which its manifest does not hold",
    Fault.ABSENT: "which does not exist",
}
_REMEDIES = {
    Fault.REMOVED: "Keep {what} until no workload refers to it, or change the reference in the same sync.",
    Fault.LATE: "Bring {supplier} first: as a hook of that phase with a lower weight, or in an earlier wave.",
    Fault.FLEETING: "Take hook-succeeded out of the delete policy of {supplier}, or make it no hook.",
    Fault.TERMINATING: "Set its volume's reclaim policy to Retain, and bind that volume to a new claim.",
    Fault.UNDECLARED: "Add {what} to its manifest, or correct the reference.",
    Fault.ABSENT: "Create {what} before the sync or with it, or correct the reference.",
}
_THROUGH = {
    Fault.REMOVED: "It goes because this sync prunes or changes {}.",
    Fault.LATE: "It comes from {}.",
    Fault.FLEETING: "It goes with the hook {}.",
    Fault.ABSENT: "{} does not supply it.",
}
_HARMS = {
    Form.VARIABLE: "Without it, a container stays in CreateContainerConfigError.",
    Form.VOLUME: "Without it, a Pod stays in ContainerCreating.",
    Form.FILE: "Without it, the subPath is mounted as an empty directory.",
    Form.PULL_SECRET: "Without it, an image is pulled only if it is public or the node has a login.",
}


class Unmet(NamedTuple):
    """One workload's need, and why it is not met."""

    consumer: Consumer
    need: Need
    lack: Lack
    #: Whether no live Pod template shows that the need is met today.
    is_new: bool

    @property
    def severity(self) -> Severity:
        lack, start = self.lack, self.consumer.start
        if start is Start.IN_A_TEST:
            return Severity.NOTE
        if lack.fault in (Fault.REMOVED, Fault.LATE):
            is_certain = lack.is_certain and self.need.stops_the_pod and start is not Start.PERHAPS
            return Severity.BLOCK if is_certain else Severity.WARN
        is_harmless = lack.maker or start is Start.PERHAPS or not (self.is_new or self.need.stops_the_pod)
        return Severity.NOTE if is_harmless else Severity.WARN


def findings(rule: str, unmet: list[Unmet]) -> Iterator[Finding]:
    """One for each workload that has the same lack, in words that let the pipeline join them."""
    worst_first = sorted(unmet, key=lambda each: (each.severity.rank, not each.need.stops_the_pod))
    by_workload = {each.consumer.key: each for each in reversed(worst_first)}
    for key in dict.fromkeys(each.consumer.key for each in worst_first):
        yield _finding(rule, by_workload[key], unmet)


def _finding(rule: str, first: Unmet, unmet: list[Unmet]) -> Finding:
    consumer, need, lack, _ = first
    what = named(need.source)
    if lack.of_entry:
        entries = sorted({each.need.entry for each in unmet})
        what = f"the key{'s' * (len(entries) > 1)} {listing(entries)} of {what}"
    state = "which it lacks" if lack.of_entry and lack.fault is Fault.ABSENT else _STATES[lack.fault]
    notes = [
        "Without it, a Pod stays Pending." if need.source.group_kind == kinds.CLAIM else _HARMS[need.form]
    ]
    if lack.through == need.source:
        notes.append("It has become a hook, so Helm deletes it as an object that the release no longer has.")
    elif lack.through:
        notes.append(_THROUGH[lack.fault].format(named(lack.through)))
    if lack.fault is Fault.UNDECLARED:
        notes.append("presync may not read the live object, to which someone else may have added the key.")
    if lack.maker:
        notes.append(f"{named(lack.maker)} may still make it.")
    if not consumer.is_changed:
        notes.append("Running Pods carry on, so the fault shows only when one is replaced.")
    return Finding(
        rule,
        first.severity,
        ref_of(consumer.object),
        f"its {'new' if consumer.is_changed else 'next'} Pods need {what}, {state}",
        field=spell(need.path),
        remedy=Remedy(_REMEDIES[lack.fault].format(what=what, supplier=named(lack.through or need.source))),
        notes=tuple(notes),
        cause=f"Pods need {what}, {state}",
    )
