"""The values that a caller gives a chart."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from presync.config.render import RenderSettings
from presync.errors import RenderError
from presync.manifests.documents import load_values
from presync.model.masking.messages import scalars_in
from presync.render.sandbox import Sandbox


@dataclass(frozen=True, slots=True)
class Values:
    #: Each file's name for messages, and its bytes, which reach Helm unchanged. Later files win.
    files: tuple[tuple[str, bytes], ...]
    sets: tuple[str, ...]
    set_strings: tuple[str, ...]
    set_files: tuple[tuple[str, bytes], ...]

    def flags(self, box: Sandbox) -> list[str]:
        """Helm's flags for these values. It reads the files from the sandbox."""
        flags = [f"--values={box.write(f'values-{n}', data).name}" for n, (_, data) in enumerate(self.files)]
        flags += [f"--set={assignment}" for assignment in self.sets]
        flags += [f"--set-string={assignment}" for assignment in self.set_strings]
        for index, (key, data) in enumerate(self.set_files):
            # Helm would take either character to start another assignment, and read that one's file.
            if re.search(r"[=,]", re.sub(r"\\.", "", key)) or re.sub(r"\\.", "", key).endswith("\\"):
                raise RenderError(f"{key} is not a key that a file can be assigned to")
            flags.append(f"--set-file={key}={box.write(f'file-{index}', data).name}")
        return flags

    def texts(self) -> Iterator[tuple[str, bytes]]:
        yield from self.files
        yield from (("--set-file", data) for _, data in self.set_files)
        yield "--set", "\n".join((*self.sets, *self.set_strings)).encode(errors="replace")

    def scalars(self, settings: RenderSettings) -> Iterator[str]:
        for _, data in self.files:
            yield from scalars_of(data, settings)
        yield from (data.decode(errors="replace") for _, data in self.set_files)
        for assignment in (*self.sets, *self.set_strings):
            whole = assignment.partition("=")[2]
            for value in (whole, *re.split(r"(?<!\\)[,{}]", whole)):
                yield from (value, re.sub(r"\\(.)", r"\1", value), value.partition("=")[2])


def scalars_of(data: bytes, settings: RenderSettings) -> Iterator[str]:
    """Every value in a values file. If it cannot be read, whatever follows a colon or a dash."""
    with contextlib.suppress(RenderError):
        yield from scalars_in(load_values(data, "", settings))
        return
    yield from re.findall(r"[:-] +[\"']?([^\s\"']+)", data.decode(errors="replace"))
