"""What the sync makes of one object: a create, an update, a refusal, or a delete and a create."""

from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from presync.apiserver.dry_run import DryRun
from presync.apiserver.prerequisites import Prerequisites
from presync.apiserver.server import ApiServer
from presync.manifests.source import Manifest
from presync.model import secrets
from presync.model.apply import ApplyRequest, Cause, Prediction, Recreate, Refusal, Role
from presync.model.findings import Unchecked
from presync.model.objects import Key, Obj, dig_maps, name_of, ref_of
from presync.plan import unknowns
from presync.plan.applier import Applier
from presync.plan.plan import Action, Step
from presync.state.base import Query
from presync.state.reader import Reader

_CONFLICT = 409
_INVALID = 422


class Counterparts(NamedTuple):
    """A manifest, the request that applies it, and its live object."""

    key: Key
    manifest: Manifest
    treatment: ApplyRequest
    live: Obj | None


class StepMaker:
    """Predicts each object's step, with the engine's force and adoption rules."""

    def __init__(
        self,
        server: ApiServer,
        needs: Prerequisites,
        applier: Applier,
        reader: Reader,
        dry_run: DryRun | None,
    ) -> None:
        self._server = server
        self._needs = needs
        self._applier = applier
        self._reader = reader
        self._dry_run = dry_run
        self.unchecked: list[Unchecked] = []

    def step(self, pair: Counterparts) -> Step:
        _, manifest, treatment, live = pair
        if treatment.skip:
            as_created = self._server.apply(treatment, None).object if treatment.role is Role.TEST else live
            return self._step(pair, Action.LEAVE, as_created)
        obstacle = self._needs.api(manifest.object)
        if gap := _version_gap(manifest.object, live):
            obstacle = obstacle if isinstance(obstacle, Refusal) else gap
        elif live and isinstance(obstacle, Unchecked) and not obstacle.warns:
            # With no CRD in sight, the merge alone still tells whether the object changes.
            obstacle = None
        if obstacle:
            action = Action.UPDATE if live else Action.CREATE
            return self._step(pair, action, treatment.manifest, self._refusals(obstacle))
        if live:
            return self._existing(pair, live)
        created = self._predict(pair, confirm=not self._is_unread(pair))
        homeless = self._refusals(self._needs.namespace(manifest.object))
        return self._step(pair, Action.CREATE, created.object, homeless + created.refusals)

    def _existing(self, pair: Counterparts, live: Obj) -> Step:
        if why := self._applier.refuses_to_adopt(pair.manifest, live):
            refusal = Refusal(Cause.CONFLICT, (), why, status=_CONFLICT)
            return self._step(pair, Action.UPDATE, self._predict(pair, confirm=False).object, (refusal,))
        if pair.treatment.recreate in (Recreate.ALWAYS, Recreate.ROUTINE):
            return self._recreate(pair, ())
        return self._update(pair, live)

    def _is_unread(self, pair: Counterparts) -> bool:
        obj = pair.manifest.object
        if pair.live is not None or not name_of(obj):
            return False
        return self._reader.read(Query.of(pair.key, obj["apiVersion"])).gap is not None

    def _update(self, pair: Counterparts, live: Obj) -> Step:
        updated = self._predict(pair)
        refusals = updated.refusals or self._rehearsal(pair, live)
        if pair.treatment.recreate is Recreate.ON_REFUSAL and any(map(_sets_off_force, refusals)):
            return self._recreate(pair, refusals)
        action = Action.UPDATE if refusals or updated.object != live else Action.LEAVE
        resent = action is Action.LEAVE and updated.sent
        return self._step(pair, action, updated.object, refusals, updated.takeovers, resent=resent)

    def _recreate(self, pair: Counterparts, refusals: tuple[Refusal, ...]) -> Step:
        created = self._predict(pair._replace(live=None), confirm=False)
        return replace(
            self._step(pair, Action.RECREATE, created.object, refusals), create_refusals=created.refusals
        )

    def _step(
        self,
        pair: Counterparts,
        action: Action,
        predicted: Obj | None,
        refusals: tuple[Refusal, ...] = (),
        takeovers: tuple[Refusal, ...] = (),
        *,
        resent: bool = False,
    ) -> Step:
        key, manifest, treatment, live = pair
        unread = self._is_unread(pair)
        return Step(
            key, action, manifest, treatment, live, predicted, refusals, (), takeovers, unread, resent
        )

    def _predict(self, pair: Counterparts, *, confirm: bool = True) -> Prediction:
        _, manifest, treatment, live = pair
        prediction = self._server.apply(treatment, live)
        if self._dry_run and confirm and not manifest.unknown and not (live and secrets.is_masked(live)):
            prediction = self._dry_run.confirm(treatment, live, prediction)
        for reason in prediction.unchecked:
            self.unchecked.append(Unchecked(ref_of(manifest.object), reason))
        return unknowns.without_guesses(prediction, manifest)

    def _rehearsal(self, pair: Counterparts, live: Obj) -> tuple[Refusal, ...]:
        treatment = pair.treatment
        if not (treatment.rehearsed and _absorbs_from(treatment, live)):
            return ()
        return self._predict(pair._replace(treatment=replace(treatment, absorbs=()))).refusals

    def _refusals(self, obstacle: Refusal | Unchecked | None) -> tuple[Refusal, ...]:
        if isinstance(obstacle, Unchecked):
            self.unchecked.append(obstacle)
        return (obstacle,) if isinstance(obstacle, Refusal) else ()


def _version_gap(obj: Obj, live: Obj | None) -> Unchecked | None:
    if live is None or live["apiVersion"] == obj["apiVersion"]:
        return None
    return Unchecked(
        ref_of(obj), f"it is known only as {live['apiVersion']}, so its update was not predicted"
    )


def _sets_off_force(refusal: Refusal) -> bool:
    return refusal.status in (_CONFLICT, _INVALID) and refusal.cause is not Cause.CONFLICT


def _absorbs_from(treatment: ApplyRequest, live: Obj) -> bool:
    managers = (str(entry.get("manager")) for entry in dig_maps(live, "metadata", "managedFields"))
    return any(fnmatchcase(manager, pattern) for manager in managers for pattern in treatment.absorbs)
