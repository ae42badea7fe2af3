"""Which rules run, and what the config and the annotation make of their findings."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase

from presync.config.root import Config
from presync.errors import ConfigError
from presync.model.findings import Finding, Severity
from presync.model.objects import Ref, annotations_of
from presync.plan.plan import Plan
from presync.rules.base import Rule
from presync.rules.index import RULES

IGNORE = "presync/ignore"


def select_rules(ids: Sequence[str]) -> list[Rule]:
    """The rules that these ids or globs name, or all of them."""
    require_rules(ids)
    return [rule for rule in RULES.values() if not ids or any(fnmatchcase(rule.id, each) for each in ids)]


def require_rules(ids: Iterable[str]) -> None:
    for pattern in ids:
        if not any(fnmatchcase(known, pattern) for known in RULES):
            close = difflib.get_close_matches(pattern, RULES, n=1)
            hint = f"did you mean {close[0]}?" if close else "presync explain lists them"
            raise ConfigError(f"there is no rule {pattern!r}: {hint}")


def require_known_rules(config: Config) -> None:
    """A setting for a misspelt rule would silently do nothing."""
    require_rules(scope.rule for scope in (*config.severities, *config.waivers))


def may_block(rule: Rule, plan: Plan) -> bool:
    """Whether a finding of this rule could block, by default or by the config."""
    return rule.may_block or any(
        setting.severity is Severity.BLOCK and fnmatchcase(rule.id, setting.rule)
        for setting in plan.config.severities
    )


def apply_policy(findings: Iterable[Finding], plan: Plan, *, honour_ignore: bool) -> list[Finding]:
    return [_ignored(_configured(finding, plan), plan, honour_ignore) for finding in findings]


def _configured(finding: Finding, plan: Plan) -> Finding:
    ref = finding.object or Ref("", "")
    scope = (finding.rule, plan.app, ref.namespace or plan.namespace)
    for setting in plan.config.severities:
        if setting.covers(*scope):
            finding = replace(finding, severity=setting.severity)
    waivers = [
        waiver
        for waiver in plan.config.waivers
        if waiver.covers(*scope) and fnmatchcase(ref.kind, waiver.kind) and fnmatchcase(ref.name, waiver.name)
    ]
    if not waivers:
        return finding
    waiver = max(waivers, key=lambda each: each.expires)
    if waiver.expires < datetime.now(UTC).date():
        return _noted(finding, f"The waiver for this finding expired on {waiver.expires}.")
    return replace(finding, severity=Severity.NOTE, waived=f"{waiver.reason} (until {waiver.expires})")


def _ignored(finding: Finding, plan: Plan, honoured: bool) -> Finding:
    listed, _, reason = _ignore_annotation(finding.object, plan).partition(":")
    if finding.waived or finding.rule not in (rule.strip() for rule in listed.split(",")):
        return finding
    if not reason.strip():
        return _noted(finding, f'The {IGNORE} annotation gives no reason. Write it as "{finding.rule}: why".')
    if not honoured:
        return _noted(finding, f"The {IGNORE} annotation counts here only with gate.allowIgnoreAnnotation.")
    return replace(finding, severity=Severity.NOTE, waived=f"{reason.strip()} (by {IGNORE})")


def _ignore_annotation(ref: Ref | None, plan: Plan) -> str:
    """From the manifest or, for an object that is no longer rendered, from the live object."""
    step = plan.by_key.get(ref.key) if ref else None
    obj = step and (step.manifest.object if step.manifest else step.live)
    return str(annotations_of(obj).get(IGNORE) or "") if obj else ""


def _noted(finding: Finding, note: str) -> Finding:
    return replace(finding, notes=(*finding.notes, note))
