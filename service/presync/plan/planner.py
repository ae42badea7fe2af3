"""Builds the plan: pairs each manifest with its live object, and has each pair predicted."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from presync import deadline
from presync.apiserver.dry_run import DryRun, DryRunAnswers
from presync.apiserver.prerequisites import Prerequisites, namespace_key
from presync.apiserver.server import ApiServer
from presync.config.root import Config
from presync.errors import PresyncError, explained
from presync.manifests.source import Manifest, Render
from presync.model import secrets
from presync.model.catalog import Catalog
from presync.model.findings import Unchecked
from presync.model.kinds import CRD, WITH_DATA
from presync.model.objects import Key, Obj, Ref, dig, group_kind_of, key_of, name_of, ref_of
from presync.plan import dry_runs, reads, unknowns
from presync.plan.applier import Applier
from presync.plan.placement import placed
from presync.plan.plan import Action, Plan, Step
from presync.plan.steps import Counterparts, StepMaker
from presync.state.base import Query, State
from presync.state.client import PARALLEL_READS
from presync.state.reader import Reader


class Planner:
    """Makes the plan for one render: first `read`, then `plan`."""

    def __init__(self, render: Render, applier: Applier, reader: Reader, namespace: str) -> None:
        self._render = render
        self._applier = applier
        self._reader = reader
        self._namespace = namespace
        self._unchecked: list[Unchecked] = []
        self._failures: list[PresyncError] = []
        self._manifests = self._place()
        self._live: dict[Key, Obj | None] = {}
        self._leftovers: list[Obj] = []
        #: Objects that presync may not read, and that their engine knows to be unchanged.
        self._vouched_for: set[Key] = set()

    def read(self) -> None:
        state = self._reader.state
        rendered = {key: manifest.object for key, manifest in self._manifests.items()}
        named = [(key, obj["apiVersion"]) for key, obj in rendered.items() if name_of(obj)]
        namespaces = [(namespace_key(name), "v1") for name in {key.namespace for key in rendered}]
        state.prefetch(reads.counterparts(named + namespaces))
        tracked = self._applier.tracked(state, list(rendered.values()))
        dropped = [key for key in dict.fromkeys(tracked) if key not in rendered]
        state.prefetch(reads.counterparts((key, "") for key in dropped))
        self._vouched_for = {
            key
            for key, api_version in named
            if self._manifests[key].changed is False and not self._reader.may_read(Query.of(key, api_version))
        }
        self._live = {
            key: self._reader.get(key, api_version)
            for key, api_version in named
            if key not in self._vouched_for
        }
        self._leftovers = [live for key in dropped if (live := self._reader.get(key))]
        if not state.complete:
            self._unchecked += (
                _unseen(key, state)
                for key in dropped
                if key.group_kind in WITH_DATA and not self._reader.get(key)
            )

    def plan(self, app: str, config: Config, dry_run: DryRun | None = None) -> Plan:
        pairs = [self._pair(key, manifest) for key, manifest in self._manifests.items()]
        sent = {pair.key: pair.manifest.object for pair in pairs if not pair.treatment.skip}
        catalog = self._catalog_with(sent.values())
        needs = Prerequisites(self._reader, catalog, sent, self._namespace, self._applier.creates_namespace)
        server = ApiServer(self._reader, sent, limit_ranges=True)
        maker = StepMaker(server, needs, self._applier, self._reader, dry_run)
        for pair in pairs:
            if dry_run and pair.live and pair.key.group_kind == CRD:
                dry_run.expect(pair.manifest.object, pair.live)
        with ThreadPoolExecutor(PARALLEL_READS) as threads:
            pool = deadline.Executor(threads, PARALLEL_READS)
            steps = list((pool.map if dry_run else map)(partial(self._step, maker), pairs))
            answers = dry_runs.answers(steps, dry_run, pool) if dry_run else DryRunAnswers()
        return Plan(
            app=app,
            namespace=self._namespace,
            steps=(*steps, *map(self._leftover_step, self._leftovers)),
            render=self._render,
            applier=self._applier,
            reader=self._reader,
            catalog=catalog,
            config=config,
            unchecked=(*self._unchecked, *maker.unchecked, *answers.unchecked, *self._applier.unchecked()),
            failures=tuple(self._failures),
            dry_runs=answers,
        )

    def _step(self, maker: StepMaker, pair: Counterparts) -> Step:
        """An object whose prediction fails is taken as unchanged, so that the others are still judged."""
        deadline.tick()
        if pair.key in self._vouched_for:
            return Step(
                pair.key, Action.LEAVE, pair.manifest, pair.treatment, None, pair.manifest.object, unread=True
            )
        try:
            return maker.step(pair)
        except Exception as error:
            self._failures.append(explained(error, f"the prediction for {pair.key}"))
            return Step(pair.key, Action.LEAVE, pair.manifest, pair.treatment, pair.live, pair.live)

    def _catalog_with(self, objects: Iterable[Obj]) -> Catalog:
        return self._reader.state.catalog.with_crds(obj for obj in objects if group_kind_of(obj) == CRD)

    def _place(self) -> dict[Key, Manifest]:
        catalog = self._catalog_with(manifest.object for manifest in self._render.manifests)
        manifests: dict[Key, Manifest] = {}
        for index, manifest in enumerate(self._render.manifests):
            obj = placed(manifest.object, self._namespace, catalog)
            key = key_of(obj)
            if not key.name:
                key = key._replace(name=f"{dig(obj, 'metadata', 'generateName') or ''}#{index}")
            if key in manifests and manifests[key].object != obj:
                reason = "it is rendered more than once, in different forms, and only the last was checked"
                self._unchecked.append(Unchecked(ref_of(obj), reason, warns=True))
            manifests[key] = manifest if obj is manifest.object else replace(manifest, object=obj)
        return manifests

    def _pair(self, key: Key, manifest: Manifest) -> Counterparts:
        deadline.tick()
        live = self._live.get(key)
        if live and secrets.is_masked(live):
            reason = "the snapshot holds no Secret values, so they are taken as unchanged"
            self._unchecked.append(Unchecked(ref_of(live), reason))
            live = unknowns.unmasked(live, manifest.object)
        if manifest.unknown:
            self._unchecked += unknowns.unchecked(manifest, live)
            manifest = unknowns.with_live_values(manifest, live)
        return Counterparts(key, manifest, self._applier.treat(manifest, live), live)

    def _leftover_step(self, live: Obj) -> Step:
        if self._applier.prunes(live):
            return Step(key_of(live), Action.PRUNE, None, None, live, None)
        return Step(key_of(live), Action.LEAVE, None, None, live, live)


def _unseen(key: Key, state: State) -> Unchecked:
    resource = state.catalog.preferred(key.group_kind)
    ref = Ref(resource.api_version if resource else key.group, key.kind, key.namespace, key.name)
    reason = "it is no longer rendered and may be pruned with its data, but presync does not see it live"
    return Unchecked(ref, reason, warns=True)
