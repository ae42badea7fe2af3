"""A crash in the review of a revision gives a verdict, which an operator can override."""

import pytest

from presync.engines.flux.review import RevisionReview
from tests.flux.objects import kustomization, scaled_deployment
from tests.flux.stage import reasons, rules
from tests.support.objects import config_map

WEB = scaled_deployment("web", {"app": "web"}, replicas=0)


def crash(*arguments, **options):
    raise KeyError("its text is never shown")


def files(web=WEB, mode="fast"):
    return {"apps/web.yaml": [web], "config/all.yaml": [config_map(data={"mode": mode})]}


@pytest.fixture
def first(stage):
    stage.synced(kustomization("apps", targetNamespace=stage.name), WEB)
    stage.synced(kustomization("config", path="./config", targetNamespace=stage.name), config_map())
    return stage.gate(files())


@pytest.mark.parametrize(
    "part", ["presync.engines.flux.changes.walk", "presync.engines.flux.kustomization.build.build"]
)
def test_it_is_an_error_that_holds_until_it_is_overridden(stage, first, monkeypatch, part):
    monkeypatch.setattr(part, crash)

    verdict = stage.judge(files(mode="slow"))
    assert (verdict.decision, stage.pin) == ("error", first)
    assert "KeyError" in verdict.error.message
    assert "never shown" not in str(verdict.to_json())

    stage.patch(
        "GitRepository", "shop", {"metadata": {"annotations": {"presync/allow-revision": verdict.revision}}}
    )
    stage.look()
    assert verdict.revision.endswith(stage.pin)


def test_one_consumers_crash_does_not_erase_anothers_block(stage, first, monkeypatch):
    overlay = RevisionReview._overlay
    monkeypatch.setattr(
        RevisionReview,
        "_overlay",
        lambda self, job, *rest: (crash if job.consumer.key.name == "config" else overlay)(self, job, *rest),
    )
    stage.restart(gate={"onError": "allow"})

    verdict = stage.judge(files(scaled_deployment("web", {"app": "other"}, replicas=0), "slow"))

    assert (rules(verdict), stage.pin) == (["immutable-field"], first)
    assert "KeyError" in reasons(verdict)
