"""From a live source and the holder of a revision to the verdict on that revision."""

import contextlib
from dataclasses import replace
from typing import NamedTuple

from presync import deadline, pipeline
from presync.config.clusters import LOCAL_NAME
from presync.engines.flux.api import ENGINE, PIN_FIELDS, Artifact, pin_for, text
from presync.engines.flux.cache import Cache
from presync.engines.flux.failures import FluxRenderError
from presync.engines.flux.inputs import Inputs, RenderContext
from presync.engines.flux.review import RevisionReview
from presync.engines.flux.rewind import RewoundState
from presync.engines.flux.verdicts import ConsumerVerdict, merged
from presync.errors import PresyncError, contained
from presync.gates.flux.artifacts import kept_tree
from presync.gates.flux.context import LiveRenderContext
from presync.gates.flux.pins import revision_once_pinned
from presync.gates.flux.rechecks import RecordedReads
from presync.gates.flux.scratch import Scratch
from presync.model.findings import Finding, Remedy, Severity, Unchecked
from presync.model.objects import Key, Obj, dig_map, group_kind_of, key_of, ref_of
from presync.model.verdict import Decision, Failure, Verdict
from presync.pipeline.redact import redacted
from presync.render.sandbox import sandbox
from presync.runtime.service import Runtime
from presync.state.base import State
from presync.state.reader import Reader


class Judgement(NamedTuple):
    """The verdict on a revision, with those on its consumers."""

    verdict: Verdict
    parts: tuple[ConsumerVerdict, ...] = ()


class _Held(NamedTuple):
    """A judgement that blocks, with all that it rests on."""

    sources: object
    reads: RecordedReads
    judgement: Judgement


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
        self._held: dict[Key, _Held] = {}
        #: For each source that gets reports, the artifact before its newest one, and the newest.
        self._reported: dict[Key, tuple[Artifact | None, Artifact]] = {}

    def notice(self, source: Key, artifact: Artifact, last_reported: str) -> None:
        """Keep the files of a source that gets reports, to compare its next revision with.

        After a restart only the history knows the earlier revision, and not its files.
        """
        known = Artifact("", last_reported, "") if last_reported not in ("", artifact.revision) else None
        earlier, newest = self._reported.get(source, (None, known))
        self._reported[source] = (earlier if newest == artifact else newest, artifact)
        with contextlib.suppress(PresyncError):
            kept_tree(artifact, self._service.config, self._cache)

    def forget(self, source: Key) -> None:
        self._reported.pop(source, None)
        self._held.pop(source, None)

    def __call__(self, live: Obj, holder: Obj, state: State) -> Judgement:
        """`holder` is the candidate of `live` or, for a report, `live` itself."""
        blank = blank_verdict(key_of(live), text(holder, "status", "artifact", "revision"))
        config = self._service.config
        secrets: set[str] = set()
        sources = [(each.get("spec"), Artifact.of(each)) for each in (live, holder)]
        held, reads, is_settled = self._held.pop(key_of(live), None), RecordedReads(), False
        if held and held.sources == sources and held.reads.still_hold(state):
            self._held[key_of(live)] = held
            verdict = replace(held.judgement.verdict, id=blank.id, created_at=blank.created_at)
            return held.judgement._replace(verdict=verdict)
        try:
            with (
                contained("the review of a revision"),
                deadline.within(config.check_seconds),
                self._service.slot(wait=True),
                sandbox(config.render) as box,
            ):
                context = LiveRenderContext.open(
                    reads.recording(state),
                    config,
                    box.directory,
                    self._cache,
                    self._service.stopping,
                    blank.revision,
                )
                secrets = context.secrets
                verdict, parts = self._review(live, holder, context, blank)
                verdict = pipeline.unless_late(verdict)
                is_settled = isinstance(context.scratch, Scratch) and context.scratch.is_settled
        except PresyncError as error:
            verdict, parts = replace(blank, error=Failure.of(error)), ()
        parts = tuple(replace(part, verdict=_without(secrets, part.verdict)) for part in parts)
        judgement = Judgement(_without(secrets, verdict), parts)
        # Neither a dry run, another cluster nor the cause of an error is among the recorded reads.
        is_recorded = not (
            config.state.confirm or any(part.consumer.is_remote or part.verdict.error for part in parts)
        )
        if is_settled and is_recorded and holder is not live and verdict.decision is Decision.BLOCK:
            self._held[key_of(live)] = _Held(sources, reads, judgement)
        return judgement

    def _review(self, live: Obj, holder: Obj, context: RenderContext, blank: Verdict) -> Judgement:
        source, artifact, gated = key_of(live), Artifact.of(holder), holder is not live
        assert artifact
        # Fetched here, so that a failure is the revision's own and never looks like one consumer's old fault.
        context.artifacts.tree(artifact)
        earlier = (live if Artifact.of(live) else None) if gated else self._earlier(live, context)
        before = Inputs(context, source, earlier) if earlier else None
        revision = revision_once_pinned(live, artifact.revision) if gated else artifact.revision

        def review_in(shop: RenderContext, holder: Obj = holder) -> RevisionReview:
            after = Inputs(shop, source, holder)
            return RevisionReview(after, before, self._service.clusters, self._service.check, revision)

        review, notes = review_in(context), []
        if before and not gated:
            review = review_in(replace(context, state=Reader(RewoundState(review.changes)).state))
        elif not gated:
            reason = "presync has no earlier revision of it, and so misses what Flux has already deleted"
            notes.append(Unchecked(ref_of(live), reason))
        if not review.tree.consumers:
            notes.append(Unchecked(ref_of(live), "no Kustomization or HelmRelease uses this source"))
        parts, inputs = review.parts(), review.changes.after
        # Flux applies the revision as it is fetched now, and then as the sources that it brings fetch it.
        if gated and not _loses_data(parts) and (refiltered := _refiltered(holder, inputs)):
            review = review_in(context, refiltered)
            parts = review.parts()
        notes += review.changes.unfollowed()
        # Each changed consumer lists the Secrets that it lacks, and no other's bears on this revision.
        notes += (entry for entry in context.reader.unchecked() if entry.warns)
        verdict = merged(replace(blank, unchecked=tuple(notes)), parts)
        return Judgement(_with_candidate(verdict, holder, inputs) if gated else verdict, tuple(parts))

    def _earlier(self, live: Obj, context: RenderContext) -> Obj | None:
        """The source as it was at the last report, if the files of that revision are still to be had."""
        source = key_of(live)
        artifact, _ = self._reported.get(source, (None, None))
        if artifact is None:
            return None
        with contextlib.suppress(PresyncError):
            if artifact.url:
                context.artifacts.tree(artifact)
                return live | {"status": {"artifact": artifact._asdict()}}
        with contextlib.suppress(PresyncError):
            if source.group_kind in PIN_FIELDS:
                return _fetched_again(live, artifact.revision, {}, context)
        return None


def _fetched_again(source: Obj, revision: str, changes: Obj, context: RenderContext) -> Obj:
    """`source` with the artifact that it would have at `revision`, with these changes to its spec."""
    kind = group_kind_of(source)
    ref = dig_map(source, "spec", "ref") | {PIN_FIELDS[kind]: pin_for(kind, revision)}
    spec = {name: value for name, value in (source["spec"] | changes).items() if value is not None}
    fetched, archive = context.scratch.fetch(kind, spec | {"ref": ref}, source)
    context.artifacts.tree(fetched, archive)
    return source | {"status": {"artifact": fetched._asdict()}}


def _refiltered(candidate: Obj, inputs: Inputs) -> Obj | None:
    """The candidate with the revision's own `ignore`, `sparseCheckout` and the like, if they differ."""
    changes = {name: value for name, value in inputs.reselected(key_of(candidate)).items() if name != "ref"}
    revision = text(candidate, "status", "artifact", "revision")
    return _fetched_again(candidate, revision, changes, inputs.shop) if changes else None


def _loses_data(parts: list[ConsumerVerdict]) -> bool:
    findings = (each for part in parts for each in part.verdict.findings)
    return any((each.rule, each.severity) == ("destructive-prune", Severity.BLOCK) for each in findings)


def _with_candidate(verdict: Verdict, candidate: Obj, inputs: Inputs) -> Verdict:
    """Every later commit comes through the candidate, so a revision must leave it able to fetch."""
    key = key_of(candidate)
    if not (inputs.reselected(key) or inputs.is_readdressed(key)):
        return verdict
    try:
        then = inputs.fetched(key, candidate).artifact.revision
    except FluxRenderError as error:
        finding = Finding(
            "broken-dependency",
            Severity.BLOCK,
            ref_of(candidate),
            f"it would fetch no later commit, not even the revert: {error}",
            remedy=Remedy("Correct its spec.ref, or first push what that names."),
        )
        return replace(verdict, findings=(finding, *verdict.findings))
    except PresyncError as error:
        return verdict.with_failure(Failure.of(error), ref_of(candidate))
    is_this_commit = pin_for(key.group_kind, then) == pin_for(key.group_kind, verdict.revision)
    if is_this_commit or "ref" not in inputs.reselected(key):
        return verdict
    reason = f"it will follow {then}. If that lacks this change, the pin goes back and forth"
    return replace(verdict, unchecked=(*verdict.unchecked, Unchecked(ref_of(candidate), reason, warns=True)))


def _without(secrets: set[str], verdict: Verdict) -> Verdict:
    """The pipeline has masked what it found. This is for what went wrong before it ran."""
    masked = redacted(replace(verdict, findings=(), plan=()), None, secrets)
    return replace(masked, findings=verdict.findings, plan=verdict.plan)
