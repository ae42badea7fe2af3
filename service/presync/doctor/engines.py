"""Which of Argo CD and Flux the cluster runs, in which version, and what their gates lack."""

import contextlib
import re
from collections.abc import Iterator
from typing import NamedTuple

from presync.config.root import Config
from presync.doctor.diagnosis import Diagnosis, Status
from presync.doctor.rights import Account, Right
from presync.engines.flux import api as flux
from presync.errors import RenderError
from presync.model.kinds import DEPLOYMENT, VALIDATING_WEBHOOKS
from presync.model.objects import GroupKind, Obj, dig, labels_of, name_of, namespace_of
from presync.model.workloads import containers
from presync.render.helm import helm_major
from presync.state.base import Query, State
from presync.state.reader import Reader

_APPLICATION, *_BESIDE_APPLICATIONS = (
    GroupKind("argoproj.io", kind) for kind in ("Application", "ApplicationSet", "AppProject")
)
_Minor = tuple[int, int]


class _Engine(NamedTuple):
    name: str
    #: Its section in the config and in the chart's values.
    key: str
    #: How the name of the Deployment that renders its charts ends.
    renderer: str
    #: The engine's version, less that of this Deployment's image.
    ahead: _Minor
    #: The releases that presync knows.
    oldest: _Minor
    newest: _Minor
    first_with_helm_4: _Minor


_ARGOCD = _Engine("Argo CD", "argocd", "repo-server", (0, 0), (2, 14), (3, 5), (3, 5))
_FLUX = _Engine("Flux", "flux", "helm-controller", (1, 3), (2, 4), (2, 9), (2, 8))


def diagnose(state: State, account: Account, config: Config) -> Iterator[Diagnosis]:
    reader = Reader(state)
    if state.catalog.preferred(_APPLICATION):
        yield from _versions(_ARGOCD, reader, config.argocd.namespace, config)
        yield from _argocd_gate(account, config)
    elif config.argocd.url:
        cost = "Its gate finds no Application"
        yield Diagnosis(
            _ARGOCD.name,
            Status.MISSING,
            "The cluster serves no Applications",
            cost,
            "Run presync beside Argo CD",
        )
    if state.catalog.preferred(flux.KUSTOMIZATION):
        yield from _versions(_FLUX, reader, config.flux.controller_namespace, config)
        yield from _flux_gate(reader, account, config)


def _versions(engine: _Engine, reader: Reader, namespace: str, config: Config) -> Iterator[Diagnosis]:
    given = getattr(config, engine.key).version
    if (version := _minor(given or "") or _running(engine, reader, namespace)) is None:
        found = f"No {engine.renderer} in {namespace} shows its version"
        fix = f"Set `{engine.key}.namespace`, or name the version in `config.{engine.key}.version`"
        yield Diagnosis(engine.name, Status.NOTE, found, "It may be judged as another release", fix)
        return
    name = f"{engine.name} {version[0]}.{version[1]}"
    if engine.oldest <= version <= engine.newest:
        yield Diagnosis(engine.name, Status.OK, name)
    else:
        cost = "It is judged as the nearest release that presync knows"
        yield Diagnosis(engine.name, Status.NOTE, f"{name} is not known to presync", cost)
    theirs = 4 if version >= engine.first_with_helm_4 else 3
    # A Helm that does not run has a diagnosis of its own.
    with contextlib.suppress(RenderError):
        if (ours := helm_major(config.render)) != theirs:
            found = f"{name} renders with Helm {theirs}, and presync with Helm {ours}"
            values = {"config": {"render": {"helm": f"helm{theirs}"}}}
            yield Diagnosis(
                engine.name, Status.MISSING, found, "A chart may render differently", values=values
            )


def _running(engine: _Engine, reader: Reader, namespace: str) -> _Minor | None:
    for deployment in reader.find(Query(DEPLOYMENT, namespace)):
        if name_of(deployment).endswith(engine.renderer):
            image = str(dig(next(iter(containers(deployment)), None), "image"))
            if tag := _minor(image.partition("@")[0].rpartition("/")[2].partition(":")[2]):
                return tag[0] + engine.ahead[0], tag[1] + engine.ahead[1]
            return _minor(str(labels_of(deployment).get("app.kubernetes.io/version")))
    return None


def _minor(version: str) -> _Minor | None:
    found = re.match(r"v?(\d{1,4})\.(\d{1,4})", version)
    return (int(found[1]), int(found[2])) if found else None


def _argocd_gate(account: Account, config: Config) -> Iterator[Diagnosis]:
    values = {"argocd": {"enabled": True}}
    if not config.argocd.url:
        yield Diagnosis(_ARGOCD.name, Status.NOTE, "argocd.url is not set", "No sync is gated", values=values)
        return
    reads = account.reads((_APPLICATION, *_BESIDE_APPLICATIONS))
    cost = "Every verdict at its gate is `error`"
    yield account.needs(_ARGOCD.name, reads, "read Applications and their projects", cost, values)
    events = [Right(verb, "", "events", config.argocd.namespace) for verb in ("create", "patch")]
    yield account.needs(_ARGOCD.name, events, "write Events", "No verdict shows on its Application", values)
    admission = config.argocd.admission
    if admission.mode == "off":
        review = Right("create", "authentication.k8s.io", "tokenreviews")
        yield account.needs(
            _ARGOCD.name, [review], "review hooks' tokens", "Every PreSync hook fails", values
        )
    elif name := admission.webhook_configuration:
        patch = Right("patch", VALIDATING_WEBHOOKS.group, "validatingwebhookconfigurations", name=name)
        cost, values = "The API server cannot call it", {"rbac": {"create": True}}
        yield account.needs(_ARGOCD.name, [patch], "keep its webhooks' configuration current", cost, values)


def _flux_gate(reader: Reader, account: Account, config: Config) -> Iterator[Diagnosis]:
    def right(verb: str, kind: GroupKind, namespace: str, name: str = "") -> Iterator[Right]:
        if resource := account.catalog.preferred(kind):
            yield Right(verb, kind.group, resource.plural, namespace, name)

    enabled: Obj = {"enabled": True}
    if "flux" not in config.model_fields_set or not config.flux.poll_seconds:
        found = "The config has presync poll no source"
        yield Diagnosis(_FLUX.name, Status.NOTE, found, "No revision is gated", values={"flux": enabled})
        return
    reads = account.reads((*flux.SOURCES, *flux.CONSUMERS, flux.HELM_REPOSITORY))
    yield account.needs(_FLUX.name, reads, "read Flux's objects", "No revision is judged", {"flux": enabled})
    queries = (Query(kind, each) for kind in flux.PIN_FIELDS for each in config.flux.namespaces or [""])
    gated = [(query.kind, obj) for query in queries for obj in reader.find(query) if flux.is_gated(obj)]
    if gated:
        named = [
            {"kind": kind.kind, "namespace": namespace_of(obj), "name": name_of(obj)} for kind, obj in gated
        ]
        patches = (
            each for kind, obj in gated for each in right("patch", kind, namespace_of(obj), name_of(obj))
        )
        cost = "Such a source is never pinned, or stays at its pin"
        values: Obj = {"flux": enabled | {"gatedSources": named}}
        yield account.needs(_FLUX.name, patches, "move the pin of each gated source", cost, values)
    charts = {namespace_of(obj) for obj in reader.find(Query(flux.HELM_CHART))}
    namespaces = sorted({config.flux.controller_namespace, *charts, *(namespace_of(obj) for _, obj in gated)})
    scratch = (
        each
        for namespace in namespaces
        for kind in (*flux.PIN_FIELDS, flux.HELM_CHART)
        for verb in ("create", "delete")
        for each in right(verb, kind, namespace)
    )
    cost = "A revision or chart that needs that namespace's credentials cannot be fetched, and is `error`"
    values = {"flux": enabled | {"scratchNamespaces": namespaces}}
    yield account.needs(_FLUX.name, scratch, "make scratch sources", cost, values)
    events = (Right("create", "", "events", namespace) for namespace in namespaces)
    yield account.needs(
        _FLUX.name, events, "write Events", "No verdict shows on its source", {"flux": enabled}
    )
