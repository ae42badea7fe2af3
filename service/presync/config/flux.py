"""The `flux` section."""

from presync.config.base import Section


class FluxSettings(Section):
    pass
