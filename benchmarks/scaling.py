"""Compares the processor time of a check with that of one ten times its size, when most of it is blocked.

Usage: python -m benchmarks.scaling [--size N] [--runs N] [SYNC...]
"""

import argparse
import gc
import time

from tests.support.scaling import SYNCS, prepared


def seconds(sync: str, size: int) -> float:
    check = prepared(sync, size)
    gc.collect()
    started = time.process_time()
    verdict = check()
    elapsed = time.process_time() - started
    assert not verdict.error, verdict.error
    return elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("syncs", nargs="*", default=list(SYNCS))
    parser.add_argument("--size", type=int, default=200)
    parser.add_argument("--runs", type=int, default=1)
    options = parser.parse_args()
    # The service collects seldom too.
    gc.disable()
    for sync in options.syncs:
        seconds(sync, 2)
        small, large = (
            min(seconds(sync, size) for _ in range(runs))
            for size, runs in ((options.size, 3 * options.runs), (10 * options.size, options.runs))
        )
        print(f"{sync:<30} {small:6.2f} s {large:6.2f} s {large / small:5.1f} times", flush=True)


if __name__ == "__main__":
    main()
