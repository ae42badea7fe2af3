"""Whether the programs that render are there, and run in the sandbox."""

from collections.abc import Iterator

from presync.config.render import RenderSettings
from presync.doctor.diagnosis import Diagnosis, Status
from presync.errors import RenderError
from presync.render.sandbox import sandbox


def diagnose(settings: RenderSettings) -> Iterator[Diagnosis]:
    programs = (
        ("helm", settings.helm, ["version", "--short"], "Every verdict on a chart is `error`"),
        ("kustomize", settings.kustomize, ["version"], "Every verdict on a kustomization is `error`"),
        ("git", "git", ["version"], "`presync plan` and remote bases fail"),
    )
    for name, program, arguments, cost in programs:
        try:
            with sandbox(settings) as box:
                outcome = box.run(program, arguments)
            if outcome.status:
                raise RenderError(f"{program} ended with status {outcome.status} when asked for its version")
        except RenderError as error:
            # The image has each program under its usual name.
            values = {"config": {"render": {name: name}}} if program != name else None
            yield Diagnosis(name, Status.MISSING, str(error), cost, values=values)
        else:
            yield Diagnosis(
                name, Status.OK, outcome.output.decode(errors="replace").strip().partition("\n")[0]
            )
