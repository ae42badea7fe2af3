"""The CEL in admission policies and webhook configurations, which must compile before they are stored."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from presync.apiserver.builtin import fields
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.write import Write
from presync.model.objects import Obj, dig, dig_map
from presync.model.paths import Path, spell

_SOURCES = ("expression", "messageExpression", "valueExpression")


def of_webhooks(write: Write) -> Refusals:
    for webhook, path in fields.items(write.new, (), "webhooks"):
        if webhook.get("matchConditions"):
            yield from _Compilation(write).match_conditions(webhook, path)


def of_policy(write: Write) -> Refusals:
    from presync.apiserver.cel.policy_compiler import PolicyCompiler

    spec, path, compilation = dig_map(write.new, "spec"), ("spec",), _Compilation(write)
    yield from compilation.match_conditions(spec, path)
    has_variables = bool(spec.get("variables") or spec.get("mutations"))
    compiler = PolicyCompiler(has_params="paramKind" in spec, has_variables=has_variables)
    for variable, where in fields.items(spec, path, "variables"):
        declare = partial(compiler.variable, variable.get("name", ""))
        yield from compilation.run(variable, where, "expression", declare)
    condition = partial(compiler.check, ("bool",))
    for validation, where in fields.items(spec, path, "validations"):
        yield from compilation.run(validation, where, "expression", condition)
        message = partial(compiler.check, ("string",), has_authorizer=False)
        yield from compilation.run(validation, where, "messageExpression", message)
    for annotation, where in fields.items(spec, path, "auditAnnotations"):
        value = partial(compiler.check, ("string", "null"))
        yield from compilation.run(annotation, where, "valueExpression", value)
    for mutation, where in fields.items(spec, path, "mutations"):
        for name, result in (("applyConfiguration", "Object"), ("jsonPatch", "list(JSONPatch)")):
            patch = partial(compiler.check, (result,))
            yield from compilation.run(mutation.get(name, {}), (*where, name), "expression", patch)


class _Compilation:
    def __init__(self, write: Write) -> None:
        self._write = write
        self._stored = set(_sources(write.old.get("spec") or write.old.get("webhooks")))

    def match_conditions(self, owner: Obj, path: Path) -> Refusals:
        from presync.apiserver.cel.policy_compiler import PolicyCompiler

        names = ("matchConditions", "paramKind")
        if all(owner.get(name) == dig(self._write.old, *path, name) for name in names):
            return
        check = partial(PolicyCompiler(has_params="paramKind" in owner).check, ("bool",))
        for condition, where in fields.items(owner, path, "matchConditions"):
            yield from self.run(condition, where, "expression", check)

    def run(self, owner: Obj, path: Path, name: str, check: Callable[[str, int], None]) -> Refusals:
        """A new expression may use only the libraries of the version before, so that a rollback is safe."""
        from presync.apiserver.cel.compilation import CompileError, UnknownError

        if not (source := owner.get(name, "")).strip():
            return
        is_stored = source in self._stored
        try:
            check(source, self._write.version.minor - (not is_stored))
        except CompileError as error:
            yield invalid((*path, name), f"it does not compile, as {error}", source)
        except UnknownError:
            if not is_stored:
                self._write.unchecked.append(f"presync cannot tell whether {spell((*path, name))} compiles")


def _sources(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (value[name] for name in _SOURCES if isinstance(value.get(name), str))
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _sources(item)
