"""Claims that hold data, on a control plane with no provisioner."""

from tests.support.objects import manifest


def bind(plane, namespace, name="data", policy="Delete"):
    """Bind an existing claim to a new volume, as the volume controller would."""
    volume = f"{namespace}-{name}"
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "persistentVolumeReclaimPolicy": policy,
        "claimRef": {"namespace": namespace, "name": name},
        "csi": {"driver": "storage.test", "volumeHandle": volume},
    }
    plane.client.request(
        "POST", "/api/v1/persistentvolumes", body=manifest("v1", "PersistentVolume", volume, spec=spec)
    )
    path = f"/api/v1/namespaces/{namespace}/persistentvolumeclaims/{name}"
    status = {"phase": "Bound", "capacity": {"storage": "1Gi"}}
    for suffix, patch in (("", {"spec": {"volumeName": volume}}), ("/status", {"status": status})):
        plane.client.request("PATCH", path + suffix, body=patch, content_type="application/merge-patch+json")
