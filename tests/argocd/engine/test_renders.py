"""Under the real repo server and cmp-server, the plugin renders what Argo CD itself does."""

import pytest

from presync.model.objects import dig
from tests.argocd.support import recordings
from tests.argocd.support.applications import application, objects_of
from tests.argocd.support.engine import PATIENCE
from tests.argocd.support.renders import APPS, lay_out, less_the_hook
from tests.support.programs import eventually

pytestmark = pytest.mark.engines


@pytest.fixture(scope="module")
def repository(engine, tmp_path_factory):
    repository = engine.repository("renders")
    repository.revision = repository.commit({".": lay_out(tmp_path_factory.mktemp("renders") / "files")})
    return repository


@pytest.mark.parametrize("app", APPS, ids=lambda app: app.name)
def test_the_plugins_output_less_the_hook_is_the_native_render(engine, repository, app):
    native = render(engine, app.name, repository.source(app.path, **app.native), repository.revision)
    assert not engine.plugin_runs(app.name)
    plugin = {"name": "presync", "parameters": app.parameters}
    ours = render(engine, app.name, repository.source(app.path, plugin=plugin), repository.revision)

    recordings.keep(f"render-{app.name}", {"environment": engine.plugin_runs(app.name)[-1], "native": native})
    assert less_the_hook(ours) == native


def render(engine, name, source, *revisions):
    """`source` may be a list of them."""
    # The controller leaves it alone, since only the API server is asked.
    paused = {"annotations": {"argocd.argoproj.io/skip-reconcile": "true"}}
    sources = source if isinstance(source, list) else [source]
    app = application(name, "renders", **({"sources": sources} if sources[1:] else {"source": sources[0]}))
    version = engine.applications.put(app | {"metadata": app["metadata"] | paused})["metadata"][
        "resourceVersion"
    ]

    def seen():
        listed = engine.api("GET", f"/applications?name={name}").json()
        return dig(listed, "items", 0, "metadata", "resourceVersion") == version

    eventually(seen, "Argo CD's API server to see the Application", PATIENCE)
    return objects_of(engine.render(name, *revisions))
