"""Replay recorded updates through `presync check --against`, and compare with the API server's answers.

Usage: python scripts/replay_updates.py FILE

FILE has one JSON object a line, with the keys `id`, `kubernetes` (a version), `mode` (`client` or
`server`), `live`, `context` (other live objects), `desired` and `accepted`. Server-side applies are
forced, under the field manager `gitops`.
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import click
from click.testing import CliRunner

from presync.cli import cli

_REFUSING_RULES = ("immutable-field", "invalid-merge", "invalid-object")


def verdict_on(case: dict, folder: Path) -> dict:
    state, desired = folder / "state.json", folder / "desired.json"
    state.write_text(
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [case["live"], *case["context"]]})
    )
    desired.write_text(json.dumps(case["desired"]))
    arguments = [
        "check",
        str(desired),
        f"--against={state}",
        f"--namespace={case['live']['metadata'].get('namespace', 'default')}",
        f"--kube-version={case['kubernetes']}",
        f"--apply-mode={case['mode']}",
        *(["--field-manager=gitops"] if case["mode"] == "server" else []),
        "--output=json",
    ]
    return json.loads(CliRunner().invoke(cli, arguments, catch_exceptions=False).stdout)


def outcome(case: dict, verdict: dict) -> str:
    blocks = {each["rule"] for each in verdict["findings"] if each["severity"] == "block"}
    if verdict["decision"] == "error":
        return "errors"
    if blocks.isdisjoint(_REFUSING_RULES) != case["accepted"]:
        return "false blocks" if case["accepted"] else "misses"
    return "accepted, and blocked by another rule" if case["accepted"] and blocks else "right"


@click.command(help=__doc__)
@click.argument("file", type=click.File(encoding="utf-8-sig"))
def main(file) -> None:
    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for case in (json.loads(line) for line in file if line.strip()):
            verdict = verdict_on(case, Path(folder))
            tally[result := outcome(case, verdict)] += 1
            if result != "right":
                click.echo(f"{case['id']}: {result}: {[each['message'] for each in verdict['findings']]}")
    click.echo(
        f"{tally.total()} cases: " + ", ".join(f"{count} {name}" for name, count in tally.most_common())
    )
    sys.exit(not tally or any(tally[name] for name in ("errors", "false blocks", "misses")))


if __name__ == "__main__":
    main()
