"""The Applications that an updated ApplicationSet no longer generates."""

from collections.abc import Iterator

from presync.model import applications
from presync.model.generators import GeneratedName, generated_names
from presync.model.objects import Obj, dig, name_of
from presync.plan.plan import Plan
from presync.remedy.wording import listing
from presync.rules.apply.cascade import argocd
from presync.rules.apply.cascade.members import Dependent, Link

_UNEXPANDED = "the ApplicationSet still generates it, which presync cannot work out"


def dropped_applications(plan: Plan, live: Obj, predicted: Obj) -> Iterator[Link]:
    """As `deleteInCluster` in Argo CD's ApplicationSet controller."""
    old, new = generated_names(live), generated_names(predicted)
    lost = [name for name in old if not any(each.covers(name) for each in new)]
    policy = ("spec", "syncPolicy", "applicationsSync")
    if not (lost or dig(live, *policy) != dig(predicted, *policy)) or not argocd.may_delete(plan, predicted):
        return
    # Until now its policy may have kept Applications that it had long ceased to generate.
    kept_strays = not argocd.may_delete(plan, live)
    found, unfollowed = argocd.generated(plan, live)
    for application in found:
        name = name_of(application)
        givers = [each for each in new if each.matches(name)]
        if any(_is_sure(each) for each in givers) or not applications.has_resources_finalizer(application):
            continue
        if any(each.matches(name) for each in lost):
            yield Dependent(application, _UNEXPANDED if givers else "")
        elif not givers:
            yield Dependent(application, "" if kept_strays else _UNEXPANDED)
    if lost or kept_strays:
        names = [each.parts[0] for each in lost if _is_sure(each)]
        among = f", which drops {listing(names)}" if names else ""
        yield from (each._replace(reason=each.reason + among) for each in unfollowed)


def _is_sure(name: GeneratedName) -> bool:
    return name.is_exact and not name.entry.unexpanded
