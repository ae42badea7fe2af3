"""Lives that every trial plays, because their outcome depends on the Kubernetes version."""

from tests.support.differential import custom, others, workloads
from tests.support.differential.lives import EDIT, STATUS, Life

SIZE, ATTRIBUTES = "spec.resources.requests.storage", "spec.volumeAttributesClassName"
PROBE = "spec.template.spec.containers.0.livenessProbe"
BOUND = (STATUS, others.BOUND[0])


def _life(kind, *steps):
    slots = {slot for actor, changes in steps if actor != STATUS for slot in changes}
    subjects = [*workloads.SUBJECTS, *others.SUBJECTS, *custom.SUBJECTS]
    return Life(
        next(each for each in subjects if each.kind == kind and slots <= set(each.slots)), list(steps)
    )


def _change(kind, slot, old, new):
    return _life(kind, ("client", {slot: old}), ("client", {slot: new}))


def lives():
    policies = workloads.INDEXED["spec.successPolicy"]
    return [
        _change("StatefulSet", "spec.revisionHistoryLimit", 3, 5),
        _life("StatefulSet", ("replace", {PROBE: workloads.HTTP}), ("client", {PROBE: workloads.TCP})),
        _life(
            "StatefulSet",
            (
                "client",
                {
                    "spec.template.spec.volumes+spec.template.spec.containers.0.volumeMounts": (
                        [],
                        workloads.named("v", mountPath="/v"),
                    )
                },
            ),
        ),
        _life("StatefulSet", ("client", {"spec.volumeClaimTemplates.0.spec.accessModes": []})),
        _life(
            "StatefulSet",
            ("client", {"spec.template.metadata.labels": workloads.LABELS | {"a": "not valid"}}),
        ),
        _life("StatefulSet", ("client", {"spec.updateStrategy": workloads.rolling(maxUnavailable=2)})),
        _change("CSIDriver", "spec.podInfoOnMount", False, True),
        _change("CSIDriver", "spec.fsGroupPolicy", "None", "File"),
        _life("PersistentVolumeClaim", ("client", {SIZE: "5Gi"}), BOUND, ("client", {SIZE: "3Gi"})),
        _change("PersistentVolumeClaim", ATTRIBUTES, "gold", "silver"),
        _life(
            "PersistentVolume",
            ("client", {}),
            ("client", {ATTRIBUTES: "gold"}),
            ("client", {ATTRIBUTES: None}),
        ),
        _life("PersistentVolume", ("client", {ATTRIBUTES: "gold"}), ("client", {ATTRIBUTES: None})),
        _life("Ingress", ("replace", {}), ("server", {"spec.defaultBackend": others.BACKENDS[0]})),
        _change("Job", "spec.managedBy", "example.com/a", "example.com/b"),
        _change("Job", "spec.successPolicy", *policies),
        _life("Guard", ("client", {"spec.key": "a"}), (EDIT, {"spec.id": "a"}), ("client", {"spec.id": "b"})),
    ]
