"""Write presync's tables of built-in types and resources, one for each Kubernetes version.

Usage: python -m scripts.generate_tables SOURCES VERSION...

Each version's real API server is started and asked for its discovery and OpenAPI documents.
OpenAPI does not say whether a field keeps its zero value, so that comes from the Go types. SOURCES is
a directory that holds k8s.io's modules api, apimachinery, apiextensions-apiserver and kube-aggregator,
such as `k8s.io` in Go's module cache. Of each module, the oldest release
that is not older than VERSION is read.
"""

import gzip
import json
import re
import sys
from functools import cache
from pathlib import Path

from presync.model.version import KubeVersion
from tests.support.plane import control_plane
from tests.support.programs import ROOT, eventually

TABLES = ROOT / "service/presync/apiserver/tables"

_KEPT = {
    "type",
    "format",
    "enum",
    "default",
    "x-kubernetes-list-type",
    "x-kubernetes-list-map-keys",
    "x-kubernetes-map-type",
    "x-kubernetes-patch-strategy",
    "x-kubernetes-patch-merge-key",
}
_STRUCT = re.compile(r"^type (\w+) struct \{\n(.*?)^\}", re.M | re.S)
_FIELD = re.compile(r'^\t(?:\w+ +)?(\S+) +`json:"([^"]*)"', re.M)


@cache
def go_structs(package: Path) -> dict[str, str]:
    return {name: body for file in package.glob("*.go") for name, body in _STRUCT.findall(file.read_text())}


def go_zeros(package: Path, struct: str) -> dict[str, str]:
    """For each field that is no pointer, whether its zero value is `omitted` from JSON or `written`."""
    zeros = {}
    for go_type, tag in _FIELD.findall(go_structs(package).get(struct, "")):
        name, *options = tag.split(",")
        if not name:
            zeros |= go_zeros(package, go_type)
        elif not go_type.startswith("*"):
            zeros[name] = "omitted" if "omitempty" in options else "written"
    return zeros


def compact(schema: dict) -> dict:
    kept = {key: value for key, value in schema.items() if key in _KEPT}
    if reference := schema.get("allOf", [schema])[0].get("$ref"):
        kept["$ref"] = reference.rpartition("/")[2]
    for key in ("items", "additionalProperties"):
        if key in schema:
            kept[key] = compact(schema[key])
    if "properties" in schema:
        kept["properties"] = {name: compact(field) for name, field in schema["properties"].items()}
    return kept


@cache
def module_root(sources: Path, module: str, minor: int) -> Path:
    releases = {KubeVersion.parse(each.name.partition("@")[2]): each for each in sources.glob(f"{module}@*")}
    return releases[min(release for release in releases if release.minor >= minor)]


def definition(name: str, schema: dict, sources: Path, minor: int) -> dict:
    module, *folders, struct = name.removeprefix("io.k8s.").split(".")
    root = module_root(sources, module, minor)
    kept = compact(schema)
    for field, zero in go_zeros(root.joinpath(*folders), struct).items():
        if field in kept.get("properties", {}):
            kept["properties"][field]["x-presync-zero"] = zero
    return kept


def table(client, sources: Path, minor: int) -> dict:
    groups = client.get("/apis")["groups"]
    versions = ["v1", *(version["groupVersion"] for group in groups for version in group["versions"])]
    resources, kinds, types = [], {}, {}
    for version in versions:
        root = f"/apis/{version}" if "/" in version else "/api/v1"
        document = eventually(lambda root=root: client.get(f"/openapi/v3{root}"), f"OpenAPI of {version}")
        served = [each for each in client.get(root)["resources"] if "/" not in each["name"]]
        resources += [[version, each["kind"], each["name"], each["namespaced"]] for each in served]
        for name, schema in document["components"]["schemas"].items():
            types[name] = definition(name, schema, sources, minor)
            for each in schema.get("x-kubernetes-group-version-kind", ()):
                if f"{each['group']}/{each['version']}".lstrip("/") == version:
                    kinds[f"{version}/{each['kind']}"] = name
    return {"resources": resources, "kinds": kinds, "types": types}


def main(sources: str, *versions: str) -> None:
    for version in versions:
        with control_plane(version, controllers=False) as plane:
            made = table(plane.client, Path(sources), KubeVersion.parse(version).minor)
        text = json.dumps(made, sort_keys=True, separators=(",", ":"))
        (TABLES / f"{version}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
