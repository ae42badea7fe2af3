import contextlib
import tempfile
from pathlib import Path

import pytest

from tests.flux.engine import real_flux
from tests.flux.objects import RIGHTS
from tests.flux.stage import Stage, minimal_crds
from tests.flux.upstream import serving
from tests.support.service import open_service


@pytest.fixture(scope="package")
def flux(tmp_path_factory):
    with real_flux(tmp_path_factory.mktemp("flux")) as started:
        yield started


@pytest.fixture(scope="session")
def flux_kubeconfig(plane):
    """Gives the shared plane Flux's kinds, and presync an account with the door's rights."""
    crds = list(minimal_crds())
    plane.apply(crds)
    names = [f"crd/{crd['metadata']['name']}" for crd in crds]
    plane.kubectl("wait", *names, "--for=condition=Established", "--timeout=120s")
    return plane.account("flux-door", RIGHTS)


@pytest.fixture(scope="session")
def upstream(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("upstream")) as started:
        yield started


@pytest.fixture
def stage(plane, namespace, flux_kubeconfig, upstream, tmp_path):
    with contextlib.ExitStack() as stack:

        def start(config):
            clusters = [{"name": "in-cluster", "kubeconfig": flux_kubeconfig}, *config.get("clusters", ())]
            clusters = list({cluster["name"]: cluster for cluster in clusters}.values())
            directory = Path(tempfile.mkdtemp(dir=tmp_path))
            return stack.enter_context(open_service(directory, config | {"clusters": clusters}))

        staged = Stage(plane, namespace, upstream, start)
        yield staged
        for kind in ("GitRepository", "OCIRepository", "Kustomization", "HelmRelease", "ResourceSet"):
            plane.client.request("DELETE", staged.url(kind))
