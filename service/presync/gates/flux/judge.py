"""From a live source and the holder of a revision to the verdict on that revision."""

from dataclasses import replace
from typing import NamedTuple

from presync.config.clusters import LOCAL_NAME
from presync.engines.flux.api import ENGINE, Artifact, text
from presync.engines.flux.cache import Cache
from presync.engines.flux.inputs import Inputs, RenderContext
from presync.engines.flux.review import RevisionReview
from presync.engines.flux.verdicts import ConsumerVerdict, merged
from presync.errors import PresyncError, RenderError, contained
from presync.gates.flux.context import LiveRenderContext
from presync.gates.flux.pins import pin_of, revision_once_pinned
from presync.model.findings import Unchecked
from presync.model.objects import Key, Obj, key_of, ref_of
from presync.model.verdict import Failure, Verdict
from presync.pipeline.redact import redacted
from presync.render.sandbox import sandbox
from presync.runtime.service import Runtime
from presync.state.base import State


class Judgement(NamedTuple):
    """The verdict on a revision, with those on its consumers."""

    verdict: Verdict
    parts: tuple[ConsumerVerdict, ...] = ()


def app_of(source: Key) -> str:
    return f"{source.namespace}/{source.name}"


def blank_verdict(source: Key, revision: str) -> Verdict:
    return Verdict(app_of(source), revision, ENGINE, LOCAL_NAME, source.namespace)


def failed(source: Key, revision: str, message: str) -> Judgement:
    return Judgement(replace(blank_verdict(source, revision), error=Failure(message)))


class Judge:
    """Gives the verdict on the revision that a source's candidate holds."""

    def __init__(self, service: Runtime) -> None:
        self._service = service
        self._cache = Cache()

    def __call__(self, live: Obj, holder: Obj, state: State) -> Judgement:
        """`holder` is the candidate of `live` or, for a report, `live` itself."""
        blank = blank_verdict(key_of(live), text(holder, "status", "artifact", "revision"))
        config = self._service.config
        secrets: set[str] = set()
        try:
            with (
                contained("the review of a revision"),
                self._service.slot(wait=True),
                sandbox(config.render) as box,
            ):
                context = LiveRenderContext.open(
                    state, config, box.directory, self._cache, self._service.stopping
                )
                secrets = context.secrets
                verdict, parts = self._review(live, holder, context, blank)
        except PresyncError as error:
            verdict, parts = replace(blank, error=Failure.of(error)), ()
        parts = tuple(replace(part, verdict=_without(secrets, part.verdict)) for part in parts)
        return Judgement(_without(secrets, verdict), parts)

    def _review(self, live: Obj, holder: Obj, context: RenderContext, blank: Verdict) -> Judgement:
        source, artifact, gated = key_of(live), Artifact.of(holder), holder is not live
        assert artifact
        # Fetched here, so that a failure is the revision's own and never looks like one consumer's old fault.
        context.artifacts.unpacked(artifact)
        review = RevisionReview(
            Inputs(context, source, holder),
            Inputs(context, source, live) if gated and Artifact.of(live) else None,
            self._service.clusters,
            self._service.check,
            revision_once_pinned(live, artifact.revision) if gated else artifact.revision,
        )
        if gated and (manifest := review.tree.rendered.get(source)) and pin_of(manifest):
            raise RenderError(f"its manifest of {source} sets the pin, which must be left to presync")
        if not review.tree.consumers:
            unused = Unchecked(ref_of(live), "no Kustomization or HelmRelease uses this source")
            blank = replace(blank, unchecked=(unused,))
        parts = review.parts()
        # Each changed consumer lists the Secrets that it lacks, and no other's bears on this revision.
        gaps = tuple(entry for entry in context.reader.unchecked() if entry.warns)
        return Judgement(merged(replace(blank, unchecked=(*blank.unchecked, *gaps)), parts), tuple(parts))


def _without(secrets: set[str], verdict: Verdict) -> Verdict:
    """The pipeline has masked what it found. This is for what went wrong before it ran."""
    masked = redacted(replace(verdict, findings=(), plan=()), None, secrets)
    return replace(masked, findings=verdict.findings, plan=verdict.plan)
