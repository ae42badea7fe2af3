"""The server's side of a write, once the manifest is merged."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from presync.apiserver.schema import Schema
from presync.apiserver.write import Write
from presync.model.apply import Refusal
from presync.model.objects import Obj
from presync.model.paths import Path


class Validation(NamedTuple):
    """What a handler found wrong with one write."""

    refusals: list[Refusal]
    #: Fields that the type does not have, and that were dropped.
    unknown: list[Path]


class Handler(ABC):
    """Decodes, defaults and validates one kind in one version, as its registry strategy does."""

    schema: Schema
    #: Whether clients may send a strategic merge patch.
    strategic: bool
    #: Whether a write leaves `status` as it is.
    keeps_status: bool

    @abstractmethod
    def normal_form(self, obj: Obj) -> Obj:
        """A saved object as a server would hand it out: with its defaults, and no value of a wrong type."""

    @abstractmethod
    def review(self, write: Write, *, applied: bool) -> Validation:
        """Bring `write.new` to the form in which it would be stored, and validate it.

        `applied` is true for server-side apply, whose result reaches validation with its nulls.
        """
