"""The `severities`, `waivers` and `gate` sections: what a finding means for a sync."""

from datetime import date
from fnmatch import fnmatchcase
from typing import Literal

from pydantic import Field

from presync.config.base import Section
from presync.model.findings import Severity


class RuleScope(Section):
    """A rule, within the apps and namespaces that these globs match."""

    rule: str
    app: str = "*"
    namespace: str = "*"

    def covers(self, rule: str, app: str, namespace: str) -> bool:
        return (
            fnmatchcase(rule, self.rule)
            and fnmatchcase(app, self.app)
            and fnmatchcase(namespace, self.namespace)
        )


class SeveritySetting(RuleScope):
    severity: Severity


class Waiver(RuleScope):
    kind: str = "*"
    name: str = "*"
    reason: str = Field(min_length=1)
    #: The last day, in UTC, on which the waiver holds.
    expires: date


class GateSettings(Section):
    """How the gates act on a verdict."""

    on_error: Literal["block", "allow"] = "block"
    #: Honour the `presync/ignore` annotation, which anyone who can commit can set.
    allow_ignore_annotation: bool = False
