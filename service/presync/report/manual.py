"""The rules' manual entries, as Markdown."""

from collections.abc import Iterable
from inspect import cleandoc

from presync.rules.base import Rule

_PREFACE = """\
# Rules

`presync explain RULE` prints any entry of this page, and `make docs` writes the page from the same text.
[Configuration](configuration.md) shows how to change a severity or waive a finding.
"""


def entry(rule: Rule) -> str:
    return (
        f"## {rule.id}\n\n{rule.summary}\n\n**Default:** {rule.default}\n\n"
        f"{cleandoc(rule.explanation)}\n\n**Remedy.** {cleandoc(rule.remedy)}\n"
    )


def reference(rules: Iterable[Rule]) -> str:
    rules = list(rules)
    rows = "".join(f"| [`{rule.id}`](#{rule.id}) | {rule.summary} | {rule.default} |\n" for rule in rules)
    return "\n".join([_PREFACE, f"| Rule | Finds | Default |\n|---|---|---|\n{rows}", *map(entry, rules)])
