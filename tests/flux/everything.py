"""Compares presync's render of the repository in everything/ with what the controllers made of it."""

import threading
from pathlib import Path

from presync.config.clusters import ClusterSettings
from presync.config.root import Config
from presync.engines.flux.api import GIT_REPOSITORY, inventory
from presync.engines.flux.cache import Cache
from presync.engines.flux.consumers import walk
from presync.engines.flux.helmrelease.release import Release
from presync.engines.flux.inputs import Inputs
from presync.gates.flux.context import LiveRenderContext
from presync.manifests.documents import load_documents
from presync.manifests.source import Target
from presync.model.hooks import helm_hook
from presync.model.objects import Key, key_of
from presync.model.paths import differences
from presync.plan.unknowns import with_live_values
from presync.state import releases
from presync.state.live import Cluster

REPOSITORY = Path(__file__).parent / "everything"
NAMESPACES = ("everything", "everything-apps", "everything-helm")


def assert_render_is_what_was_applied(plane, directory, unrecorded=()):
    config = Config()
    state = Cluster(ClusterSettings(name="test", kubeconfig=plane.reader_kubeconfig), config.state).read()
    source = Key(*GIT_REPOSITORY, "everything", "shop")
    shop = LiveRenderContext.open(state, config, directory, Cache(), threading.Event())
    consumers = walk(Inputs(shop, source, state.get(source))).consumers.values()
    assert len(consumers) == 10

    unknown, unnamed = [], []
    for consumer in consumers:
        if isinstance(consumer.result, Release):
            _assert_release_is_recorded(consumer.result, state, config)
            continue
        manifests = consumer.result.manifests
        rendered = {key_of(each.object) for each in manifests}
        assert rendered <= set(inventory(consumer.live))
        unnamed += [key.name.rpartition("-")[0] for key in set(inventory(consumer.live)) - rendered]
        assert len(inventory(consumer.live)) == len(rendered) + len(consumer.result.nameless)
        for manifest in manifests:
            unknown += [(key_of(manifest.object).name, each.path) for each in manifest.unknown]
            if manifest.object["kind"] not in unrecorded:
                _assert_apply_changes_nothing(plane, state, manifest)
    assert unknown == [("encrypted", ("data", "password"))]
    assert unnamed == ["generated"]
    return consumers


def _assert_apply_changes_nothing(plane, state, manifest):
    """As Flux's own manager, so that a field which presync lacks would go, and one too many would come."""
    key = key_of(manifest.object)
    url = state.catalog.preferred(key.group_kind).url(key.namespace, key.name)
    live = plane.client.get(url)
    again = plane.client.request(
        "PATCH",
        url,
        query={"fieldManager": "kustomize-controller", "force": "true", "dryRun": "All"},
        body=with_live_values(manifest, live).object,
        content_type="application/apply-patch+yaml",
    )
    changes = list(differences(_content(live), _content(again)))
    # The default suite's CRDs have no schema, so nothing fills this default in again.
    assert [change for change in changes if (change[0][-1], *change[1:]) != ("optional", False, None)] == []


def _content(obj):
    metadata = {name: obj["metadata"].get(name) for name in ("labels", "annotations")}
    return obj | {"metadata": metadata, "status": None}


def _assert_release_is_recorded(release, state, config):
    (revision,) = releases.history(
        state.find(releases.history_query(release.name, release.storage_namespace))
    )
    documents = [revision.record["manifest"], *(hook["manifest"] for hook in revision.record["hooks"])]
    recorded = [each.object for text in documents for each in load_documents(text, "release", config.render)]
    target = Target(release.namespace, state.version, (), config.render, inspect=False)
    rendered = [each.object for each in release.render(target).manifests]
    assert sorted(rendered, key=key_of) == sorted(recorded, key=key_of)
    assert any(map(helm_hook, rendered))
