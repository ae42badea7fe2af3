"""The `reloader` section."""

from presync.config.base import Section


class ReloaderSettings(Section):
    pass
