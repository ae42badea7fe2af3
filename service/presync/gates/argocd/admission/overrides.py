"""The override that a refusal prints: a revision, and which of its blocks the operator accepts.

One revision renders differently under other values, and syncs differently with other options.
"""

import hashlib
import json
from dataclasses import replace

from presync.engines.argocd.application import Sync, sources_in
from presync.gates.argocd.admission.questions import Question
from presync.model.findings import Finding, Severity
from presync.model.objects import annotations_of
from presync.model.verdict import ALLOW_REVISION, Override, Verdict

_ACCEPTING = "@accepting="
#: A refusal has no room for more, so their rules stand for them.
_MOST_BLOCKS = 30
#: Their messages name what is lost, which may grow while the object stays the same.
_ABOUT_DATA = ("destructive-prune", "destructive-replace", "volume-abandoned")


def acceptance(question: Question, verdict: Verdict) -> str:
    """The value of `presync/allow-revision` that lets this verdict through, and no worse one."""
    blocks = _blocks(verdict)
    marks = [_mark_of(each) if len(blocks) <= _MOST_BLOCKS else each.rule for each in blocks]
    if verdict.error:
        marks.append(_mark_of_unjudged(question))
    return f"{verdict.revision}{_ACCEPTING}{','.join(dict.fromkeys(marks))}"


def overridden(question: Question, verdict: Verdict) -> Verdict:
    """`verdict`, with the override if that covers it. A bare commit covers all, and a bare branch nothing."""
    app = question.application
    allowed = str(annotations_of(app.object).get(ALLOW_REVISION) or "")
    revision, is_narrow, listed = allowed.partition(_ACCEPTING)
    if not is_narrow:
        is_fixed = question.is_fixed or app.is_fixed_by(verdict.revision.split(","))
        return replace(verdict, override=None) if allowed == verdict.revision and not is_fixed else verdict
    marks = set(listed.split(","))
    covers = all({_mark_of(each), each.rule} & marks for each in _blocks(verdict)) and (
        not verdict.error or _mark_of_unjudged(question) in marks
    )
    override = Override.on(app.object, allowed)
    if override and covers and revision == verdict.revision and verdict.holds():
        return replace(verdict, override=replace(override, revision=revision))
    return verdict


def _blocks(verdict: Verdict) -> list[Finding]:
    return [each for each in verdict.findings if each.severity is Severity.BLOCK]


def _mark_of(finding: Finding) -> str:
    each = finding.objects or (finding,)
    losses = [one.message for one in each] if finding.rule in _ABOUT_DATA else []
    return _digest(finding.rule, [(one.object, one.field) for one in each], losses)


def _mark_of_unjudged(question: Question) -> str:
    """With no findings to go by, an error is accepted for these settings and this commit of a branch."""
    app, sync = question.application, Sync.of(question.sync)
    commits = () if question.is_fixed else app.compared_revisions
    return _digest(sources_in(question.sync) or app.sources, app.destination, sync.prune, sync.force, commits)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:8]
