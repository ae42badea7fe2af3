"""The findings of `rollout-stuck` on saved state."""

from presync.apiserver.tables import builtin_catalog
from presync.model.version import DEFAULT_VERSION
from presync.state.coverage import Coverage
from tests.rules.rollouts.builders import RULE
from tests.support.checks import offline
from tests.support.objects import manifest

#: With this header, the saved objects are all that the cluster has.
WHOLE = Coverage(DEFAULT_VERSION, builtin_catalog(DEFAULT_VERSION), (), frozenset()).to_object()


def stuck(desired, live):
    verdict = offline(desired, [manifest("v1", "Namespace", "prod"), *live], rules=[RULE])
    assert verdict.error is None, verdict.error
    assert not [each for each in verdict.unchecked if each.warns]
    return list(verdict.findings)


def says(desired, live):
    """The message of the only finding, or an empty string."""
    findings = stuck(desired, live)
    assert len(findings) <= 1, findings
    return findings[0].message if findings else ""
