"""A failure of presync's own costs only its own result, is logged, and never erases a block."""

import logging
import threading
from dataclasses import replace

import pytest

from presync.apiserver.server import ApiServer
from presync.config.root import Config
from presync.engines.kubectl import KubectlApplier
from presync.errors import ForbiddenError, StateError
from presync.model.kinds import CLAIM
from presync.pipeline import Request, audit, check
from presync.render.sources import TextSource
from presync.rules.index import RULES
from presync.state.base import ForwardingState, Query
from presync.store import history
from tests.support.checks import as_text, offline, saved
from tests.support.objects import config_map, deployment, job
from tests.support.service import open_service

REFUSED, LIVE = [job(image="migrate:2"), config_map(data={"mode": "slow"})], [job(), config_map()]
HEALTHY = [job(), REFUSED[1]]
QUOTED = "an-exceptions-text-may-be-secret"


def crash(*arguments, **options):
    raise KeyError(QUOTED)


def assert_reported(verdict, caplog):
    said = str(verdict.to_json())
    assert "KeyError" in said
    assert [record.exception for record in caplog.records if record.levelno == logging.ERROR][:1] == [
        "KeyError"
    ]
    assert QUOTED not in said + caplog.text + str([vars(record) for record in caplog.records])


class Failing(ForwardingState):
    def __init__(self, state, kind, error):
        super().__init__(state)
        self.kind, self.error = kind, error

    def find(self, query):
        if query.kind.kind == self.kind:
            raise self.error
        return super().find(query)


def checked(desired, state, applier=None):
    request = Request("shop", "prod", TextSource(as_text(desired)), applier or KubectlApplier())
    return check(request, state, Config())


@pytest.mark.parametrize("rule", sorted(RULES.keys() - {"immutable-field"}))
def test_a_rule_that_crashes(monkeypatch, caplog, rule):
    monkeypatch.setitem(RULES, rule, replace(RULES[rule], check=crash))

    refused, healthy = offline(REFUSED, LIVE), offline(HEALTHY, LIVE)

    assert (refused.decision, refused.error, refused.holds(allow_errors=True)) == ("block", None, True)
    assert healthy.decision == ("error" if RULES[rule].default.startswith("block") else "warn")
    assert rule in str(healthy.to_json())
    assert_reported(refused, caplog)


def test_a_crash_is_an_error_once_the_config_lets_the_rule_block(monkeypatch):
    monkeypatch.setitem(RULES, "unstable-render", replace(RULES["unstable-render"], check=crash))
    config = Config.model_validate({"severities": [{"rule": "unstable-*", "severity": "block"}]})

    assert offline(HEALTHY, LIVE, config=config).decision == "error"


def test_a_rule_keeps_what_it_found_before_it_crashed(monkeypatch, caplog):
    rule = RULES["immutable-field"]

    def find_then_crash(plan):
        yield from rule.check(plan)
        crash()

    monkeypatch.setitem(RULES, rule.id, replace(rule, check=find_then_crash))

    verdict = offline(REFUSED, LIVE)

    assert verdict.decision == "block"
    assert_reported(verdict, caplog)


@pytest.mark.parametrize(
    "part",
    [
        "presync.rules.apply.immutable_field.immutable_remedy",
        "presync.rules.apply.half_way.HalfWay",
        "presync.plan.admission.guarded",
    ],
)
def test_a_part_that_a_block_can_do_without(monkeypatch, caplog, part):
    monkeypatch.setattr(part, crash)

    verdict = offline(REFUSED, LIVE)

    assert verdict.decision == "block"
    assert_reported(verdict, caplog)


def test_the_prediction_of_one_object(monkeypatch, caplog):
    state, apply = saved(LIVE), ApiServer.apply
    monkeypatch.setattr(
        ApiServer,
        "apply",
        lambda self, sent, live: (crash if "data" in sent.manifest else apply)(self, sent, live),
    )

    assert checked(HEALTHY, state).decision == "error"
    verdict = checked(REFUSED, state)

    assert verdict.decision == "block"
    assert_reported(verdict, caplog)


def test_an_optional_read_that_fails(caplog):
    state = Failing(saved(LIVE), "ValidatingAdmissionPolicyBinding", StateError("the server answered 500"))

    assert [checked(desired, state).decision for desired in (REFUSED, HEALTHY)] == ["block", "warn"]
    assert "a read failed" in caplog.text


def test_an_applier_that_swallows_a_refusal_does_not_lose_the_gap():
    class Careless(KubectlApplier):
        def tracked(self, state, rendered):
            try:
                return state.find(Query(CLAIM, "prod"))
            except ForbiddenError:
                return ()

    verdict = checked(HEALTHY, Failing(saved(LIVE), CLAIM.kind, ForbiddenError("403")), Careless())

    assert verdict.decision == "warn"
    assert "list persistentvolumeclaims" in verdict.unchecked[0].reason


def test_an_audit_that_crashes(monkeypatch, caplog):
    monkeypatch.setattr("presync.rules.selectors.service_overlap.find", crash)

    verdict = audit(saved([deployment(), deployment("api", selects={"app": "web"})]), Config())

    assert verdict.decision == "error"
    assert {finding.rule for finding in verdict.findings} == {"selector-overlap"}
    assert_reported(verdict, caplog)


def dying_once():
    """Work that crashes in its first run, and the event that its second run sets."""
    runs, again = [], threading.Event()

    def work():
        runs.append(None)
        crash() if len(runs) == 1 else again.set()

    return work, again


def test_background_work_that_dies_starts_again(tmp_path, caplog):
    work, again = dying_once()
    with open_service(tmp_path) as service:
        service.spawn("poller", work)

        assert again.wait(30)
        assert service.registry.get_sample_value("presync_background_restarts_total", {"work": "poller"}) == 1
    assert "KeyError" in caplog.text
    assert QUOTED not in caplog.text


def test_the_historys_upkeep_goes_on_after_a_crash(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(history, "_TEND_SECONDS", 0.01)
    work, again = dying_once()
    with open_service(tmp_path) as service:
        service.history.tend = work

        assert again.wait(30)
    assert "KeyError" in caplog.text
