"""`presync doctor`: what an installation lacks, what each gap costs, and the chart value that closes it."""

from collections.abc import Iterator, Sequence

from presync import deadline
from presync.config.clusters import LOCAL_NAME
from presync.config.root import Config
from presync.doctor import credentials, engines, programs, rights
from presync.doctor.diagnosis import Diagnosis, Status
from presync.errors import PresyncError, contained
from presync.model.version import NEWEST_MEASURED, OLDEST_MEASURED
from presync.state.base import State
from presync.state.clusters import Clusters

__all__ = ["Diagnosis", "Status", "diagnose"]


def diagnose(config: Config, namespaces: Sequence[str] = ()) -> Iterator[Diagnosis]:
    """Rights are asked for in `namespaces`, or in all. Nothing is written to any cluster."""
    yield from programs.diagnose(config.render)
    yield from credentials.diagnose(config)
    clusters = Clusters(config)
    names = [each.name for each in config.clusters]
    for name in dict.fromkeys((LOCAL_NAME, *names)):
        try:
            with contained("the diagnosis of a cluster"), deadline.within(config.check_seconds):
                state = clusters.resolve(name=name).read()
                found = [*_of_cluster(state)]
                account = rights.Account(clusters.resolve(name=name).client, state.catalog, namespaces)
                found += rights.diagnose(account, config)
                if name == LOCAL_NAME:
                    found += engines.diagnose(state, account, config)
        except PresyncError as error:
            fix = "Give --kubeconfig" if name == LOCAL_NAME else "Mend the kubeconfig in its Secret"
            fix += ", and see that `networkPolicy.apiServers` lets presync reach it"
            if names.count(name) > 1:
                fix = "Give each entry of `clusters` a name of its own"
            found = [Diagnosis("cluster", Status.MISSING, str(error), "Every verdict on it is `error`", fix)]
        yield from (each._replace(cluster=name) for each in found)


def _of_cluster(state: State) -> Iterator[Diagnosis]:
    version = f"Kubernetes {state.version}"
    if OLDEST_MEASURED[:2] <= state.version[:2] <= NEWEST_MEASURED[:2]:
        yield Diagnosis("cluster", Status.OK, version)
    else:
        cost = "It is judged by the rules of the nearest version that was"
        yield Diagnosis("cluster", Status.NOTE, f"{version} was not measured", cost)
    if down := sorted(state.catalog.unsure):
        cost = "Objects of those APIs go under `unchecked`"
        yield Diagnosis("cluster", Status.NOTE, f"No server answers for {', '.join(down)}", cost)
