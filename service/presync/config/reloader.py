"""The `reloader` section: where Stakater Reloader is installed."""

from presync.config.base import Section


class ReloaderSettings(Section):
    #: Look for Reloader's Deployment only here and beside the app. Empty: in the whole cluster.
    namespaces: tuple[str, ...] = ()
