"""What the chart rules have in common."""

from collections.abc import Iterator, Sequence

from presync.model.findings import Unchecked
from presync.model.kinds import CRD, NAMESPACE
from presync.model.objects import Key, Ref, group_of
from presync.model.paths import Path, spell
from presync.plan.plan import Plan
from presync.render.files import some_of

#: Each rule gives this same entry, and the verdict lists it once.
_NO_TEMPLATES = Unchecked(
    None,
    "values-mutation, values-mutation-leak and unstable-render need the chart's templates, "
    "and this check was given only their output",
    standing=True,
)


def gaps(plan: Plan, rule: str) -> Iterator[Unchecked]:
    if plan.render.prerendered:
        yield _NO_TEMPLATES
    yield from inspection_gaps(plan, rule)


def inspection_gaps(plan: Plan, rule: str) -> Iterator[Unchecked]:
    inspection = plan.render.inspection
    for gap in inspection.gaps if inspection else ():
        if gap.rule == rule:
            yield Unchecked(None, f"{rule}: {gap.reason}", gap.warns, standing=True)


def is_first_install(plan: Plan) -> bool:
    """Whether none of the chart's objects is live. Its CRDs and Namespaces may have come by themselves."""
    return not any(step.live for step in plan.steps if step.key.group_kind not in (CRD, NAMESPACE))


def object_from(plan: Plan, file: str) -> Ref | None:
    """The first object that a template gives. Its annotation can waive a finding about that template."""
    return next((step.ref for step in plan.steps if step.manifest and step.manifest.location == file), None)


def in_values(path: Path) -> str:
    """The path as a template would write it."""
    return ".Values" + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)


def fields(paths: Sequence[Path]) -> str:
    return some_of([spell(path) for path in paths])


def planned(plan: Plan, ref: Ref) -> Ref:
    """`ref` with the namespace that the plan gave the object."""
    step = plan.by_key.get(
        Key(group_of(ref.api_version), ref.kind, ref.namespace or plan.namespace, ref.name)
    )
    return step.ref if step else ref
