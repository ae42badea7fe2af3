"""What Argo CD deletes with an Application or an ApplicationSet."""

from collections.abc import Iterator

from presync.config.clusters import LOCAL_NAME, LOCAL_SERVER
from presync.model import applications, kinds
from presync.model.applications import APPLICATION
from presync.model.objects import Key, Obj, dig, dig_map, dig_maps, key_of, name_of, namespace_of
from presync.model.owners import Owner, owners_of
from presync.plan.plan import Plan
from presync.rules.apply.cascade import members
from presync.rules.apply.cascade.members import FOLLOWED, Dependent, Link, Unfollowed
from presync.state.base import Query
from presync.state.reader import optional

_PARAMETERS = "argocd-cmd-params-cm"
_DEFAULT_POLICY = optional("the ApplicationSet controller is taken to run with its default policy")


def of_application(plan: Plan, application: Obj) -> Iterator[Link]:
    """As `finalizeApplicationDeletion` in Argo CD's application controller."""
    if not applications.has_resources_finalizer(application):
        return
    marks, keys = _marks(plan, application), applications.resources(application)

    def is_marked(live: Obj) -> bool:
        return not marks.isdisjoint(owners_of(live))

    if keys:
        found, unfollowed = members.listed(plan, application, keys)
    else:
        found, unfollowed = members.marked(plan, application, is_marked)
    if not _is_local(application):
        # A cluster may be registered under another name too, which its objects' marks give away.
        found = list(filter(is_marked, found))
        unfollowed = unfollowed if found else [members.remote(application, keys)]
    found = [live for live in found if is_marked(live) or not _is_tracked(live)]
    found = [live for live in found if applications.goes_with(application, live)]
    waits = any(applications.delete_option(application, live) == "confirm" for live in found)
    for live in found:
        yield Dependent(live, "nobody confirms the deletion" if waits else members.taken_over(plan, live))
    yield from unfollowed


def of_application_set(plan: Plan, application_set: Obj) -> Iterator[Link]:
    """The garbage collector deletes its Applications whatever its policy, unless a finalizer holds it up."""
    is_held = applications.has_resources_finalizer(application_set) and not may_delete(plan, application_set)
    unless = "the ApplicationSet is deleted in the background" if is_held else ""
    found, unfollowed = generated(plan, application_set)
    yield from (Dependent(application, unless) for application in found)
    yield from unfollowed


def generated(plan: Plan, application_set: Obj) -> tuple[list[Obj], list[Unfollowed]]:
    """Its live Applications."""
    key = key_of(application_set)
    objects, gap = plan.reader.read(Query(APPLICATION, key.namespace), FOLLOWED)
    found = [
        each
        for each in objects
        for owner in dig_maps(each, "metadata", "ownerReferences")
        if (owner.get("kind"), owner.get("name")) == (key.kind, key.name)
    ]
    is_unseen = gap or not (found or plan.reader.state.complete)
    if is_unseen and applications.makes_cascading_applications(application_set):
        return found, [Unfollowed(f"it does not see the Applications of {key}")]
    return found, []


def may_delete(plan: Plan, application_set: Obj) -> bool:
    """As `DefaultPolicy` and `AllowDelete` in Argo CD's ApplicationSet controller."""
    key = Key(*kinds.CONFIG_MAP, namespace_of(application_set), _PARAMETERS)
    settings = dig_map(plan.reader.get(key, purpose=_DEFAULT_POLICY), "data")
    policy = settings.get("applicationsetcontroller.policy")
    override = settings.get("applicationsetcontroller.enable.policy.override")
    if str(override).lower() == "true" if override else not policy:
        policy = dig(application_set, "spec", "syncPolicy", "applicationsSync") or policy
    return policy not in ("create-only", "create-update")


def _marks(plan: Plan, application: Obj) -> set[Owner]:
    """Only in Argo CD's own namespace, which the config may not name, does an app go by its bare name."""
    key, home = key_of(application), plan.config.argocd.namespace
    marks = {Owner.argocd(f"{key.namespace}_{key.name}")}
    namesake = Query(APPLICATION, home, key.name)
    if key.namespace == home or not (plan.reader.may_read(namesake) and plan.reader.find(namesake)):
        marks.add(Owner.argocd(name_of(application)))
    return marks


def _is_tracked(live: Obj) -> bool:
    return any(owner == Owner.argocd(owner.name) for owner in owners_of(live))


def _is_local(application: Obj) -> bool:
    destination = dig_map(application, "spec", "destination")
    server = str(destination.get("server") or "").rstrip("/").removesuffix(":443")
    return destination.get("name") == LOCAL_NAME or server == LOCAL_SERVER
