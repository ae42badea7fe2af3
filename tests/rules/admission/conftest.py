import pytest

from presync import ApplyOptions
from presync.config.clusters import ClusterSettings
from presync.config.root import Config
from presync.pipeline import Request, check
from presync.render.sources import TextSource
from presync.state.live import Cluster
from tests.support.checks import as_text
from tests.support.plane import control_plane


@pytest.fixture(scope="session")
def admitting_plane():
    """A control plane with controllers, whose Pods need their ServiceAccount."""
    with control_plane(admission=("ServiceAccount",)) as started:
        yield started


@pytest.fixture(scope="session")
def judge(admitting_plane):
    """The verdict of the rules about refusals, under the read-only account unless another is given."""
    config = Config()

    def cluster_at(kubeconfig):
        return Cluster(ClusterSettings(name="test", kubeconfig=kubeconfig), config.state)

    reader = cluster_at(admitting_plane.reader_kubeconfig)

    def verdict(
        desired, namespace, *, kubeconfig=None, seen_as=lambda source, state: (source, state), **options
    ):
        cluster = cluster_at(kubeconfig) if kubeconfig else reader
        source, state = seen_as(TextSource(as_text(desired)), cluster.read())
        applier = ApplyOptions(**options).applier("shop", namespace, config.render)
        rules = ("admission-denied", "pods-refused", "invalid-object")
        result = check(Request("shop", namespace, source, applier, rules=rules), state, config)
        assert result.error is None, result.error
        return result

    return verdict
