import pytest

from presync.gates.argocd.message import LIMIT_BYTES, message
from presync.model.findings import Remedy
from presync.model.verdict import Failure, Verdict
from tests.support.pasting import printed_commands
from tests.support.verdicts import finding

LINK, ADVICE = "https://presync.test/verdicts/1", "Sync again."


def with_commands(name, count):
    commands = tuple(("kubectl", "label", "pod", f"{name}-{index}", "é=ü") for index in range(count))
    return finding(name=name, remedy=Remedy("Relabel.", commands=commands, after=(("kubectl", "version"),)))


@pytest.mark.parametrize("findings", [1, 2, 10, 500])
@pytest.mark.parametrize("commands", [1, 30, 200])
def test_the_message_fits_and_no_remedy_is_cut_short(findings, commands):
    blocks = [with_commands(f"app{index}", commands) for index in range(findings)]
    text = message(Verdict("shop", findings=(*blocks, finding("warn"))), LINK, ADVICE)

    assert len(text.encode()) <= LIMIT_BYTES
    assert text.startswith(f"presync: {LINK}\nBLOCK shop: {findings} block")
    assert text.endswith(f"{ADVICE}\n")
    assert "Deployment prod/app0" in text
    shown = sum(command[1] == "label" for part in printed_commands(text) for command in part)
    assert shown % commands == 0
    assert bool(shown) is (commands < 200)


def test_a_long_error_is_cut_between_characters():
    text = message(Verdict("shop", error=Failure("é" * 5000)), LINK, ADVICE)
    assert LIMIT_BYTES - 2 <= len(text.encode()) <= LIMIT_BYTES
    assert text.endswith(f"{ADVICE}\n")
