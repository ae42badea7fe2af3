"""Tells a render that Flux will fail on too from one that only presync cannot make."""

import contextlib
import re
from collections.abc import Iterator

from presync.errors import LimitError, RenderError
from presync.model.objects import Obj, ref_of
from presync.plan.applier import NoSync, Objection

#: How `presync.render` opens the message of a Helm or Kustomize that ran to its end and refused the source.
_REFUSED = ("kustomize failed", "helm failed", "Helm will refuse", "the template")
_NETWORK = re.compile(r"dial tcp|no such host|i/o timeout|connection re|hit \d+s timeout|/git fetch")
#: How repositories and registries say that they have no such version. A refused login is none of these.
_NO_SUCH_VERSION = re.compile(
    r"with version matching|no chart (name|version) found|not found in .* (repository|index)"
    r"|invalid chart ref|MANIFEST_UNKNOWN|/manifests/\S+ unexpected status code 404|:[\w.+-]+: not found"
    r"|no match found for semver|no tag is in the range|couldn't find remote ref"
)


class FluxRenderError(RenderError):
    """Flux cannot render the consumer either. That blocks, where any other `RenderError` is an `error`."""


@contextlib.contextmanager
def as_in_flux(*, always: bool = False) -> Iterator[None]:
    """Around work that Flux does in the same way. With `always`, no failure of it is presync's own."""
    try:
        yield
    except (LimitError, FluxRenderError):
        raise
    except RenderError as error:
        is_refused = error.message.startswith(_REFUSED) and not _NETWORK.search(error.message)
        if always or is_refused or error.line is not None:
            raise FluxRenderError(error.message, file=error.file, line=error.line) from None
        raise


def fetch_failure(message: str) -> RenderError:
    return FluxRenderError(message) if _NO_SUCH_VERSION.search(message) else RenderError(message)


class FailingApplier(NoSync):
    """A consumer that Flux cannot render, modelled as a sync of nothing that the controller objects to."""

    def __init__(self, consumer: Obj, error: FluxRenderError) -> None:
        self._objection = Objection(
            ref_of(consumer),
            f"Flux will fail to render it: {error}",
            "Correct the source. Until then Flux applies nothing of it, and corrects none of its drift.",
            "invalid-object",
            f"{error.file}:{error.line}" if error.file and error.line else error.file or "",
        )

    def objections(self) -> Iterator[Objection]:
        yield self._objection
