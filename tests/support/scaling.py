"""Syncs of any size in which most objects are blocked, against a cluster whose workloads run."""

import json
from functools import partial

from presync import pipeline
from presync.config.root import Config
from presync.engines.offline import OfflineApply, assumed_destination
from presync.engines.options import ApplyOptions
from presync.model.objects import LAST_APPLIED
from presync.render.sources import TextSource
from tests.support.checks import as_text
from tests.support.objects import (
    autoscaler,
    budget,
    claim,
    config_map,
    deployment,
    job,
    pod,
    secret,
    service,
    with_meta,
    with_spec,
    workload,
)

NAMESPACE = "prod"
OF_THE_APP = {"app.kubernetes.io/instance": "shop"}


def _own(index):
    return OF_THE_APP | {"part": f"part-{index}"}


def _web(index, name="web", **options):
    return workload(f"{name}-{index}", options.pop("selects", _own(index)), **options)


def _narrowed(index):
    return _web(index, selects=_own(index) | {"tier": "front"})


def _reading(index, name):
    return _web(index, container={"envFrom": [{"configMapRef": {"name": name}}]})


def _stateful(index, size, name="db"):
    return _web(index, name, kind="StatefulSet", volumeClaimTemplates=[claim(size=size)])


#: For one index: the objects that are live, and those that are synced with `--prune`.
SYNCS = {
    "new images": lambda n: ([_web(n)], [_web(n, image="shop:2")]),
    "renamed": lambda n: ([_web(n)], [_web(n, "site")]),
    "renamed behind Services": lambda n: (
        [_web(n), service(f"web-{n}", _own(n)), budget(f"web-{n}", _own(n)), autoscaler(f"web-{n}")],
        [_web(n, "site"), service(f"web-{n}", _own(n)), budget(f"web-{n}", _own(n)), autoscaler(f"site-{n}")],
    ),
    "one shared selector narrowed": lambda n: ([_web(n, selects=OF_THE_APP)], [_web(n)]),
    "blocked beside Secrets": lambda n: (
        [_web(n), secret(f"the-old-password-{n}", f"login-{n}")],
        [_narrowed(n), secret(f"the-new-password-{n}", f"login-{n}")],
    ),
    "relabelled behind Services": lambda n: (
        [_web(n), service(f"web-{n}", _own(n)), budget(f"web-{n}", _own(n))],
        [deployment(f"web-{n}"), service(f"web-{n}", {"app": f"web-{n}"}), budget(f"web-{n}", _own(n))],
    ),
    "changed Jobs": lambda n: ([job(f"job-{n}")], [job(f"job-{n}", image="migrate:2")]),
    "grown StatefulSets": lambda n: ([_stateful(n, "1Gi")], [_stateful(n, "2Gi")]),
    "renamed StatefulSets": lambda n: (
        [_stateful(n, "1Gi"), claim(f"data-db-{n}-0") | {"status": {"phase": "Bound"}}],
        [_stateful(n, "1Gi", "store"), claim(f"data-db-{n}-0")],
    ),
    "pruned claims": lambda n: ([_web(n), claim(f"data-{n}") | {"status": {"phase": "Bound"}}], [_web(n)]),
    "pruned ConfigMaps": lambda n: ([_reading(n, f"c-{n}"), config_map(f"c-{n}")], [_reading(n, f"c-{n}")]),
    "pruned Secrets behind Services": lambda n: (
        [secret(f"the-password-{n}", f"s-{n}")],
        [_web(n, container={"envFrom": [{"secretRef": {"name": f"s-{n}"}}]}), service(f"web-{n}", _own(n))],
    ),
    "one shared selector changed": lambda n: (
        [_web(n, selects=OF_THE_APP)],
        [_web(n, selects=OF_THE_APP | {"tier": "front"})],
    ),
    "invalid objects": lambda n: ([], [with_spec(_web(n), replicas=-1)]),
}


def _stored(obj, owner=None):
    uid = f"{obj['kind']}-{obj['metadata']['name']}"
    obj = with_meta(obj, namespace=NAMESPACE, labels=obj["metadata"].get("labels") or OF_THE_APP)
    if owner:
        link = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
        marks = {"ownerReferences": [link | {key: owner["metadata"][key] for key in ("name", "uid")}]}
    else:
        marks = {"annotations": {LAST_APPLIED: json.dumps(obj)}}
    return with_meta(obj, uid=uid, resourceVersion="1", creationTimestamp="2026-01-01T00:00:00Z", **marks)


def _running(obj):
    """The object as it is stored, with what its controller has made."""
    yield (owner := _stored(obj))
    if obj["kind"] not in ("Deployment", "StatefulSet"):
        return
    name, labels = obj["metadata"]["name"], obj["spec"]["template"]["metadata"]["labels"]
    if obj["kind"] == "Deployment":
        labels = labels | {"pod-template-hash": name}
        replicas = workload(f"{name}-a", labels, kind="ReplicaSet", metadata={"labels": labels}, replicas=1)
        yield (owner := _stored(replicas, owner))
    yield _stored(pod(f"{name}-0", labels), owner) | {"status": {"phase": "Running"}}


def prepared(sync, size):
    """A call that gives the verdict on `size` times this sync."""
    config, options = Config(check_seconds=3600), ApplyOptions(prune=True)
    # Names of one length, since masking costs by the character.
    pairs = [SYNCS[sync](index) for index in range(1000, 1000 + size)]
    live = [each for objects, _ in pairs for obj in objects for each in _running(obj)]
    desired = [with_meta(obj, labels=OF_THE_APP) for _, objects in pairs for obj in objects]
    saved = TextSource(as_text([_stored(with_meta(config_map(), labels={"app": "other"})), *live]))
    state = assumed_destination([saved], config, OfflineApply(NAMESPACE)).read()
    applier = options.applier("shop", NAMESPACE, config.render)
    request = pipeline.Request("shop", NAMESPACE, TextSource(as_text(desired)), applier)
    return partial(pipeline.check, request, state, config)
