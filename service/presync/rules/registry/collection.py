"""`registry-gc-with-cache` and `registry-gc-while-writable`."""

from collections import Counter
from collections.abc import Iterator

from presync.model import kinds
from presync.model.findings import Disruption, Finding, Remedy, Severity
from presync.model.objects import Key, Ref, ref_of
from presync.model.paths import spell
from presync.plan.plan import Action, Plan
from presync.rules.base import Rule
from presync.rules.registry.discovery import is_rendered, shared_stores
from presync.rules.registry.hazards import SharedStore
from presync.rules.registry.settings import UNKNOWN

_CACHE_OFF = Remedy(
    "Remove storage.cache.blobdescriptor from the server's configuration, or set "
    "REGISTRY_STORAGE_CACHE_BLOBDESCRIPTOR=disabled in its environment, "
    "and let it restart before the next collection.",
    Disruption.ROLLING_RESTART,
)
_READ_ONLY = Remedy(
    "Collect when nobody pushes: stop the server, or restart it with storage.maintenance.readonly.enabled "
    "for that time.",
)


def _with_cache(plan: Plan) -> Iterator[Finding]:
    found = plan.derived(shared_stores)
    before, after = _certain_harms(found.before), _certain_harms(found.after)
    for pair in (each for each in found.after if each.is_cached):
        settings, reliefs = pair.server.settings, list(pair.reliefs())
        harm = (pair.server.key, settings.cache)
        if not reliefs and after[harm] <= before[harm] and not _is_run_by_sync(plan, pair.collector.key):
            reliefs = ["This is so in the cluster already, and this sync makes it no worse."]
        unknown = settings.cache is UNKNOWN
        cache = "may cache blob descriptors" if unknown else f"caches blob descriptors ({settings.cache})"
        origin = [] if unknown else [f"The cache is set by {settings.cache_origin}."]
        subject, field = _subject(plan, pair)
        yield Finding(
            WITH_CACHE.id,
            Severity.WARN if reliefs else Severity.BLOCK,
            subject,
            f"{pair.collector.key} collects garbage while {pair.server.key} {cache}, "
            "so later pushes skip deleted layers and their images cannot be pulled",
            field,
            _CACHE_OFF,
            notes=(*origin, *_link(pair), *reliefs),
        )


def _certain_harms(pairs: list[SharedStore]) -> Counter[tuple[Key, str]]:
    """Counted for each server, so that a renamed collector is no new fault and a second one is."""
    certain = (each for each in pairs if each.is_cached and not any(each.reliefs()))
    return Counter((each.server.key, each.server.settings.cache) for each in certain)


def _is_run_by_sync(plan: Plan, collector: Key) -> bool:
    step = plan.by_key.get(collector)
    once = collector.group_kind in (kinds.JOB, kinds.POD)
    return step is not None and once and step.action in (Action.CREATE, Action.RECREATE)


def _while_writable(plan: Plan) -> Iterator[Finding]:
    for pair in plan.derived(shared_stores).after:
        if pair.link and not pair.server.settings.read_only and not pair.takes_turns:
            subject, field = _subject(plan, pair)
            yield Finding(
                WHILE_WRITABLE.id,
                Severity.NOTE,
                subject,
                f"{pair.collector.key} collects garbage while {pair.server.key} takes pushes, "
                "so an image pushed meanwhile can lose its layers",
                field,
                _READ_ONLY,
            )


def _subject(plan: Plan, pair: SharedStore) -> tuple[Ref, str]:
    """This app's part in it: the server, else the collector, else the server's configuration."""
    for process in (pair.server, pair.collector):
        if is_rendered(plan, process.key):
            return ref_of(process.container.workload), spell(process.container.path)
    return plan.by_key[min(key for key in pair.objects if is_rendered(plan, key))].ref, ""


def _link(pair: SharedStore) -> list[str]:
    return [f"They work on the same blobs: {pair.link}."] if pair.link else []


WITH_CACHE = Rule(
    id="registry-gc-with-cache",
    summary="An image registry's garbage is collected while its server caches blob descriptors.",
    default="block; warn if it is so already, if something eases it, or if presync cannot be sure",
    explanation="""\
`registry garbage-collect` deletes blobs behind the server's back. With `storage.cache.blobdescriptor` set to
`inmemory` or `redis`, the server goes on saying that it has them. The next push skips those layers and
succeeds, and the image cannot be pulled.

It fires when a Job, an unsuspended CronJob or another container runs that command, without `--dry-run`, on
a server's store: the same claim, host path or bucket, the same configuration, or by `kubectl exec`. Either
half may belong to another app. The server's setting comes from its mounted file or else the image's own,
which has the cache on, and then from `REGISTRY_STORAGE*` variables. Version 3 images read
`/etc/distribution/config.yml` and ignore a file at version 2's path.

It is a warning when the cluster already has the fault, when the script restarts the server or flushes Redis,
when the server is read-only, and when the store or the configuration cannot be resolved. It misses a
command that is baked into an image or kept in a Secret.""",
    remedy="""\
Turn the server's cache off: remove the key, or give it any other value, such as `disabled`. The collector's
own setting does not matter. A Redis cache must also be flushed before it is ever turned on again.""",
    check=_with_cache,
)

WHILE_WRITABLE = Rule(
    id="registry-gc-while-writable",
    summary="An image registry's garbage is collected while its server takes pushes.",
    default="note",
    may_block=False,
    explanation="""\
A layer whose manifest has not arrived yet looks like garbage. Turning the cache off does not help with
this. It fires for the same collectors and servers as `registry-gc-with-cache`, unless the server is
read-only or the script scales it to zero.""",
    remedy="Collect while the server is stopped or read-only, or at an hour when nothing pushes.",
    check=_while_writable,
)
