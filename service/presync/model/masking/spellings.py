"""The forms in which a Secret's value can turn up in a manifest or a message."""

import base64
import html
import json
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

# Nothing passes a longer value, such as a keystore, through a template function but `b64enc`.
_LONGEST_TRANSFORMED = 8192
_MOST_LINES = 1000
_SHORTEST_BASE64_RUN = 8


def spellings(value: str) -> set[str]:
    """`value` as it is, and as Helm's functions, Go's `%q`, JSON, a URL or Python would write it."""
    found: set[str] = set()
    for text in {value, value.strip(), _decoded(value)} - {""}:
        data = text.encode(errors="replace")
        encoded = base64.b64encode(data).decode()
        found |= {text, encoded}
        if len(text) > _LONGEST_TRANSFORMED:
            continue
        found.update(_within_base64(data), (text.upper(), text.lower(), data.hex()))
        if not (text.isascii() and text.isalnum()):
            found.update(_escaped(text, data))
        if not encoded.isalnum():
            found.update((quote_plus(encoded), base64.urlsafe_b64encode(data).decode().rstrip("=")))
    return found


def lines_of(value: str) -> set[str]:
    """Each line of a value, as a message about a file that holds it would quote one."""
    return {line.strip() for text in (value, _decoded(value)) for line in text.splitlines()[:_MOST_LINES]}


def _escaped(text: str, data: bytes) -> Iterator[str]:
    quoted = json.dumps(text, ensure_ascii=False)[1:-1]
    for_go = quoted.replace("&", "\\u0026").replace("<", "\\u003c").replace(">", "\\u003e")
    in_json = (quoted, for_go, json.dumps(text)[1:-1])
    yield from (*in_json, repr(text)[1:-1])
    # A patch is JSON, and may hold an annotation or an argument that is JSON too.
    yield from (json.dumps(each)[1:-1] for each in in_json)
    yield from (text.replace("'", "''"), text.replace("'", "'\\''"), text.replace("$", "$$"))
    yield from (quote_plus(data), quote(data, safe=""), quote(data))
    yield html.escape(text).replace("&quot;", "&#34;").replace("&#x27;", "&#39;")


def _within_base64(data: bytes) -> Iterator[str]:
    """What `data` alone decides of a longer text's base64, as of `user:password`, at each offset."""
    for offset in range(3):
        encoded = base64.b64encode(bytes(offset) + data).decode()
        run = encoded[-(-8 * offset // 6) : 8 * (offset + len(data)) // 6]
        if len(run) >= _SHORTEST_BASE64_RUN:
            yield run


def _decoded(value: str) -> str:
    try:
        return base64.b64decode(value, validate=True).decode()
    except ValueError:
        return value
