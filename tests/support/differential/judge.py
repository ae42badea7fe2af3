"""Compares a trial's records with presync's predictions: the answer, and the object that was stored."""

import json
from collections import Counter
from dataclasses import replace

from presync.model.objects import LAST_APPLIED
from presync.model.paths import differences, spell
from presync.model.quantity import Quantity
from tests.support.differential.lives import ACTORS
from tests.support.predictions import server

#: What the server or its admission plugins write by themselves, and presync does not predict.
_BOOKKEEPING = {"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"}
_ALLOCATED = {"clusterIP", "clusterIPs", "ipFamilies", "nodePort", "healthCheckNodePort"}
_ADDED_AT_BIRTH = {"finalizers", "taints"}
_GENERATED = ("controller-uid", "deprecated.daemonset.template.generation")


class Judge:
    def __init__(self, setting):
        self._server = server(version=setting["kubernetes"], live=setting["context"], complete=True)
        #: By actor, and by whether the server accepted.
        self.updates = Counter()
        self.creates = 0
        self.kinds = set()
        #: Refusals that presync does not claim to foresee, by reason.
        self.left_out = Counter()
        self.disagreements = []

    def hear(self, record):
        actor, manifest, live, complaint = (record[key] for key in ("actor", "manifest", "live", "complaint"))
        treatment = replace(
            ACTORS[actor], manifest=manifest, baseline=record["baseline"], strict=record["strict"]
        )
        prediction, accepted = self._server.apply(treatment, live), complaint is None
        if not accepted and not prediction.refusals and (excuse := _excuse(complaint, prediction)):
            self.left_out[excuse] += 1
            return
        self.kinds.add(manifest["kind"])
        if live:
            self.updates[actor, accepted] += 1
        else:
            self.creates += 1
        wrong = list(_mispredicted(prediction.object, record)) if accepted and not prediction.refusals else []
        if wrong or accepted == bool(prediction.refusals):
            refusals = [f"{spell(each.path)}: {each.detail}" for each in prediction.refusals]
            self.disagreements.append({"refusals": refusals, "mispredicted": wrong} | record)

    def __str__(self):
        updates = self.updates
        return "\n".join(
            [
                *(
                    f"{actor}: {updates[actor, True]} accepted, {updates[actor, False]} refused"
                    for actor in ACTORS
                ),
                f"{updates.total()} updates and {self.creates} creates, of {len(self.kinds)} kinds",
                *(f"left out, {excuse}: {count}" for excuse, count in self.left_out.items()),
                f"{len(self.disagreements)} disagreements",
            ]
        )


def _excuse(complaint, prediction):
    if "already allocated" in complaint:
        return "another Service holds the address or port"
    return "declared unchecked" if prediction.unchecked else ""


def _mispredicted(predicted, record):
    for path, ours, theirs in differences(predicted, record["stored"]):
        last = str(path[-1])
        if (
            path[0] == "status"
            or (path[0] == "metadata" and path[1] in _BOOKKEEPING)
            or last.endswith(_GENERATED)
        ):
            continue
        if ours is None and (last in _ALLOCATED or (last in _ADDED_AT_BIRTH and not record["live"])):
            continue
        if last == LAST_APPLIED and ours and theirs and json.loads(ours) == json.loads(theirs):
            continue
        if Quantity.parse(ours) is None or Quantity.parse(ours) != Quantity.parse(theirs):
            yield f"{spell(path)}: predicted {json.dumps(ours)}, stored {json.dumps(theirs)}"
