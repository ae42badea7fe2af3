"""The values of a container's environment variables and flags, as far as manifests give them."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from presync.model import kinds, workloads
from presync.model.objects import Key, Obj, dig, dig_map, dig_maps, namespace_of
from presync.model.paths import replaced

#: `$(NAME)`, which the kubelet expands in `command`, `args`, later variables and `subPathExpr`.
REFERENCE = re.compile(r"\$\((\w+)\)")


def settings_of(container: Obj) -> dict[str, str]:
    """The environment variables whose values the manifest itself gives."""
    entries = dig_maps(container, "env")
    return {str(each.get("name")): each["value"] for each in entries if isinstance(each.get("value"), str)}


def flags_of(container: Obj) -> dict[str, str]:
    """The flags of its command and arguments that have a value, after `=` or as the next word."""
    parts = (container.get(field) for field in ("command", "args"))
    words = [expanded(str(word), container) for part in parts if isinstance(part, list) for word in part]
    joined = (word if "=" in word else f"{word}={after}" for word, after in pairwise([*words, ""]))
    return dict(word.partition("=")[::2] for word in joined if word.startswith("-"))


def expanded(text: str, container: Obj) -> str:
    """A field of the Pod stands as `<metadata.name>`, and a variable of unknown value stays as it is."""
    if "$(" not in text:
        return text
    values: dict[str, str] = {}

    def expand(text: str) -> str:
        return REFERENCE.sub(lambda name: values.get(name[1], name[0]), text)

    for variable in dig_maps(container, "env"):
        if field := dig(variable, "valueFrom", "fieldRef", "fieldPath"):
            values[str(variable.get("name"))] = f"<{field}>"
        elif not variable.get("valueFrom"):
            values[str(variable.get("name"))] = expand(str(variable.get("value") or ""))[:4096]
    return expand(text)


def with_config_maps(workload: Obj, config_map: Callable[[Key], Obj | None]) -> Obj:
    """The workload, with the variables that its containers take from known ConfigMaps written out."""

    def data_of(reference: Obj) -> Obj:
        key = Key(*kinds.CONFIG_MAP, namespace_of(workload), str(reference.get("name")))
        return dig_map(config_map(key), "data")

    result = workload
    for field in ("initContainers", "containers"):
        for index, container in enumerate(dig_maps(workloads.pod_spec(workload), field)):
            variables = list(_variables(container, data_of))
            if variables != dig_maps(container, "env"):
                path = (*(workloads.pod_template_path(workload) or ()), "spec", field, index, "env")
                result = replaced(result, path, variables)
    return result


def _variables(container: Obj, data_of: Callable[[Obj], Obj]) -> Iterator[Obj]:
    """In the order of the kubelet's `makeEnvironmentVariables`: a later one wins."""
    for source in dig_maps(container, "envFrom"):
        for name, value in data_of(dig_map(source, "configMapRef")).items():
            yield {"name": f"{source.get('prefix') or ''}{name}", "value": value}
    for variable in dig_maps(container, "env"):
        reference = dig_map(variable, "valueFrom", "configMapKeyRef")
        value = data_of(reference).get(str(reference.get("key")))
        yield variable if value is None else {"name": variable.get("name"), "value": value}
