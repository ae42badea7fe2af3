"""Builds one document from libyaml's events. This is the complete reader, and the judge of `blocks`."""

import re
from typing import Any

import yaml

from presync.errors import RenderError
from presync.manifests.yaml.budget import Budget
from presync.manifests.yaml.dialect import Substitution
from presync.manifests.yaml.scalars import Scalar, ScalarError, as_key, as_value, resolve

_MERGE_TAG = "tag:yaml.org,2002:merge"
_UNFINISHED = object()
_ESCAPED_SLASH = re.compile(r"(?<!\\)(?:\\\\)*\\/")
_UNSEEN = (
    (r"^ *\t", "YAML is indented with spaces, and there is a tab"),
    (r"(^ *|[:-])\xa0", "there is a no-break space in place of a space"),
    (r"^```", "there is a Markdown code fence"),
)
#: An alias to a long string costs as much as one value for each so many characters.
_CHARACTERS_PER_VALUE = 128


def parse(text: str, budget: Budget, depth: int = 1) -> Any:
    """The first document in `text`. An error carries a line within `text`, and no file."""
    substitution = Substitution(text)
    builder = _Builder(substitution, budget)
    try:
        return builder.document(depth)
    except yaml.MarkedYAMLError as error:
        # libyaml reads ahead, and may meet its own limit before the builder meets presync's.
        if "maximum nesting depth" in str(error.problem):
            raise budget.too_deep() from None
        raise _syntax_error(error, text) from None
    except yaml.reader.ReaderError as error:
        line = substitution.text.encode()[: error.position].count(b"\n") + 1
        raise RenderError(f"not valid YAML: {error.reason}", line=line) from None
    except UnicodeError:
        raise RenderError("not valid YAML: a tag or escape is not Unicode", line=builder.line) from None
    except ScalarError as error:
        raise RenderError(str(error), line=builder.line) from None
    except RenderError as error:
        error.line = builder.line
        raise


def _syntax_error(error: yaml.MarkedYAMLError, text: str) -> RenderError:
    mark = error.problem_mark
    # An unclosed quote or bracket is noticed at the end of the text, and is best shown where it opens.
    if error.context_mark and mark and (mark.line >= text.count("\n") or "simple key" in str(error.context)):
        mark = error.context_mark
    context = f" {error.context}" if error.context else ""
    line = mark.line + 1 if mark else 1
    return RenderError(f"not valid YAML: {error.problem}{context}{_unseen_cause(text, line)}", line=line)


def _unseen_cause(text: str, line: int) -> str:
    """What an editor does not show, on the line at fault or the one before."""
    nearby = "\n".join(text.split("\n", line)[max(line - 2, 0) : line])
    return next((f" ({cause})" for sign, cause in _UNSEEN if re.search(sign, nearby, re.MULTILINE)), "")


class _Builder:
    def __init__(self, substitution: Substitution, budget: Budget) -> None:
        self._text = text = substitution.text
        self._restored = substitution.restored
        self._in_flow = False
        self._budget = budget
        self._get_event = yaml.CBaseLoader(text).get_event
        self._anchors: dict[str, Any] = {}
        self._has_escaped_slash = "\\/" in text
        self._event: Any = None

    @property
    def line(self) -> int:
        return int(self._event.start_mark.line) + 1 if self._event else 1

    def document(self, depth: int) -> Any:
        self._next()
        if type(self._next()) is yaml.StreamEndEvent:
            return None
        value = self._value(self._next(), depth)
        self._next()
        return value

    def _next(self) -> Any:
        self._event = self._get_event()
        return self._event

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is yaml.ScalarEvent:
            scalar = self._scalar(event)
            return scalar if type(scalar) is str else as_value(scalar)
        if kind is yaml.AliasEvent:
            return self._expand(self._anchored(event), depth)
        self._budget.reach(depth)
        if event.anchor:
            self._anchors[event.anchor] = _UNFINISHED
        outer, self._in_flow = self._in_flow, bool(event.flow_style)
        value = self._mapping(depth) if kind is yaml.MappingStartEvent else self._sequence(depth)
        self._in_flow = outer
        if event.anchor and self._anchors[event.anchor] is _UNFINISHED:
            self._anchors[event.anchor] = value
        return value

    def _scalar(self, event: Any) -> Scalar:
        text = self._restored(event.value, event.style)
        if self._in_flow and not event.style and "?" in text:
            raise RenderError("not valid YAML: inside [] or {}, Kubernetes needs quotes around text with a ?")
        value: Scalar = text
        if event.tag not in (None, "!"):
            value = resolve(text, event.tag)
        elif not event.style and event.tag is None:
            value = resolve(text)
        if self._has_escaped_slash and event.style == '"':
            self._refuse_escaped_slash(event)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _refuse_escaped_slash(self, event: Any) -> None:
        if _ESCAPED_SLASH.search(self._text[event.start_mark.index : event.end_mark.index]):
            raise RenderError("not valid YAML: Kubernetes does not know the escape \\/")

    def _sequence(self, depth: int) -> list[Any]:
        items = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            self._budget.spend(1)
            items.append(self._value(event, depth + 1))
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            self._budget.spend(1)
            key = self._key(event)
            value = self._value(self._next(), depth + 1)
            if key == "<<" and _is_merge(event):
                _merge(mapping, value)
            else:
                mapping[key] = value
        return mapping

    def _key(self, event: Any) -> str:
        if type(event) is yaml.ScalarEvent:
            return as_key(self._scalar(event))
        if type(event) is yaml.AliasEvent and not isinstance(key := self._anchored(event), dict | list):
            return as_key(self._expand(key, 0) if isinstance(key, str) else key)
        raise RenderError("a key is a mapping or a list; is `{{ … }}` an unrendered template?")

    def _anchored(self, event: Any) -> Any:
        # The name stays out of the message: an unquoted password that starts with `*` reads as an alias.
        if event.anchor not in self._anchors:
            raise RenderError("not valid YAML: an alias names no anchor of this document")
        if self._anchors[event.anchor] is _UNFINISHED:
            raise RenderError("not valid YAML: an anchor contains itself")
        return self._anchors[event.anchor]

    def _expand(self, value: Any, depth: int) -> Any:
        """A copy, so that no two places in an object share a value."""
        if isinstance(value, str):
            self._budget.spend_on_alias(1 + len(value) // _CHARACTERS_PER_VALUE)
            return value
        self._budget.spend_on_alias(1)
        if isinstance(value, dict):
            self._budget.reach(depth)
            self._budget.spend_on_alias(sum(map(len, value)) // _CHARACTERS_PER_VALUE)
            return {key: self._expand(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            self._budget.reach(depth)
            return [self._expand(item, depth + 1) for item in value]
        return as_value(value)


def _is_merge(key: Any) -> bool:
    return type(key) is yaml.ScalarEvent and (key.implicit[0] or key.tag == _MERGE_TAG)


def _merge(mapping: dict[str, Any], merged: Any) -> None:
    """A merge overwrites the keys written before it. Within a list of mappings, the first wins."""
    for each in reversed(merged) if isinstance(merged, list) else [merged]:
        if not isinstance(each, dict):
            raise RenderError("not valid YAML: `<<` takes a mapping or a list of mappings")
        mapping.update(each)
