"""Asks the API server itself, by dry run. Where it disagrees with the prediction, it wins."""

import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from urllib.parse import quote

from presync.apiserver.admission.plugin import Denial
from presync.apiserver.dry_run_failures import admission_denial, message_of, named_denial, why_inconclusive
from presync.apiserver.dry_run_guard import GuardError, confined_client
from presync.errors import StateError
from presync.model import secrets
from presync.model.apply import ApplyRequest, Cause, Method, Prediction, Recreate, Refusal
from presync.model.catalog import defined_kind
from presync.model.findings import Unchecked
from presync.model.objects import (
    GroupKind,
    Key,
    Obj,
    dig,
    dig_maps,
    group_kind_of,
    key_of,
    name_of,
    namespace_of,
)
from presync.model.paths import Path
from presync.state.base import State
from presync.state.client import ApiError, Client

_CONFLICT = 409
_SETS_OFF_FORCE = (_CONFLICT, 422)
_LONGEST_DETAIL = 600


class Answer(NamedTuple):
    """What the cluster's webhooks and policies made of one dry run."""

    denial: Denial | None = None
    #: Why it shows nothing of that. Empty if it does.
    inconclusive: str = ""


@dataclass(frozen=True)
class DryRunAnswers:
    """By the key of an object of the app: its denial, or None where admission accepted it."""

    objects: Mapping[Key, Denial | None] = field(default_factory=dict)
    #: The same for a workload's new Pods.
    pods: Mapping[Key, Denial | None] = field(default_factory=dict)
    #: The workloads whose present Pods would be refused as well.
    refused_already: frozenset[Key] = frozenset()
    unchecked: tuple[Unchecked, ...] = ()


class DryRun:
    """It serves one verdict.

    `disagreed` is told the kind of each object whose validity the server and the prediction differ on.
    """

    def __init__(self, state: State, client: Client, disagreed: Callable[[str], None]) -> None:
        self._catalog = state.catalog
        self._account = state.dry_run_account
        self._own_client = client
        self._client = None if self._account else client
        self._disagreed = disagreed
        self._answers: dict[tuple[Key, str], Answer] = {}
        self._redefined: set[GroupKind] = set()
        self._lock = threading.Lock()
        #: Why no dry run was sent, if the account could not be used.
        self.withheld: Unchecked | None = None

    def expect(self, crd: Obj, live: Obj) -> None:
        """The sync brings this CRD, while the server still judges its kind by the live one."""
        if dig(crd, "spec", "versions") != dig(live, "spec", "versions"):
            self._redefined.add(defined_kind(live))

    def confirm(self, treatment: ApplyRequest, live: Obj | None, prediction: Prediction) -> Prediction:
        """The prediction, put right. A refusal by admission is not in it, but in `answer_to`."""
        obj = treatment.manifest
        if prediction.object == live and not prediction.refusals:
            return prediction
        resource = self._catalog.exact(obj["apiVersion"], obj["kind"])
        if resource is None:
            return _unconfirmed(prediction, "its API comes with this sync")
        if not (client := self._proven_client()):
            return prediction
        path = resource.url(quote(namespace_of(obj), safe=""), quote(name_of(obj), safe="") if live else "")
        try:
            _send(client, path, treatment, live, prediction.object)
        except ApiError as error:
            return self._refused(error, treatment, live, prediction)
        except StateError as error:
            return _unconfirmed(prediction, error.message)
        self._answers.setdefault(_identity(obj), Answer())
        if not prediction.refusals:
            return prediction
        if live and not _sent_as_is(treatment):
            # A patch made from the predicted object lacks what is wrong with the manifest itself.
            kept = tuple(
                each for each in prediction.refusals if each.cause in (Cause.INVALID, Cause.CONFLICT)
            )
        else:
            kept = ()
        if not kept:
            self._disagreed(obj["kind"])
        return replace(prediction, refusals=kept)

    def answer_to(self, treatment: ApplyRequest) -> Answer | None:
        """None unless `confirm` got this object as far as admission."""
        return self._answers.get(_identity(treatment.manifest))

    def create_pod(self, pod: Obj) -> Answer | None:
        """The answer for a Pod that a controller will create. None if no dry run may be sent."""
        if not (client := self._proven_client()):
            return None
        path = f"/api/v1/namespaces/{quote(namespace_of(pod), safe='')}/pods"
        # To block its owner's deletion takes a right that only the controller has.
        owners = [
            owner | {"blockOwnerDeletion": False} for owner in dig_maps(pod, "metadata", "ownerReferences")
        ]
        body = pod | {"metadata": pod["metadata"] | {"ownerReferences": owners}}
        try:
            client.request("POST", path, query={"dryRun": "All"}, body=body)
        except ApiError as error:
            denial = named_denial(error, quotes=True)
            # Quotas and storage come after every webhook, and know nothing of the Pods that will go.
            if not denial and re.search(r"(exceeded|failed) quota|already exists", message_of(error)):
                return Answer()
            if why := why_inconclusive(error, self._account):
                return Answer(inconclusive=why)
            return Answer(denial, "" if denial else "it was refused before any webhook saw it")
        except StateError as error:
            return Answer(inconclusive=error.message)
        return Answer()

    def _proven_client(self) -> Client | None:
        """The guard of a dry-run account is proved for each verdict, before its first dry run."""
        with self._lock:
            if not (self._client or self.withheld):
                lead = f"no dry run was sent, since the account {self._account}"
                try:
                    self._client = confined_client(self._own_client, self._account)
                except GuardError as error:
                    reason = f"{lead} is not shown to be confined to dry runs: {error.message}"
                    self.withheld = Unchecked(None, reason, warns=True)
                except StateError as error:
                    self.withheld = Unchecked(None, f"{lead} cannot be tried: {error.message}", warns=True)
            return self._client

    def _refused(
        self, error: ApiError, treatment: ApplyRequest, live: Obj | None, prediction: Prediction
    ) -> Prediction:
        obj = treatment.manifest
        if why := why_inconclusive(error, self._account):
            return _unconfirmed(prediction, why)
        if prediction.refusals:
            return prediction
        # The server quotes the values that it objects to.
        quotes = not secrets.is_secret(obj)
        denial = admission_denial(error, quotes=quotes)
        if not denial and group_kind_of(obj) in self._redefined:
            return _unconfirmed(prediction, "this sync changes its CRD")
        forced = live and treatment.recreate is Recreate.ON_REFUSAL and error.status in _SETS_OFF_FORCE
        if denial and not forced:
            self._answers[_identity(obj)] = Answer(denial)
            return prediction
        if not denial:
            self._disagreed(obj["kind"])
        detail = f": {message_of(error)[:_LONGEST_DETAIL]}" if quotes else ""
        refusal = Refusal(
            Cause.CONFLICT if error.status == _CONFLICT else Cause.INVALID,
            _first_field(error.body),
            f"the API server refused its dry run{detail}",
            status=error.status,
        )
        return replace(prediction, refusals=(refusal,))


def _send(client: Client, path: str, treatment: ApplyRequest, live: Obj | None, predicted: Obj) -> None:
    query = {"dryRun": "All", "fieldManager": treatment.manager}
    if treatment.strict or treatment.method is Method.SERVER:
        query["fieldValidation"] = "Strict"
    if live is None:
        client.request("POST", path, query=query, body=treatment.manifest)
    elif _sent_as_is(treatment):
        query["force"] = str(treatment.force_conflicts).lower()
        content_type = "application/apply-patch+yaml"
        client.request("PATCH", path, query=query, body=treatment.manifest, content_type=content_type)
    else:
        patch, content_type = _merge_patch(live, predicted), "application/merge-patch+json"
        client.request("PATCH", path, query=query, body=patch, content_type=content_type)


def _identity(obj: Obj) -> tuple[Key, str]:
    return key_of(obj), str(dig(obj, "metadata", "generateName"))


def _sent_as_is(treatment: ApplyRequest) -> bool:
    """A hand-over of fields between managers is a write of its own, which a dry run cannot include."""
    return treatment.method is Method.SERVER and not treatment.absorbs


def _unconfirmed(prediction: Prediction, why: str) -> Prediction:
    return replace(prediction, unchecked=(*prediction.unchecked, f"not confirmed by dry run: {why}"))


def _first_field(status: Obj) -> Path:
    spelled = dig(dig_maps(status, "details", "causes"), 0, "field") or ""
    parts = re.findall(r"\[([^\]]*)\]|([^.\[\]]+)", spelled)
    return tuple(int(key) if key.isdecimal() else key or name for key, name in parts)


def _merge_patch(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return {
        key: _merge_patch(old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)
    }
