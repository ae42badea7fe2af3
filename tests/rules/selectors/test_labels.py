from dataclasses import replace

import pytest

from presync.engines.kubectl import KubectlApplier
from presync.model.objects import with_metadata
from tests.support.apps import INSTANCE, summary
from tests.support.checks import offline
from tests.support.objects import manifest, service, with_meta, workload

SHOP = {"app": "shop"}


@pytest.mark.parametrize(
    ("name", "label", "warns"),
    [
        ("web", {"app.kubernetes.io/version": "3"}, True),
        ("web", {"helm.sh/chart": "shop-1.0.0"}, True),
        ("web", {"chart": "shop-1.0.0"}, True),
        ("web", {"version": "v1.2"}, True),
        ("web", {"chart": "shop"}, False),
        ("web", {"version": "v1"}, False),
        ("web-1-2-0", {"app.kubernetes.io/version": "1.2.0"}, False),
    ],
)
def test_a_label_that_follows_the_release_warns_in_a_selector_only(name, label, warns):
    expected = [("warn", "volatile-immutable", name)] if warns else []
    assert summary(offline([workload(name, SHOP | label)])) == expected
    assert summary(offline([workload(name, SHOP, SHOP | label)])) == []


class TracksByLabel(KubectlApplier):
    def treat(self, manifest, live):
        stamped = with_metadata(manifest.object, labels={INSTANCE: "shop"})
        return replace(super().treat(manifest, live), manifest=stamped)


@pytest.mark.parametrize(
    ("release", "applier", "warns"),
    [("store", TracksByLabel, True), ("shop", TracksByLabel, False), ("store", KubectlApplier, False)],
)
def test_a_monitor_warns_once_the_instance_label_is_overwritten(release, applier, warns):
    labels = {INSTANCE: release}
    monitor = manifest(
        "monitoring.coreos.com/v1", "ServiceMonitor", "web", spec={"selector": {"matchLabels": labels}}
    )
    verdict = offline([with_meta(service("web", SHOP), labels=labels), monitor], applier=applier())
    assert summary(verdict) == ([("warn", "monitor-loses-services", "web")] if warns else [])
