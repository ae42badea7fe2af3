"""The examples that open the manual's pages print what those pages say."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.programs import ROOT


@pytest.mark.parametrize("page", ["admission", "prediction", "remedies"])
def test_a_pages_first_example(page):
    blocks = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text(), re.DOTALL)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    done = subprocess.run(["sh", "-c", blocks[0]], cwd=ROOT, env=environment, capture_output=True, text=True)

    assert (done.stdout, done.stderr, done.returncode) == (blocks[1], "", 1)
