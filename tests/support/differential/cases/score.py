"""Gives each recorded case to the whole pipeline, and sets the verdict beside the server's answer."""

import json
import re
from collections import Counter, defaultdict

from presync.config.root import Config
from presync.engines.kubectl import KubectlApplier
from presync.model.apply import Method
from presync.model.objects import dig
from presync.pipeline import Request, check
from presync.render.sources import TextSource
from presync.rules.index import RULES
from presync.state.coverage import Coverage
from presync.state.saved import SavedState
from tests.support.differential.cases.writes import MANAGER

#: The rules that speak of the server's answer. The others are about harm.
_ANSWERS = re.compile(
    "immutable-field|invalid-.*|(ownership|allocation)-conflict|admission-denied|pods-refused"
)
FALSE_BLOCK, ERROR, SILENT, FLAGGED = "false block", "error", "silent miss", "flagged miss"
POD_CAUGHT, POD_MISS, FALSE_WARNING = "Pod caught", "Pod miss", "false warning"
_FAULTS = (FALSE_BLOCK, ERROR, SILENT, FLAGGED, POD_MISS, FALSE_WARNING)
_PARTICULARS = (
    (r'^.*?" is (invalid|forbidden): \[?', ""),
    (r"(spec\.jobTemplate\.)?spec\.template\.", ""),
    (r"(?s)(Invalid|Unsupported|Duplicate) value: .*?: (?=[a-zA-Z`'])", r"\1 value: "),
    (r'"[^"]*"', '"…"'),
    (r"\[[^\] ]*\]", "[]"),
    (r"\d+", "0"),
)


class Score:
    def __init__(self, header):
        first, *self._shared = header["snapshot"]
        self._coverage, self._scenes = Coverage.from_object(first), header["scenes"]
        self._config, self._rules = Config(), tuple(filter(_ANSWERS.fullmatch, RULES))
        #: By topic, how often each outcome came about.
        self.topics = defaultdict(Counter)
        #: By outcome, the cases that went wrong, each with what presync said.
        self.faults = defaultdict(list)

    def verdict(self, case):
        objects = [*self._shared, *self._scenes.get(case["scene"], ()), *filter(None, [case["live"]])]
        state = SavedState(objects, self._coverage.catalog, self._coverage.version, coverage=self._coverage)
        method = Method(case["mode"])
        applier = KubectlApplier(method, app="cases", manager=MANAGER if method is Method.SERVER else "")
        namespace = case["manifest"]["metadata"].get("namespace", "cases")
        request = Request(
            "cases", namespace, TextSource(json.dumps(case["manifest"])), applier, rules=self._rules
        )
        return check(request, state, self._config)

    def hear(self, case):
        verdict = self.verdict(case)
        outcome = _outcome(case, verdict)
        self.topics[case["topic"]].update([outcome, "cases", *["refusals"] * (case["complaint"] is not None)])
        if outcome in _FAULTS:
            said = [
                f"{each.rule}: {each.field}: {each.message} {' '.join(each.notes)}"
                for each in verdict.findings
            ]
            said += [verdict.error.message] if verdict.error else []
            said += [f"unchecked: {each.reason}" for each in verdict.unchecked]
            self.faults[outcome].append(case | {"presync": " | ".join(said)})

    @property
    def total(self):
        return sum(self.topics.values(), Counter())

    def details(self, examples=1):
        """The faults, grouped by the message of whoever refused."""
        for outcome in _FAULTS:
            groups = defaultdict(list)
            for case in self.faults[outcome]:
                groups[_gist(_message(case, outcome))].append(case)
            for gist, cases in sorted(groups.items(), key=lambda group: -len(group[1])):
                yield f"{outcome} x{len(cases)}: {gist}"
                for case in cases[:examples]:
                    write = (
                        f"{case['manifest']['kind']} {case['mode']} {'update' if case['live'] else 'create'}"
                    )
                    yield f"    #{case['id']} {write}, {case['change']}"
                    yield f"        {_message(case, outcome)[:300]!r}"

    def __str__(self):
        return "\n".join(_summary(*each) for each in [*sorted(self.topics.items()), ("all", self.total)])


def _outcome(case, verdict):
    # A warning that a forced apply takes a field over says nothing about the answer.
    found = {(each.rule, each.severity.value) for each in verdict.findings} - {("ownership-conflict", "warn")}
    severities = {severity for _, severity in found}
    if case["complaint"] is not None and "block" in severities:
        return "caught"
    if verdict.error:
        return ERROR
    if case["complaint"] is not None:
        return FLAGGED if "warn" in severities or verdict.unchecked else SILENT
    if case["pod_complaint"] is None:
        return FALSE_BLOCK if "block" in severities else FALSE_WARNING if "warn" in severities else "passed"
    if severities & {"block", "warn"}:
        return POD_CAUGHT
    return "passed" if case.get("keeps_template") or _makes_no_pods(case["manifest"]) else POD_MISS


def _makes_no_pods(workload):
    spec = dig(workload, "spec", "jobTemplate", "spec") or workload["spec"]
    is_held = workload["spec"].get("suspend") or spec.get("suspend") or spec.get("paused")
    return is_held or any(spec.get(name) == 0 for name in ("replicas", "parallelism", "completions"))


def _message(case, outcome):
    is_ours = outcome in (FALSE_BLOCK, FALSE_WARNING, ERROR)
    return case["presync"] if is_ours else case["complaint"] or case["pod_complaint"]


def _gist(message):
    for pattern, replacement in _PARTICULARS:
        message = re.sub(pattern, replacement, message)
    return message.replace("\n", " ")[:130]


def _summary(topic, counts):
    misses = counts[SILENT] + counts[FLAGGED]
    return (
        f"{topic}: {counts['cases']} cases, {counts['refusals']} refusals, "
        f"{counts[FALSE_BLOCK]} false blocks, {misses} misses ({misses / max(counts['refusals'], 1):.2%}; "
        f"{counts[SILENT]} silent, {counts[FLAGGED]} unchecked or warned), "
        f"{counts[ERROR]} errors, {counts[FALSE_WARNING]} false warnings; "
        f"{counts[POD_MISS]} of {counts[POD_MISS] + counts[POD_CAUGHT]} refused Pods missed"
    )
