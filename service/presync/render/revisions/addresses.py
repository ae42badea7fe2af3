"""The addresses of remote sources, and the hosts that a revision's files name as sources."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from presync.errors import RenderError
from presync.render.layout import KUSTOMIZATION_NAMES
from presync.render.revisions.tree import YAML_ENDINGS, Tree

# Deliberately narrower than any URL parser, so that none can find another host in what these accept.
_HOST = r"(?P<host>[a-z0-9][a-z0-9.-]*)"
_URL = re.compile(
    rf"(?:(?P<scheme>https?|oci|ssh|git)://)?(?:\w[\w.~%+:-]*@)?{_HOST}(?::(?P<port>\d+))?(?P<path>/[^\s\\]*)?",
    re.IGNORECASE | re.ASCII,
)
_SCP = re.compile(rf"\w[\w.-]*@{_HOST}:(?P<path>[^\s\\]+)", re.IGNORECASE | re.ASCII)
_DEFAULT_PORTS = {"http": "80", "https": "443", "oci": "443", "ssh": "22", "git": "9418"}
_VALUE = r"""["']?:[ \t]*["']?([^\s"',}]+)"""
_OF_ARGOCD = re.compile(f"repoURL{_VALUE}")
_OF_FLUX = re.compile(rf"\burl{_VALUE}")
_OF_A_CHART = re.compile(f"repository{_VALUE}")
_OF_A_KUSTOMIZATION = re.compile(
    r"""(?:^\s*-|\brepo:|[\[,])[ \t]*["']?((?:\S+://|git@|github\.com/)[^\s"',\]]+)""", re.M
)
_CHART_FILES = ("Chart.yaml", "Chart.lock", "requirements.yaml", "requirements.lock")


class Address(NamedTuple):
    """What presync needs of a URL. A message names no more than this, since a URL may hold a token."""

    #: With its port, unless that is the scheme's own.
    host: str
    path: str

    @classmethod
    def parse(cls, url: str) -> "Address | None":
        if match := _URL.fullmatch(url):
            is_default = match["port"] in (None, _DEFAULT_PORTS[(match["scheme"] or "https").lower()])
            host = match["host"] if is_default else f"{match['host']}:{match['port']}"
        elif match := _SCP.fullmatch(url):
            host = match["host"]
        else:
            return None
        return cls(host.lower(), (match["path"] or "").partition("?")[0].strip("/"))

    @classmethod
    def of(cls, url: str) -> "Address":
        if address := cls.parse(url):
            return address
        raise RenderError("a source's address is not an http, https, oci, ssh or git URL")

    def __str__(self) -> str:
        return f"{self.host}/{self.path}".rstrip("/")


@functools.lru_cache(maxsize=1024)
def repository_of(url: str) -> str:
    """The same for every spelling of one repository's URL, over HTTPS and SSH alike."""
    address = Address.parse(url)
    name = f"{address.host.partition(':')[0]}/{address.path}" if address else url.removeprefix("file://")
    return name.lower().rstrip("/").removesuffix(".git")


def hosts_named(tree: Tree) -> set[str]:
    """Only the fields that name a source count. Any other URL may be that of a service inside a network."""
    addresses = (Address.parse(url.removeprefix("git::")) for name in tree.names for url in _urls(tree, name))
    return {address.host for address in addresses if address}


def _urls(tree: Tree, name: str) -> Iterator[str]:
    base_name = name.rpartition("/")[2]
    if base_name in _CHART_FILES:
        yield from _OF_A_CHART.findall(tree.text(name))
    elif base_name in KUSTOMIZATION_NAMES:
        yield from _OF_A_KUSTOMIZATION.findall(tree.text(name))
    elif name.endswith(YAML_ENDINGS):
        yield from _OF_ARGOCD.findall(tree.text(name))
        for document in tree.text(name).split("\n---"):
            if "source.toolkit.fluxcd.io/" in document:
                yield from _OF_FLUX.findall(document)
