import pytest

from tests.argocd.support.engine import argo_cd


@pytest.fixture(scope="package")
def engine():
    with argo_cd() as started:
        yield started
