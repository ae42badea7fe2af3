import pytest

from tests.argocd.support.engine import argo_cd


@pytest.fixture(scope="module")
def engine():
    with argo_cd(admission=True) as started:
        yield started
