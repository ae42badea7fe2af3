"""One create or update, as a kind's rules see it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from presync.apiserver.refusals import Refusals, changes
from presync.model.apply import Refusal
from presync.model.objects import Key, Obj
from presync.model.paths import Path, replaced
from presync.model.version import KubeVersion
from presync.state.reader import Reader


@dataclass(frozen=True, slots=True)
class RelatedObjects:
    """The other objects on which an answer may depend."""

    reader: Reader
    rendered: Mapping[Key, Obj]

    def get(self, key: Key) -> Obj | None:
        """The object that this sync brings, or else the live one."""
        return self.rendered.get(key) or self.reader.get(key)


@dataclass(slots=True)
class Write:
    """One create or update on its way through the API server."""

    #: The live object. Empty for a create.
    old: Obj
    new: Obj
    version: KubeVersion
    around: RelatedObjects
    unchecked: list[str] = field(default_factory=list)
    #: Fields that a kind's own rules dropped, in a part that the decoder does not look into.
    unknown: list[Path] = field(default_factory=list)

    def put(self, path: Path, value: object) -> None:
        """Change the new object as the server would. None removes the field."""
        self.new = replaced(self.new, path, value)

    def frozen(self, *path: str, detail: str = "") -> Refusals:
        """Refuse every change under `path`."""
        return changes(self.old, self.new, path, detail or f"{'.'.join(path)} is immutable")


Validator = Callable[[Write], Iterable[Refusal]]


def _nothing(write: Write) -> tuple[()]:
    return ()


@dataclass(frozen=True, slots=True)
class KindRules:
    """A kind's registry strategy: `PrepareForUpdate`, `Validate` and `ValidateUpdate`."""

    #: Fills in and clears fields, before anything is validated.
    prepare: Callable[[Write], Iterable[Refusal] | None] = _nothing
    #: What must hold of any object of the kind.
    validate: Validator = _nothing
    #: What must hold between the live object and the new one.
    transition: Validator = _nothing


def frozen(*fields: str) -> Validator:
    """A transition rule that refuses every change under these dotted fields."""

    def check(write: Write) -> Refusals:
        for dotted in fields:
            yield from write.frozen(*dotted.split("."))

    return check


def immutable_fields(*fields: str) -> KindRules:
    """The rules of a kind for which presync knows only that these dotted fields are immutable."""
    return KindRules(transition=frozen(*fields))
