"""Flux 2.4 to 2.9, by what the cluster shows of it."""

import pytest

from presync.config.flux import FluxSettings
from presync.engines.flux.controllers import Controllers
from tests.flux.objects import RIGHTS, kustomization, make, scaled_deployment
from tests.flux.stage import minimal_crds
from tests.flux.upstream import digest, tarball
from tests.support.checks import saved
from tests.support.objects import config_map, crd, with_meta
from tests.support.plane import control_plane
from tests.support.programs import eventually
from tests.support.service import serve


def controllers(kustomize, helm, label=None):
    labels = label and {"app.kubernetes.io/version": label}
    images = {"kustomize-controller": kustomize, "helm-controller": helm}
    return [
        scaled_deployment(name, {"app": name}, "flux-system", image=f"{name}{tag}")
        | make("Deployment", name, "flux-system", labels=labels)
        for name, tag in images.items()
    ]


def definitions(kustomization_fields, release_fields):
    def schema(fields):
        return {"type": "object", "properties": {name: schema(below) for name, below in fields.items()}}

    kinds = {"kustomize": ("Kustomization", kustomization_fields), "helm": ("HelmRelease", release_fields)}
    return [
        crd(f"{group}.toolkit.fluxcd.io", kind, root=schema({"spec": {"interval": {}} | fields}))
        for group, (kind, fields) in kinds.items()
    ]


BY_DIGEST = controllers("@sha256:0", "@sha256:0")


@pytest.mark.parametrize(
    ("objects", "setting", "strict", "helm3"),
    [
        (controllers(":v1.4.0", ":v1.1.0"), None, False, True),
        (controllers(":1.8.2-fips", ":1.5.1-fips"), None, False, False),
        (controllers(":v1.9.4@sha256:0", ":v1.6.3@sha256:0"), None, True, False),
        (controllers("@sha256:0", ":stable", "v2.7.3"), None, False, True),
        (BY_DIGEST + definitions({"deletionPolicy": {}}, {}), None, False, True),
        (
            BY_DIGEST + definitions({"ignoreMissingComponents": {}}, {"install": {"serverSideApply": {}}}),
            None,
            False,
            False,
        ),
        (
            BY_DIGEST + definitions({"postBuild": {"substituteStrategy": {}}}, {"postRenderStrategy": {}}),
            None,
            True,
            False,
        ),
        (controllers(":v1.9.4", ":v1.6.3"), "2.6", False, True),
    ],
)
def test_the_version_is_that_of_the_setting_the_image_the_label_or_the_crds(objects, setting, strict, helm3):
    found = Controllers.read(saved(objects), FluxSettings(version=setting))
    assert (found.strict_substitution, found.helm3_defaults) == (strict, helm3)


def test_an_oci_source_that_is_served_only_as_v1beta2_is_polled_and_pinned(upstream):
    old = "source.toolkit.fluxcd.io/v1beta2"
    crds = list(minimal_crds())
    for each in crds:
        if each["spec"]["names"]["kind"] == "OCIRepository":
            each["spec"]["versions"][0]["name"] = "v1beta2"
    archive = tarball({"apps/all.yaml": [config_map()]})
    upstream.served["/v1beta2"] = archive, "application/gzip"
    artifact = {"url": f"{upstream.url}/v1beta2", "revision": "latest@sha256:1", "digest": digest(archive)}
    live, candidate = (
        make("OCIRepository", name, "default", spec={"ref": {"tag": "latest"}}) | {"apiVersion": old}
        for name in ("shop", "shop-candidate")
    )
    url = f"/apis/{old}/namespaces/default/ocirepositories/shop"
    with control_plane(controllers=False) as plane:
        plane.apply(crds)
        plane.kubectl("wait", "crd", "--all", "--for=condition=Established")
        consumer = kustomization("apps", "default", source="OCIRepository", targetNamespace="default")
        plane.apply([with_meta(live, annotations={"presync/mode": "gate"}), candidate, consumer])
        status = {"status": {"artifact": artifact}}
        plane.client.request(
            "PATCH", f"{url}-candidate/status", body=status, content_type="application/merge-patch+json"
        )
        with serve(config={"flux": {"pollSeconds": 0.2}}, kubeconfig=plane.account("flux", RIGHTS)):
            assert (
                eventually(lambda: plane.client.get(url)["spec"]["ref"].get("digest"), "the pin")
                == "sha256:1"
            )
