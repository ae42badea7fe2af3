"""What an engine's own records tell of Secrets that presync may not read."""

from dataclasses import replace

from presync.config.root import Config
from presync.engines.argocd.application import Application, Sync
from presync.engines.argocd.applier import ArgocdApplier
from presync.engines.argocd.installation import Installation
from presync.engines.argocd.self_heal import SelfHeal
from presync.engines.argocd.tracking import Tracking
from presync.manifests.source import Manifest
from presync.pipeline import Request, check
from tests.rules.references.manifests import (
    BLOCKED,
    RULE,
    WARNED,
    external_secret,
    in_wave,
    reading,
    state_of,
)
from tests.support.apps import summary
from tests.support.checks import Given
from tests.support.objects import config_map, deployment, manifest, secret, workload

USER, RENAMED = reading(), secret("hunter2-hunter2", key="pass")


def synced(desired, live, *, prune=True, changed=None):
    """Argo CD's sync of an app that has had the Secret `login`. `changed` is what it says of that Secret."""
    listed = {"resources": [{"kind": "Secret", "namespace": "prod", "name": "login"}]}
    spec, metadata = {"destination": {"namespace": "prod"}}, {"namespace": "argocd"}
    written = manifest("argoproj.io/v1alpha1", "Application", "shop", metadata=metadata, spec=spec)
    app, state = Application(written | {"status": listed}, "argocd"), state_of(live, unread=["Secret"])
    applier = ArgocdApplier(app, Sync(prune=prune), Installation(), SelfHeal(app, state, Tracking()))
    manifests = (
        replace(Manifest(obj), changed=changed if obj["kind"] == "Secret" else None) for obj in desired
    )
    verdict = check(Request("shop", "prod", Given(tuple(manifests)), applier, rules=(RULE,)), state, Config())
    return [(severity, name) for severity, _, name in summary(verdict)]


def test_a_pruned_secret_warns_although_it_cannot_be_read():
    assert synced([USER], [USER]) == WARNED
    assert synced([USER], [USER], prune=False) == []
    assert synced([USER, external_secret("password")], [USER]) == []


def test_a_key_that_the_manifest_lacks_warns_unless_both_sides_are_unchanged():
    assert synced([USER, manifest("v1", "Secret", "login")], [USER]) == []
    assert synced([USER, RENAMED], [USER], changed=True) == WARNED
    assert synced([USER, RENAMED], [deployment()], changed=False) == WARNED
    assert synced([USER, RENAMED], [USER]) == WARNED
    assert synced([reading(deployment(image="web:2")), RENAMED], [USER], changed=False) == []


def test_a_wave_waits_only_for_a_workload_that_starts_pods():
    def upgrade(**spec):
        old = workload("web", {"app": "web"}, kind="StatefulSet", **spec)
        return synced([reading(old, "settings", "mode", "configMap"), in_wave(config_map(), 1)], [old])

    assert upgrade() == BLOCKED
    assert upgrade(updateStrategy={"type": "OnDelete"}) == []
