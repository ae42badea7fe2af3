"""kubectl is the judge: each text is read by both, and they must agree on the objects or on the refusal."""

import json
import subprocess

import pytest

from presync.errors import LimitError, RenderError
from presync.manifests.documents import load_documents
from tests.support.charts import settings
from tests.support.programs import program

HEAD = "apiVersion: example.com/v1\nkind: Thing\nmetadata:\n  name: a\n"
ITEM = '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}'
JSON_HEAD = '{"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "a"}, '

SCALARS = """yes Yes YES yEs no No NO on On ON off Off OFF true True TRUE tRue false y Y n N ~ null Null NULL
    0755 0x1F 0b11 -0b11 +12 1_000 1.10 0o755 0O755 0X1F 089 1e3 1E3 1e+3 1.0e3 1e-3 -.5 .5 1234e567 1.0 1.
    9223372036854775807 9223372036854775808 18446744073709551616 -9223372036854775809
    1e21 123456789012345678.0
    12:30:45 22:22 1:30.5 2024-01-02 2024-01-02T03:04:05Z 2024-13-45 0x_ = << 0 00 -0 +.5 ._5 .5_5 1__0 _1 0b2
    1.2.3 +x -x . 0x1p2 1e 100m 1Gi""".split()  # noqa: SIM905

ACCEPTED = {
    "scalars in a list": HEAD + "v:\n" + "".join(f"- {scalar}\n" for scalar in SCALARS),
    "scalars in flow style": HEAD + f"v: &v [{', '.join(SCALARS)}]\n",
    "tags": HEAD + "v: [!foo 12, !!str 12, !!int '12', !!float 3, !!bool yes, !!binary aGk=, ! 12]\n",
    "set": HEAD + "v: !!set {a}\n",
    "keys": HEAD
    + "v:\n  8080: a\n  on: b\n  n: c\n  0755: d\n  1.50: e\n  1: f\n  1e6: g\n  1e30: h\n  .inf: i\n",
    "float keys": HEAD
    + "v: {1e-5: a, 3.14159265358979: b, 100.0: c, 123456.0: d, 0.0001: e, 2024-01-02: f}\n",
    "duplicate key": HEAD + "v: {a: 1}\nv: {b: 2}\n",
    "merge list": HEAD + "a: &a {k: 1}\nb: &b {k: 2, j: 2}\nv: {<<: [*a, *b]}\n",
    "key before merge": HEAD + "a: &a {k: 1, j: 1}\nv: {k: 2, <<: *a, j: 2}\n",
    "quoted merge key": HEAD + "v: {'<<': {a: 1}}\n",
    "anchor defined twice": HEAD + "a: &x 1\nb: &x 2\nv: *x\n",
    "alias as a key": HEAD + "a: &x 1\nv: {*x : 2}\n",
    "tabs": HEAD + "a:\tb\nc: d\t\ne: f\tg\n",
    "slash": HEAD + 'a: x\\/y\nb: "x\\\\/y"\n',
    "escaped apostrophe": HEAD + r"""v: ["it\'s", "a\\'b", "a\\\'b", 'c:\', it\'s, 'a\''b']""" + "\n",
    "escaped apostrophe in block style": HEAD + "a: \"it\\'s\"\nb: it\\'s\nc: |\n  it\\'s\n\"d\\'\": 1\n",
    "colon at the end of a flow scalar": HEAD + 'v: [a:, [b:], {c:}, {d:, e: 1}, {"f":}, "g:,"]\nw: h:, i\n',
    "question marks": HEAD + "a: /health?full=1\nb: ['a?', \"b?\", ? c]\nc:\n- [d]\n- e?\n",
    "block scalar with no final newline": HEAD + "v: |\n  text",
    "block scalars": HEAD + "a: |\n  x\n\n   y\n  # z\n\nb: |-\n  x\nc: >\n  x\n  y\nd: |+\n  x\n\n",
    "empty documents": f"---\n---\n# comment\n--- # comment\nnull\n---\n{HEAD}---\n",
    "text after the end marker": HEAD + "...\nv: dropped\n",
    "BOM": "\ufeff" + HEAD,
    "BOM in a later document": f"{HEAD}---\n\ufeff{HEAD}",
    "CRLF": (f"{HEAD}v: |\n  a\n  b\n---\n{HEAD}").replace("\n", "\r\n"),
    "UTF-16": (HEAD + "v: é\n").encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + HEAD + "v: é\n").encode("utf-16-be"),
    "invalid UTF-8": HEAD.encode() + b"v: caf\xe9 au lait\n",
    "List": f"apiVersion: v1\nkind: List\nitems: [{ITEM}, {ITEM}]\n",
    "typed list": "apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: a}\n",
    "any kind with items": f"{HEAD}items: []\n---\n{HEAD}",
    "null items": f"apiVersion: v1\nkind: List\nitems:\n---\n{HEAD}",
    "JSON with tabs": JSON_HEAD + '\n\t"v": [1e3, 1.0, 1.5, "\\ud83d\\ude00", "\\ud83d", "a\\/b", 1e25]}',
    "concatenated JSON": f"{ITEM}{ITEM}\n{ITEM}",
    "JSON documents": f"{ITEM}\n---\n{ITEM}\n",
    "flow style that is not JSON": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n",
}

#: Each text, and the line to blame.
REFUSED = {
    "infinity": (HEAD + "v: .inf\n", 5),
    "NaN": (HEAD + "v: .nan\n", 5),
    "tab indentation": (HEAD + "v:\n\ta: 1\n", 6),
    "control character": (HEAD + "v: a\x07\n", 5),
    "UTF-16 with no BOM": (HEAD.encode("utf-16-le"), 1),
    "sequence key": (HEAD + "v: {[a]: 1}\n", 5),
    "unrendered template": (HEAD + "v: {{ .Values.v }}\n", 5),
    "null key": (HEAD + "v: {~: 1}\n", 5),
    "alias across documents": (f"{HEAD}v: &x 1\n---\n{HEAD}v: *x\n", 11),
    "anchor within itself": (HEAD + "v: &x [*x]\n", 5),
    "merge of a scalar": (HEAD + "v: {<<: 1}\n", 5),
    "wrong tag": (HEAD + "v: !!int abc\n", 5),
    "question mark in a flow sequence": (HEAD + "args: [curl, /health?full=1]\n", 5),
    "question mark in a flow mapping": (HEAD + "v: {a: [b],\n  c: why?}\n", 6),
    "question mark in a flow key": (HEAD + "v: {a?b: c}\n", 5),
    "escaped slash": (HEAD + 'v: "a\\/b"\n', 5),
    "unclosed quote": (HEAD + 'v: "a\nw: b\n', 5),
    "bad indentation": (HEAD + "v:\n    a: 1\n  b: 2\n", 7),
    "empty mapping": (f"{HEAD}---\n{{}}\n", 6),
    "scalar document": (f"{HEAD}---\ntext\n", 6),
    "sequence document": (f"{HEAD}---\n- a\n", 6),
    "no kind": ("# comment\napiVersion: v1\nmetadata: {name: a}\n", 2),
    "content after the separator": (f"{HEAD}--- {ITEM}\n", 5),
    "text joined to the separator": (f"{HEAD}---text\n", 5),
    "directive": (f"%YAML 1.1\n---\n{HEAD}", 2),
    "items that are no list": (HEAD + "items: 3\n", 1),
    "nested List": ("apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: List, items: []}]\n", 1),
    "broken third JSON object": (f"{ITEM}\n{ITEM}\n{{", 3),
}


def as_bytes(text):
    return text if isinstance(text, bytes) else text.encode()


def kubectl(text):
    command = [program("kubernetes-1.34", "kubectl"), "label", "--local", "-f", "-", "x=y", "-o", "json"]
    return subprocess.run(command, input=as_bytes(text), capture_output=True, timeout=120)


def printed_objects(output):
    objects = json.loads("[" + output.decode().replace("\n}\n{", "\n},{") + "]")
    for obj in objects:
        del obj["metadata"]["labels"]
    return objects


def typed(value):
    """1, 1.0 and True are equal to Python. Go prints a large float with no point."""
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    return repr(float(value) if type(value) is int and not -(2**63) <= value < 2**63 else value)


@pytest.mark.parametrize("text", ACCEPTED.values(), ids=ACCEPTED)
def test_reads_what_kubectl_reads(text):
    judged = kubectl(text)
    assert judged.returncode == 0, judged.stderr
    ours = [manifest.object for manifest in load_documents(as_bytes(text), "a.yaml", settings())]
    assert typed(ours) == typed(printed_objects(judged.stdout))


@pytest.mark.parametrize(("text", "line"), REFUSED.values(), ids=REFUSED)
def test_refuses_what_kubectl_refuses_and_names_the_line(text, line):
    assert kubectl(text).returncode != 0
    with pytest.raises(RenderError) as refusal:
        load_documents(as_bytes(text), "a.yaml", settings())
    assert (refusal.value.file, refusal.value.line) == ("a.yaml", line)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{HEAD}---\n{HEAD}".replace("\n", "\r"), "bare CR"),
        (HEAD.replace("  name", "\tname"), "a tab"),
        (HEAD.replace("apiVersion: ", "apiVersion:\xa0"), "no-break space"),
        (f"```yaml\n{HEAD}```\n", "code fence"),
    ],
)
def test_a_cause_that_an_editor_hides_is_named(text, cause):
    with pytest.raises(RenderError, match=cause):
        load_documents(text, "a.yaml", settings())


def test_an_object_is_located_at_its_first_key():
    manifests = load_documents(f"# one\n\n{HEAD}---\n# two\n{HEAD}".encode(), "a.yaml", settings())
    assert [manifest.location for manifest in manifests] == ["a.yaml:3", "a.yaml:9"]


def test_no_two_places_share_a_value():
    text = f"{HEAD}a: &a {{k: []}}\nb: *a\n---\n{HEAD}c: [1]\n---\n{HEAD}c: [1]\n"
    first, second, third = (each.object for each in load_documents(text, "a.yaml", settings()))
    assert first["a"]["k"] is not first["b"]["k"]
    assert second["c"] is not third["c"]


@pytest.mark.parametrize("value", ["*hunter2", "!!int hunter2", '"hunter2', "hunter2: x", "!!binary hunter2"])
def test_an_error_never_quotes_the_text(value):
    with pytest.raises(RenderError) as refusal:
        load_documents(f"{HEAD}password: {value}\n", "a.yaml", settings())
    assert "hunter2" not in str(refusal.value)


def laughs(seed):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    return HEAD + "\n".join([f"a0: &a0 {seed}", *levels])


PAST_A_LIMIT = {
    "aliases": (laughs("x"), "maxAliasValues"),
    "aliases of a long string": (f"{HEAD}a: &a {'x' * 1_000_000}\nb: [{'*a,' * 1000}]", "maxAliasValues"),
    "flow nesting": (HEAD + "v: " + "[" * 100_000, "maxDepth"),
    "block nesting": (HEAD + "".join(f"{' ' * n}v:\n" for n in range(200)), "maxDepth"),
    "nesting through aliases": (f"{HEAD}a: &a {'[' * 99}{']' * 99}\nb: {'[' * 99}*a{']' * 99}", "maxDepth"),
    "JSON nesting": (JSON_HEAD + '"v": ' + "[" * 200 + "]" * 200 + "}", "maxDepth"),
    "endless JSON nesting": (JSON_HEAD + '"v": ' + "[" * 5000, "maxDepth"),
    "values": (HEAD + "v:\n" + "- a\n" * 20_000, "maxValues"),
    "JSON values": (JSON_HEAD + '"v": [' + "0," * 20_000 + "0]}", "maxValues"),
    "documents": ("#\n---\n" * 20_000, "maxValues"),
    "bytes": ("#" * 3_000_000, "maxOutputBytes"),
}


@pytest.mark.parametrize(("text", "key"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def test_a_refusal_names_the_limit(text, key):
    with pytest.raises(LimitError, match=f"render.{key}"):
        load_documents(text, "a.yaml", settings(max_values=10_000, max_output_bytes=2_000_000))


def test_a_large_crd_is_read_once_and_a_changed_one_again():
    def read(word):
        fields = "".join(f"  field{n}: {word}\n" for n in range(1000))
        text = f"apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nspec:\n{fields}"
        return load_documents(text, "crd.yaml", settings())[0].object

    assert read("old") is read("old")
    assert read("new")["spec"]["field0"] == "new"
