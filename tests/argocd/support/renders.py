"""Apps of `tests/argocd/repository`, with settings that serve both the native tool and the plugin."""

import codecs
import json
import shutil
from pathlib import Path
from typing import NamedTuple

import yaml

from presync.gates.argocd.hook.pod import is_own_hook

_PATCHES = [
    {"target": {"kind": "Deployment"}, "patch": '[{"op": "add", "path": "/spec/paused", "value": true}]'}
]


class App(NamedTuple):
    name: str
    path: str
    tool: str = ""
    settings: dict | None = None

    @property
    def native(self):
        settings = dict(self.settings or {})
        for field, more in (("parameters", {}), ("stringParameters", {"forceString": True})):
            for name, value in settings.pop(field, {}).items():
                settings.setdefault("all", []).append({"name": name, "value": value, **more})
        reshaped = {
            "all": lambda given: ("parameters", given),
            "fileParameters": lambda given: ("fileParameters", _pairs(given, "path")),
            "replicas": lambda given: ("replicas", _pairs(given, "count")),
            "patches": lambda given: ("patches", yaml.safe_load(given)),
        }
        fields = dict(
            reshaped[key](value) if key in reshaped else (key, value) for key, value in settings.items()
        )
        return {self.tool: fields} if self.tool else {}

    @property
    def parameters(self):
        forms = {str: "string", list: "array", dict: "map"}
        return [
            {"name": name, "string": "true"} if value is True else {"name": name, forms[type(value)]: value}
            for name, value in (self.settings or {}).items()
        ]


def _pairs(given, field):
    return [{"name": name, field: value} for name, value in given.items()]


APPS = [
    App("helm", "chart"),
    App(
        "helm-values",
        "chart",
        "helm",
        {
            "releaseName": "named",
            "valueFiles": [
                "extra/near.yaml",
                "../environments/z.yaml",
                "/environments/a.yaml",
                "absent.yaml",
            ],
            "ignoreMissingValueFiles": True,
            "values": "layer: inline\nswitch: on\nlarge: 1000000\n",
            "parameters": {
                "count": "2",
                "commas": r"a,b\,c",
                "list": "{a,b}",
                "where": "$ARGOCD_APP_NAME/${ARGOCD_APP_NAMESPACE} $$5 $PRESYNC_TOKEN.$HOME.$1x",
                r"dotted\.key.nested[0]": "true",
            },
            "stringParameters": {"tag": "1"},
            "fileParameters": {"note": "extra/note.txt"},
        },
    ),
    App("helm-glob", "chart", "helm", {"valueFiles": ["/environments/**/*.yaml"]}),
    App(
        "helm-glob-named",
        "chart",
        "helm",
        {"valueFiles": ["../environments/*.yaml", "../environments/a.yaml"]},
    ),
    App(
        "helm-switches",
        "chart",
        "helm",
        {
            "skipCrds": True,
            "skipTests": True,
            "skipSchemaValidation": True,
            "values": "count: many",
            "namespace": "elsewhere",
            "kubeVersion": "1.30.2",
            "apiVersions": ["example.test/v1"],
        },
    ),
    App("kustomize", "overlay"),
    App(
        "kustomize-edits",
        "overlay",
        "kustomize",
        {
            "namePrefix": "new-",
            "nameSuffix": "-x",
            "images": ["web=other:$ARGOCD_APP_NAME"],
            "replicas": {"web": "3"},
            "commonLabels": {"owner": "$ARGOCD_APP_NAME"},
            "commonAnnotations": {"team": "new: $ARGOCD_APP_NAME"},
            "forceCommonAnnotations": True,
            "namespace": "elsewhere",
            "patches": json.dumps(_PATCHES),
            "components": ["../component", "../absent"],
            "ignoreMissingComponents": True,
        },
    ),
    App(
        "kustomize-labels",
        "overlay",
        "kustomize",
        {
            "commonLabels": {"owner": "us"},
            "labelWithoutSelector": True,
            "labelIncludeTemplates": True,
            "commonAnnotations": {"app": "$ARGOCD_APP_NAME"},
            "commonAnnotationsEnvsubst": True,
        },
    ),
    App("directory", "plain"),
    App("directory-recurse", "plain", "directory", {"recurse": True}),
    App(
        "directory-globs",
        "plain",
        "directory",
        {"recurse": True, "include": "{*.yml,nested/*}", "exclude": "*draft-?.*"},
    ),
]


def lay_out(directory):
    """The repository, with the files that do not keep well in presync's own."""
    shutil.copytree(Path(__file__).parents[1] / "repository", directory)
    plain = directory / "plain"
    text = (plain / "a.yaml").read_text()
    (plain / "windows.yaml").write_bytes(
        codecs.BOM_UTF8 + text.replace("first", "bom").replace("\n", "\r\n").encode()
    )
    (plain / "wide.yaml").write_text(text.replace("first", "wide"), "utf-16")
    (plain / "link.yaml").symlink_to("../base/web.yaml")
    (plain / "linked").symlink_to("../base")
    return directory


def less_the_hook(objects):
    assert sum(map(is_own_hook, objects)) == 1
    return objects[:-1]
