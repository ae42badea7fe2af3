"""The places where a workload's new Pods will not find what its old Pods stored."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from presync.model.environment import expanded, flags_of, settings_of
from presync.model.mounts import (
    EMPTY_SOURCES,
    Mount,
    image_name,
    is_within,
    lasting_containers,
    mounts_of,
    paths_named,
)
from presync.model.objects import Key, Obj

_DATA_DIRECTORY = re.compile(r"PGDATA|(.*[-_.])?((storage)?data|db)[-_.]?(dir|directory|path)", re.IGNORECASE)
_POSTGRES_DEFAULT = {"PGDATA": "/var/lib/postgresql/data"}


class Remount(NamedTuple):
    """A mount of lasting storage, and what takes its place."""

    old: Mount
    #: What the new container has at the old path. None for its own file system.
    new: Mount | None
    #: The container that takes the old one's place.
    container: Obj
    #: The new Pod's other mounts of the old storage.
    elsewhere: tuple[Mount, ...]
    #: A variable or flag that moves the data directory of an unchanged mount, with its old and new value.
    setting: tuple[str, str, str] | None = None
    #: Whether `old` is the part of an unchanged mount that `new` hides.
    is_covered: bool = False

    @property
    def keeps_volume(self) -> bool:
        """Whether only the directory of the volume changes."""
        return self.new is not None and self.new.volume.continues(self.old.volume)

    @property
    def moved_to(self) -> Mount | None:
        """The same container's mount of the same directory, at another path."""
        same = (each for each in self.elsewhere if each.container is self.container)
        return next((each for each in same if each.sub_path == self.old.sub_path), None)

    @property
    def left(self) -> tuple[Key, ...]:
        """The claims whose data is no longer at the path."""
        kept = self.new.volume.claims if self.new and not self.keeps_volume else ()
        return tuple(claim for claim in self.old.volume.claims if claim not in kept)

    @property
    def is_reconfigured(self) -> bool:
        """Whether the container is told other things about the path than it was."""
        return paths_named(self.old.container, self.old.path) != paths_named(self.container, self.old.path)


def remounts(old: Obj, new: Obj) -> Iterator[Remount]:
    """Each lasting mount of workload `old` for which workload `new` has something else."""
    lasting = [mount for mount in mounts_of(old) if mount.volume.is_lasting]
    mounts = mounts_of(new) if lasting else []
    for mount in lasting:
        if not mount.container:
            namesake = next((each for each in mounts if each.volume.name == mount.volume.name), None)
            if namesake and not namesake.volume.continues(mount.volume):
                yield Remount(mount, namesake, {}, ())
        elif container := _counterpart(mount, old, new, mounts):
            above = (each for each in mounts if each.container is container)
            above = (each for each in above if is_within(mount.path, each.path))
            there = max(above, key=lambda each: len(each.path), default=None)
            others = (each for each in mounts if each is not there and each.container)
            elsewhere = tuple(each for each in others if each.volume.continues(mount.volume))
            remount = Remount(mount, there, container, elsewhere)
            if not _finds_its_data(remount):
                yield remount
            elif setting := _moved_directory(remount):
                yield remount._replace(setting=setting)
            else:
                yield from _covered(remount, old, mounts)


def _counterpart(mount: Mount, old: Obj, new: Obj, mounts: list[Mount]) -> Obj | None:
    """None for an init container, and for a container that the new Pods do without."""
    before, after = lasting_containers(old), lasting_containers(new)
    if mount.container not in before:
        return None
    names = [each.get("name") for each in before]
    added = [each for each in after if each.get("name") not in names]
    candidates = (
        *(each for each in after if each.get("name") == mount.container.get("name")),
        *(each.container for each in mounts if each.path == mount.path and each.container in added),
        *(each for each in added if image_name(each) == image_name(mount.container)),
        *(each for each in after[:1] if each in added and mount.container is before[0]),
    )
    return next(iter(candidates), None)


def _moved_directory(remount: Remount) -> tuple[str, str, str] | None:
    old, new = remount.old, remount.new
    if new is None or not remount.keeps_volume or new.directory_at(old.path) != old.sub_path:
        return None
    before, after = _paths_set(old.container), _paths_set(remount.container)
    if "PGDATA" in (*before, *after):
        before, after = _POSTGRES_DEFAULT | before, _POSTGRES_DEFAULT | after
    for name, was in _data_directories(old, before).items():
        if was != (now := after.get(name, was)):
            return name, was, now
    return None


def _covered(remount: Remount, old: Obj, mounts: list[Mount]) -> Iterator[Remount]:
    """The new mounts below an unchanged one that hide its data directory."""
    above = remount.old
    directories = _data_directories(above, _paths_set(above.container)).values()
    paths = [each.path for each in mounts_of(old) if each.container is above.container]
    below = [path for path in paths if path != above.path and is_within(path, above.path)]
    for mount in mounts:
        is_storage = mount.volume.is_lasting or mount.volume.source in EMPTY_SOURCES
        if mount.container is not remount.container or mount.path in paths or not is_storage:
            continue
        hidden = [each for each in directories if is_within(each, mount.path)]
        if is_within(mount.path, above.path) and any(
            not any(is_within(each, path) for path in below) for each in hidden
        ):
            part = above._replace(path=mount.path, sub_path=above.directory_at(mount.path))
            if not (mount.volume.continues(above.volume) and mount.sub_path == part.sub_path):
                yield Remount(part, mount, remount.container, (), is_covered=True)


def _paths_set(container: Obj) -> dict[str, str]:
    """The variables and flags whose value is an absolute path."""
    values = {name: expanded(value, container) for name, value in settings_of(container).items()}
    values |= flags_of(container)
    return {name: posixpath.normpath(value) for name, value in values.items() if value.startswith("/")}


def _data_directories(mount: Mount, paths: dict[str, str]) -> dict[str, str]:
    """The settings that name the mount itself, or by their own name a data directory in it."""
    return {
        name: path
        for name, path in paths.items()
        if path == mount.path or (is_within(path, mount.path) and _DATA_DIRECTORY.fullmatch(name))
    }


def _finds_its_data(remount: Remount) -> bool:
    old, new, container, elsewhere, *_ = remount
    if new and remount.keeps_volume and new.directory_at(old.path) == old.sub_path:
        return True
    own = [each for each in elsewhere if each.container is container]
    own += [new] if new and remount.keeps_volume else []
    named = {old.directory_at(path) for path in paths_named(old.container, old.path)}
    for mount in own:
        paths = paths_named(container, mount.path)
        directories = {mount.directory_at(path) for path in paths}
        if named and named <= (directories or {mount.sub_path}) and (paths or mount is new):
            return True
        is_newly_named = bool(paths - paths_named(old.container, mount.path))
        if not named and is_newly_named and mount is not new and mount.sub_path == old.sub_path:
            return True
    return False
