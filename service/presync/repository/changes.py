"""An app in both revisions, with its two renders."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from presync.engines.apps import App, AppId, Apps, descendants
from presync.engines.flux.api import ENGINE as FLUX
from presync.engines.flux.earlier import since
from presync.errors import PresyncError
from presync.lazy import cached_property
from presync.manifests.source import Manifest, Render
from presync.model.catalog import Catalog
from presync.model.objects import Key, Obj, key_of, name_of
from presync.plan.applier import OtherApps
from presync.plan.placement import placed

_DEFAULT_BRANCHES = {"HEAD", "main", "master"}


@dataclass(eq=False)
class AppChange:
    """`before` is None for a new app, and `after` for one that the working tree no longer has."""

    before: App | None
    after: App | None
    #: Where a new app's objects were, if its destination changes.
    former_cluster: str = ""
    #: Each is None until it is rendered.
    old: Render | PresyncError | None = None
    new: Render | PresyncError | None = None
    #: What the base revision's render became, once applied.
    stored: list[Obj] = field(default_factory=list)
    old_objects: dict[Key, Manifest] = field(default_factory=dict)
    new_objects: dict[Key, Manifest] = field(default_factory=dict)
    #: Those of `dropped` that are in the destination, and are no hooks.
    leftovers: set[Key] = field(default_factory=set)
    #: What it has applied, and may prune while it has the new files and its old spec.
    dropped_early: set[Key] = field(default_factory=set, kw_only=True)
    #: What its engine model makes of the other apps' changes, if it looks at them.
    others: OtherApps = field(default_factory=OtherApps)

    @property
    def app(self) -> App:
        app = self.after or self.before
        assert app
        return app

    @cached_property
    def own_keys(self) -> set[Key]:
        return {*self.old_objects, *self.new_objects}

    @property
    def dropped(self) -> set[Key]:
        """What it rendered and no longer does. Nothing, where the new render is not known."""
        is_known = self.after is None or isinstance(self.new, Render)
        return self.old_objects.keys() - self.new_objects.keys() if is_known else set()

    def differing(self) -> Iterator[tuple[Key, Obj | None, Obj]]:
        """Each object that is rendered anew or otherwise, with its old manifest and its new one."""
        for key, manifest in self.new_objects.items():
            old = self.old_objects.get(key)
            if old is None or old.object != manifest.object:
                yield key, old.object if old else None, manifest.object

    @property
    def is_idle(self) -> bool:
        """Whether its inputs changed, and neither its render nor the manner of its sync."""
        if not (self.before and self.after and isinstance(self.old, Render) and isinstance(self.new, Render)):
            return False
        old, new = ([(each.object, each.unknown) for each in side.manifests] for side in (self.old, self.new))
        warns = any(entry.warns for entry in self.new.unchecked)
        return old == new and self.before.manner == self.after.manner and not (warns or self.dropped_early)

    def doubts(self) -> Iterator[str]:
        """What the change newly does to the app itself, that may keep it from syncing as predicted."""
        before, after = self.before, self.after
        if after is None:
            return
        if self.former_cluster:
            yield (
                f"its destination changes from {self.former_cluster} to {after.cluster}. "
                "Its objects stay behind, and its claims start empty"
            )
        if before and before.branches and (new := after.branches - before.branches - _DEFAULT_BRANCHES):
            yield f"it now follows the branch {min(new)}, which presync takes to be the working tree"
        old = set(before.doubts(self.old_objects)) if before else set()
        yield from (
            f"it will probably not sync: {each}" for each in after.doubts(self.new_objects) if each not in old
        )

    def compared(self, render: Render) -> Render:
        """The new render, with each value that presync cannot know marked if it is as before."""
        if not isinstance(self.old, Render):
            return render
        before = {key_of(each.object): each for each in self.old.manifests}
        return replace(
            render, manifests=tuple(since(each, before.get(key_of(each.object))) for each in render.manifests)
        )


def by_key(render: Render, namespace: str, catalog: Catalog) -> dict[Key, Manifest]:
    manifests = (replace(each, object=placed(each.object, namespace, catalog)) for each in render.manifests)
    return {key_of(each.object): each for each in manifests if name_of(each.object)}


def parents(change: AppChange, by_id: Mapping[AppId, AppChange]) -> Iterator[tuple[AppChange, Key]]:
    """Each app above this one in the base revision, with the key of its child on the way."""
    seen = {change}
    while (
        change.before
        and change.before.parent
        and (parent := by_id.get(change.before.parent))
        and parent not in seen
    ):
        yield parent, change.app.id.key
        seen.add(change := parent)


def changes_of(apps: Apps, *, everything: bool) -> Iterable[AppChange]:
    """The apps whose render can differ. One that moves to another cluster is new there."""
    base, head, failures = apps.base, apps.head, apps.failures
    hidden = _hidden(apps)
    moved = {
        app_id
        for app_id, app in base.items()
        if app.parent and app_id in head and app.parent != head[app_id].parent
    }
    # Flux deletes what is below a deleted consumer whether or not that is to be made again.
    moved.update(
        [each for app_id in moved if base[app_id].engine == FLUX for each in descendants(base, app_id)]
    )
    for app_id in {**head, **base}:
        before, after = base.get(app_id), head.get(app_id)
        if after is None and app_id in hidden:
            continue
        if before and after and before.cluster != after.cluster:
            yield AppChange(None, after, former_cluster=before.cluster)
            continue
        if after and app_id in moved:
            # Its old parent may delete it before the new one makes it again.
            yield AppChange(before, None)
        if everything or not (before and after) or before.identity != after.identity or app_id in failures:
            yield AppChange(before, after)


def _hidden(apps: Apps) -> set[AppId]:
    """The apps that are missing from the working tree only because their parent cannot be rendered."""
    if any(isinstance(about, str) for about in apps.failures):
        return set(apps.base)
    base = apps.base
    return {
        each for parent in apps.failures if isinstance(parent, AppId) for each in descendants(base, parent)
    }
