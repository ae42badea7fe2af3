"""The render context of the gate, which gets its artifacts from the cluster's source-controller."""

import threading
from pathlib import Path

from presync.config.root import Config
from presync.engines.flux.cache import Cache
from presync.engines.flux.controllers import Controllers
from presync.engines.flux.inputs import RenderContext
from presync.gates.flux.artifacts import Artifacts
from presync.gates.flux.scratch import Scratch
from presync.state.base import State
from presync.state.reader import Reader


class LiveRenderContext(RenderContext):
    """Downloads artifacts into `directory`, and fetches new ones through scratch sources."""

    @classmethod
    def open(
        cls,
        state: State,
        config: Config,
        directory: Path,
        cache: Cache,
        stopping: threading.Event,
        revision: str = "",
    ) -> "LiveRenderContext":
        """What a tag or a version gave is kept for the rechecks of `revision`, and for no other."""
        state = Reader(state).state
        return cls(
            state,
            config,
            Controllers.read(state, config.flux),
            Artifacts(directory, config, cache),
            Scratch(state, config, cache, stopping, revision),
            cache,
        )
