"""What was written against a release, or stored by one, keeps working.

Each directory here is named after a released commit, and that commit made all its data files.
"""

import functools
import importlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from presync._released import MOVED
from tests.released.surface import arguments
from tests.support.verdicts import within

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/program.py"))

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def python(*argv):
    return subprocess.run([sys.executable, *map(str, argv)], capture_output=True, text=True, timeout=120)


@each_release
def test_its_program_runs_on_its_snapshot_and_history(release, tmp_path):
    shutil.copy(release / "history.sqlite", tmp_path / "history.db")

    done = python(release / "program.py", release / "snapshot.json", tmp_path)

    assert done.returncode == 0, done.stderr
    expected, found = json.loads((release / "output.json").read_text()), json.loads(done.stdout)
    assert [key for key in expected if not within(expected[key], found[key])] == []
    assert "DeprecationWarning: presync.predict.applier is now presync.plan.applier" in done.stderr


@each_release
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_every_module_name_and_argument_of_it_is_still_there(release):
    broken = []
    for place, *released in map(str.split, (release / "surface.txt").read_text().splitlines()):
        module, _, name = place.partition(":")
        try:
            value = functools.reduce(getattr, filter(None, name.split(".")), importlib.import_module(module))
        except (ImportError, AttributeError) as error:
            broken.append(f"{place}: {error}")
            continue
        if released not in ([], ["**"]) and not accepts(arguments(value), released):
            broken.append(f"{place}: {released} became {arguments(value)}")
    assert broken == []


def accepts(current, released):
    """Whether every call that fitted the `released` parameters fits the `current` ones."""

    def positional(parameters):
        return [each.rstrip("=") for each in parameters if not each.startswith("*")]

    names = {each.strip("*=") for each in current}
    required = {each.lstrip("*") for each in current if not each.endswith("=") and each != "**"}
    return (
        positional(current)[: len(positional(released))] == positional(released)
        and ("**" in current or {each.strip("*=") for each in released} <= names)
        and required <= {each.lstrip("*") for each in released}
    )


@pytest.mark.parametrize("released", [row for row in MOVED if ":" in row])
def test_a_moved_name_warns_and_is_the_present_one(released):
    (old_module, old), (module, name) = released.split(":"), MOVED[released].split(":")
    present = getattr(importlib.import_module(f"presync.{module}"), name)

    with pytest.warns(DeprecationWarning, match="is now presync"):
        assert getattr(importlib.import_module(f"presync.{old_module}"), old) is present


def test_presync_itself_uses_no_released_name():
    everything = "import presync, pkgutil, importlib\n"
    everything += "for each in pkgutil.walk_packages(presync.__path__, 'presync.'):\n"
    everything += "    each.name.endswith(('__main__', '.env')) or importlib.import_module(each.name)"

    done = python("-W", "error:presync:DeprecationWarning", "-c", everything)

    assert done.returncode == 0, done.stderr
