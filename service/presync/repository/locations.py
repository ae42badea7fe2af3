"""Points each finding at the file and line that the author edited, where that is known."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from presync.engines.apps import App
from presync.engines.argocd.repository.sources import OTHER_SOURCES
from presync.lazy import cached_property
from presync.model.change_set import hunks
from presync.model.findings import Finding
from presync.model.objects import Ref, dig, name_of, ref_of
from presync.model.verdict import Failure, Verdict
from presync.render.revisions.checkout import Checkout
from presync.render.revisions.inputs import documents_in
from presync.render.revisions.tree import YAML_ENDINGS, joined

_SEPARATOR = re.compile(r"---(\s|$)")


class _Edit(NamedTuple):
    """The first edited line of one document."""

    file: str
    line: int
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class Locations:
    """The edits of a change, by the objects that they are in."""

    def __init__(self, checkout: Checkout) -> None:
        self._base, self._head = checkout.base, checkout.head

    def located(self, verdict: Verdict, app: App, files: frozenset[str]) -> Verdict:
        """`files` are those that the app reads, in either revision."""

        def finding(each: Finding) -> Finding:
            objects = (
                replace(one, location=self._of(one.object, one.location, app, files)) for one in each.objects
            )
            return replace(
                each, location=self._of(each.object, each.location, app, files), objects=tuple(objects)
            )

        error = verdict.error and self._failure(verdict.error, app, files)
        return replace(verdict, findings=tuple(map(finding, verdict.findings)), error=error)

    def _failure(self, failure: Failure, app: App, files: frozenset[str]) -> Failure:
        name = self._file(failure.file or "", app, files)
        if name and (failure.line or name in self._head.changed):
            return replace(failure, file=name)
        file, _, line = self._of(None, "", app, files).partition(":")
        if not file:
            return replace(failure, file=name or failure.file)
        return Failure(
            str(replace(failure, file=name or failure.file)),
            file,
            int(line) if line else None,
            failure.over_limit,
        )

    def _of(self, ref: Ref | None, location: str, app: App, files: frozenset[str]) -> str:
        rendered_from, _, line = location.partition(":")
        name = self._file(rendered_from, app, files)
        own, definition = [each for each in self._edits if each.file in files], ref_of(app.object)
        referred = set(_references(app.object))
        candidates = (
            [each for each in own if ref and (each.kind, each.name) == (ref.kind, ref.name)],
            # A kustomization may put a prefix and a suffix on the name.
            [each for each in own if ref and each.kind == ref.kind and each.name and each.name in ref.name],
            [each for each in own if each.file == name and not each.kind],
            [each for each in own if not each.kind],
            [each for each in self._edits if (each.kind, each.name) == (definition.kind, definition.name)],
            [each for each in self._edits if (each.kind, each.name) in referred],
        )
        if edit := next((each[0] for each in candidates if each), None):
            return str(edit)
        return (f"{name}:{line}" if line else name) if name else str(own[0]) if own else ""

    def _file(self, name: str, app: App, files: frozenset[str]) -> str:
        """The path in the repository of a file that a render names."""
        candidates = (joined(app.directory, name), name, re.sub(rf".*{OTHER_SOURCES}/\d+/", "", name))
        return next((each for each in candidates if name and each in files), "")

    @cached_property
    def _edits(self) -> list[_Edit]:
        """Those in files that are still there come first."""
        names = sorted(self._head.changed, key=lambda name: (name not in self._head, name))
        return [edit for name in names for edit in self._edits_in(name)]

    def _edits_in(self, name: str) -> Iterator[_Edit]:
        old, new = (tree.text(name).split("\n") for tree in (self._base, self._head))
        for hunk in hunks(old, new):
            for tag, old_start, old_end, start, end in hunk:
                line = min(start + 1, len(new)) if name in self._head else 0
                if tag != "equal":
                    # An object that is gone is found at the line where it was.
                    objects = [
                        *self._objects(name, new, start, end),
                        *self._objects(name, old, old_start, old_end),
                    ]
                    for at, kind, own_name in objects or [(0, "", "")]:
                        yield _Edit(
                            name, max(line, at + 1) if start <= at < end and line else line, kind, own_name
                        )

    def _objects(self, name: str, lines: list[str], start: int, end: int) -> Iterator[tuple[int, str, str]]:
        """The first line, kind and name of each object that these lines touch."""
        if not name.endswith(YAML_ENDINGS) or start == end:
            return
        cuts = [-1, *(at for at, text in enumerate(lines) if _SEPARATOR.match(text)), len(lines)]
        for before, after in pairwise(cuts):
            if before + 1 < end and start < after:
                obj = dig(documents_in("\n".join(lines[before + 1 : after]), self._head.settings), 0)
                if isinstance(obj, dict) and name_of(obj):
                    yield before + 1, str(obj.get("kind")), name_of(obj)


def _references(value: object) -> Iterator[tuple[str, str]]:
    """The kind and name of each object that a consumer takes its chart, files or values from."""
    if isinstance(value, dict) and "kind" in value:
        yield str(value["kind"]), str(value.get("name"))
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _references(item)
