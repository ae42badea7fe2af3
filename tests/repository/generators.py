"""An ApplicationSet for each generator in each style, and the files that they read."""

import json

from tests.repository.checkouts import URL

FILES = {
    "apps/shop/config.json": json.dumps(
        {"team": {"name": "Web_Shop", "size": 3, "on": True}, "zones": ["a", "b"]}
    ),
    "apps/blog/config.json": json.dumps(
        [{"team": {"name": "one", "size": 1}}, {"team": {"name": "two", "size": 2}}]
    ),
    "apps/blog/deep/config.json": json.dumps({"team": {"name": "deep", "size": 1.5}}),
    "apps/Old_Site/README": "",
    "apps/draft/README": "",
    "apps/.hidden/README": "",
    "lists/envs.yaml": "envs: [{env: prod}, {env: test}]",
}

LIST = {
    "list": {"elements": [{"env": "prod", "values": {"size": "3"}}, {"env": "test", "values": {"size": "1"}}]}
}
CLUSTERS = {"clusters": {"selector": {"matchLabels": {"argocd.argoproj.io/secret-type": "cluster"}}}}


def git(**spec):
    return {"git": {"repoURL": URL, "revision": "main", **spec}}


DIRECTORIES = git(directories=[{"path": "apps/*"}, {"path": "apps/draft", "exclude": True}])
CONFIGS = git(files=[{"path": "apps/*/config.json"}])
ENVS = {"list": {"elements": [{"env": "prod", "zone": "a"}, {"env": "test", "zone": "a"}]}}
OVERRIDES = {"list": {"elements": [{"env": "test", "values": {"size": "9"}}, {"env": "none"}]}}
MERGE = {"merge": {"mergeKeys": ["env"], "generators": [LIST, OVERRIDES]}}


def matrix(*generators):
    return {"matrix": {"generators": list(generators)}}


#: Each is its generator, the template of its name, a template to show, and more of its spec.
_FAST = {
    "list": (LIST, "{{env}}", "{{ values.size }} {{absent}}", {}),
    "directories": (DIRECTORIES, "{{path.basenameNormalized}}", "{{path}} {{path[0]}} {{path.basename}}", {}),
    "files": (
        CONFIGS,
        "{{path.basename}}-{{team.size}}",
        "{{team.name}} {{team.on}} {{zones.1}} {{path.filename}}",
        {},
    ),
    "clusters": (
        {"clusters": CLUSTERS["clusters"] | {"values": {"where": "in {{name}}"}}},
        "{{nameNormalized}}",
        "{{values.where}} {{metadata.labels.app.kubernetes.io/part-of}} {{project}}.",
        {},
    ),
    "matrix": (
        matrix(LIST, git(directories=[{"path": "apps/s*"}], pathParamPrefix="at")),
        "{{env}}",
        "{{at.path}}",
        {},
    ),
    "merge": (MERGE, "{{env}}", "{{values.size}}", {"syncPolicy": {"preserveResourcesOnDeletion": True}}),
    "selected": (LIST | {"selector": {"matchLabels": {"values.size": "1"}}}, "{{env}}", "", {}),
}
_GO = {
    "list": (
        LIST,
        "{{ .env }}",
        '{{ .values.size | int | add 1 }} {{ .absent }} {{ .no.such | default "x" }}',
        {},
    ),
    "directories": (
        DIRECTORIES,
        "{{ .path.basename | normalize }}",
        '{{ index .path.segments 1 | upper }} {{ normalize "A_b.normalize" }} {{ toYaml .path.segments }}',
        {"goTemplateOptions": ["missingkey=error"]},
    ),
    "files": (
        CONFIGS,
        "{{ slugify .team.name }}",
        '{{ .team.size }} {{ range .zones }}{{ . }},{{ end }} {{ "One.Two--Three_four" | slugify 12 }} '
        '{{ slugify 9 false "One.Two--Three" }} {{ slugify 4 "Unbroken" }}',
        {},
    ),
    "clusters": (CLUSTERS, "{{ .name }}", '{{ index .metadata.labels "app.kubernetes.io/part-of" }}', {}),
    "flat": (
        {"clusters": CLUSTERS["clusters"] | {"flatList": True}},
        "all",
        "{{ range .clusters }}{{ .name }}{{ end }}",
        {},
    ),
    "matrix": (
        matrix(
            git(files=[{"path": "lists/envs.yaml"}]),
            {"list": {"elements": [], "elementsYaml": "{{ toJson .envs }}"}},
        ),
        "{{ .env }}",
        "{{ .path.filename }}",
        {},
    ),
    "nested": (
        matrix(
            {
                "merge": {
                    "mergeKeys": ["env"],
                    "generators": [ENVS, {"list": {"elements": [{"env": "test", "zone": "b"}]}}],
                }
            },
            git(
                directories=[{"path": "apps/s*"}],
                values={"both": "{{ .path.basename }}", "outer": "{{ .env }}"},
            ),
        ),
        "{{ .env }}",
        "{{ toJson .values }} {{ .zone }}",
        {},
    ),
    "merge": (MERGE, "{{ .env }}", "{{ .values.size }}", {}),
    "patched": (
        LIST,
        "{{ .env }}",
        "",
        {
            "templatePatch": '{{ if eq .env "prod" }}spec: {revisionHistoryLimit: 3, project: other}'
            "{{ else }}{}{{ end }}"
        },
    ),
    "own": (
        {
            "list": LIST["list"]
            | {"template": {"metadata": {}, "spec": {"project": "", "destination": {"namespace": "own"}}}}
        },
        "{{ .env }}",
        "",
        {},
    ),
}


def _application_set(name, generator, suffix, shown, more):
    annotations = {"argocd.argoproj.io/skip-reconcile": "true", "shown": shown}
    spec = {
        "project": "default",
        "source": {"repoURL": URL, "path": "apps/draft", "targetRevision": "main"},
        "destination": {"name": "primary", "namespace": "generated"},
    }
    template = {"metadata": {"name": f"{name}-{suffix}", "annotations": annotations}, "spec": spec}
    return {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "ApplicationSet",
        "metadata": {"name": name, "namespace": "argocd"},
        "spec": {
            "goTemplate": name.startswith("go-"),
            "generators": [generator],
            "template": template,
            **more,
        },
    }


APPLICATION_SETS = [
    _application_set(f"{style}-{name}", *case)
    for style, cases in (("fast", _FAST), ("go", _GO))
    for name, case in cases.items()
]


def essentials(applications):
    """What a template decides about each Application, by its name."""
    return {
        each["metadata"]["name"]: {
            "shown": each["metadata"]["annotations"]["shown"],
            "finalizers": each["metadata"].get("finalizers"),
            "spec": each["spec"],
        }
        for each in applications
    }
