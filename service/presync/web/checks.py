"""`POST /v1/checks`: the route for pipelines and people."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Annotated, Any

from flask import Flask, Response, request
from pydantic import ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from presync import deadline, footprint, pipeline
from presync.config.clusters import LOCAL_NAME
from presync.config.render import MIB, RenderSettings
from presync.engines.offline import OfflineApply
from presync.engines.options import ApplyOptions
from presync.errors import PresyncError, RenderError, contained
from presync.manifests.source import Render, Source, Target
from presync.model.verdict import Failure, Verdict
from presync.render.archive import unpack
from presync.render.files import SourceTree
from presync.render.layout import only_directory
from presync.render.sandbox import sandbox
from presync.render.sources import PathSource, TextSource
from presync.state.base import State
from presync.store.records import Kept
from presync.web.access import Caller
from presync.web.bodies import arriving, parse_json, read_body, spooled_parts, validated
from presync.web.problems import Problem
from presync.web.scope import Confined
from presync.web.service import Service
from presync.web.verdicts import as_json

ENGINE = "api"

_MOST_VALUES = 100_000
#: How often an unpacked source is in memory at once, in presync and in its renderers.
_SOURCE_COPIES = 4
_MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")

OneLine = Annotated[str, Field(max_length=512, pattern=r"^[^\x00-\x1f]*$")]


class CheckOptions(ApplyOptions):
    """What both forms of the request have. A field that is null counts as left out."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, alias_generator=to_camel)

    app: OneLine = Field(min_length=1)
    namespace: str = Field(
        max_length=63,
        pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$",
        description="The destination, for objects that name no namespace.",
    )
    field_manager: OneLine = ""
    revision: OneLine = ""
    cluster: OneLine = Field(
        default="", description=f"A name from the config. The default is `{LOCAL_NAME}`."
    )
    release: OneLine = Field(default="", description="The Helm release. The default is `app`.")
    rules: list[OneLine] = Field(default=[], max_length=100, description="Run only these rules.")

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, document: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in document.items() if value is not None}


class ManifestsCheck(CheckOptions):
    manifests: str = Field(description="Rendered objects, as YAML or JSON text.")


class SourceCheck(CheckOptions):
    path: OneLine = Field(
        default="", description="The chart, kustomization, directory or file in the archive."
    )
    values: list[OneLine] = Field(default=[], max_length=100, description="Values files, relative to `path`.")
    set: list[str] = Field(default=[], max_length=1000, description="`KEY=VALUE`, as for `helm --set`.")


@dataclass(frozen=True, slots=True)
class Upload:
    """A tar.gz, unpacked only for as long as it renders."""

    archive: bytes | IO[bytes]
    options: SourceCheck

    def render(self, target: Target) -> Render:
        options = self.options
        with sandbox(target.settings) as box:
            root = box.directory / "source"
            footprint.claim(_SOURCE_COPIES * unpack(self.archive, root, target.settings))
            path = root / options.path if options.path else only_directory(root)
            footprint.claim(sum(map(footprint.once_parsed, _manifest_texts(path, root))))
            values = tuple(path / name for name in options.values)
            release = options.release or options.app
            return PathSource(path, release, values, tuple(options.set), root).render(target)


def _manifest_texts(path: Path, root: Path) -> Iterator[bytes]:
    """The YAML and JSON at or under `path`, in pieces. A bad path is left to the render."""
    with contextlib.suppress(OSError, RenderError):
        path = SourceTree(root, root, RenderSettings()).confine(path)
        for file in path.rglob("*") if path.is_dir() else [path]:
            if (file.suffix.lower() in _MANIFEST_SUFFIXES) and file.is_file():
                with file.open("rb") as stream:
                    yield from iter(partial(stream.read, MIB), b"")


def mount(app: Flask, service: Service) -> None:
    @app.post("/v1/checks")
    def create_check() -> Response:
        caller = service.authorize("checks")
        # The slot comes before the body, so that it also bounds the memory that uploads take.
        with (
            service.slot(ENGINE),
            deadline.within(service.config.check_seconds),
            contextlib.ExitStack() as files,
        ):
            options, source = _read_request(service, files)
            verdict = _check(service, caller, options, source)
        if verdict.error and verdict.error.over_limit:
            raise Problem(422, f"The source is past a limit: {verdict.error}.")
        kept = service.record(verdict, latest=False, caller=caller.name)
        response = as_json(verdict.to_json())
        response.headers["Presync-History"] = kept
        if kept is not Kept.UNSAVED:
            response.headers["Content-Location"] = f"/v1/verdicts/{verdict.id}"
            response.headers["Link"] = f'<{service.link(verdict)}>; rel="alternate"; type="text/html"'
        return response


def _read_request(service: Service, files: contextlib.ExitStack) -> tuple[CheckOptions, Source]:
    if request.content_encoding not in (None, "identity"):
        raise Problem(415, "The body may not have a Content-Encoding.")
    if request.is_json:
        options = validated(ManifestsCheck, parse_json(read_body(service.config.service), _MOST_VALUES))
        return options, TextSource(options.manifests, "manifests")
    if request.mimetype != "multipart/form-data":
        raise Problem(415, "Send application/json, or multipart/form-data with the parts request and source.")
    parts = files.enter_context(spooled_parts(arriving(service.config.service)))
    if parts.keys() != {"request", "source"}:
        raise Problem(422, "A multipart body has two parts: request, the JSON, and source, a tar.gz file.")
    upload = validated(SourceCheck, parse_json(parts["request"].read(), _MOST_VALUES))
    return upload, Upload(parts["source"], upload)


def _check(service: Service, caller: Caller, options: CheckOptions, source: Source) -> Verdict:
    cluster = options.cluster or LOCAL_NAME
    caller.require(cluster, options.namespace)
    try:
        with contained("the check"):
            applier = options.applier(options.app, options.namespace, service.config.render)
            state = _state(service, cluster, options)
    except PresyncError as error:
        return Verdict(
            options.app, options.revision, ENGINE, cluster, options.namespace, error=Failure.of(error)
        )
    if caller.confined:
        source = state = Confined(caller, source, state)
    request = pipeline.Request(
        app=options.app,
        namespace=options.namespace,
        source=source,
        applier=applier,
        revision=options.revision,
        engine=ENGINE,
        cluster=cluster,
        rules=tuple(options.rules),
        confirm=False if caller.confined else None,
    )
    return service.check(request, state)


def _state(service: Service, cluster: str, options: CheckOptions) -> State:
    destination = service.clusters.resolve(name=cluster)
    if service.assume is None:
        return destination.read()
    applier = partial(options.applier, options.app, options.namespace, service.config.render)
    assumption = OfflineApply(options.namespace, applier)
    return service.assume(options.release or options.app, assumption)
