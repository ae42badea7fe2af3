"""The part of jq that `jqPathExpressions` are written in: paths, pipes, commas and `select`.

An Application's author writes these, so they are interpreted here, where none can loop or read anything.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from presync.model.paths import Path

Selected = tuple[Path, Any]
Filter = Callable[[list[Selected]], list[Selected]]
Test = Callable[[Any], bool]

_TOKEN = re.compile(r'"(?:[^"\\]|\\[^(])*"|\.?[A-Za-z_]\w*|-?\d+|[=!]=|\S')
_LITERAL = re.compile(r'".*"|-?\d+|true|false|null', re.DOTALL)
_LEADING_FIELDS = re.compile(r"\s*((?:\.[A-Za-z_]\w*)*)")
_MOST_TOKENS = 200
_TEXT_TESTS: dict[str, Callable[[str, str], bool]] = {
    "startswith": str.startswith,
    "endswith": str.endswith,
    "contains": str.__contains__,
}


class UnsupportedJqError(Exception):
    """The expression is outside the part of jq that presync knows."""


def paths(expression: str, obj: Any) -> list[Path]:
    """The existing paths that `expression` selects in `obj`."""
    parser = _Parser(expression)
    selection = parser.pipeline()
    parser.expect("")
    return [path for path, value in selection([((), obj)]) if value is not None]


def leading_fields(expression: str) -> Path:
    """The plain field names that an expression starts with."""
    match = _LEADING_FIELDS.match(expression)
    return tuple(match[1].split(".")[1:]) if match else ()


class _Parser:
    def __init__(self, expression: str) -> None:
        tokens = _TOKEN.findall(expression)
        if len(tokens) > _MOST_TOKENS:
            raise UnsupportedJqError
        self._tokens: list[str] = ["", *reversed(tokens)]

    def pipeline(self) -> Filter:
        stages = [self._alternatives()]
        while self._take("|"):
            stages.append(self._alternatives())
        return _chained(stages)

    def expect(self, token: str) -> None:
        if not self._take(token):
            raise UnsupportedJqError

    def _take(self, token: str) -> bool:
        if self._tokens[-1] != token:
            return False
        self._tokens.pop()
        return True

    def _alternatives(self) -> Filter:
        terms = [self._term()]
        while self._take(","):
            terms.append(self._term())
        # Keyed by path, or `.,.|.,.|…` would double the places at every stage.
        return lambda places: list(dict(place for term in terms for place in term(places)).items())

    def _term(self) -> Filter:
        if self._take("select"):
            self.expect("(")
            test = self._condition()
            self.expect(")")
            return _chained([lambda places: [place for place in places if test(place[1])], *self._steps()])
        if self._take("("):
            inner = self.pipeline()
            self.expect(")")
            return _chained([inner, *self._steps()])
        if not self._tokens[-1].startswith("."):
            raise UnsupportedJqError
        return _chained(list(self._steps()))

    def _steps(self) -> Iterator[Filter]:
        while True:
            if self._take("["):
                yield _children if self._tokens[-1] == "]" else _child(self._literal())
                self.expect("]")
            elif self._take("."):
                if self._tokens[-1].startswith("."):
                    raise UnsupportedJqError
                if self._tokens[-1].startswith('"'):
                    yield _child(self._literal())
            elif self._tokens[-1].startswith("."):
                yield _child(self._tokens.pop()[1:])
            elif not self._take("?"):
                return

    def _literal(self) -> Any:
        if not _LITERAL.fullmatch(self._tokens[-1]):
            raise UnsupportedJqError
        try:
            return json.loads(self._tokens.pop())
        except ValueError:
            raise UnsupportedJqError from None

    def _condition(self) -> Test:
        """A pipe binds more loosely than `or`, and `or` than `and`."""
        start = list(self._tokens)
        if self._tokens[-1].startswith("."):
            subject = self._term()
            if self._take("|"):
                rest = self._condition()
                return lambda value: any(rest(found) for found in _values(subject, value))
        self._tokens = start
        options = [self._conjunction()]
        while self._take("or"):
            options.append(self._conjunction())
        negated = self._take("|")
        if negated:
            self.expect("not")
        return lambda value: any(test(value) for test in options) != negated

    def _conjunction(self) -> Test:
        tests = [self._comparison()]
        while self._take("and"):
            tests.append(self._comparison())
        return lambda value: all(test(value) for test in tests)

    def _comparison(self) -> Test:
        if self._take("("):
            inner = self._condition()
            self.expect(")")
            return inner
        if self._take("not"):
            return lambda value: not _is_true(value)
        if self._tokens[-1] in _TEXT_TESTS:
            holds = _TEXT_TESTS[self._tokens.pop()]
            self.expect("(")
            text = str(self._literal())
            self.expect(")")
            return lambda value: isinstance(value, str) and holds(value, text)
        subject = self._term()
        if self._tokens[-1] not in ("==", "!="):
            return lambda value: any(map(_is_true, _values(subject, value)))
        equal, wanted = self._tokens.pop() == "==", self._literal()
        return lambda value: any((found == wanted) == equal for found in _values(subject, value))


def _chained(stages: list[Filter]) -> Filter:
    def run(places: list[Selected]) -> list[Selected]:
        for stage in stages:
            places = stage(places)
        return places

    return run


def _child(key: Any) -> Filter:
    def step(path: Path, value: Any) -> Selected:
        if isinstance(value, list) and isinstance(key, int) and -len(value) <= key < len(value):
            return (*path, key % len(value)), value[key]
        return (*path, key), value.get(key) if isinstance(value, dict) else None

    return lambda places: [step(*place) for place in places]


def _children(places: list[Selected]) -> list[Selected]:
    return [
        ((*path, key), child)
        for path, value in places
        if isinstance(value, dict | list)
        for key, child in (value.items() if isinstance(value, dict) else enumerate(value))
    ]


def _values(subject: Filter, value: Any) -> list[Any]:
    return [found for _, found in subject([((), value)])]


def _is_true(value: Any) -> bool:
    return value is not None and value is not False
