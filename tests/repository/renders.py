"""What `presync plan` renders for each app of a checkout, with no verdict."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from presync.apiserver.tables import builtin_catalog
from presync.config.clusters import ClusterSettings
from presync.config.root import Config
from presync.manifests.source import Target
from presync.model.version import DEFAULT_VERSION
from presync.render.revisions.checkout import open_checkout
from presync.render.revisions.revision import Remotes, Revision
from presync.render.sandbox import sandbox
from presync.repository.installations import Installations
from presync.state.live import Cluster
from presync.state.saved import SavedState


def live_state(plane):
    return Cluster(ClusterSettings(name="test", kubeconfig=plane.kubeconfig), Config().state).read()


def renders_of(checkout, path="", state=None, only=""):
    """The objects of each app whose name starts with `only`, by that name."""
    config, empty = Config(), SavedState((), builtin_catalog(DEFAULT_VERSION))
    with sandbox(config.render) as box, ThreadPoolExecutor(2) as pool:
        opened = open_checkout(checkout.directory, "HEAD", box.directory, config.render)
        remotes = Remotes(opened, box.directory, config.render, {}, ["127.0.0.1:*"])
        revisions = Revision(remotes, is_base=True), Revision(remotes, is_base=False)
        installations = Installations(revisions, path, state, empty, config, pool)
        (apps,) = installations.all
        apps.reveal(lambda app: True)
        target = Target(
            "", (state or empty).version, installations.api_versions(state), config.render, inspect=False
        )
        return {
            app.name: [each.object for each in app.render(replace(target, namespace=app.namespace)).manifests]
            for app in apps.head.values()
            if app.name.startswith(only)
        }
