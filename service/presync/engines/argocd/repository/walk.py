"""From a repository's root Applications and ApplicationSets down to every app that they make."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace

from presync.engines.apps import App, AppId
from presync.engines.argocd.repository.application import ApplicationApp
from presync.engines.argocd.repository.application_set import ApplicationSetApp
from presync.engines.argocd.repository.home import Home
from presync.engines.entries import chart_of_template, newly_unparsable, objects_matching
from presync.errors import LimitError, PresyncError, contained
from presync.manifests.source import Target
from presync.model.applications import APPLICATION, APPLICATION_SET
from presync.model.objects import Key, Obj, group_kind_of, in_namespace, key_of, name_of, namespace_of
from presync.render.layout import KUSTOMIZATION_NAMES
from presync.render.revisions.inputs import kustomize_inputs
from presync.render.revisions.revision import THIS_REPOSITORY
from presync.render.revisions.tree import YAML_ENDINGS

_KINDS = (APPLICATION, APPLICATION_SET)
_MARK = re.compile(
    r"""^[ -]*["']?kind["']?: *["']?Application(?:Set)?["']?,?\s*(?:#.*)?$|"kind": *"Application""", re.M
)
_MOST_APPS = 20_000


@dataclass
class ArgocdApps:
    """The apps of one Argo CD. The walk renders only those that may render Applications."""

    base: dict[AppId, App] = field(default_factory=dict)
    head: dict[AppId, App] = field(default_factory=dict)
    #: Apps and entry points whose render failed in the walk of the working tree, so that apps may be missing.
    failures: dict[AppId | str, PresyncError] = field(default_factory=dict)
    entry_files: set[str] = field(default_factory=set)

    def reveal(self, is_wanted: Callable[[App], bool]) -> None:
        """All are known from the start."""


class Walk:
    """One revision's way from the entry points below `path` to all of its apps."""

    def __init__(
        self, home: Home, path: str, target: Target, pool: Executor, known: dict[str, list[str]]
    ) -> None:
        self._home = home
        self.tree = home.revision.tree
        self._path = path
        self._target = target
        self._pool = pool
        self._known = known
        self.failures: dict[AppId | str, PresyncError] = {}
        self.entry_files: set[str] = set()
        self._read: set[str] = set()
        self._made: dict[object, tuple[Obj, App]] = {}

    def roots(self) -> dict[str, list[Obj]]:
        """The Applications and ApplicationSets that no other renders, by the directory that has them."""
        written: dict[str, list[Obj]] = defaultdict(list)
        for name, obj in objects_matching(self.tree, self._path, _MARK):
            if group_kind_of(obj) in _KINDS and name_of(obj):
                written[name].append(obj)
        charts = self._charts_of_applications()
        # A root may list its own file, and only a file that some other app reads is no entry point.
        reads = {
            name: {file for app in self._with_generated(objects) for file in app.files}
            for name, objects in written.items()
        }
        read = self._read = {file for name, files in reads.items() for file in files if file != name}
        applied_by_itself = {name for name, files in reads.items() if name in files}
        entries = [name for name in written if name not in read] or list(written)
        roots: dict[str, list[Obj]] = defaultdict(list)
        built = self._kustomizations_over([name for name in entries if name not in applied_by_itself])
        self.entry_files.update(entries)
        unread = [chart for chart in charts if posixpath.join(chart, "Chart.yaml") not in read]
        for directory in (*built, *unread):
            roots[directory] += self._built(directory)
        for name in sorted(set(entries).difference(*built.values())):
            roots[posixpath.dirname(name)] += written[name]
        return {directory: roots[directory] for directory in sorted(roots)}

    def unparsed(self) -> set[str]:
        """The changed files that look like roots, and that no app of the walk reads."""
        names = self.tree.changed.intersection([self._path, *self.tree.under(self._path)])
        return {name for name in names if name not in self._read and _MARK.search(self.tree.text(name))}

    def apps(self, roots: Iterable[Obj], installation: str) -> dict[AppId, App]:
        found: dict[AppId, App] = {}
        level = [self._app(obj, installation, None) for obj in roots]
        while level:
            fresh = {app.id: app for app in level if self._is_news(app, found.get(app.id))}
            found |= fresh
            if len(found) > _MOST_APPS:
                raise LimitError(f"the repository has more than {_MOST_APPS:,} Applications")
            parents = [app for app in fresh.values() if app.may_render_apps]
            level = [child for children in self._pool.map(self._children, parents) for child in children]
        return found

    def _is_news(self, app: App, known: App | None) -> bool:
        """What a parent renders wins over the file as it is written, which it may have patched."""
        return known is None or (known.parent is None and app.parent is not None)

    def _app(self, obj: Obj, installation: str, parent: App | None) -> App:
        """The search for roots and the walk share each one, and so what it has worked out."""
        key = (id(obj), installation, parent and parent.id)
        if key not in self._made:
            self._made[key] = obj, self._new_app(obj, installation, parent)
        return self._made[key][1]

    def _new_app(self, obj: Obj, installation: str, parent: App | None) -> App:
        namespace = namespace_of(obj) or (parent and parent.namespace) or self._home.config.argocd.namespace
        obj, parent_id = in_namespace(obj, namespace), parent.id if parent else None
        if group_kind_of(obj) == APPLICATION_SET:
            return ApplicationSetApp(obj, installation, parent_id, self._home, self._known)
        return ApplicationApp(obj, installation, parent_id, self._home)

    def _with_generated(self, objects: list[Obj]) -> Iterator[App]:
        for app in (self._app(obj, "", None) for obj in objects):
            if isinstance(app, ApplicationSetApp) and isinstance(app.generated, list):
                yield from (self._app(obj, "", app) for obj in app.generated)
            yield app

    def _children(self, app: App) -> list[App]:
        objects = self._rendered(app, app.id)
        return [self._app(obj, app.installation, app) for obj in objects]

    def _rendered(self, app: App, about: AppId | str) -> list[Obj]:
        try:
            with contained(f"the render of {app.name}"):
                manifests = app.render(replace(self._target, namespace=app.namespace)).manifests
        except PresyncError as error:
            self.failures[about] = error
            return []
        return [
            each.object for each in manifests if group_kind_of(each.object) in _KINDS and name_of(each.object)
        ]

    def _charts_of_applications(self) -> list[str]:
        names = (
            name
            for name in self.tree.under(self._path)
            if "templates/" in name and name.endswith(YAML_ENDINGS)
        )
        charts = (chart_of_template(self.tree, name) for name in names if _MARK.search(self.tree.text(name)))
        return sorted({chart for chart in charts if chart is not None})

    def _kustomizations_over(self, names: list[str]) -> dict[str, set[str]]:
        """The outermost kustomizations that read any of these files, each with all that it reads."""
        if self._path in self.tree:
            return {}
        files = (
            name for name in self.tree.under(self._path) if posixpath.basename(name) in KUSTOMIZATION_NAMES
        )
        inputs = {name: kustomize_inputs(self.tree, posixpath.dirname(name)) for name in files}
        readers = {name: read for name, read in inputs.items() if not read.isdisjoint(names)}
        return {
            posixpath.dirname(name): read
            for name, read in readers.items()
            if not any(name in others for other, others in readers.items() if other != name)
        }

    def _built(self, directory: str) -> list[Obj]:
        """The Applications of a kustomization or a chart that somebody applies by hand."""
        home = self._home.config.argocd.namespace
        spec = {"source": {"repoURL": THIS_REPOSITORY, "path": directory}, "destination": {"namespace": home}}
        obj = {
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": APPLICATION.kind,
            "metadata": {"name": "root"},
            "spec": spec,
        }
        app = self._app(obj, "", None)
        self.entry_files |= app.files
        return self._rendered(app, directory)


def argocd_apps(base: Walk, head: Walk) -> list[ArgocdApps]:
    """Roots that share a name are for different installations, and each directory is then one of its own."""
    roots = base.roots(), head.roots()
    broken = newly_unparsable(base.tree, head.tree, base.entry_files | head.unparsed())
    if any(map(_share_a_name, roots)):
        groups = {directory: [directory] for directory in sorted({*roots[0], *roots[1]})}
    else:
        groups = {"": sorted({*roots[0], *roots[1]})}
    found: list[ArgocdApps] = []
    for installation, directories in groups.items():
        before, after = (
            walk.apps([obj for directory in directories for obj in own.get(directory, ())], installation)
            for walk, own in zip((base, head), roots, strict=True)
        )
        failures = {
            about: error for about, error in head.failures.items() if about in after or about in directories
        }
        failures.update(() if found else broken.items())
        found.append(ArgocdApps(before, after, failures, base.entry_files | head.entry_files))
    return [each for each in found if each.base or each.head or each.failures]


def _share_a_name(roots: dict[str, list[Obj]]) -> bool:
    first: dict[Key, Obj] = {}
    return any(first.setdefault(key_of(obj), obj) != obj for objects in roots.values() for obj in objects)
