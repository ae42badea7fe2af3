"""The `service` section."""

from presync.config.base import Section


class ServiceSettings(Section):
    pass
