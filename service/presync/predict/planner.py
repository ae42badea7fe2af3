"""Builds the plan: pairs each manifest with its live object and predicts what the sync makes of it."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fnmatch import fnmatchcase

from presync.config.root import Config
from presync.model import secrets
from presync.model.catalog import Catalog
from presync.model.findings import Unchecked
from presync.model.kinds import CRD
from presync.model.objects import Key, Obj, dig, dig_maps, group_kind_of, key_of, name_of, ref_of
from presync.model.treatment import Cause, Method, Prediction, Recreate, Refusal, Role, Treatment
from presync.predict import reads, unknowns
from presync.predict.applier import Applier
from presync.predict.confirm import DryRun
from presync.predict.placement import placed
from presync.predict.plan import Action, Plan, Step
from presync.predict.prerequisites import Prerequisites, namespace_key
from presync.predict.server import ApiServer
from presync.render.base import Manifest, Render
from presync.state.client import PARALLEL_READS
from presync.state.reader import Reader

_FORCED_STATUSES = (409, 422)


class Planner:
    """Makes one plan. `read` starts the reads, and `plan` waits for them and predicts."""

    def __init__(self, render: Render, applier: Applier, reader: Reader, namespace: str) -> None:
        self._render = render
        self._applier = applier
        self._reader = reader
        self._namespace = namespace
        self._unchecked: list[Unchecked] = []
        crds = (each.object for each in render.manifests if group_kind_of(each.object) == CRD)
        self._catalog: Catalog = reader.state.catalog.with_crds(crds)
        self._manifests = self._place()
        rendered = {key: manifest.object for key, manifest in self._manifests.items()}
        self._rendered: Mapping[Key, Obj] = rendered
        self._server = ApiServer(reader, rendered)
        self._needs = Prerequisites(reader, self._catalog, rendered, namespace, applier.creates_namespace)
        self._live: dict[Key, Obj | None] = {}
        self._leftovers: list[Obj] = []
        self._dry_run: DryRun | None = None

    def read(self) -> None:
        state = self._reader.state
        named = [(key, obj["apiVersion"]) for key, obj in self._rendered.items() if name_of(obj)]
        namespaces = [(namespace_key(name), "v1") for name in {key.namespace for key in self._rendered}]
        state.prefetch(reads.counterparts(named + namespaces))
        tracked = self._applier.tracked(state, list(self._rendered.values()))
        dropped = [key for key in dict.fromkeys(tracked) if key not in self._rendered]
        state.prefetch(reads.counterparts((key, "") for key in dropped))
        self._live = {key: self._reader.get(key, api_version) for key, api_version in named}
        self._leftovers = [live for key in dropped if (live := self._reader.get(key))]

    def plan(self, app: str, config: Config, dry_run: DryRun | None = None) -> Plan:
        self._dry_run = dry_run
        steps = [*self._map(self._step), *map(self._leftover_step, self._leftovers)]
        self._unchecked += self._applier.unchecked()
        return Plan(
            app=app,
            namespace=self._namespace,
            steps=tuple(steps),
            render=self._render,
            applier=self._applier,
            reader=self._reader,
            catalog=self._catalog,
            config=config,
            unchecked=tuple(self._unchecked),
        )

    def _map(self, step: Callable[[Key], Step]) -> Iterator[Step]:
        if self._dry_run is None:
            return map(step, self._manifests)
        with ThreadPoolExecutor(PARALLEL_READS) as pool:
            return pool.map(step, self._manifests)

    def _place(self) -> dict[Key, Manifest]:
        manifests: dict[Key, Manifest] = {}
        for index, manifest in enumerate(self._render.manifests):
            obj = placed(manifest.object, self._namespace, self._catalog)
            key = key_of(obj)
            if not key.name:
                key = key._replace(name=f"{dig(obj, 'metadata', 'generateName') or ''}#{index}")
            if key in manifests and manifests[key].object != obj:
                reason = "it is rendered more than once, in different forms, and only the last was checked"
                self._unchecked.append(Unchecked(ref_of(obj), reason, warns=True))
            manifests[key] = manifest if obj is manifest.object else replace(manifest, object=obj)
        return manifests

    def _leftover_step(self, live: Obj) -> Step:
        if self._applier.prunes(live):
            return Step(key_of(live), Action.PRUNE, None, None, live, None)
        return Step(key_of(live), Action.LEAVE, None, None, live, live)

    def _step(self, key: Key) -> Step:
        manifest, live = self._fill_in(self._manifests[key], self._live.get(key))
        treatment = self._applier.treat(manifest, live)
        unread = live is None and self._reader.was_forbidden(key.group_kind, key.namespace)
        step = Step(
            key, Action.UPDATE if live else Action.CREATE, manifest, treatment, live, live, unread=unread
        )
        if treatment.skip:
            as_created = self._server.apply(treatment, None).object if treatment.role is Role.TEST else live
            return replace(step, action=Action.LEAVE, predicted=as_created)

        obstacle = self._needs.api(manifest.object) or self._version_gap(manifest.object, live)
        if obstacle is not None:
            return replace(step, predicted=treatment.manifest, refusals=self._refusals(obstacle))
        if live is None:
            created = self._predict(manifest, treatment, None, confirm=not unread)
            refusals = self._refusals(self._needs.namespace(manifest.object)) + created.refusals
            return replace(step, predicted=created.object, refusals=refusals)
        if why := self._applier.refuses_to_adopt(manifest, live):
            predicted = self._predict(manifest, treatment, live, confirm=False).object
            return replace(
                step, predicted=predicted, refusals=(Refusal(Cause.CONFLICT, (), why, status=409),)
            )
        return self._update(step, manifest, treatment, live)

    def _update(self, step: Step, manifest: Manifest, treatment: Treatment, live: Obj) -> Step:
        refusals: tuple[Refusal, ...] = ()
        if treatment.recreate in (Recreate.NEVER, Recreate.ON_REFUSAL):
            updated = self._predict(manifest, treatment, live)
            self._unchecked += self._missing_ownership(treatment, live)
            refusals = updated.refusals
            forced = any(
                each.status in _FORCED_STATUSES and each.cause is not Cause.CONFLICT for each in refusals
            )
            if not (forced and treatment.recreate is Recreate.ON_REFUSAL):
                action = Action.UPDATE if refusals or updated.object != live else Action.LEAVE
                return replace(
                    step,
                    action=action,
                    predicted=updated.object,
                    refusals=refusals,
                    takeovers=updated.takeovers,
                )
        created = self._predict(manifest, treatment, None, confirm=False)
        return replace(
            step,
            action=Action.RECREATE,
            predicted=created.object,
            refusals=refusals,
            create_refusals=created.refusals,
        )

    def _predict(
        self, manifest: Manifest, treatment: Treatment, live: Obj | None, *, confirm: bool = True
    ) -> Prediction:
        prediction = self._server.apply(treatment, live)
        if live and treatment.rehearsed and not prediction.refusals and _absorbs_from(treatment, live):
            rehearsal = self._server.apply(replace(treatment, absorbs=()), live)
            prediction = replace(prediction, refusals=rehearsal.refusals)
        if self._dry_run and confirm and not manifest.unknown and not (live and secrets.is_masked(live)):
            prediction = self._dry_run.confirm(treatment, live, prediction)
        self._unchecked += (Unchecked(ref_of(manifest.object), reason) for reason in prediction.unchecked)
        return unknowns.without_guesses(prediction, manifest)

    def _fill_in(self, manifest: Manifest, live: Obj | None) -> tuple[Manifest, Obj | None]:
        if live and secrets.is_masked(live):
            reason = "the snapshot holds no Secret values, so they are taken as unchanged"
            self._unchecked.append(Unchecked(ref_of(live), reason))
            live = unknowns.unmasked(live, manifest.object)
        if manifest.unknown:
            self._unchecked += unknowns.unchecked(manifest)
            manifest = unknowns.with_live_values(manifest, live)
        return manifest, live

    def _version_gap(self, obj: Obj, live: Obj | None) -> Unchecked | None:
        if live is None or live["apiVersion"] == obj["apiVersion"]:
            return None
        reason = f"it is known only as {live['apiVersion']}, so its update was not predicted"
        return Unchecked(ref_of(obj), reason)

    def _missing_ownership(self, treatment: Treatment, live: Obj) -> Iterator[Unchecked]:
        saved_by_hand = not self._reader.state.complete
        if saved_by_hand and treatment.method is Method.SERVER and not dig(live, "metadata", "managedFields"):
            reason = (
                "it was saved without --show-managed-fields, so which fields the apply removes is unknown"
            )
            yield Unchecked(ref_of(live), reason)

    def _refusals(self, obstacle: Refusal | Unchecked | None) -> tuple[Refusal, ...]:
        if isinstance(obstacle, Unchecked):
            self._unchecked.append(obstacle)
        return (obstacle,) if isinstance(obstacle, Refusal) else ()


def _absorbs_from(treatment: Treatment, live: Obj) -> bool:
    managers = (str(entry.get("manager")) for entry in dig_maps(live, "metadata", "managedFields"))
    return any(fnmatchcase(manager, pattern) for manager in managers for pattern in treatment.absorbs)
