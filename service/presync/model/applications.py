"""What an Argo CD Application has deployed, and what of that goes when it is deleted."""

from presync.model import kinds
from presync.model.markers import helm_keeps, sync_options
from presync.model.objects import GroupKind, Key, Obj, dig, dig_maps, group_kind_of

APPLICATION = GroupKind("argoproj.io", "Application")
APPLICATION_SET = GroupKind("argoproj.io", "ApplicationSet")

RESOURCES_FINALIZER = "resources-finalizer.argocd.argoproj.io"
_CASCADING = (RESOURCES_FINALIZER, f"{RESOURCES_FINALIZER}/foreground", f"{RESOURCES_FINALIZER}/background")


def key_in(entry: Obj) -> Key:
    """The object that an entry of one of the Application's resource lists names."""
    return Key(*(str(entry.get(field) or "") for field in Key._fields))


def resources(application: Obj) -> list[Key]:
    return [key_in(entry) for entry in dig_maps(application, "status", "resources")]


def has_resources_finalizer(obj: Obj) -> bool:
    """As `Application.CascadedDeletion` in Argo CD."""
    finalizers = dig(obj, "metadata", "finalizers")
    return isinstance(finalizers, list) and any(each in _CASCADING for each in finalizers)


def delete_option(application: Obj, live: Obj) -> str:
    """The value of `Delete=` for one of its objects. The object's own option wins over the app's."""
    of_app = dig(application, "spec", "syncPolicy", "syncOptions")
    options = map(str, (*sync_options(live), *(of_app if isinstance(of_app, list) else ())))
    return next((each.removeprefix("Delete=") for each in options if each.startswith("Delete=")), "")


def goes_with(application: Obj, live: Obj) -> bool:
    """As `shouldBeDeleted` in Argo CD's application controller, which does not heed `Prune=false`."""
    is_kept = delete_option(application, live) == "false" or helm_keeps(live)
    return group_kind_of(live) != kinds.CRD and not is_kept


def makes_cascading_applications(application_set: Obj) -> bool:
    """Whether its Applications get the resources finalizer, as in `RenderTemplateParams`."""
    if dig(application_set, "spec", "template", "metadata", "finalizers"):
        return has_resources_finalizer(application_set["spec"]["template"])
    return not dig(application_set, "spec", "syncPolicy", "preserveResourcesOnDeletion")
