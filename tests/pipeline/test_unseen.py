"""What a verdict says of values and objects that presync or its caller may not see."""

from types import SimpleNamespace

import pytest

from presync.config.root import Config
from presync.engines.kubectl import KubectlApplier
from presync.errors import ForbiddenError
from presync.manifests.source import Manifest, Unknown
from presync.model.findings import Finding, Severity
from presync.model.kinds import SECRET
from presync.model.objects import Ref
from presync.model.verdict import Verdict
from presync.pipeline import Request, check
from presync.pipeline.causes import by_cause
from presync.state.base import ForwardingState
from presync.web.scope import as_seen_by
from tests.support.checks import Given, check_manifests, saved
from tests.support.objects import config_map, deployment, secret


class WithoutSecrets(ForwardingState):
    def find(self, query):
        if query.kind == SECRET:
            raise ForbiddenError("forbidden")
        return self.inner.find(query)


@pytest.mark.parametrize(("changed", "listed"), [(False, []), (True, ["Secret"]), (None, ["Secret"])])
def test_an_unreadable_secret_is_listed_unless_its_engine_knows_that_it_is_unchanged(changed, listed):
    source = Given((Manifest(deployment()), Manifest(secret("correct-horse"), changed=changed)))
    state = WithoutSecrets(saved([deployment(), secret("correct-horse")]))
    verdict = check(Request("shop", "prod", source, KubectlApplier()), state, Config())
    assert (verdict.decision, [entry.object.kind for entry in verdict.unchecked]) == ("allow", listed)


def test_a_kept_value_of_a_changed_object_is_listed_only_while_it_is_not_live():
    kept = tuple(Unknown(("data", key), "looked up", kept=True) for key in ("old", "new"))
    desired = Manifest(config_map(data={"old": "?", "new": "?"}), unknown=kept)
    verdict = check_manifests([desired], [config_map(data={"old": "1"})])
    assert [entry.reason for entry in verdict.unchecked] == ["data[new]: looked up"]


@pytest.mark.parametrize("namespaces", [("team-a", "team-b"), ("team-b", "team-a")])
def test_a_team_sees_only_its_own_objects_of_a_finding(namespaces):
    (finding,) = by_cause(
        Finding(
            "rule", Severity.WARN, Ref("v1", "Secret", each, "db"), each, notes=(each,), cause="one cause"
        )
        for each in namespaces
    )
    record = SimpleNamespace(caller="", verdict=lambda: Verdict("wide", findings=(finding,)))
    team = SimpleNamespace(name="a", confined=True, reaches_namespace=lambda name: name == "team-a")
    seen = as_seen_by(team, record)
    assert seen.findings[0].object.namespace == "team-a"
    assert "team-b" not in str(seen.to_json())
