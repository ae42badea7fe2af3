"""Lists the public modules, names and arguments of the presync that Python finds.

At a release: python tests/released/surface.py > tests/released/COMMIT/surface.txt
"""

import ast
import importlib
import inspect
from pathlib import Path


def arguments(function):
    """Each parameter's name, with `*` before a keyword-only one and `=` after an optional one."""
    # A pydantic model has its parent's signature until it is first used.
    getattr(function, "model_rebuild", lambda: None)()
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [
        "**"
        if each.kind is each.VAR_KEYWORD
        else "*" * (each.kind is each.KEYWORD_ONLY) + each.name + "=" * (each.default is not each.empty)
        for each in parameters
        if each.kind is not each.VAR_POSITIONAL
    ]


def defined(body):
    for node in body:
        targets = getattr(node, "targets", None) or [getattr(node, "target", node)]
        for target in targets:
            name = getattr(target, "id", None) or getattr(target, "name", None)
            if name and not name.startswith("_"):
                yield name, node


def rows():
    root = Path(importlib.import_module("presync").__file__).parent
    for file in sorted(root.rglob("*.py")):
        name = ".".join(("presync", *file.relative_to(root).with_suffix("").parts)).removesuffix(".__init__")
        if "._" in name or name.endswith("migrations.env"):
            continue
        module = importlib.import_module(name)
        yield name
        for attribute, node in defined(ast.parse(file.read_text()).body):
            if attribute == "log" or (attribute.isupper() and len(attribute) == 1):
                continue
            value, is_code = getattr(module, attribute), isinstance(node, ast.ClassDef | ast.FunctionDef)
            yield " ".join([f"{name}:{attribute}", *(arguments(value) if is_code else ())])
            for member, each in defined(node.body if isinstance(node, ast.ClassDef) else ()):
                if hasattr(value, member):
                    is_method = isinstance(each, ast.FunctionDef)
                    yield " ".join(
                        [
                            f"{name}:{attribute}.{member}",
                            *(arguments(getattr(value, member)) if is_method else ()),
                        ]
                    )


if __name__ == "__main__":
    print("\n".join(rows()))
