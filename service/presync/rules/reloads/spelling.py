"""`reloader-unknown-annotation` and `reloader-bad-value`."""

import difflib
import re
from collections.abc import Iterator

from presync.model.findings import Finding
from presync.plan.plan import Plan
from presync.rules.base import Rule
from presync.rules.reloads.annotations import Annotation, reloader_annotations
from presync.rules.reloads.names import DEFAULT_NAMES, DOMAIN, FALSE, TRUE, AnnotationType, is_valid, items

#: Keys that charts document although Reloader has never had them, and what does the job.
_INVENTED = {
    f"{DOMAIN}/search-cm-only": f"configmap.{DOMAIN}/auto",
    f"{DOMAIN}/search-secret-only": f"secret.{DOMAIN}/auto",
}
_DURATION = re.compile(r"\+?(?:0|(?:(?:\d+(?:\.\d*)?|\.\d+)(?:ns|us|µs|ms|s|m|h))+)")


def _unknown_annotations(plan: Plan) -> Iterator[Finding]:
    for seen in reloader_annotations(plan):
        if seen.meaning or seen.is_label:
            continue
        reloader = seen.reloaders[0]
        if renamed := DEFAULT_NAMES.meanings.get(seen.key):
            message = f"{reloader} has renamed {seen.key}, so it does nothing"
            yield seen.finding(UNKNOWN.id, message, f"Use {reloader.names.key(*renamed)}.")
            continue
        close = difflib.get_close_matches(seen.key[:100], reloader.names.meanings, n=1, cutoff=0.85)
        meant = _INVENTED.get(seen.key) or next(iter(close), None)
        remedy = f"Use {meant} where Reloader reads it, or remove the key." if meant else "Remove the key."
        yield seen.finding(UNKNOWN.id, f"Reloader has no annotation {seen.key}, so it does nothing", remedy)


def _bad_values(plan: Plan) -> Iterator[Finding]:
    for seen in reloader_annotations(plan):
        # A value that is no string is refused by the API server, which `invalid-object` reports.
        if seen.meaning and isinstance(seen.value, str) and not seen.is_label:
            yield from _judge(seen, seen.meaning.purpose, seen.value)


def _judge(seen: Annotation, purpose: AnnotationType, value: str) -> Iterator[Finding]:
    exact = purpose in (AnnotationType.SEARCH, AnnotationType.MATCH, AnnotationType.IGNORE)
    if (purpose is AnnotationType.AUTO and value not in TRUE | FALSE) or (
        exact and value not in ("true", "false")
    ):
        message = f"Reloader reads {seen.key}: {value[:60]!r} as false"
        yield seen.finding(BAD_VALUE.id, message, 'Write "true" or "false".')
    elif purpose is AnnotationType.PAUSE and not _DURATION.fullmatch(value):
        message = f"{seen.key}: {value[:60]!r} is no duration, so Reloader gives up before it reloads"
        yield seen.finding(BAD_VALUE.id, message, 'Write a number and a unit up to hours, such as "5m".')
    elif purpose is AnnotationType.RELOAD and (
        bad := next((item for item in items(value) if not is_valid(item)), "")
    ):
        message = f"{bad[:60]!r} in {seen.key} is no valid regular expression, which can crash Reloader"
        remedy = "List names or Go regular expressions, separated by commas. Any text is `.*`, not `*`."
        yield seen.finding(BAD_VALUE.id, message, remedy)


UNKNOWN = Rule(
    id="reloader-unknown-annotation",
    summary="An annotation under Reloader's domain that Reloader does not read.",
    default="warn",
    may_block=False,
    explanation="""\
Reloader says nothing about a key it does not know, so the workload simply never restarts. This finds
slips, invented keys such as `search-cm-only`, and default keys that the installed instance has renamed
with a flag such as `--auto-annotation`.""",
    remedy="Use the key that the finding names. To reload for one kind only, use its typed `auto` key.",
    check=_unknown_annotations,
)

BAD_VALUE = Rule(
    id="reloader-bad-value",
    summary="A Reloader annotation whose value Reloader cannot read.",
    default="warn",
    may_block=False,
    explanation="""\
`auto` takes what Go's `ParseBool` does, so `yes` and `enabled` mean false. `search`, `match` and `ignore`
take exactly `true`. Each item of a `reload` list is a Go regular expression. Up to v1.4.21 an invalid one
makes Reloader panic when an object of that kind changes in the namespace; later code skips it.
`pause-period` takes a Go duration.""",
    remedy='Write `"true"`, in quotes, or correct the expression.',
    check=_bad_values,
)
