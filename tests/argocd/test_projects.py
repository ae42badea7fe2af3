"""What an AppProject permits."""

import pytest

from presync.engines.argocd.projects import Cluster, Project
from presync.model.catalog import Catalog
from presync.model.objects import Key
from presync.state.reader import Reader
from presync.state.saved import SavedState
from tests.support.objects import manifest

PRIMARY = Cluster("primary", "https://primary.test")
ANYWHERE = {"server": "*", "namespace": "*"}


@pytest.mark.parametrize(
    ("destinations", "cluster", "is_permitted"),
    [
        ([ANYWHERE], PRIMARY, True),
        ([{"name": "primary", "namespace": "team-*"}], PRIMARY, False),
        ([{"server": "https://primary.test", "namespace": "{shop,cart}"}], PRIMARY, True),
        ([ANYWHERE, {"server": "*", "namespace": "!shop"}], PRIMARY, False),
        ([ANYWHERE, {"server": "!https://primary.test", "namespace": "*"}], PRIMARY, False),
        ([ANYWHERE, {"server": "https://other.test", "namespace": "!shop"}], PRIMARY, True),
        # Only its name is known, so it may well be the one server and not the other.
        ([ANYWHERE, {"server": "https://other.test", "namespace": "!shop"}], Cluster("primary"), True),
        ([{"server": "https://primary.test", "namespace": "shop"}], Cluster("primary"), True),
        ([{"server": "https://primary.test", "namespace": "cart"}], Cluster("primary"), False),
        # The cluster's own Secret may give it to the project.
        ([{"name": "other", "namespace": "cart"}], PRIMARY, True),
    ],
)
def test_a_namespace_is_permitted_by_the_destinations(destinations, cluster, is_permitted):
    project = Project("shops", {"destinations": destinations}, cluster)
    assert project.objection_to(Key("", "ConfigMap", "shop", "a")) == (
        "" if is_permitted else "the namespace shop"
    )


def test_a_global_project_adds_to_those_that_it_selects():
    def project(name, spec, **labels):
        metadata = {"namespace": "argocd", "labels": labels}
        return manifest("argoproj.io/v1alpha1", "AppProject", name, metadata=metadata, spec=spec)

    wide = {"clusterResourceWhitelist": [{"group": "", "kind": "Namespace", "name": "team-*"}]}
    objects = [project("global", wide), project("member", {}, inherits="yes"), project("alone", {})]
    reader = Reader(SavedState(objects, Catalog(())))
    entries = [{"projectName": "global", "labelSelector": {"matchLabels": {"inherits": "yes"}}}]

    def objection(name, namespace):
        return Project.read(reader, "argocd", name, PRIMARY, entries).objection_to(
            Key("", "Namespace", "", namespace)
        )

    assert objection("member", "team-a") == ""
    assert objection("member", "other") == objection("alone", "team-a") == "the kind Namespace"
