import pytest

from tests.rules.merges.engines import App
from tests.support.objects import crd, manifest


@pytest.fixture
def app(request, plane, namespace, tmp_path):
    """Client-side, unless a test gives another mode as this fixture's parameter."""
    return App(plane, namespace, tmp_path, getattr(request, "param", "client"))


@pytest.fixture(scope="session")
def sprocket(plane):
    """Makes custom resources whose spec has only `size`, `colour` and `parts`."""
    part = {"type": "object", "properties": {"name": {"type": "string"}}}
    fields = {
        "size": {"type": "integer"},
        "colour": {"type": "string"},
        "parts": {"type": "array", "items": part},
    }
    root = {"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}}
    plane.apply([crd("merges.example.com", "Sprocket", root=root)])
    plane.kubectl("wait", "--for=condition=Established", "crd/sprockets.merges.example.com")
    return lambda **spec: manifest("merges.example.com/v1", "Sprocket", "one", spec=spec)
