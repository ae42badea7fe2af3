"""Secret values of every sort, planted wherever a verdict quotes, reach no output, page, log or store."""

import base64
import json
import random
import string
from dataclasses import dataclass, replace
from urllib.parse import quote_plus

import pytest

from presync import ApplyOptions, Config
from presync.model.findings import Finding, Severity
from presync.model.masking.verdicts import masked_verdict
from presync.model.objects import with_metadata
from presync.model.paths import replaced
from presync.model.verdict import Verdict
from tests.support.checks import as_text, offline, run_cli
from tests.support.objects import (
    config_map,
    crd,
    deployment,
    job,
    manifest,
    secret,
    service,
    with_spec,
    workload,
)
from tests.support.service import pack, serve
from tests.web.samples import chart

SEEDS = range(4)
MAIN = ("spec", "template", "spec", "containers", 0)


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def drawn(chance, alphabet, length):
    return "".join(chance.choices(alphabet, k=length))


SORTS = {
    "text": lambda chance: "Z" + drawn(chance, string.ascii_letters + string.digits, chance.randint(11, 40)),
    "hex": lambda chance: "a7f" + drawn(chance, "0123456789abcdef", 29),
    "digits": lambda chance: str(chance.randint(10**8, 10**14)),
    "base64": lambda chance: base64.b64encode(
        b"\xfb\xff" + chance.randbytes(chance.randint(10, 30))
    ).decode(),
    "signs": lambda chance: (
        "Q" + drawn(chance, string.ascii_letters, 10) + " &/'\"\\<\u00e9" + drawn(chance, "xyz", 6)
    ),
}
#: How a manifest holds the value.
FORMS = {
    "alone": lambda value: value,
    "in a flag": lambda value: f"--password={value}",
    "in a URL": lambda value: f"postgres://shop:{quote_plus(value)}@db/shop",
    "encoded": encoded,
    "in a header": lambda value: "Basic " + encoded(f"shop:{value}"),
    "in JSON": lambda value: json.dumps({"password": value}),
    "unquoted": lambda value: int(value) if value.isdecimal() else value,
}


def with_container(obj, **fields):
    for name, value in fields.items():
        obj = replaced(obj, (*MAIN, name), value)
    return obj


def widget(value):
    return manifest("planted.test/v1", "Widget", "one", spec={"key": str(value)})


KEY = {
    "type": "string",
    "x-kubernetes-validations": [
        {"rule": "self == oldSelf", "messageExpression": "'it was ' + oldSelf + ' and is ' + self"}
    ],
}
WIDGETS = crd("planted.test", properties={"key": KEY | {"maxLength": 200}})
PROBED = with_container(deployment(), livenessProbe={"tcpSocket": {"port": 80}})

#: Each is a live and a rendered object, given the old and the new value. The verdict quotes the place.
PLACES = {
    "a Job's argument": lambda old, new: [
        job(container={"args": ["login", each]}) for each in (str(old), new)
    ],
    "a longer list": lambda old, new: [job(container={"args": each}) for each in ([str(old)], ["-v", new])],
    "a moved argument": lambda old, new: [
        job(container={"args": each}) for each in ([str(old), "-v"], ["-v", new])
    ],
    "a variable": lambda old, new: [
        job(container={"env": [{"name": "KEY", "value": each}]}) for each in (str(old), new)
    ],
    "an annotation": lambda old, new: [
        replaced(job(), ("spec", "template", "metadata"), {"annotations": {"key": each}})
        for each in (str(old), new)
    ],
    "an immutable ConfigMap": lambda old, new: [
        config_map(immutable=True, data={"app.ini": f"[db]\nkey={each}\n"}) for each in (old, new)
    ],
    "a CEL message": lambda old, new: [widget(old), widget(new)],
    "a remedy's patch": lambda old, new: [
        PROBED,
        with_container(deployment(), livenessProbe={"exec": {"command": ["login", "-p", str(new)]}}),
    ],
    "an invalid value": lambda old, new: [None, with_container(deployment(), imagePullPolicy=new)],
    "an invalid label": lambda old, new: [None, with_metadata(config_map(), labels={"key": f"{new}!"})],
    "an invalid key": lambda old, new: [None, config_map(data={f"{new}!": "x"})],
    "an invalid name": lambda old, new: [None, config_map(f"{new}!")],
    "an unknown field": lambda old, new: [None, with_spec(service("web", {"app": "web"}), **{str(new): 1})],
}


@dataclass
class Case:
    name: str
    old: str
    new: str
    live: list
    desired: list


def cases(seed):
    """Each place once, with a sort, a form and a readable side of the rotation drawn by `seed`."""
    chance = random.Random(seed)
    for number, (place, build) in enumerate(PLACES.items()):
        sort, form = chance.choice(list(SORTS)), chance.choice(list(FORMS))
        old, new = SORTS[sort](chance), SORTS[sort](chance)
        before, after = build(FORMS[form](old), FORMS[form](new))
        stored = chance.choice(
            [secret(new), manifest("v1", "Secret", "login", data={"password": encoded(new)})]
        )
        # Half the time presync sees no old Secret, as when it may not read Secrets.
        live = [before] * bool(before) + [secret(old)] * ((seed + number) % 2)
        yield Case(f"{place}, {sort}, {form}", old, new, live, [after, stored])


def assert_hidden(case, **outputs):
    for value in (case.old, case.new):
        # Any eight characters in a row would do to tell it, however the rest is escaped.
        telling = {text[at : at + 8] for text in (value, encoded(value)) for at in range(len(text) - 7)}
        telling |= {encoded(f"shop:{value}")[8:16]}
        for where, output in outputs.items():
            text = output.decode(errors="replace") if isinstance(output, bytes) else output
            assert not [piece for piece in telling if piece in text], (case.name, where, text[:3000])


@pytest.mark.parametrize("seed", range(len(SEEDS), 60))
def test_no_verdict_holds_one(seed):
    for case in cases(seed):
        verdict = offline(case.desired, [WIDGETS, *case.live], applier=applier())

        assert verdict.decision == "block", case.name
        assert_hidden(case, verdict=repr(verdict) + json.dumps(verdict.to_json(), ensure_ascii=False))


def applier():
    return ApplyOptions(apply_mode="server", field_manager="engine").applier("shop", "prod", Config().render)


@pytest.fixture(scope="module")
def served(quiet_plane):
    quiet_plane.apply([WIDGETS])
    quiet_plane.kubectl("wait", "crd", "--all", "--for=condition=Established")
    with serve(kubeconfig=quiet_plane.reader_kubeconfig) as started:
        yield started


def kept_by(served):
    files = {path.name: path.read_bytes() for path in (served.directory / "state").iterdir()}
    return files | {
        "log": served.output,
        "metrics": served.get("/metrics").data,
        "list": served.get("/verdicts").data,
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_no_output_page_log_or_store_holds_one(quiet_plane, served, seed):
    for case in cases(seed):
        namespace = quiet_plane.new_namespace()
        if case.live:
            quiet_plane.apply(case.live, "-n", namespace)
        verdict = served.check(case.desired, namespace, applyMode="server", fieldManager="engine")
        flags = (
            f"--kubeconfig={quiet_plane.kubeconfig}",
            "-n",
            namespace,
            "--apply-mode=server",
            "--field-manager=engine",
        )
        printed = {
            form: run_cli(
                "check", "-", *flags, "--confirm", "--diff", "-o", form, stdin=as_text(case.desired)
            ).output
            for form in ("text", "json", "markdown", "sarif")
        }

        assert verdict["decision"] == "block", case.name
        page = served.get(f"/verdicts/{verdict['id']}").data
        assert_hidden(case, answer=json.dumps(verdict), page=page, **printed, **kept_by(served))


@pytest.mark.parametrize(
    "function", ["print", "urlquery", "b64enc", "quote", "toJson", "html", "upper", "squote"]
)
def test_no_error_of_a_template_holds_one(served, function):
    chance = random.Random(function)
    for sort, draw in SORTS.items():
        case = Case(sort, value := draw(chance), value, [], [])
        source = chart(f'{{{{ fail (print "bad: " ({function} .Values.key)) }}}}', json.dumps({"key": value}))

        verdict = served.check(pack(source), "default")

        assert "bad: " in verdict["error"]["message"]
        assert_hidden(case, answer=json.dumps(verdict, ensure_ascii=False), **kept_by(served))


def test_a_remedy_that_would_hold_one_has_no_commands_and_says_why():
    live, desired = PLACES["a remedy's patch"]("", "Zk83hs-kq92")

    (harmless,) = offline([desired], [live], applier=applier()).findings
    (finding,) = offline([desired, secret("Zk83hs-kq92")], [live], applier=applier()).findings

    assert harmless.remedy.commands
    assert (finding.remedy.commands, finding.remedy.after) == ((), ())
    assert "would hold a Secret's value" in finding.remedy.summary


def test_the_new_value_is_hidden_when_only_the_old_secret_is_known():
    case = Case("", "Zold-83hs-kq92", "Znew-55ab-xy10", [], [])
    live, desired = PLACES["a CEL message"](case.old, case.new)

    verdict = offline([desired, secret("++++++++")], [WIDGETS, live, secret(case.old)])

    assert verdict.decision == "block"
    assert_hidden(case, verdict=repr(verdict))


@pytest.mark.parametrize(
    ("value", "number"), [("01234567", 342391), ("4711", 4711), ("12345678e3", 12345678000)]
)
def test_a_value_that_yaml_takes_for_a_number(value, number):
    desired = with_container(deployment(), env=[{"name": "PIN", "value": number}])

    verdict = offline([desired, secret(value)])

    assert [change.new for finding in verdict.findings for change in finding.changes] == ["(hidden)"]


def test_a_user_name_that_is_also_a_label_leaves_the_remedy_whole():
    live, desired = (workload("postgres", {"app": "postgres"} | more) for more in ({}, {"role": "primary"}))

    (finding,) = offline([desired, secret("postgres", key="user")], [live]).findings

    assert ("kubectl", "delete", "deployment/postgres") in [
        command[:3] for command in finding.remedy.commands
    ]


def test_a_field_that_is_added_later_is_masked_too():
    @dataclass(frozen=True, slots=True)
    class LaterFinding(Finding):
        evidence: tuple = ()

    @dataclass(frozen=True, slots=True)
    class LaterVerdict(Verdict):
        later: tuple = ()

    value = "Zk83hs-kq92"
    finding = LaterFinding("a-rule", Severity.WARN, None, "found", evidence=({value: [f"a {value}"]},))

    masked = masked_verdict(LaterVerdict("shop", findings=(finding,), later=({"new": value},)), [value])

    assert masked.later == ({"new": "(hidden)"},)
    assert masked.findings == (replace(finding, evidence=({"(hidden)": ["a (hidden)"]},)),)


@pytest.mark.parametrize(
    "holder",
    [
        "postgres://app:{}@db/shop".format,
        "db:\n  auth: enabled\n  password: '{}'\n".format,
        "DB_PASS={}\nDEBUG=1\n".format,
        lambda value: json.dumps({"auths": {"images.test": {"auth": encoded(f"robot:{value}")}}}),
    ],
    ids=["URL", "YAML", "env", "Docker"],
)
def test_a_password_that_is_a_part_of_a_value(holder):
    case = Case("", "Zold-83hs-kq92", "Znew-55ab-xy10", [], [])
    live, desired = PLACES["a variable"](case.old, case.new)

    verdict = offline([desired, secret(holder(case.new), key="config")], [live])

    assert verdict.decision == "block"
    assert_hidden(case, verdict=repr(verdict))


def test_a_password_that_is_moved_into_a_secret_which_presync_never_sees():
    case = Case("", "Zold-83hs-kq92", "Zarg-55ab-xy10", [], [])
    reference = {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "login", "key": "password"}}}
    live = job(container={"args": [f"--pw={case.new}"], "env": [{"name": "KEY", "value": case.old}]})

    verdict = offline([job(container={"args": ["--pw=$(KEY)"], "env": [reference]})], [live])

    assert verdict.decision == "block"
    assert_hidden(case, verdict=repr(verdict))


@pytest.mark.parametrize("user", ["deploy", "server", "replica", "template"])
def test_a_user_name_that_is_an_everyday_word_changes_nothing(user):
    live, desired = deployment(), deployment(selects={"app": "web", "tier": "front"})

    login = secret(user, key="username")

    assert offline([desired, login], [live, login]).findings == offline([desired], [live]).findings
