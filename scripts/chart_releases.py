"""Unpacks consecutive releases of public charts from the history of their Git repositories.

    .venv/bin/python -m scripts.chart_releases --repository NAME COUNT GIT_DIRECTORY... DESTINATION

A release is a commit that raises the version in Chart.yaml. Of each repository, the COUNT charts with the
most releases are unpacked to DESTINATION/NAME/CHART/VERSION, with their dependencies. NAME must occur in the
address by which charts depend on that repository. Nothing is fetched.
"""

import io
import re
import shutil
import subprocess
import tarfile
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import click
import yaml

from presync.model.objects import Obj

WINDOW = 7
#: Older releases tend to use APIs that Kubernetes no longer serves.
OLDEST_MAJOR = datetime(2023, 1, 1, tzinfo=UTC)
TOO_LARGE = {"kube-prometheus-stack", "kube-prometheus", "prometheus-operator-crds"}
_DIALS_OUT = re.compile(rb"""kind: *["']?APIService|strategy: *["']?Webhook|"\$ref": *"http""")
_VERSION = re.compile(rb"""^version: *["']?v?(\d+\.\d+\.\d+)["']? *(?:#.*)?\r?$""", re.MULTILINE)


@dataclass(frozen=True)
class Release:
    git: Path
    commit: str
    path: str
    version: str
    date: datetime


#: For each repository and chart, its releases from the oldest on.
Index = dict[str, dict[str, list[Release]]]


def version_key(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def may_dial_out(chart: Path) -> bool:
    """Whether any file could, under any values, make the API server or Helm open a connection."""
    return any(chart.rglob("*.tgz")) or mentions(chart, _DIALS_OUT)


def mentions(chart: Path, pattern: re.Pattern[bytes]) -> bool:
    files = (path for path in chart.rglob("*") if path.is_file() and path.suffix != ".md")
    return any(pattern.search(path.read_bytes()) for path in files)


def git(directory: Path, *arguments: str, stdin: bytes | None = None) -> bytes:
    argv = ["git", "-C", str(directory), *arguments]
    return subprocess.run(argv, input=stdin, capture_output=True, check=True).stdout


def read_history(directory: Path) -> dict[str, list[Release]]:
    """The releases of each chart that still has a directory at the head."""
    options = ("--first-parent", "--reverse", "--raw", "--no-abbrev", "--no-renames", "--diff-filter=AM")
    log = git(directory, "log", *options, "--format=%H %ct", "--", ":(glob)*/*/Chart.yaml").decode()
    changes = [
        (blob, path, sha, seconds)
        for sha, seconds, files in re.findall(r"^(\w+) (\d+)\n\n((?::.*\n)+)", log, re.MULTILINE)
        for blob, path in re.findall(r"(\w+) [AM]\t(.*)/Chart.yaml", files)
    ]
    present = set(git(directory, "ls-tree", "-rd", "--name-only", "HEAD").decode().splitlines())
    wanted = "".join(f"{blob}\n" for blob, *_ in changes).encode()
    blobs = io.BytesIO(git(directory, "cat-file", "--batch", stdin=wanted))
    charts: dict[str, list[Release]] = defaultdict(list)
    for _, path, sha, seconds in changes:
        found = _VERSION.search(blobs.read(int(blobs.readline().split()[2]) + 1))
        if found and path in present:
            version, earlier = found[1].decode(), charts[Path(path).name]
            if not earlier or version_key(version) > version_key(earlier[-1].version):
                date = datetime.fromtimestamp(int(seconds), UTC)
                earlier.append(Release(directory, sha, path, version, date))
    return dict(charts)


def window(releases: list[Release]) -> list[Release]:
    """The releases around the last new major version, or the newest if that is too old or there is none."""
    majors = [
        position
        for position, release in enumerate(releases[1:], 1)
        if version_key(release.version)[0] > version_key(releases[position - 1].version)[0]
        and release.date >= OLDEST_MAJOR
    ]
    end = max(majors[-1] + WINDOW // 2 + 1, WINDOW) if majors else len(releases)
    return releases[:end][-WINDOW:]


def resolve(dependency: Obj, locked: list[Obj], parent: Release, index: Index) -> Release | None:
    """The release that the lock file names, else the newest in range when the parent was released."""
    name, address = dependency["name"], dependency.get("repository") or ""
    releases = next((charts.get(name, []) for key, charts in index.items() if key in address), [])
    exact = {each["version"] for each in [*locked, dependency] if each["name"] == name}
    if named := [release for release in releases if release.version in exact]:
        return named[0]
    wanted = str(dependency["version"])
    parts = re.findall(r"\d+", re.split(r"[x*]", wanted)[0])[: {"^": 1, "~": 2}.get(wanted[0], 2)]
    in_range = [each for each in releases if each.version.split(".")[: len(parts)] == parts]
    return next((each for each in reversed(in_range) if each.date <= parent.date), None)


def unpack(release: Release, destination: Path, index: Index) -> None:
    """A dependency that no repository has is taken off the chart's list."""
    archive = git(release.git, "archive", f"{release.commit}:{release.path}")
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(destination, filter="data")
    stem = "requirements" if (destination / "requirements.yaml").exists() else "Chart"
    listing, lock = destination / f"{stem}.yaml", destination / f"{stem}.lock"
    metadata = yaml.safe_load(listing.read_text())
    locked = yaml.safe_load(lock.read_text())["dependencies"] if lock.exists() else []
    for dependency in list(metadata.get("dependencies") or ()):
        directory = destination / "charts" / dependency["name"]
        if directory.exists():
            continue
        if found := resolve(dependency, locked, release, index):
            unpack(found, directory, index)
        else:
            click.echo(f"{destination}: left out {dependency['name']} {dependency['version']}")
            metadata["dependencies"].remove(dependency)
            listing.write_text(yaml.safe_dump(metadata))


def is_library(chart: Path) -> bool:
    return bool(yaml.safe_load((chart / "Chart.yaml").read_text()).get("type") == "library")


@click.command(help=__doc__)
@click.argument("destination", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--repository",
    "repositories",
    multiple=True,
    required=True,
    type=(str, int, click.Path(exists=True, path_type=Path)),
    metavar="NAME COUNT GIT_DIRECTORY",
)
def main(destination: Path, repositories: tuple[tuple[str, int, Path], ...]) -> None:
    index = {name: read_history(directory) for name, _, directory in repositories}
    for name, count, _ in repositories:
        charts = index[name]
        ranked = sorted(charts.keys() - TOO_LARGE, key=lambda chart: (-len(charts[chart]), chart))
        taken = 0
        for chart in ranked:
            if taken == count:
                break
            directory, releases = destination / name / chart, window(charts[chart])
            shutil.rmtree(directory, ignore_errors=True)
            for release in releases:
                unpack(release, directory / release.version, index)
            if may_dial_out(directory) or is_library(directory / releases[-1].version):
                click.echo(f"{directory}: skipped, since it is a library or may dial out")
                shutil.rmtree(directory)
                continue
            taken += 1
            first, last = releases[0], releases[-1]
            click.echo(f"{directory}: {first.version} to {last.version}, {last.date:%Y-%m}")


if __name__ == "__main__":
    main()
