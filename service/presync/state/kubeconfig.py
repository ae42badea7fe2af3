"""Finds a context in kubeconfig files, as client-go's `ClientConfigLoadingRules.Load` merges them.

The `kubernetes` package's own merger lets the last file name the current context, where kubectl takes the
first. It also refuses an empty file, and looks for a user's files beside the cluster's.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import yaml

from presync.errors import StateError
from presync.model.objects import Obj, dig, dig_map, dig_maps

_FILES = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class KubeContext(NamedTuple):
    """A context with its cluster and user. They hold no empty value and no relative path."""

    name: str
    namespace: str
    cluster: Obj
    user: Obj


def kubeconfig_files(given: Path | None) -> list[Path]:
    """The files that kubectl would read, whether or not they exist."""
    names = str(given or os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    return [given] if given and given.exists() else [Path(os.path.expanduser(each)) for each in names if each]


def find_context(files: Sequence[Path], name: str | None) -> KubeContext | None:
    """The context of this name, or the current one. None if the files are missing or empty."""
    documents = {file: document for file in files if file.exists() and (document := _read(file))}
    if not documents:
        return None
    where = os.pathsep.join(map(str, documents))

    def entry(section: str, name: object) -> Obj | None:
        for file, document in documents.items():
            for each in dig_maps(document, f"{section}s"):
                if str(each.get("name")) == str(name):
                    return _resolved(dig_map(each, section), file.absolute().parent)
        return None

    name = name or next(filter(None, (each.get("current-context") for each in documents.values())), None)
    if not name:
        raise StateError(f"the kubeconfig {where} has no current context. Give --context")
    if (context := entry("context", name)) is None:
        raise StateError(f"the kubeconfig {where} has no context {name}")
    cluster = entry("cluster", context.get("cluster")) or {}
    if "server" not in cluster:
        raise StateError(f"the kubeconfig {where} has no server for the context {name}")
    user = entry("user", context.get("user")) or {}
    return KubeContext(str(name), str(context.get("namespace", "")), cluster, user)


def _read(file: Path) -> Obj:
    """The errors quote nothing, since the file holds credentials."""
    try:
        document = next(yaml.load_all(file.read_bytes(), yaml.CSafeLoader), None)
    except OSError as error:
        raise StateError(f"unusable cluster credentials in {file}: {error.strerror}") from None
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise StateError(f"unusable cluster credentials in {file}: not valid YAML{place}") from None
    if not isinstance(document, dict | None):
        raise StateError(f"unusable cluster credentials in {file}: not a kubeconfig")
    return document or {}


def _resolved(entry: Obj, directory: Path) -> Obj:
    """As `ResolveLocalPaths`."""
    entry = {key: value for key, value in entry.items() if value}
    entry |= {key: str(directory / str(entry[key])) for key in _FILES if key in entry}
    if os.sep in (command := str(dig(entry, "exec", "command") or "")):
        entry["exec"] = entry["exec"] | {"command": str(directory / command)}
    return entry
