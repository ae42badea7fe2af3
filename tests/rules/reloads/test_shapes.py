"""No shape of a manifest makes the Reloader or registry rules fail."""

import pytest

from presync.model.paths import replaced
from presync.rules import registry, reloads
from tests.support.checks import saved
from tests.support.junk import paths, run_rules
from tests.support.reloading import (
    AUTO,
    MATCH,
    SEARCH,
    R,
    config_user,
    external_secret,
    reloader,
    settings_map,
)

CONTAINER = {
    "image": "registry:3",
    "args": ["serve", "/etc/registry/config.yml"],
    "env": [
        {"name": "REGISTRY_STORAGE", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "mode"}}}
    ],
    "envFrom": [{"secretRef": {"name": "login"}}],
    "volumeMounts": [{"name": "files", "mountPath": "/etc/registry", "subPath": "a"}],
}
SOURCE = {"name": "settings", "items": [{"key": "mode", "path": "a/config.yml"}]}
POD = {"volumes": [{"name": "files", "configMap": SOURCE}]}
APP = [
    config_user(SEARCH | {f"secret.{R}/reload": "log.*"}, CONTAINER, pod=POD, on_pods=AUTO),
    config_user(
        AUTO, CONTAINER | {"args": ["garbage-collect", "/etc/registry/config.yml"]}, kind="Job", pod=POD
    ),
    settings_map(MATCH, mode="cache: {blobdescriptor: redis}"),
    external_secret(MATCH, template={"data": {"url": "{{ .password }}"}}),
    reloader("--namespace-selector=!a"),
]
IDENTITY = {("apiVersion",), ("kind",), ("metadata",), ("metadata", "name")}


@pytest.mark.parametrize("junk", [None, 7, [{"a": []}]], ids=repr)
def test_junk_in_any_field(junk):
    rules = [rule.id for rule in reloads.RULES + registry.RULES]
    state = saved([*APP[:2], settings_map(), *APP[3:]])
    for index, obj in enumerate(APP):
        for path in paths(obj):
            if path not in IDENTITY:
                assert run_rules(replaced(APP, (index, *path), junk), state, rules), path
