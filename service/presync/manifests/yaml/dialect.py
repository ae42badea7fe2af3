"""Lets libyaml read the text that go-yaml v2 accepts and it does not.

That is the escape `\\'`, and a colon that ends an unquoted scalar inside `[]` or `{}`. Only the scanner knows
whether either is special where it stands, so each is swapped for an unused character, and put right in the
scalar that it turns up in.
"""

import re

_ESCAPED_APOSTROPHE = re.compile(r"(?<!\\)((?>\\\\)*+)\\(?=')")
_LAST_COLON = re.compile(r":(?=[,\]}])(?<=[^\s\"'\[\]{},]:)")
_PRIVATE_USE = range(0x10FFF0, 0x10FFFE)


class Substitution:
    """`text` is for libyaml, and is as long as the original."""

    def __init__(self, original: str) -> None:
        self.text = original
        self._in_double_quotes: dict[int, str] = {}
        self._elsewhere: dict[int, str] = {}
        if "\\'" not in original and not _LAST_COLON.search(original):
            return
        upper = original.upper()
        unused = [code for code in _PRIVATE_USE if chr(code) not in original and f"{code:X}" not in upper]
        if len(unused) < 2:
            return
        backslash, colon = unused[:2]
        self.text = _LAST_COLON.sub(chr(colon), _ESCAPED_APOSTROPHE.sub(rf"\1{chr(backslash)}", original))
        self._in_double_quotes = {backslash: "", colon: ":"}
        self._elsewhere = {backslash: "\\", colon: ":"}

    def restored(self, scalar: str, style: str | None) -> str:
        if not self._elsewhere or scalar.isascii():
            return scalar
        return scalar.translate(self._in_double_quotes if style == '"' else self._elsewhere)
