"""The data that a workload's new Pods leave behind, and how sure that is."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from presync.model import kinds, workloads
from presync.model.environment import with_config_maps
from presync.model.findings import Disruption, Remedy, Severity
from presync.model.mounts import EMPTY_SOURCES, Mount, Volume, lasting_containers, mounts_of, volumes_of
from presync.model.objects import Key, Obj, dig, dig_map, group_kind_of, key_of, namespace_of
from presync.model.remounts import Remount, remounts
from presync.plan.plan import Plan
from presync.remedy.refused import Refused
from presync.remedy.stateful import is_unbound
from presync.remedy.wording import listing, named
from presync.state.base import Query
from presync.state.reader import Purpose

#: The workloads whose Pods run until they are replaced.
LASTING = tuple(kind for kind in kinds.WORKLOADS if kind not in (kinds.JOB, kinds.CRON_JOB))

_CLAIMS = Purpose(cost="it cannot tell whether a claim that a workload leaves or takes holds data")
_FILLED_BY = ("dataSource", "dataSourceRef", "volumeName", "selector")


class Abandonment(NamedTuple):
    """A remount that parts a workload from data."""

    remount: Remount
    #: The claims that it leaves and that may hold data. Empty for storage that needs no claim.
    claims: tuple[Key, ...]
    #: Why it may do no harm, as a sentence. Empty where it surely does.
    doubt: str

    @property
    def severity(self) -> Severity:
        if self.remount.old.is_scratch:
            return Severity.NOTE
        return Severity.WARN if self.doubt else Severity.BLOCK

    @property
    def effect(self) -> str:
        """A clause that follows "its Pods"."""
        old, new = self.remount.old, self.remount.new
        where, storage = old.path or f"the volume {old.volume.name}", described(old.volume, self.claims)
        if self.remount.setting:
            name, was, now = self.remount.setting
            return f"get {name}={now}, while the data stays at {was} on {storage}"
        if new and self.remount.keeps_volume:
            was, now = (_directory(each) for each in (old.sub_path, new.directory_at(old.path)))
            return f"get {now} of {storage} at {where}, while the data stays in {was}"
        if moved := self.remount.moved_to:
            return f"get {storage} at {moved.path}, and no longer find its data at {where}"
        if new is None:
            return f"get no volume at {where}, while the data stays on {storage}"
        taken = tuple(claim for claim in new.volume.claims if claim not in old.volume.claims)
        moves = bool(taken and self.claims) and taken[0].namespace != self.claims[0].namespace
        place = f" in {self.claims[0].namespace}" if moves else ""
        return f"get {described(new.volume, taken)} at {where}, while the data stays on {storage}{place}"


def described(volume: Volume, claims: tuple[Key, ...]) -> str:
    if claims:
        return f"the claim{'s' * (len(claims) > 1)} {listing(claim.name for claim in claims)}"
    return f"the {volume.source} volume {volume.name}"


def abandonments(plan: Plan, old: Obj, new: Obj) -> list[Abandonment]:
    """What the Pods of workload `new` will not find of the data of workload `old`, worst first."""
    if not any(volume.is_lasting for volume in volumes_of(old).values()):
        return []
    steps = plan.by_key
    old = with_config_maps(old, lambda key: steps[key].live if key in steps else None)
    new = with_config_maps(new, lambda key: steps[key].predicted if key in steps else None)
    found = (each for remount in remounts(old, new) for each in _judged(plan, remount, old, new))
    return sorted(found, key=lambda each: each.severity.rank)


def data_left_by(refused: Refused) -> Abandonment | None:
    """The worst that a refused change abandons, once it is made all the same."""
    if refused.key.group_kind not in LASTING:
        return None
    found = abandonments(refused.plan, refused.live, refused.fresh)
    return found[0] if found and found[0].severity is not Severity.NOTE else None


def rated_for_data(refused: Refused, remedy: Remedy) -> Remedy:
    """`remedy` for a refused change, as `data-loss` if that change parts the workload from its data."""
    if remedy.disruption is Disruption.DATA_LOSS or (left := data_left_by(refused)) is None:
        return remedy
    harm = f"With this change its Pods {left.effect}."
    if left.remount.old.volume.template and left.severity is Severity.BLOCK:
        advice = f"Keep {left.remount.old.volume.name} and its mount as they are, or migrate the data first."
        return Remedy(f"No safe way keeps its data. {harm} {advice}", Disruption.DATA_LOSS)
    summary = f"{harm} Migrate the data first, if it is needed. {remedy.summary}"
    return replace(remedy, summary=summary, disruption=Disruption.DATA_LOSS)


def _judged(plan: Plan, remount: Remount, old: Obj, new: Obj) -> Iterator[Abandonment]:
    claims = tuple(claim for claim in remount.left if _may_hold_data(plan, claim, key_of(old)))
    if remount.left and not claims:
        return
    if not claims and group_kind_of(old) == kinds.DAEMON_SET:
        return
    users = _other_users(plan, claims, new)
    origin = _origin(plan, remount.new, remount.old) if remount.new and not remount.keeps_volume else ""
    if remount.new is None and not remount.moved_to and (users or remount.old.read_only):
        return
    if remount.old.read_only and (origin or remount.keeps_volume or remount.moved_to):
        return
    shared = f"The data stays in use by {listing(map(named, users))}." if users else ""
    yield Abandonment(remount, claims, origin or _doubt(plan, remount, old, new) or shared)


class _Claims:
    """The claims of the namespaces that one plan has asked about."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._live: dict[str, dict[Key, Obj]] = {}
        self._users: dict[str, dict[Key, list[Key]]] = {}

    def live(self, key: Key) -> Obj | None:
        """A StatefulSet's claims take one list, and not a request each."""
        if key.namespace not in self._live:
            claims = self._plan.reader.find(Query(kinds.CLAIM, key.namespace), _CLAIMS)
            self._live[key.namespace] = {key_of(claim): claim for claim in claims}
        return self._live[key.namespace].get(key)

    def users(self, claim: Key) -> list[Key]:
        """The lasting workloads that have this claim after the sync, but for those that it drops."""
        if claim.namespace not in self._users:
            plan, users = self._plan, defaultdict(list)
            for obj in (
                obj for kind in LASTING if kind != kinds.POD for obj in plan.after(kind, claim.namespace)
            ):
                step = plan.by_key.get(key_of(obj))
                if not ((step and step.manifest is None) or workloads.controller_of(obj)):
                    for each in {each for volume in volumes_of(obj).values() for each in volume.claims}:
                        users[each].append(key_of(obj))
            self._users[claim.namespace] = users
        return self._users[claim.namespace].get(claim, [])


def _claim(plan: Plan, key: Key) -> Obj | None:
    return plan.derived(_Claims).live(key)


def _may_hold_data(plan: Plan, key: Key, workload: Key) -> bool:
    """A workload that is only taken as applied is taken to have its claims, bound."""
    if claim := _claim(plan, key):
        return not is_unbound(plan, claim)
    reader = plan.reader
    is_absent = reader.state.complete and not reader.was_forbidden(kinds.CLAIM, key.namespace)
    return workload in reader.state.assumed or not is_absent


def _other_users(plan: Plan, claims: tuple[Key, ...], new: Obj) -> list[Key]:
    users = dict.fromkeys(user for claim in claims for user in plan.derived(_Claims).users(claim))
    return [user for user in users if user != key_of(new)]


def _origin(plan: Plan, new: Mount, old: Mount) -> str:
    """Why the volume that takes the old one's place may hold data, as a sentence."""
    volume = new.volume
    if volume.source in EMPTY_SOURCES:
        has_source = any(dig(volume.settings, "volumeClaimTemplate", "spec", each) for each in _FILLED_BY)
        return "The new volume is filled from a data source." if has_source else ""
    if not volume.claims:
        return f"presync cannot see what the {volume.source} volume holds."
    reasons = [_claim_origin(plan, key, volume) for key in volume.claims if key not in old.volume.claims]
    return reasons[0] if reasons and all(reasons) else ""


def _claim_origin(plan: Plan, key: Key, volume: Volume) -> str:
    live, step = _claim(plan, key), plan.by_key.get(key)
    if live and not is_unbound(plan, live):
        return f"The claim {key.name} is bound already, so it may hold the data, as after a restore."
    claim = live or (step and step.predicted) or volume.template
    if not claim:
        return f"presync does not see the claim {key.name}, so it cannot tell what that holds."
    spec = dig_map(claim, "spec")
    if any(spec.get(field) for field in _FILLED_BY) or spec.get("storageClassName") == "":
        return f"The claim {key.name} asks for a data source or an existing volume, as in a restore."
    return ""


def _doubt(plan: Plan, remount: Remount, old: Obj, new: Obj) -> str:
    """What else speaks against harm."""
    mount = remount.old
    before = [each.get("name") for each in workloads.containers(old)]
    added = [each for each in workloads.containers(new) if each.get("name") not in before]
    preparing = [each for each in added if each not in lasting_containers(new)]
    prepared = {each.volume.name for each in mounts_of(new) if each.container in preparing}
    is_copied = any(each.container in (*added, remount.container) for each in remount.elsewhere)
    is_unread = any(plan.reader.was_forbidden(kinds.CLAIM, namespace_of(each)) for each in (old, new))
    directories = mount.sub_path + (remount.new.sub_path if remount.new else "")
    doubts = (
        (not mount.container, "No container of the manifest mounts the volume."),
        (mount.read_only, "The container only reads the volume."),
        (not mount.volume.claims, "presync cannot see what the old volume holds."),
        (remount.setting, "The image may move the data by itself."),
        (remount.keeps_volume and "$(" in directories, "presync cannot see a variable of the subPathExpr."),
        (mount.volume.name in ("log", "logs"), "By its name, the volume may hold nothing but logs."),
        (is_unread, "presync could not read the claims."),
        (remount.moved_to, "The image or its configuration may look for the data at the new path."),
        (is_copied and not remount.keeps_volume, "The new Pods still mount the old volume elsewhere."),
        (remount.new and remount.new.volume.name in prepared, "A new init container may fill the volume."),
        (remount.is_reconfigured, "The container's settings for that path change too."),
        (workloads.replicas(new) == 0, "It has no replicas yet, so there is time to move the data."),
    )
    return next((sentence for applies, sentence in doubts if applies), "")


def _directory(sub_path: str) -> str:
    return f"the directory {sub_path}" if sub_path else "the top directory"
