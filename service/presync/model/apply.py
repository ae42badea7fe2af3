"""An engine's request to apply one object, and the API server's answer to it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from presync.model.objects import Obj
from presync.model.paths import Path
from presync.model.values import value_class


class Method(StrEnum):
    """How a manifest is merged into the live object."""

    #: kubectl's three-way patch. It reads and writes the last-applied annotation.
    CLIENT = "client"
    #: Server-side apply.
    SERVER = "server"
    #: Helm's client-side patch from `ApplyRequest.baseline`: three-way for built-in kinds, else two-way.
    HELM = "helm"
    #: A PUT of the whole manifest.
    REPLACE = "replace"


class Recreate(StrEnum):
    """When the engine deletes the live object and creates it again."""

    NEVER = "never"
    #: Force: when the update is refused as invalid.
    ON_REFUSAL = "on-refusal"
    #: Force with replace: on every sync.
    ALWAYS = "always"
    #: As a matter of course and with no harm, as for a hook that is deleted before creation.
    ROUTINE = "routine"


class Role(StrEnum):
    """What an object is to the sync."""

    RESOURCE = "resource"
    HOOK = "hook"
    #: A Helm test. No sync applies it, yet its Pod appears whenever someone runs the tests.
    TEST = "test"


@value_class
class ApplyRequest:
    """One manifest as an engine sends it: by which method, as which field manager, and with what force."""

    #: The manifest as the engine sends it, with its tracking labels and annotations.
    manifest: Obj
    method: Method
    manager: str
    role: Role = Role.RESOURCE
    recreate: Recreate = Recreate.NEVER
    #: The engine does not send this object at all.
    skip: bool = False
    #: Server-side: take conflicting fields over, in place of a refusal.
    force_conflicts: bool = True
    #: Server-side: managers whose fields pass to `manager` first. A trailing `*` matches a prefix.
    absorbs: tuple[str, ...] = ()
    #: Server-side: the engine runs kubectl's code, which takes over client-side fields after the apply.
    via_kubectl: bool = True
    #: The engine dry-runs before it absorbs, so the server must also accept the apply without that.
    rehearsed: bool = False
    #: `Method.HELM`: this object in the release that Helm diffs against, or None if it is not there.
    baseline: Obj | None = None
    #: The engine asks the server to refuse unknown fields, as kubectl does.
    strict: bool = False
    #: Under `Recreate.ALWAYS`: what changes about its release, for which Flux uninstalls that first.
    reinstalled_for: str = ""


class Cause(StrEnum):
    """Why a write is refused. It decides which rule reports the refusal."""

    #: The server forbids this transition of a live object.
    IMMUTABLE = "immutable"
    #: The manifest is valid alone, but not once merged into the live object.
    MERGE = "merge"
    #: The manifest is invalid even as a fresh create.
    INVALID = "invalid"
    #: Another field manager, release or app owns it.
    CONFLICT = "conflict"


@dataclass(frozen=True, slots=True)
class Refusal:
    """One reason for which the API server, or the engine itself, will refuse an object."""

    cause: Cause
    #: The smallest path at fault.
    path: Path
    #: A clause that completes "the update is refused because …".
    detail: str
    old: Any = None
    new: Any = None
    #: The HTTP status of the refusal. Force recreates only on 422 and 409.
    status: int = 422


@value_class
class Prediction:
    """The API server's predicted answer to one `ApplyRequest`."""

    #: The merged, then defaulted object. With refusals, it is the object that the server turns down.
    object: Obj
    refusals: tuple[Refusal, ...] = ()
    #: What could not be evaluated, a reason each.
    unchecked: tuple[str, ...] = ()
    #: Fields that a forced server-side apply takes from other managers.
    takeovers: tuple[Refusal, ...] = ()
    #: False where the client finds its patch empty, and so sends nothing.
    sent: bool = True
