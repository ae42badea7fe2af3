"""A private copy of one render's files, with everything remote that they name laid beside them.

presync fetches for the renderers, which get no credentials.
"""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import parse_qs

from presync.errors import RenderError
from presync.manifests.documents import in_file, load_mapping
from presync.model.objects import Obj, dig, dig_maps
from presync.render.archive import unpack
from presync.render.chart.dependencies import locked_version, missing_dependencies
from presync.render.chart.load import load_chart, load_packaged
from presync.render.chart.schemas import refers_outside, without_schemas
from presync.render.files import Quota, SourceTree, os_errors
from presync.render.layout import KUSTOMIZATION_NAMES, only_directory
from presync.render.revisions.inputs import kustomize_inputs
from presync.render.revisions.revision import Revision
from presync.render.revisions.tree import Tree, joined

_FETCHED = "fetched-"
_MOST_NESTING = 10
_LISTS = ("resources", "bases", "components", "crds")
_REMOTE = re.compile(r"git::|(?:https?|ssh)://|[a-z][a-z0-9-]*@.*:|github\.com[/:]", re.IGNORECASE)
_MAY_BE_REMOTE = re.compile(r"://|@|github\.com")
_FILE = re.compile(r"https?://(?!.*//)[^?]*\.(?:ya?ml|json)(?:\?(?!.*\b(?:ref|version)=).*)?", re.IGNORECASE)
#: As `parseRepoSpec` in Kustomize: what ends the repository's own path, in order of rank.
_REPOSITORY = [
    re.compile(r"((?:\w+://|[\w.-]+@)[^/:]+(?::\d+/|[:/])" + ending + r")(?:/+(.*))?")
    for ending in (r".*?_git/[^/]+", r".+?(?=//)", r".+?\.git(?=/|$)", r"[^/]+/[^/]+", r"[^/]+")
]


def workspace(revision: Revision, tree: Tree, names: Iterable[str]) -> Path:
    """A new directory with these files at their paths, and with their kustomizations made local."""
    root = revision.new_directory()
    _lay_out(revision, tree, sorted(names), root, root, 0)
    return root


def unpacked_chart(revision: Revision, archive: Path, root: Path) -> Path:
    """The directory of a packaged chart, which is put somewhere in `root`."""
    destination = _new_place(root)
    unpack(archive.read_bytes(), destination, revision.settings)
    return only_directory(destination)


def fetch_dependencies(revision: Revision, directory: Path, root: Path) -> None:
    """As `helm dependency build`, for those that are neither in `charts/` nor on the disk."""
    settings = revision.settings
    tree = SourceTree(root, directory, settings)
    listings = (directory / name for name in ("Chart.yaml", "requirements.yaml"))
    if not any(path.is_file() and b"dependencies" in tree.read(path) for path in listings):
        return
    chart = load_chart(tree, directory)
    for name, requirement in missing_dependencies(chart).items():
        url = str(requirement.get("repository") or "")
        if url.startswith(("http://", "https://", "oci://")):
            with in_file("Chart.yaml"), os_errors():
                pulled = revision.chart(url, name, locked_version(chart, requirement, settings))
                charts = tree.confine(directory / "charts")
                charts.mkdir(exist_ok=True)
                _replace(charts / f"{name.replace('/', '-')}.tgz", pulled.archive.read_bytes())
                # Charts often ignore `*.tgz`, and Helm packages its dependencies all the same.
                if (ignore := directory / ".helmignore").is_file():
                    kept = [
                        line for line in tree.read(ignore).splitlines() if not re.search(rb"tgz|charts", line)
                    ]
                    _replace(ignore, b"\n".join(kept))


def _lay_out(revision: Revision, tree: Tree, names: list[str], top: Path, root: Path, depth: int) -> None:
    if depth > _MOST_NESTING:
        raise RenderError(f"remote bases nest more than {_MOST_NESTING} deep")
    tree.copy(names, top)
    for name in names:
        if name.rpartition("/")[2] in KUSTOMIZATION_NAMES and _MAY_BE_REMOTE.search(tree.text(name)):
            with in_file(name), os_errors(name):
                content = load_mapping(tree.read(name), name, tree.settings)
                local = _made_local(revision, content, (top / name).parent, root, depth)
                if local != content:
                    _replace(top / name, json.dumps(local, ensure_ascii=False).encode())


def _made_local(revision: Revision, kustomization: Obj, directory: Path, root: Path, depth: int) -> Obj:
    def local(entry: object) -> object:
        if not (isinstance(entry, str) and _REMOTE.match(entry)):
            return entry
        place = _new_place(root)
        if _FILE.fullmatch(entry):
            shutil.copyfile(revision.file(entry), place / "resource.yaml")
            (place / "kustomization.yaml").write_text("resources: [resource.yaml]")
            return os.path.relpath(place, directory)
        url, path, ref = _remote_base(entry)
        tree = revision.git(url, ref)
        _lay_out(revision, tree, sorted(kustomize_inputs(tree, path)), place, root, depth + 1)
        return os.path.relpath(place / path, directory)

    result = dict(kustomization)
    for field in _LISTS:
        if isinstance(kustomization.get(field), list):
            result[field] = list(map(local, kustomization[field]))
    home = directory / str(dig(kustomization, "helmGlobals", "chartHome") or "charts")
    if charts := dig_maps(kustomization, "helmCharts"):
        result["helmCharts"] = [_inflatable(revision, chart, home, root) for chart in charts]
    return result


def _inflatable(revision: Revision, chart: Obj, home: Path, root: Path) -> Obj:
    """An entry of `helmCharts` whose chart lies in `home`, under a name of its own."""
    name, version, url = (str(chart.get(field) or "") for field in ("name", "version", "repo"))
    if not url:
        return chart
    home = SourceTree(root, root, revision.settings).confine(home)
    archive = revision.chart(url, name, version).archive.read_bytes()
    loaded = load_packaged(archive, Quota(revision.settings), name)
    needing_the_web = refers_outside(loaded)
    revision.unvalidated[root].extend(needing_the_web)
    home.mkdir(parents=True, exist_ok=True)
    directory = Path(tempfile.mkdtemp(prefix=f"{name.rpartition('/')[2]}-", dir=home))
    for file, data in without_schemas(loaded, needing_the_web).entries():
        (directory / file).parent.mkdir(parents=True, exist_ok=True)
        (directory / file).write_bytes(data)
    own_name = directory.name
    return {key: value for key, value in chart.items() if key not in ("repo", "version")} | {"name": own_name}


def _remote_base(entry: str) -> tuple[str, str, str]:
    """Its repository's URL, its path and its revision."""
    address, _, query = entry.removeprefix("git::").partition("?")
    if address.lower().startswith("github.com"):
        address = f"https://github.com/{address[len('github.com/') :]}"
    options = parse_qs(query)
    match = next(filter(None, (pattern.fullmatch(address) for pattern in _REPOSITORY)), None)
    if match is None or (path := joined("", match[2] or "")).startswith(".."):
        raise RenderError("a remote base is not the URL of a Git repository")
    return match[1], path, (options.get("ref") or options.get("version") or [""])[0]


def _new_place(root: Path) -> Path:
    # A name that the repository cannot know, so that none of its links leads there or stands in its place.
    return Path(tempfile.mkdtemp(prefix=_FETCHED, dir=root))


def _replace(path: Path, data: bytes) -> None:
    """Never through a symbolic link."""
    path.unlink(missing_ok=True)
    path.write_bytes(data)
