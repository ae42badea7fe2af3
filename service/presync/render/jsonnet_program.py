"""A program that evaluates the Jsonnet file of the request that it is given. It runs in the sandbox."""

import json
import os
import sys
from pathlib import Path

import _jsonnet


def main(request_file: str) -> None:
    request = json.loads(Path(request_file).read_text())
    root = Path(request["root"])

    def imported(directory: str, path: str) -> tuple[str, bytes]:
        """As go-jsonnet's `FileImporter`, but for nothing outside the root."""
        for base in (directory, *reversed(request["libraries"])):
            candidate = Path(base, path)
            if Path(os.path.realpath(candidate)).is_relative_to(root) and candidate.is_file():
                return str(candidate), candidate.read_bytes()
        raise RuntimeError("there is no such file in the repository")

    try:
        output = _jsonnet.evaluate_snippet(
            request["file"], request["code"], import_callback=imported, **request["variables"]
        )
    except RuntimeError as error:
        sys.exit(str(error))
    sys.stdout.buffer.write(output.encode())


if __name__ == "__main__":
    main(sys.argv[1])
