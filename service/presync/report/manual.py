"""The rules' manual entries, as Markdown."""

import textwrap
from collections.abc import Iterable, Iterator
from inspect import cleandoc

from presync.rules.base import Rule
from presync.rules.examples import Example, example_of

_WIDTH = 110
_PREFACE = """\
# Rules

`presync explain RULE` prints any entry of this page, and `make docs` writes the page from the same text.
[Configuration](configuration.md) shows how to change a severity or waive a finding.

Each example is of an app `shop` in the namespace `prod`. It gives the app as it is live, and then a bad and a
good sync, each as a diff against that. The tests run both.
"""


def entry(rule: Rule) -> str:
    """One rule's entry, which stands alone."""
    return _entry(rule, {})


def reference(rules: Iterable[Rule]) -> str:
    """The page of all these rules. An app that several examples start from is printed once."""
    rules = list(rules)
    rows = "".join(f"| [`{rule.id}`](#{rule.id}) | {rule.summary} | {rule.default} |\n" for rule in rules)
    printed: dict[str, str] = {}
    entries = [_entry(rule, printed) for rule in rules]
    return "\n".join([_PREFACE, f"| Rule | Finds | Default |\n|---|---|---|\n{rows}", *entries])


def _entry(rule: Rule, printed: dict[str, str]) -> str:
    """`printed` has each live app that is already on the page, with the rule that it is under."""
    blocks = [
        f"## {rule.id}",
        rule.summary,
        f"**Default:** {rule.default}",
        cleandoc(rule.explanation),
        f"**Remedy.** {cleandoc(rule.remedy)}",
    ]
    if example := example_of(rule.id):
        blocks += _example(example, printed.get(example.live, ""))
        printed.setdefault(example.live, rule.id)
    return "\n\n".join(blocks) + "\n"


def _example(example: Example, printed_under: str) -> Iterator[str]:
    flags = " ".join(_flag(name, value) for name, value in example.options.items())
    opening = ["**Example.**", example.about, f"The check has `{flags}`." if flags else ""]
    if printed_under:
        yield _paragraph(*opening, f"The live app is that of [`{printed_under}`](#{printed_under}).")
    else:
        yield _paragraph(*opening, "The live app:")
        yield _fenced("yaml", example.live)
    if example.cluster:
        yield "Also in the cluster:"
        yield _fenced("yaml", example.cluster)
    yield _paragraph(f"Bad, with a `{example.severity}`: *{example.headline}*")
    yield _fenced("diff", example.bad)
    yield "Good:"
    yield _fenced("diff", example.good)


def _flag(name: str, value: object) -> str:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    return f"--{flag}={value}"


def _paragraph(*sentences: str) -> str:
    text = " ".join(filter(None, sentences))
    return textwrap.fill(text, _WIDTH, break_long_words=False, break_on_hyphens=False)


def _fenced(language: str, text: str) -> str:
    return f"```{language}\n{text}```"
