"""From an ApplicationSet's parameters and its template to Applications."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from presync.apiserver.merge.jsonmerge import patched
from presync.engines.argocd.generators.parameters import Generators, UnfollowedError
from presync.errors import RenderError
from presync.manifests.documents import load_mapping
from presync.model.applications import APPLICATION, RESOURCES_FINALIZER
from presync.model.objects import Obj, dig, dig_map, dig_maps, name_of, namespace_of
from presync.model.paths import replaced

_METADATA = ("name", "labels", "annotations", "finalizers")


def generate(application_set: Obj, generators: Generators) -> list[Obj]:
    """As `GenerateApplications`. A generator that presync cannot follow is added to `generators.gaps`."""
    spec = dig_map(application_set, "spec")
    jobs = [
        ([template, spec.get("templatePatch")], parameters)
        for template, sets in _sets(spec, generators)
        for parameters in sets
    ]
    applications = [
        _application(application_set, template, patch, generators)
        for template, patch in generators.templates.filled(jobs)
    ]
    for name, count in Counter(map(name_of, applications)).items():
        if count > 1:
            raise RenderError(f"it generates {count} Applications that are named {name}")
    return applications


def _sets(spec: Obj, generators: Generators) -> Iterator[tuple[Obj, list[Obj]]]:
    for generator in dig_maps(spec, "generators"):
        own = next((dig_map(each, "template") for name, each in generator.items() if name != "selector"), {})
        try:
            yield _filled_from(own, dig_map(spec, "template")), generators.parameters(generator)
        except UnfollowedError as error:
            generators.gaps.append(error.message)


def _filled_from(own: Any, base: Any) -> Any:
    """As mergo's `Merge`: what a generator's own template leaves empty comes from the ApplicationSet's."""
    if isinstance(own, dict) and isinstance(base, dict):
        return {key: _filled_from(own.get(key), base.get(key)) for key in base | own}
    return own or (own if base is None else base)


def _application(application_set: Obj, template: Obj, patch: str | None, generators: Generators) -> Obj:
    metadata = {key: value for key, value in dig_map(template, "metadata").items() if key in _METADATA}
    keeps_objects = dig(application_set, "spec", "syncPolicy", "preserveResourcesOnDeletion")
    if not (keeps_objects or metadata.get("finalizers")):
        metadata["finalizers"] = [RESOURCES_FINALIZER]
    obj = {"metadata": metadata, "spec": dig_map(template, "spec")}
    if patch:
        obj = patched(obj, load_mapping(patch, "templatePatch", generators.revision.settings))
        obj = replaced(obj, ("spec", "project"), dig(template, "spec", "project"))
    obj = replaced(obj, ("metadata", "namespace"), namespace_of(application_set))
    return {"apiVersion": application_set["apiVersion"], "kind": APPLICATION.kind, **obj}
