"""One step of a cascade, and the search for what an engine's object has deployed."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from presync.model import kinds
from presync.model.applications import APPLICATION, APPLICATION_SET
from presync.model.consumers import HELM_RELEASE, KUSTOMIZATION, RESOURCE_SET
from presync.model.objects import GroupKind, Key, Obj, key_of
from presync.plan import reads
from presync.plan.plan import Plan
from presync.remedy.kubectl import is_custom
from presync.remedy.wording import listing
from presync.state.base import Query
from presync.state.reader import Purpose, optional

#: The kinds whose controllers delete what they deployed.
DEPLOYERS = (APPLICATION, APPLICATION_SET, KUSTOMIZATION, HELM_RELEASE, RESOURCE_SET)
SERVING = (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET, kinds.ROLLOUT)
FOLLOWED = Purpose(cost="it cannot tell what goes with an object that the sync deletes")

_SEARCHED = tuple(dict.fromkeys((*kinds.WITH_DATA, *SERVING, *DEPLOYERS)))
_OWNERS = optional("it cannot tell whether such an object goes, with what it owns")


class Dependent(NamedTuple):
    """An object that is deleted because another is."""

    object: Obj
    #: Why it may stay after all, as a clause.
    unless: str = ""
    #: Whether it is deleted without the objects that it owns.
    orphans: bool = False


class Unfollowed(NamedTuple):
    """A step that presync cannot see past. `reason` is a clause."""

    reason: str


Link = Dependent | Unfollowed


def listed(plan: Plan, deployer: Obj, keys: Sequence[Key]) -> tuple[list[Obj], list[Unfollowed]]:
    """The live objects among `keys` that may hold data, serve or take others along."""
    keys = [key for key in keys if key.name and (key.group_kind in _SEARCHED or is_custom(key))]
    queries = {query for query in reads.counterparts((key, "") for key in keys) if query.name}
    plan.reader.state.prefetch(queries)
    found, unseen = [], []
    for key in keys:
        is_searched = key.group_kind in _SEARCHED
        query = Query.of(key) if Query.of(key) in queries else Query(key.group_kind, key.namespace)
        objects, gap = plan.reader.read(query, FOLLOWED if is_searched else _OWNERS)
        if live := next((obj for obj in objects if key_of(obj) == key), None):
            found.append(live)
        elif gap or not plan.reader.state.complete:
            unseen.append(key)
    if unseen := [
        key for key in unseen if key.group_kind not in SERVING or key.group_kind in kinds.WITH_DATA
    ]:
        return found, [Unfollowed(f"it does not see {listing(unseen)} of {key_of(deployer)}")]
    return found, []


def marked(plan: Plan, deployer: Obj, is_own: Callable[[Obj], bool]) -> tuple[list[Obj], list[Unfollowed]]:
    """The same for a deployer that lists nothing, by the marks on the cluster's objects."""
    queries = [Query(kind) for kind in served(plan, _SEARCHED)]
    plan.reader.state.prefetch(queries)
    answers = [plan.reader.read(query, FOLLOWED) for query in queries]
    found = [obj for answer in answers for obj in answer.objects if is_own(obj)]
    if plan.reader.state.complete and not any(answer.gap for answer in answers):
        return found, []
    return found, [Unfollowed(f"it does not see all that {key_of(deployer)} has deployed")]


def remote(deployer: Obj, keys: Sequence[Key]) -> Unfollowed:
    with_data = [key for key in keys if key.group_kind in (*kinds.WITH_DATA, *DEPLOYERS)]
    among = f", where it has {listing(with_data)}" if with_data else ""
    return Unfollowed(f"{key_of(deployer)} deploys to another cluster{among}")


def served(plan: Plan, wanted: Sequence[GroupKind]) -> list[GroupKind]:
    """Saved manifests may hold objects of a kind without its CRD."""
    state = plan.reader.state
    return [kind for kind in wanted if state.catalog.preferred(kind) or not state.complete]


def taken_over(plan: Plan, live: Obj) -> str:
    """A clause for an object that this sync renders itself, and so races the deletion for."""
    step = plan.by_key.get(key_of(live))
    return "this sync takes it over first" if step and step.manifest else ""
