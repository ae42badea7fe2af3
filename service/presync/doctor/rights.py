"""What the account may read, as the API server's own authorizer answers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from presync import deadline
from presync.config.root import Config
from presync.doctor.diagnosis import Diagnosis, Status
from presync.model import kinds
from presync.model.catalog import Catalog
from presync.model.objects import GroupKind, Obj, dig, group_of
from presync.render.files import some_of
from presync.state.client import PARALLEL_READS, Client

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_ADMISSION_GROUP = "admissionregistration.k8s.io"
_STORAGE = (*kinds.WITH_DATA, kinds.STORAGE_CLASS)
_ADMISSION = (
    kinds.QUOTA,
    kinds.LIMIT_RANGE,
    kinds.SERVICE_ACCOUNT,
    kinds.PRIORITY_CLASS,
    kinds.RUNTIME_CLASS,
)
#: Only controllers write these, and no rule reads them.
_UNREAD = frozenset(
    {"CertificateSigningRequest", "CSINode", "CSIStorageCapacity", "ResourceSlice", "VolumeAttachment"}
)
_BY_DEFAULT = {"rbac": {"create": True}}


class Right(NamedTuple):
    """A verb on a resource, in the words of a SelfSubjectAccessReview."""

    verb: str
    group: str
    resource: str
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        resource = f"{self.resource}.{self.group}".removesuffix(".") + (f"/{self.name}" if self.name else "")
        return f"{self.verb} {resource}" + (f" in {self.namespace}" if self.namespace else "")


class Account:
    """The user of a client. A review stores nothing, and every user may ask for its own."""

    def __init__(self, client: Client, catalog: Catalog, namespaces: Sequence[str]) -> None:
        self.catalog = catalog
        self._client = client
        self._namespaces = namespaces

    def lacks(self, wanted: Iterable[Right]) -> list[Right]:
        rights = list(dict.fromkeys(wanted))
        with ThreadPoolExecutor(PARALLEL_READS) as threads:
            answers = deadline.Executor(threads, PARALLEL_READS).map(self._has, rights)
            return [right for right, is_allowed in zip(rights, answers, strict=True) if not is_allowed]

    def reads(self, wanted: Iterable[GroupKind]) -> Iterator[Right]:
        """The rights to read those of these kinds that the cluster serves."""
        for resource in filter(None, map(self.catalog.preferred, wanted)):
            for namespace in (resource.namespaced and self._namespaces) or [""]:
                for verb in ("list", "get"):
                    yield Right(verb, group_of(resource.api_version), resource.plural, namespace)

    def needs(self, subject: str, wanted: Iterable[Right], purpose: str, cost: str, values: Obj) -> Diagnosis:
        if lacking := self.lacks(wanted):
            return Diagnosis(subject, Status.MISSING, refusal(lacking), cost, values=values)
        return Diagnosis(subject, Status.OK, f"It may {purpose}")

    def _has(self, right: Right) -> bool:
        review = self._client.request(
            "POST", _REVIEWS, body={"spec": {"resourceAttributes": right._asdict()}}
        )
        return bool(dig(review, "status", "allowed"))


def refusal(lacking: Sequence[Right]) -> str:
    """A refused get goes without saying beside a refused list."""
    said = [each for each in lacking if each.verb != "get" or each._replace(verb="list") not in lacking]
    return f"It may not {some_of([str(each) for each in said], 6)}"


def diagnose(account: Account, config: Config) -> Iterator[Diagnosis]:
    served = [
        kind for kind in dict.fromkeys(each.group_kind for each in account.catalog) if _is_deployed(kind)
    ]
    admission = [*_ADMISSION, *(kind for kind in served if kind.group == _ADMISSION_GROUP)]
    for wanted, purpose, cost in (
        (kinds.AROUND_PODS, "workloads", "Changed selectors and overlaps go unseen, and verdicts warn"),
        (_STORAGE, "storage", "A prune that destroys data only warns, where it should block"),
        (admission, "what admission goes by", "Refusals by quotas and policies are not predicted"),
        ([kinds.NODE], "Nodes", "Pods that fit no Node go unseen"),
        ([kinds.CONFIG_MAP], "ConfigMaps", "Missing references and missed restarts go unseen"),
    ):
        served = [kind for kind in served if kind not in wanted]
        yield account.needs("rights", account.reads(wanted), f"read {purpose}", cost, _BY_DEFAULT)
    cost = "Changes to Secrets go under `unchecked`, and Helm's releases are checked only in part"
    values = {"rbac": {"readSecrets": True}}
    secrets = account.needs("rights", account.reads([kinds.SECRET]), "read Secrets", cost, values)
    is_meant = secrets.status is Status.MISSING and kinds.SECRET.kind in config.state.expect_forbidden
    yield secrets._replace(status=Status.NOTE) if is_meant else secrets
    expected = {*config.state.expect_forbidden, kinds.SECRET.kind}
    yield _others(account, [kind for kind in served if expected.isdisjoint((kind.kind, str(kind)))])
    if name := config.state.dry_run_account:
        right = Right("impersonate", "", "serviceaccounts", *name.split("/"))
        cost = "No webhook is asked, and verdicts warn"
        yield account.needs(
            "rights", [right], "act as the dry-run account", cost, {"dryRun": {"enabled": True}}
        )


def _is_deployed(kind: GroupKind) -> bool:
    return kind not in kinds.EPHEMERAL and kind.kind not in _UNREAD


def _others(account: Account, others: Sequence[GroupKind]) -> Diagnosis:
    if not (lacking := account.lacks(account.reads(others))):
        return Diagnosis("rights", Status.OK, "It may read every other kind that an app can deploy")
    by_group = defaultdict(set)
    for right in lacking:
        by_group[right.group].add(right.resource)
    # The chart's own role has the core group.
    reads = [
        {"apiGroups": [group], "resources": sorted(by_group[group])} for group in sorted(by_group) if group
    ]
    values = {"rbac": ({"create": True} if "" in by_group else {}) | {"extraReads": reads}}
    cost = "The verdict on an app that deploys one of these kinds warns"
    return Diagnosis("rights", Status.NOTE, refusal(lacking), cost, "Add those that your apps deploy", values)
