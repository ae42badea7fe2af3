"""What an Application's AppProject plainly does not permit."""

from collections.abc import Iterable, Iterator

from presync.engines.argocd import globs
from presync.model.objects import GroupKind, Key, Obj, dig, dig_maps, name_of, strings

PROJECT = GroupKind("argoproj.io", "AppProject")


def not_permitted(project: Obj, urls: Iterable[str], keys: Iterable[Key]) -> Iterator[str]:
    """Each repository, namespace and kind that no entry of the project's lists can match.

    Negated patterns, clusters and global projects are not followed, so this finds less than Argo CD refuses.
    """

    def has(field: str, key: Key) -> bool:
        entries = dig_maps(project, "spec", field)
        return any(
            _fits(each.get("group"), key.group) and _fits(each.get("kind"), key.kind) for each in entries
        )

    repositories = [_plain(each) for each in strings(dig(project, "spec", "sourceRepos"))]
    namespaces = [each.get("namespace") for each in dig_maps(project, "spec", "destinations")]
    found = [
        f"the repository {url}" for url in urls if not any(_fits(each, _plain(url)) for each in repositories)
    ]
    for key in keys:
        if key.namespace and not any(_fits(each, key.namespace) for each in namespaces):
            found.append(f"the namespace {key.namespace}")
        scope = "namespace" if key.namespace else "cluster"
        is_unlisted = scope == "cluster" or dig(project, "spec", "namespaceResourceWhitelist") is not None
        if (is_unlisted and not has(f"{scope}ResourceWhitelist", key)) or has(
            f"{scope}ResourceBlacklist", key
        ):
            found.append(f"the kind {key.kind}")
    return (f"the project {name_of(project)} does not permit {each}" for each in dict.fromkeys(found))


def _fits(pattern: object, text: str) -> bool:
    return str(pattern or "").startswith("!") or globs.matches(str(pattern or ""), text)


def _plain(url: str) -> str:
    return url.lower().removeprefix("oci://").rstrip("/").removesuffix(".git")
