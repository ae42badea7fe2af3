"""Small sources written on the spot, and ways to render them."""

import io
import tarfile

from presync.config.render import RenderSettings
from presync.manifests.source import Target
from presync.model.version import KubeVersion
from tests.support.programs import helm, program


def settings(major=4, **limits):
    return RenderSettings(**{"helm": helm(major), "kustomize": program("render", "kustomize"), **limits})


def target(major=4, *, limits=None, **fields):
    return Target(
        "prod", KubeVersion(1, 31, 2), ("example.com/v1",), settings(major, **limits or {}), **fields
    )


def write(directory, files):
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return directory


def chart_file(name="shop", more=""):
    return f"apiVersion: v2\nname: {name}\nversion: 1.0.0\n{more}"


def chart(directory, files):
    return write(directory, {"Chart.yaml": chart_file(), **files})


def config_map_text(name, **data):
    """Its last line is 4 with no data, and the first datum is on line 6."""
    lines = "".join(f"  {key}: {value}\n" for key, value in data.items())
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n" + (
        f"data:\n{lines}" if data else ""
    )


def archive(files, links=None, link_type=tarfile.SYMTYPE):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, destination in (links or {}).items():
            member = tarfile.TarInfo(name)
            member.type, member.linkname = link_type, destination
            tar.addfile(member)
        for name, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def names(render):
    return [manifest.object["metadata"]["name"] for manifest in render.manifests]


def data_of(render, name):
    return render.manifests[names(render).index(name)].object["data"]
