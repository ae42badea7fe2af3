"""Verdicts for a CI system: as SARIF, as JUnit XML, and as GitHub's workflow commands."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import quote
from xml.etree import ElementTree

from presync import __version__
from presync.model.findings import Finding, Occurrence, Severity
from presync.model.objects import Obj
from presync.model.verdict import Decision, Verdict
from presync.report import wording
from presync.report.text import plain_text
from presync.rules.index import RULES

_LEVELS = {Severity.BLOCK: "error", Severity.WARN: "warning", Severity.NOTE: "note"}
_OWN = {"error": "The app could not be checked.", "unchecked": "A part of the check could not be made."}
_LOCATION = re.compile(r"(.*?)(?::(\d+))?", re.DOTALL)


class _Annotation(NamedTuple):
    rule: str
    #: In SARIF's words.
    level: str
    message: str
    file: str = ""
    line: int = 0
    #: The app and the object.
    about: str = ""
    waived: str = ""


def sarif(verdicts: Sequence[Verdict]) -> str:
    annotations = [each for verdict in verdicts for each in _annotations(verdict)]
    rules = [_rule(rule) for rule in sorted({each.rule for each in annotations})]
    run = {
        "tool": {"driver": {"name": "presync", "version": __version__, "rules": rules}},
        "results": list(map(_result, annotations)),
    }
    return json.dumps({"version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def github(verdicts: Sequence[Verdict]) -> str:
    """Notes are left out, since GitHub shows only ten annotations of a kind."""
    found = (each for verdict in verdicts for each in _annotations(verdict))
    return "".join(_command(each) for each in found if each.level != "note")


def junit(verdicts: Sequence[Verdict], failing: Sequence[Decision] = (Decision.BLOCK,)) -> str:
    """A test case for each app."""
    counts = {
        "tests": len(verdicts),
        "failures": sum(each.decision in failing for each in verdicts),
        "errors": sum(each.decision is Decision.ERROR for each in verdicts),
    }
    attributes = {name: str(count) for name, count in counts.items()}
    suites = ElementTree.Element("testsuites", attributes)
    suite = ElementTree.SubElement(suites, "testsuite", attributes, name="presync")
    for verdict in verdicts:
        names = {"classname": verdict.cluster or "presync", "name": verdict.app}
        case = ElementTree.SubElement(
            suite, "testcase", {key: wording.printable(text) for key, text in names.items()}
        )
        if verdict.decision is Decision.ERROR or verdict.decision in failing:
            tag = "error" if verdict.decision is Decision.ERROR else "failure"
            message = wording.printable(str(verdict.error or wording.tally(verdict)))
            body = ElementTree.SubElement(case, tag, message=message, type=verdict.decision.value)
        else:
            body = ElementTree.SubElement(case, "system-out")
        body.text = plain_text(verdict, diff=True)
    ElementTree.indent(suites)
    return ElementTree.tostring(suites, xml_declaration=True).decode() + "\n"


def _annotations(verdict: Verdict) -> Iterator[_Annotation]:
    app = wording.app_and_cluster(verdict)
    if error := verdict.error:
        yield _Annotation("error", "error", f"{app}: {error.message}", error.file or "", error.line or 0, app)
    for finding in verdict.findings:
        for each in finding.objects or [None]:
            yield _of_finding(app, finding, each)
    for entry in verdict.unchecked:
        if entry.warns:
            about = f"{app}: {entry.object}" if entry.object else app
            yield _Annotation("unchecked", "warning", f"{about}: {entry.reason}", about=about)


def _of_finding(app: str, finding: Finding, occurrence: Occurrence | None) -> _Annotation:
    own = occurrence or finding
    about = f"{app}: {own.object}" if own.object else app
    lines = [f"{about}: {own.message}"]
    lines += (f"{each.field}: {' -> '.join(wording.values(each))}" for each in finding.changes)
    if finding.remedy and not finding.waived:
        lines.append(f"Remedy ({wording.DISRUPTIONS[finding.remedy.disruption]}): {finding.remedy.summary}")
    place = _LOCATION.fullmatch(own.location)
    assert place
    return _Annotation(
        finding.rule,
        _LEVELS[finding.severity],
        "\n".join(lines),
        place[1],
        int(place[2] or 0),
        about,
        finding.waived,
    )


def _rule(rule_id: str) -> Obj:
    if rule := RULES.get(rule_id):
        help_text = f"{rule.explanation}\n\n{rule.remedy}"
        return {
            "id": rule_id,
            "shortDescription": {"text": rule.summary},
            "help": {"text": help_text, "markdown": help_text},
        }
    return {"id": rule_id, "shortDescription": {"text": _OWN.get(rule_id, rule_id)}}


def _result(annotation: _Annotation) -> Obj:
    location: Obj = {"logicalLocations": [{"fullyQualifiedName": annotation.about}]}
    if annotation.file:
        location["physicalLocation"] = {
            "artifactLocation": {"uri": quote(annotation.file, errors="replace")},
            "region": {"startLine": annotation.line or 1},
        }
    result = {
        "ruleId": annotation.rule,
        "level": annotation.level,
        # In a SARIF message, brackets would make a link.
        "message": {"text": re.sub(r"[\[\]]", r"\\\g<0>", annotation.message)},
        "locations": [location],
    }
    suppression = {"kind": "external", "justification": annotation.waived}
    return result | ({"suppressions": [suppression]} if annotation.waived else {})


def _command(annotation: _Annotation) -> str:
    properties = {"file": annotation.file, "line": annotation.line, "title": f"presync: {annotation.rule}"}
    given = ",".join(f"{name}={_escaped(str(value), ':,')}" for name, value in properties.items() if value)
    return f"::{annotation.level} {given}::{_escaped(annotation.message)}\n"


def _escaped(text: str, more: str = "") -> str:
    """No text of a manifest can end the command, or start another."""
    lines = "\n".join(map(wording.printable, text.split("\n")))
    return "".join(f"%{ord(each):02X}" if each in f"%\n{more}" else each for each in lines)
