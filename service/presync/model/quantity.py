"""Resource quantities, such as `500m` and `1Gi`."""

import math
import re
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from typing import Literal

Notation = Literal["binary", "decimal", "exponent"]

_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_SUFFIXES = {power: suffix for suffix, power in _DECIMAL.items()}
_SYNTAX = re.compile(
    r"([+-]?)([0-9]{0,100})(?:\.([0-9]{0,100}))?(?:([KMGTPE]i)|[eE]([+-]?[0-9]{1,3})|([numkMGTPE]?))"
)
_LARGEST_BINARY = 2**63 - 1


@dataclass(frozen=True, order=True, slots=True)
class Quantity:
    """Compares by amount, so `1Gi` equals `1024Mi`. `str` gives the API server's canonical spelling."""

    amount: Fraction
    notation: Notation = field(default="decimal", compare=False)

    @staticmethod
    def parse(value: object) -> "Quantity | None":
        """The quantity that a manifest's string or number stands for, or None if it is not one."""
        return _parse(str(value).strip()) if type(value) in (str, int, float) else None

    def rounded_up(self, places: int) -> "Quantity":
        """Rounded away from zero to this many decimal places."""
        size = Fraction(math.ceil(abs(self.amount) * 10**places), 10**places)
        return Quantity(-size if self.amount < 0 else size, self.notation)

    def __str__(self) -> str:
        if not self.amount:
            return "0"
        if self.notation == "binary" and self.amount.denominator == 1 and abs(self.amount) >= 1024:
            number, steps = _divided(int(self.amount), 1024)
            return f"{number}{_BINARY[steps]}"
        number, steps = _divided(int(self.amount * 10**9), 1000)
        power = 3 * steps - 9
        if power and (self.notation == "exponent" or power not in _SUFFIXES):
            return f"{number}e{power}"
        return f"{number}{_SUFFIXES[power]}"


@lru_cache(maxsize=1024)
def _parse(text: str) -> Quantity | None:
    match = _SYNTAX.fullmatch(text)
    if not text or not match:
        return None
    sign, whole, decimals, binary, exponent, suffix = match.groups("")
    number = Fraction(f"{sign}0{whole}.{decimals}0")
    if binary:
        amount = max(-_LARGEST_BINARY, min(number * 1024 ** _BINARY.index(binary), _LARGEST_BINARY))
        return Quantity(Fraction(amount), "binary").rounded_up(9)
    power = int(exponent) if exponent else _DECIMAL[suffix]
    return Quantity(number * Fraction(10) ** power, "exponent" if exponent else "decimal").rounded_up(9)


def _divided(number: int, base: int) -> tuple[int, int]:
    """`number` divided by `base` as often as that leaves no remainder, and how often that was."""
    steps = 0
    while number % base == 0:
        number, steps = number // base, steps + 1
    return number, steps
