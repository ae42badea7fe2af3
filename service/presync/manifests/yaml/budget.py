"""The limits on one file or render, counted across its documents."""

from presync import deadline
from presync.config.render import RenderSettings
from presync.errors import LimitError

_VALUES_BETWEEN_TICKS = 2_000


class Budget:
    def __init__(self, settings: RenderSettings) -> None:
        self.settings = settings
        self.values = 0
        self.aliased = 0
        self._since_tick = 0

    @property
    def values_left(self) -> int:
        return self.settings.max_values - self.values

    def spend(self, values: int) -> None:
        self.values += values
        if self.values_left < 0:
            raise LimitError(f"more than {self.settings.max_values:,} values (render.maxValues)")
        self._since_tick += values
        if self._since_tick >= _VALUES_BETWEEN_TICKS:
            self._since_tick = 0
            deadline.tick()

    def spend_on_alias(self, values: int) -> None:
        self.aliased += values
        if self.aliased > self.settings.max_alias_values:
            limit = self.settings.max_alias_values
            raise LimitError(f"aliases expand to more than {limit:,} values (render.maxAliasValues)")

    def reach(self, depth: int) -> None:
        if depth > self.settings.max_depth:
            raise self.too_deep()

    def too_deep(self) -> LimitError:
        return LimitError(f"nested more than {self.settings.max_depth} levels deep (render.maxDepth)")
