"""Compare presync's predictions with a real API server's answers, on generated writes.

Usage: python -m scripts.differential record FILE --kubernetes 1.34 --updates 20000
       python -m scripts.differential record FILE --kubernetes 1.34 --cases 10000
       python -m scripts.differential compare FILE

--updates follows objects through one update after another, and compares what is stored too. --cases makes
single writes: valid objects with one field changed, and objects under policies, quotas and the like.

What is sent never depends on a prediction, so one recording serves any later state of the code.
"""

import json
import sys
from itertools import count

import click

from tests.support.differential.cases.sample import Sample, started
from tests.support.differential.cases.score import ERROR, FALSE_BLOCK, Score
from tests.support.differential.judge import Judge
from tests.support.differential.trial import Trial
from tests.support.plane import control_plane

_OBJECTS_AT_ONCE = 800
_UPDATES_PER_OBJECT = 5
_MOST_MISSED = 0.01


@click.group(help=__doc__)
def main():
    pass


@main.command()
@click.argument("file", type=click.File("w", lazy=False))
@click.option(
    "--kubernetes", default="1.34", help="From scripts/install_tools.py or PRESYNC_TEST_KUBERNETES."
)
@click.option("--updates", default=2000, help="Record at least this many.")
@click.option("--cases", default=0, help="Record this many single writes, in place of updates.")
@click.option("--admission", default=0.25, help="The share of the cases that are about admission.")
@click.option("--seed", default=1)
@click.option("--strict", is_flag=True, help="Let kubectl validate and patch by OpenAPI, which is slow.")
def record(file, kubernetes, updates, cases, admission, seed, strict):
    """Send generated writes, and write down the server's answers."""
    if cases:
        guarded = round(cases * admission)
        with started(kubernetes) as plane:
            for each in Sample(plane, seed).recording(fields=cases - guarded, admission=guarded):
                print(json.dumps(each), file=file)
        return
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
@click.option("--kind", "kinds", multiple=True, help="Only these kinds, with commas between them.")
@click.option("--topic", "topics", multiple=True, help="Only the cases of this topic.")
@click.option("--examples", default=1, help="How many cases to list for each message.")
@click.option("--show", type=int, help="Print the case with this number, with its scene and verdict.")
def compare(file, kinds, topics, examples, show):
    """Predict each recorded write, and list the disagreements."""
    header, kinds = json.loads(next(file)), {name for each in kinds for name in each.split(",")}
    records = (each for each in map(json.loads, file) if not kinds or each["manifest"]["kind"] in kinds)
    if "snapshot" not in header:
        _compare_updates(header, records)
    elif show is None:
        _compare_cases(header, (each for each in records if not topics or each["topic"] in topics), examples)
    else:
        case = next(each for each in records if each["id"] == show)
        click.echo(json.dumps(case | {"scene": header["scenes"].get(case["scene"], [])}))
        click.echo(json.dumps(Score(header).verdict(case).to_json()))


def _compare_cases(header, cases, examples):
    score = Score(header)
    for case in cases:
        score.hear(case)
    for line in score.details(examples):
        click.echo(line)
    click.echo(score)
    total = score.total
    misses = total["refusals"] - total["caught"]
    sys.exit(bool(total[FALSE_BLOCK] or total[ERROR] or misses > total["refusals"] * _MOST_MISSED))


def _compare_updates(header, records):
    judge = Judge(header)
    for each in records:
        judge.hear(each)
    for each in judge.disagreements:
        click.echo(json.dumps(each))
    click.echo(judge, err=True)
    sys.exit(bool(judge.disagreements))


if __name__ == "__main__":
    main()
