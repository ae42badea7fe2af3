"""Copies of a chart that are changed in one respect, so that a render shows what depends on it."""

import base64
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from presync.model.objects import Obj
from presync.model.paths import Path
from presync.render.chart.model import Chart
from presync.render.templates.aliases import ANY
from presync.render.templates.program import is_executed, text_of
from presync.render.templates.syntax import STRING, TemplateSyntaxError, action_spans, parse

# Helm executes deeper files first, and files of one depth in reverse byte order.
_DEEP = "templates/" + "z/" * 40
PROBES = (f"{_DEEP}presync-first.yaml", "templates/!presync-last.yaml")

_PROBE = b"kind: PresyncProbe\napiVersion: v1\nvalues: {{ toJson .Values | b64enc | quote }}\n"
_KEEP_VALUES = b'{{ $_ := set $ "presyncValues" (deepCopy $.Values) }}'
# A file may be included by another, which gets its own values back afterwards.
_ENTER = (
    b'{{ $presyncContext := $ }}{{ $presyncOuter := "" }}'
    b'{{ $presyncIsolated := and (kindIs "map" $) (hasKey $ "presyncValues") }}'
    b"{{ if $presyncIsolated }}{{ $presyncOuter = $.Values }}"
    b'{{ $_ := set $ "Values" (deepCopy $.presyncValues) }}{{ end }}'
)
_LEAVE = b'{{ if $presyncIsolated }}{{ $_ := set $presyncContext "Values" $presyncOuter }}{{ end }}'
#: Valid as a name, as base64 and as a string in YAML.
_STAND_IN = "cHJlc3luYzAx"
_STRING = re.compile(STRING)
_API_VERSIONS = re.compile(r"(?<![\w.$)])(?:\$\w*)?(?:\.\w+)*?\.Capabilities\.APIVersions\b")
_KUBE_VERSION = re.compile(
    r"(?<![\w.$)])(?:\$\w*)?(?:(?:\.\w+)*?\.Capabilities)?\.KubeVersion\.(?:Git)?Version\b"
)
#: What a render fails with, when the version given to `on_version` does not meet the chart's `kubeVersion`.
UNMET_KUBE_VERSION = "presync-unmet-kube-version"
#: A chart that prints the values that it is given, and nothing else.
PROBE_ALONE = Chart(
    "probe", {}, (), {"Chart.yaml": b"{apiVersion: v2, name: probe, version: 1.0.0}", PROBES[0]: _PROBE}, ()
)

#: An offset in a template, and the text to put there.
Insertion = tuple[int, str]


def probed(chart: Chart) -> Chart:
    """It prints its values before the first template runs, and after the last."""
    return chart.with_files(dict.fromkeys(PROBES, _PROBE))


def probed_values(text: str) -> Any:
    """What a probe printed. None if it could not, as when the values have come to contain themselves."""
    encoded = text.rpartition("values: ")[2].strip().strip('"')
    try:
        return json.loads(base64.b64decode(encoded))
    except (ValueError, RecursionError):
        return None


def isolated(chart: Chart) -> Chart:
    """Each file gets the values as they were before any template ran."""

    def rewrite(each: Chart) -> dict[str, bytes]:
        files = {name: _ENTER + data + _LEAVE for name, data in each.files.items() if is_executed(name)}
        return each.files | files | {f"{_DEEP}presync-keep.yaml": _KEEP_VALUES}

    return chart.rewritten(rewrite)


def at_revision(chart: Chart, revision: int) -> Chart:
    """`helm template` always says revision 1. All the charts of a render share one `.Release`."""
    action = f'{{{{ $_ := set .Release "Revision" {revision} }}}}'
    return chart.with_files({f"{_DEEP}presync-revision.yaml": action.encode()})


def later(chart: Chart) -> Chart:
    """A day, an hour, a minute and a second on: renders side by side would agree on a formatted time."""
    return _wrapped(chart, "now", "(", ' | dateModify "25h1m1s")')


def ordered(chart: Chart, *, descending: bool) -> Chart:
    """Two renders may list a map's keys in one order by luck, but none agrees with both of these.

    A map's values may be of any type, so they can only be reversed, which shortens the odds.
    """
    reverse = " | reverse" if descending else ""
    chart = _wrapped(chart, "keys", "", f" | sortAlpha{reverse} | toStrings")
    return _wrapped(chart, "values", "", reverse)


def finding_objects(chart: Chart, looked_up: Iterable[Path]) -> Chart:
    """Every `lookup` finds an object that has whatever the templates read of one."""
    stand_in = json.dumps(json.dumps(_stand_in([("metadata", "name"), *looked_up])))
    return _wrapped(chart, "lookup", "", f" | default (fromJson {stand_in})")


def _stand_in(paths: list[Path], name: str = "") -> Obj | list[Any] | str:
    keys = sorted({str(path[0]) for path in paths if path})
    if not keys:
        return (
            {"presync": _STAND_IN} if name in ("data", "labels", "annotations", "matchLabels") else _STAND_IN
        )
    if all(key.isdecimal() or (key == ANY and name.endswith("s") and name != "labels") for key in keys):
        return [_stand_in([path[1:] for path in paths])]
    return {
        key.replace(ANY, "presync"): _stand_in([path[1:] for path in paths if path[:1] == (key,)], key)
        for key in keys
    }


def serving_only(chart: Chart, count: int) -> Chart:
    """It sees only the last `count` API versions, which are those given on the command line.

    `helm template` adds them to all that Helm was built with, removed ones too. An upgrade does not.
    """

    def insertions(text: str) -> Iterator[Insertion]:
        for span in action_spans(text):
            for access in _API_VERSIONS.finditer(text, *span):
                yield access.start(), "(slice "
                yield access.end(), f" (sub (len {access[0]}) {count}))"

    return _edited(chart, "APIVersions", insertions)


def on_version(chart: Chart, git_version: str) -> Chart:
    """It sees this version whole, and must admit it by its `kubeVersion`, as in an install or an upgrade.

    `helm template` drops a vendor's suffix for that test, and Helm 3.19 drops it for the templates too.
    """

    def insertions(text: str) -> Iterator[Insertion]:
        for start, end in action_spans(text):
            code = _STRING.sub(lambda string: " " * len(string[0]), text[start:end])
            for access in _KUBE_VERSION.finditer(code):
                yield start + access.start(), "(and "
                yield start + access.end(), f' "{git_version}")'

    chart = _edited(chart, "KubeVersion", insertions)
    if not chart.metadata.get("kubeVersion"):
        return chart
    test = (
        f'{{{{ if not (semverCompare .Chart.KubeVersion "{git_version}") }}}}'
        f'{{{{ fail "{UNMET_KUBE_VERSION}" }}}}{{{{ end }}}}'
    )
    return chart.with_files({f"{_DEEP}presync-version.yaml": test.encode()})


def _wrapped(chart: Chart, function: str, before: str, after: str) -> Chart:
    """The chart with this text put around every call of `function`."""

    def insertions(text: str) -> Iterator[Insertion]:
        for call in parse(text).calls():
            if call.function == function:
                yield from ((call.start, before), (call.end, after))

    return _edited(chart, function, insertions)


def _edited(chart: Chart, word: str, insertions: Callable[[str], Iterator[Insertion]]) -> Chart:
    """Edit the templates that have `word` in their code. One that cannot be parsed is left to Helm."""

    def edit(data: bytes) -> bytes:
        if word.encode() not in data:
            return data
        text = text_of(data)
        try:
            is_affected = any(word in _STRING.sub("", text[start:end]) for start, end in action_spans(text))
            return _inserted(text, sorted(insertions(text))) if is_affected else data
        except TemplateSyntaxError:
            return data

    return chart.rewritten(
        lambda each: each.files | {name: edit(data) for name, data in each.templates.items()}
    )


def _inserted(text: str, insertions: list[Insertion]) -> bytes:
    pieces, position = [], 0
    for offset, addition in insertions:
        pieces += [text[position:offset], addition]
        position = offset
    return "".join([*pieces, text[position:]]).encode(errors="surrogateescape")
