"""One revision of the repository, and the way from its sources' URLs to files."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from presync.config.render import RenderSettings
from presync.errors import RenderError
from presync.lazy import cached_property
from presync.render.revisions.addresses import Address, hosts_named, repository_of
from presync.render.revisions.checkout import NO_COMMIT, Checkout
from presync.render.revisions.fetch import Fetcher, PulledChart, is_pinned
from presync.render.revisions.tree import Tree, files_in

#: A URL for the checkout, whatever its remotes.
THIS_REPOSITORY = "."


class Remotes:
    """What both revisions share: the fetcher, the hosts that it may ask, and the URLs that `--repo` maps."""

    def __init__(
        self,
        checkout: Checkout,
        scratch: Path,
        settings: RenderSettings,
        mapped: Mapping[str, Path],
        allowed: Iterable[str],
    ) -> None:
        self.checkout = checkout
        self.scratch = scratch
        self.settings = settings
        self.fetcher = Fetcher(scratch, settings)
        own = [url for url, directory in mapped.items() if directory.resolve() == checkout.root]
        self.own = set(map(repository_of, (THIS_REPOSITORY, *checkout.remotes, *own)))
        self.mapped = {repository_of(url): path.resolve() for url, path in mapped.items() if url not in own}
        #: The hosts of the base revision's sources that only a render of it shows.
        self.trusted: set[str] = set()
        self._allowed = [each.lower() for each in (*settings.allowed_hosts, *allowed)]
        self._trees: dict[Path, Tree] = {}

    def tree(self, directory: Path, label: str) -> Tree:
        if directory not in self._trees:
            self._trees[directory] = Tree(files_in(directory), label, self.settings)
        return self._trees[directory]

    def require_allowed(self, host: str) -> None:
        if not (
            host in self.trusted
            or any(fnmatchcase(host, each) for each in self._allowed)
            or host in self._named
        ):
            raise RenderError(
                f"it names a source on {host}, which the base revision does not. "
                f"If presync may fetch from there, give --allow-host {host}"
            )

    @cached_property
    def _named(self) -> set[str]:
        return hosts_named(self.checkout.base)


class Revision:
    """The base revision or the working tree. Only the base may name any host."""

    def __init__(self, remotes: Remotes, *, is_base: bool) -> None:
        checkout = remotes.checkout
        self.is_base = is_base
        self.tree = checkout.base if is_base else checkout.head
        self.commit = checkout.base_commit if is_base else checkout.head_commit
        self.settings = remotes.settings
        #: By a render's directory, the charts in it that lost a values schema which refers to a URL.
        self.unvalidated: dict[Path, list[str]] = defaultdict(list)
        self._remotes = remotes

    def is_own(self, url: str, revision: str) -> bool:
        """Whether a Git source is this revision's own files: this repository, at any branch."""
        follows_a_branch = not (is_pinned(revision) or revision in self._remotes.checkout.tags)
        return follows_a_branch and repository_of(url) in self._remotes.own

    def is_mapped(self, url: str) -> bool:
        return repository_of(url) in self._remotes.mapped

    def note(self, url: str) -> None:
        """Let the working tree fetch from a host that the base revision uses."""
        if self.is_base and (address := Address.parse(url)):
            self._remotes.trusted.add(address.host)

    def git(self, url: str, revision: str) -> Tree:
        """The files of a Git source. A fetched tree's label is its commit."""
        remotes = self._remotes
        if self.is_own(url, revision):
            return self.tree
        if directory := remotes.mapped.get(repository_of(url)):
            return remotes.tree(directory, NO_COMMIT)
        is_this_repository = repository_of(url) in remotes.own
        if not (is_this_repository and url in remotes.checkout.remotes):
            self._require_allowed(url)
        local = remotes.checkout.root if is_this_repository else None
        return remotes.tree(*remotes.fetcher.revision(url, revision, local))

    def chart(self, url: str, name: str, version: str, *, plain_http: bool = False) -> PulledChart:
        self._require_allowed(url)
        return self._remotes.fetcher.chart(url, name, version, plain_http=plain_http)

    def artifact(self, url: str, version: str, *, plain_http: bool = False) -> Tree:
        self._require_allowed(url)
        return self._remotes.tree(
            self._remotes.fetcher.artifact(url, version, plain_http=plain_http), NO_COMMIT
        )

    def file(self, url: str) -> Path:
        self._require_allowed(url)
        return self._remotes.fetcher.file(url)

    def new_directory(self) -> Path:
        """For one render. It goes at the end of the run."""
        return Path(tempfile.mkdtemp(dir=self._remotes.scratch))

    def _require_allowed(self, url: str) -> None:
        self.note(url)
        self._remotes.require_allowed(Address.of(url).host)
