"""The manifests of a Jsonnet file."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from presync.errors import RenderError
from presync.manifests.documents import in_file, objects_in
from presync.manifests.source import Manifest
from presync.manifests.yaml.stream import decode
from presync.render.files import SourceTree
from presync.render.sandbox import sandbox

IMPORT = re.compile(r"""\bimport(?:str|bin)?\s*@?["']([^"'\n]+)""")

_PROGRAM = Path(__file__).with_name("jsonnet_program.py")
_PLACE = re.compile(r"(?P<file>/[^\s:]+):\(?(?P<line>\d+)")


@dataclass(frozen=True, slots=True)
class Jsonnet:
    """How the Jsonnet files of one source are evaluated."""

    #: Where an import is looked for after the importing file's own directory. Later ones win.
    libraries: Sequence[Path] = ()
    #: `ext_vars`, `ext_codes`, `tla_vars` and `tla_codes`, each by name.
    variables: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    def manifests(self, tree: SourceTree, file: Path) -> list[Manifest]:
        name = tree.name(file)
        request = {
            "root": str(tree.root),
            "file": str(file),
            "code": decode(tree.read(file)),
            "libraries": list(map(str, self.libraries)),
            "variables": self.variables,
        }
        with sandbox(tree.settings) as box:
            request_file = box.write("request.json", json.dumps(request).encode())
            outcome = box.run(sys.executable, ["-I", _PROGRAM, request_file])
        if outcome.status != 0:
            place = _PLACE.search(outcome.errors)
            message = outcome.errors.strip().partition("\n")[0].replace(f"{tree.root}/", "")
            where, line = (tree.name(Path(place["file"])), int(place["line"])) if place else (name, None)
            raise RenderError(f"Jsonnet fails: {message[:1000]}", file=where, line=line)
        value = json.loads(outcome.output)
        with in_file(name):
            items = value if isinstance(value, list) else [value]
            return [Manifest(obj, name) for item in items for obj in objects_in(item)]
