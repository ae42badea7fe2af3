"""Released functions that presync itself no longer calls. `_released.MOVED` leads here."""

import os

from presync.engines.argocd.sources.build import expand_variables


def expand(text: str) -> str:
    return expand_variables(text, os.environ)
