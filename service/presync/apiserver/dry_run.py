"""Asks the API server itself, by dry run. Where it disagrees with the prediction, it wins."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from presync.errors import StateError
from presync.model import secrets
from presync.model.apply import ApplyRequest, Cause, Method, Prediction, Refusal
from presync.model.objects import Obj, dig, dig_maps, name_of, namespace_of
from presync.model.paths import Path
from presync.state.base import State
from presync.state.client import ApiError, Client

_NO_RIGHT = re.compile(r"cannot (create|patch) resource|attempting to grant RBAC permissions")
_REFUSING_STATUSES = (400, 403, 409, 413, 422, 500)
_LONGEST_DETAIL = 600


class DryRun:
    """`disagreed` is told the kind of each object on which server and prediction differ."""

    def __init__(self, state: State, client: Client, disagreed: Callable[[str], None]) -> None:
        self._catalog = state.catalog
        self._client = client
        self._disagreed = disagreed

    def confirm(self, treatment: ApplyRequest, live: Obj | None, prediction: Prediction) -> Prediction:
        obj = treatment.manifest
        if prediction.object == live and not prediction.refusals:
            return prediction
        resource = self._catalog.exact(obj["apiVersion"], obj["kind"])
        if resource is None:
            return _unconfirmed(prediction, "its API comes with this sync")
        path = resource.url(quote(namespace_of(obj), safe=""), quote(name_of(obj), safe="") if live else "")
        try:
            self._send(path, treatment, live, prediction.object)
        except ApiError as error:
            return self._refused(error, obj, prediction)
        except StateError as error:
            return _unconfirmed(prediction, error.message)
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

    def _send(self, path: str, treatment: ApplyRequest, live: Obj | None, predicted: Obj) -> None:
        query = {"dryRun": "All", "fieldManager": treatment.manager}
        if treatment.strict or treatment.method is Method.SERVER:
            query["fieldValidation"] = "Strict"
        if live is None:
            self._client.request("POST", path, query=query, body=treatment.manifest)
        elif _sent_as_is(treatment):
            query["force"] = str(treatment.force_conflicts).lower()
            content_type = "application/apply-patch+yaml"
            self._client.request(
                "PATCH", path, query=query, body=treatment.manifest, content_type=content_type
            )
        else:
            patch, content_type = _merge_patch(live, predicted), "application/merge-patch+json"
            self._client.request("PATCH", path, query=query, body=patch, content_type=content_type)

    def _refused(self, error: ApiError, obj: Obj, prediction: Prediction) -> Prediction:
        said = str(error.body.get("message") or "")
        if _NO_RIGHT.search(said):
            return _unconfirmed(prediction, "the account may not write it")
        if error.status not in _REFUSING_STATUSES or error.body.get("reason") == "AlreadyExists":
            return _unconfirmed(prediction, f"the server answered {error.status}")
        if prediction.refusals:
            return prediction
        if "not found" in said:
            return _unconfirmed(prediction, "it needs an object that is not there yet")
        self._disagreed(obj["kind"])
        # The server quotes the values that it objects to.
        detail = "" if secrets.is_secret(obj) else f": {said[:_LONGEST_DETAIL]}"
        refusal = Refusal(
            Cause.CONFLICT if error.status == 409 else Cause.INVALID,
            _first_field(error.body),
            f"the API server refused its dry run{detail}",
            status=error.status,
        )
        return replace(prediction, refusals=(refusal,))


def _sent_as_is(treatment: ApplyRequest) -> bool:
    """A hand-over of fields between managers is a write of its own, which a dry run cannot include."""
    return treatment.method is Method.SERVER and not treatment.absorbs


def _unconfirmed(prediction: Prediction, why: str) -> Prediction:
    return replace(prediction, unchecked=(*prediction.unchecked, f"not confirmed by dry run: {why}"))


def _first_field(status: Obj) -> Path:
    field = dig(dig_maps(status, "details", "causes"), 0, "field") or ""
    parts = re.findall(r"\[([^\]]*)\]|([^.\[\]]+)", field)
    return tuple(int(key) if key.isdecimal() else key or name for key, name in parts)


def _merge_patch(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return {
        key: _merge_patch(old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)
    }
