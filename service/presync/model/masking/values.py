"""Which values a Secret holds that must not be shown, and which of them are only names."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from presync.model import secrets
from presync.model.objects import Obj, dig_map

#: Such as `postgres`, `shop-db` or `redis7`. A generated password does not look like this.
_NAME_LIKE = re.compile(r"[a-z]+\d{0,2}(?:[-._](?:[a-z]+\d{0,2}|\d{1,2}))*")
_CREDENTIAL = "password|passwd|pass|pwd|secret|token|key|auth|credentials?"
_KEY_OF_A_NAME = re.compile(r"(?i)user|login|host|server|addr|database|db|name|schema|role|bucket|region")
_KEY_OF_A_CREDENTIAL = re.compile(f"(?i){_CREDENTIAL}")
_IN_A_URL = re.compile(r"://[^\s/:@]{0,256}:([^\s/@]{1,256})@")
_IN_A_FILE = re.compile(
    rf"""(?i)(?:{_CREDENTIAL})["']?[ \t]{{0,8}}[:=][ \t]{{0,8}}"""
    r"""(?:"([^"\n]{1,256})"|'([^'\n]{1,256})'|([^\s"',;&}]{1,256}))"""
)


def is_name_like(value: str) -> bool:
    return len(value) < 254 and _NAME_LIKE.fullmatch(value) is not None


def credentials_in(secret: Obj) -> Iterator[str]:
    """Each value but the names, plain and in base64, and each password within a URL or a file."""
    for key, value in _entries(secret):
        if not _is_name(key, value):
            yield from (value, secrets.encode(value))
            yield from _parts(value)
    # What is not base64 decodes to nothing, and is likely the plain value itself.
    yield from (
        text for text in map(str, dig_map(secret, "data").values()) if not is_name_like(secrets.decode(text))
    )


def names_in(secret: Obj) -> Iterator[str]:
    """User, host and database names. Words such as `deploy` are in any text, so none is searched for them."""
    return (value for key, value in _entries(secret) if _is_name(key, value))


def _entries(secret: Obj) -> Iterator[tuple[str, str]]:
    yield from ((key, secrets.decode(str(value))) for key, value in dig_map(secret, "data").items())
    yield from ((key, str(value)) for key, value in dig_map(secret, "stringData").items())


def _is_name(key: str, value: str) -> bool:
    return bool(_KEY_OF_A_NAME.search(key)) and not _KEY_OF_A_CREDENTIAL.search(key) and is_name_like(value)


def _parts(value: str) -> Iterator[str]:
    for password in _IN_A_URL.findall(value):
        yield from (password, unquote(password))
    for spellings in _IN_A_FILE.findall(value):
        # A plain word there is more often a setting, as in `auth: enabled`, than a password.
        if not (part := "".join(spellings)).isalpha() or not part.islower():
            yield part
            # Docker's `auth` is `user:password` in base64.
            yield secrets.decode(part).partition(":")[2]
