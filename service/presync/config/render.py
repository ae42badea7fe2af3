"""The `render` section: which programs render, and within which limits."""

from pydantic import PositiveFloat, PositiveInt

from presync.config.base import Section

MIB = 1024 * 1024


class RenderSettings(Section):
    #: The Helm 3 or 4 program: a name on PATH, or a path. Use the major version that your engine does.
    helm: str = "helm"
    #: The Kustomize program: a name on PATH, or a path.
    kustomize: str = "kustomize"
    #: Hosts from which remote bases and missing chart dependencies may be fetched: `host`, `host:port`
    #: or a glob such as `*.example.com`.
    allowed_hosts: tuple[str, ...] = ()
    #: How long one run of a renderer may take.
    timeout_seconds: PositiveFloat = 60
    #: How much memory one run of a renderer may take.
    max_memory_bytes: PositiveInt = 1024 * MIB
    #: How much YAML a render may give.
    max_output_bytes: PositiveInt = 64 * MIB
    #: How large a source may be once unpacked, nested chart archives included.
    max_unpacked_bytes: PositiveInt = 128 * MIB
    #: How many files and directories a source may have.
    max_files: PositiveInt = 20_000
    #: How deep mappings and lists may nest.
    max_depth: PositiveInt = 128
    #: How many values YAML aliases may add to one file or render.
    max_alias_values: PositiveInt = 250_000
    #: How many values, of any type, one file or render may hold. This bounds presync's own memory.
    max_values: PositiveInt = 3_000_000
    #: How long `presync plan` may take to fetch one chart, Git revision or file.
    fetch_seconds: PositiveFloat = 300
