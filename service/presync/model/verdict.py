"""The answer to one check, and its JSON form (schema version 1)."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import StrEnum

from presync.errors import LimitError, PresyncError
from presync.model.change_set import ObjectChange
from presync.model.findings import Change, Disruption, Finding, Occurrence, Remedy, Severity, Unchecked
from presync.model.objects import Obj, Ref, annotations_of

SCHEMA_VERSION = 1

ALLOW_REVISION = "presync/allow-revision"
ALLOW_REASON = "presync/allow-reason"


class Decision(StrEnum):
    """What a verdict comes to. `block` and `error` hold a sync, and `allow` and `warn` let it go."""

    ALLOW = "allow"
    WARN = "warn"
    BLOCK = "block"
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class Failure:
    """Why a check, or a part of it that the decision rests on, could not be made."""

    message: str
    file: str | None = None
    line: int | None = None
    #: The input was past a stated limit. This is not part of the JSON form.
    over_limit: bool = field(default=False, compare=False)

    @classmethod
    def of(cls, error: PresyncError) -> "Failure":
        return cls(error.message, error.file, error.line, isinstance(error, LimitError))

    def __str__(self) -> str:
        return str(PresyncError(self.message, file=self.file, line=self.line))


@dataclass(frozen=True, slots=True)
class Override:
    """An operator's word that one revision may sync whatever the decision."""

    revision: str
    reason: str

    @classmethod
    def on(cls, obj: Obj, revision: str) -> "Override | None":
        """The override that the live `obj` (an Application or a source) carries for exactly `revision`."""
        annotations = annotations_of(obj)
        if not revision or annotations.get(ALLOW_REVISION) != revision:
            return None
        return cls(revision, str(annotations.get(ALLOW_REASON) or "no reason given"))


@dataclass(frozen=True, slots=True)
class Verdict:
    """The result of one check. Its `decision` follows from its findings, its error and what is unchecked."""

    app: str
    revision: str = ""
    #: Who asked: `cli`, `api`, `argocd` or `flux`.
    engine: str = "cli"
    cluster: str = ""
    namespace: str = ""
    findings: tuple[Finding, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    error: Failure | None = None
    override: Override | None = None
    #: How many objects the sync will create, update, recreate, prune and leave.
    actions: Mapping[str, int] = field(default_factory=dict)
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    created_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    #: The change set: each object that the sync creates, updates, recreates or prunes.
    plan: tuple[ObjectChange, ...] = field(default=(), kw_only=True)
    #: False for one that was stored before verdicts had a change set, where an empty one would mislead.
    has_plan: bool = field(default=True, kw_only=True, repr=False)

    @property
    def schema_version(self) -> int:
        return SCHEMA_VERSION

    @property
    def decision(self) -> Decision:
        severities = {finding.severity for finding in self.findings}
        if Severity.BLOCK in severities:
            return Decision.BLOCK
        if self.error:
            return Decision.ERROR
        if Severity.WARN in severities or any(entry.warns for entry in self.unchecked):
            return Decision.WARN
        return Decision.ALLOW

    def with_failure(self, failure: Failure, about: Ref | None = None) -> "Verdict":
        """This verdict with a part that could not be checked.

        A block outranks an error, so that `gate.onError` can never let it through. Beside a block, or
        another error, the failure is listed as unchecked.
        """
        if self.decision in (Decision.BLOCK, Decision.ERROR):
            entry = Unchecked(about, f"not checked: {failure}", warns=True)
            return self if entry in self.unchecked else replace(self, unchecked=(*self.unchecked, entry))
        return replace(
            self, error=replace(failure, message=f"{about}: {failure.message}") if about else failure
        )

    def holds(self, *, allow_errors: bool = False) -> bool:
        """Whether a gate keeps this revision out."""
        if self.override:
            return False
        return self.decision is Decision.BLOCK or (self.decision is Decision.ERROR and not allow_errors)

    def to_json(self) -> Obj:
        document: Obj = {
            "schemaVersion": SCHEMA_VERSION,
            "id": self.id,
            "app": self.app,
            "revision": self.revision,
            "decision": self.decision.value,
            "engine": self.engine,
            "cluster": self.cluster,
            "namespace": self.namespace,
            "createdAt": self.created_at.isoformat(),
            "actions": dict(self.actions),
            "findings": [_finding_to_json(finding) for finding in self.findings],
            "unchecked": [
                {"object": _ref_to_json(entry.object), "reason": entry.reason, "warns": entry.warns}
                for entry in self.unchecked
            ],
        }
        if self.has_plan:
            document["plan"] = list(map(_entry_to_json, self.plan))
        if self.error:
            document["error"] = {
                "message": self.error.message,
                "file": self.error.file,
                "line": self.error.line,
            }
        if self.override:
            document["override"] = {"revision": self.override.revision, "reason": self.override.reason}
        return document

    @classmethod
    def from_json(cls, document: Obj) -> "Verdict":
        error, override = document.get("error"), document.get("override")
        return cls(
            id=document["id"],
            app=document["app"],
            revision=document["revision"],
            engine=document["engine"],
            cluster=document["cluster"],
            namespace=document["namespace"],
            created_at=datetime.fromisoformat(document["createdAt"]),
            actions=document["actions"],
            findings=tuple(_finding_from_json(finding) for finding in document["findings"]),
            unchecked=tuple(
                Unchecked(_ref_from_json(entry["object"]), entry["reason"], entry["warns"])
                for entry in document["unchecked"]
            ),
            plan=tuple(map(_entry_from_json, document.get("plan", ()))),
            has_plan="plan" in document,
            error=Failure(error["message"], error["file"], error["line"]) if error else None,
            override=Override(override["revision"], override["reason"]) if override else None,
        )


_REF_KEYS = ("apiVersion", "kind", "namespace", "name")


def _ref_to_json(ref: Ref | None) -> Obj:
    return dict(zip(_REF_KEYS, ref, strict=True)) if ref else {}


def _ref_from_json(document: Obj) -> Ref | None:
    return Ref(*(document[key] for key in _REF_KEYS)) if document else None


def _changes_to_json(changes: tuple[Change, ...]) -> list[Obj]:
    return [{"field": change.field, "old": change.old, "new": change.new} for change in changes]


def _changes_from_json(changes: list[Obj]) -> tuple[Change, ...]:
    return tuple(Change(change["field"], change["old"], change["new"]) for change in changes)


def _entry_to_json(entry: ObjectChange) -> Obj:
    return {
        "object": _ref_to_json(entry.object),
        "action": entry.action,
        "changes": _changes_to_json(entry.changes),
        "restarts": entry.restarts,
    } | ({"omitted": entry.omitted} if entry.omitted else {})


def _entry_from_json(document: Obj) -> ObjectChange:
    return ObjectChange(
        Ref(*(document["object"][key] for key in _REF_KEYS)),
        document["action"],
        _changes_from_json(document["changes"]),
        document["restarts"],
        document.get("omitted", 0),
    )


def _finding_to_json(finding: Finding) -> Obj:
    remedy = finding.remedy
    return {
        "rule": finding.rule,
        "severity": finding.severity.value,
        "object": _ref_to_json(finding.object),
        "field": finding.field,
        "message": finding.message,
        "changes": _changes_to_json(finding.changes),
        "notes": list(finding.notes),
        "location": finding.location,
        "waived": finding.waived,
        "objects": [
            {
                "object": _ref_to_json(each.object),
                "message": each.message,
                "field": each.field,
                "location": each.location,
            }
            for each in finding.objects
        ],
        "remedy": remedy
        and {
            "summary": remedy.summary,
            "disruption": remedy.disruption.value,
            "commands": [list(command) for command in remedy.commands],
            "after": [list(command) for command in remedy.after],
        },
    }


def _finding_from_json(document: Obj) -> Finding:
    remedy = document["remedy"]
    return Finding(
        rule=document["rule"],
        severity=Severity(document["severity"]),
        object=_ref_from_json(document["object"]),
        field=document["field"],
        message=document["message"],
        changes=_changes_from_json(document["changes"]),
        notes=tuple(document["notes"]),
        location=document["location"],
        waived=document["waived"],
        objects=tuple(
            Occurrence(ref, each["message"], each["field"], each["location"])
            for each in document.get("objects", ())
            if (ref := _ref_from_json(each["object"]))
        ),
        remedy=remedy
        and Remedy(
            remedy["summary"],
            Disruption(remedy["disruption"]),
            tuple(map(tuple, remedy["commands"])),
            tuple(map(tuple, remedy["after"])),
        ),
    )
