"""Value classes that a check makes by the thousand."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def value_class(cls: type[T]) -> type[T]:
    """A dataclass that only mypy holds frozen. A really frozen one takes four times as long to make."""
    return dataclass(slots=True, unsafe_hash=True)(cls)
