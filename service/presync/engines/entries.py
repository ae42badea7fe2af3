"""Finds an engine's own objects in a repository's files, as they are written."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from presync.errors import RenderError
from presync.manifests.documents import load_values
from presync.model.objects import Obj, dig_maps
from presync.render.revisions.inputs import documents_in
from presync.render.revisions.tree import YAML_ENDINGS, Tree

_SEPARATOR = re.compile(r"^---.*\n", re.MULTILINE)


def objects_matching(tree: Tree, path: str, mark: re.Pattern[str]) -> Iterator[tuple[str, Obj]]:
    """Each object at or below `path` whose text has `mark`, with its file. A chart's templates are none."""
    for name in [path] if path in tree else tree.under(path):
        if (
            name.endswith(YAML_ENDINGS)
            and mark.search(tree.text(name))
            and chart_of_template(tree, name) is None
        ):
            for text in filter(mark.search, _SEPARATOR.split(tree.text(name))):
                for document in dig_maps(documents_in(text, tree.settings)):
                    yield from (
                        (name, obj) for obj in dig_maps(document, "items") or [document] if _is_object(obj)
                    )


def newly_unparsable(base: Tree, head: Tree, names: Iterable[str]) -> dict[str, RenderError]:
    """Those of these files that the change leaves as no YAML. Their objects would pass for removed."""
    names = (name for name in head.changed.intersection(names) if name.endswith(YAML_ENDINGS))
    errors = {name: _syntax_error(head, name) for name in names if chart_of_template(head, name) is None}
    return {name: error for name, error in errors.items() if error and not _syntax_error(base, name)}


def _syntax_error(tree: Tree, name: str) -> RenderError | None:
    try:
        load_values(tree.text(name), name, tree.settings)
    except RenderError as error:
        return error
    return None


def chart_of_template(tree: Tree, name: str) -> str | None:
    """The directory of the chart that has this file among its templates."""
    directory = name
    while directory := posixpath.dirname(directory):
        chart, last = posixpath.split(directory)
        if last == "templates" and posixpath.join(chart, "Chart.yaml") in tree:
            return chart
    return None


def _is_object(value: Obj) -> bool:
    return all(isinstance(value.get(field), str) for field in ("apiVersion", "kind"))
