"""The running service as the HTTP routes see it: with tokens, and refusals that are HTTP answers."""

import contextlib
from collections.abc import Callable, Iterator

import flask

from presync.config.root import Config
from presync.config.service import Route
from presync.engines.offline import OfflineApply
from presync.runtime.environment import Environment
from presync.runtime.service import BusyError, Runtime
from presync.state.base import State
from presync.state.clusters import Clusters
from presync.web.access import Access, Caller
from presync.web.problems import Problem

_RETRY_AFTER_SECONDS = 1


class Service(Runtime):
    """A `Runtime` behind HTTP. With `loopback`, it may serve without a token."""

    def __init__(
        self,
        config: Config,
        clusters: Clusters,
        environment: Environment,
        *,
        loopback: bool = True,
        assume: Callable[[str, OfflineApply], State] | None = None,
    ) -> None:
        self.access = Access(config.service, environment, loopback=loopback)
        super().__init__(config, clusters, environment, assume=assume)

    def authorize(self, route: Route) -> Caller:
        """Whose token the present request bears. Raises a 401 or 403 `Problem`."""
        return self.access.authorize(flask.request, route)

    @contextlib.contextmanager
    def slot(self, pool: str = "gate", *, wait: bool = False) -> Iterator[None]:
        """A place among the checks that may run at once. Without `wait`, a 429 `Problem` if there is none."""
        try:
            with super().slot(pool, wait=wait):
                yield
        except BusyError:
            raise Problem(
                429,
                "presync is running as many checks as it may, or as fit in its memory. Try again shortly.",
                headers={"Retry-After": str(_RETRY_AFTER_SECONDS)},
            ) from None
