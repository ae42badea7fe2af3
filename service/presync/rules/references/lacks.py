"""The ways in which a need is not met."""

from enum import Enum, auto
from typing import NamedTuple

from presync.model.objects import Key


class Fault(Enum):
    #: It is there today, and this sync takes it away.
    REMOVED = auto()
    #: This sync brings it, but only once the workload has finished or is healthy.
    LATE = auto()
    #: It is a hook, which the engine deletes again.
    FLEETING = auto()
    #: A claim that is being deleted, on which the scheduler places no more Pods.
    TERMINATING = auto()
    #: A key that is not in the manifest of an object which presync may not read.
    UNDECLARED = auto()
    ABSENT = auto()
    UNKNOWN = auto()


class Lack(NamedTuple):
    """Why a need is not met."""

    fault: Fault
    #: Whether the object itself is there, and only the key is not.
    of_entry: bool = False
    #: The producer or owner through which it comes or goes.
    through: Key | None = None
    #: What may make it all the same.
    maker: Key | None = None
    is_certain: bool = True
