"""Compare presync's predictions with a real API server's answers, on generated updates.

Usage: python -m scripts.differential record FILE --kubernetes 1.34 --updates 20000
       python -m scripts.differential compare FILE

What is sent never depends on a prediction, so one recording serves any later state of the code.
"""

import json
import sys
from itertools import count

import click

from tests.support.differential.judge import Judge
from tests.support.differential.trial import Trial
from tests.support.plane import control_plane

_OBJECTS_AT_ONCE = 800
_UPDATES_PER_OBJECT = 5


@click.group(help=__doc__)
def main():
    pass


@main.command()
@click.argument("file", type=click.File("w", lazy=False))
@click.option("--kubernetes", default="1.34", help="A version that scripts/install_tools.py has installed.")
@click.option("--updates", default=2000, help="Record at least this many.")
@click.option("--seed", default=1)
@click.option("--strict", is_flag=True, help="Let kubectl validate and patch by OpenAPI, which is slow.")
def record(file, kubernetes, updates, seed, strict):
    """Send generated updates, and write down the server's answers."""
    with control_plane(kubernetes, controllers=False) as plane:
        trial, done = Trial(plane, strict=strict), 0
        print(json.dumps(trial.setting), file=file)
        for batch in count():
            objects = min(_OBJECTS_AT_ONCE, 20 + (updates - done) // _UPDATES_PER_OBJECT)
            for each in trial.play(objects, seed * 1000 + batch, helm_major=3 + batch % 2):
                print(json.dumps(each), file=file, flush=True)
                done += each["live"] is not None
            click.echo(f"{done} updates", err=True)
            if done >= updates:
                break


@main.command()
@click.argument("file", type=click.File())
def compare(file):
    """Predict each recorded write. Disagreements go to standard output, one a line."""
    judge = Judge(json.loads(next(file)))
    for line in file:
        judge.hear(json.loads(line))
    for each in judge.disagreements:
        click.echo(json.dumps(each))
    click.echo(judge, err=True)
    sys.exit(bool(judge.disagreements))


if __name__ == "__main__":
    main()
