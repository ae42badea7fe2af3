"""A render's error points at the line that the author must edit."""

import subprocess

import pytest

from presync.errors import RenderError
from presync.render.helm import HelmSource
from presync.render.kustomize import KustomizeSource
from tests.support.charts import chart, chart_file, config_map_text, target, write
from tests.support.programs import helm

both_helms = pytest.mark.parametrize("major", [3, 4])

FIRST = config_map_text("first", a="b") + "---\n"
#: Its line 14 is indented too little.
BROKEN = FIRST + config_map_text("second", a="b") + " c: planted-value\n"


def failure(source, major=4, **fields):
    with pytest.raises(RenderError) as raised:
        source.render(target(major, **fields))
    assert "planted" not in raised.value.message
    return raised.value


def place(error):
    return error.file, error.line


@both_helms
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_broken_line_of_helms_own_starter_chart(tmp_path, major, ending):
    subprocess.run([helm(major), "create", tmp_path / "shop"], check=True, capture_output=True)
    template = tmp_path / "shop/templates/deployment.yaml"
    lines = template.read_text().split("\n")
    (index,) = (index for index, line in enumerate(lines) if "imagePullPolicy:" in line)
    lines[index] = lines[index][1:]
    template.write_bytes(ending.join(lines).encode())

    error = failure(HelmSource(tmp_path / "shop"), major)

    assert place(error) == ("templates/deployment.yaml", index + 1)
    assert error.message.startswith("not valid YAML")


@both_helms
@pytest.mark.parametrize(
    ("template", "line"),
    [
        (BROKEN, 14),
        ("{{/* a\n{{- b }}\n*/}}\n{{- $a := dict\n  1 2\n-}}\n" + BROKEN, 20),
        ("{{- range until 3 }}\n" + FIRST + "{{- end }}\n{{ if false }}\na: b\n{{ end }}\n" + BROKEN, 26),
        (config_map_text("a", a="b") + '  {{- toYaml (dict "c" "d" "e" "f") | nindent 1 }}\n  g: h\n', 7),
        (config_map_text("a", a="b") + '  {{ include "two" . }}\n  g: h\n', 7),
        (FIRST + "{{- if true }}\napiVersion: v1\n{{- end }}\n", 9),
        ("apiVersion: v1\n---\n" + BROKEN, 16),
    ],
    ids=["second document", "long actions", "loop", "nindent", "include", "no kind", "two faults"],
)
def test_the_line_that_printed_the_fault(tmp_path, major, template, line):
    files = {"templates/bad.yaml": template, "templates/_a.tpl": '{{ define "two" }}c: d\n e: f{{ end }}'}

    assert place(failure(HelmSource(chart(tmp_path, files)), major)) == ("templates/bad.yaml", line)


@both_helms
@pytest.mark.parametrize(
    ("file", "text", "line"),
    [
        ("charts/db/templates/a.yaml", BROKEN, 14),
        ("crds/a.yaml", BROKEN, 14),
        ("values.yaml", "a:\n  b: c\n\n\n d: planted-value\n", 5),
        ("charts/db/values.yaml", "a:\n  b: c\n\n\n d: planted-value\n", 5),
    ],
    ids=["subchart", "crds", "values", "subchart's values"],
)
def test_other_files_of_a_chart(tmp_path, major, file, text, line):
    files = {"charts/db/Chart.yaml": chart_file("db"), "templates/a.yaml": FIRST, file: text}

    assert place(failure(HelmSource(chart(tmp_path, files)), major)) == (file, line)


def test_a_line_that_cannot_be_traced_is_called_a_rendered_one(tmp_path):
    # The marks change what the definition gives, and with it the output.
    template = '{{ define "a" }}\nb{{ end }}{{ if eq (include "a" . | trim) "b" }}\n' + BROKEN + "{{ end }}"

    error = failure(HelmSource(chart(tmp_path, {"templates/bad.yaml": template})))

    assert place(error) == ("templates/bad.yaml", None)
    assert "of the rendered document" in error.message


def test_invalid_output_of_an_upgrade_is_not_taken_for_a_refusal_over_lookup(tmp_path):
    template = (
        '{{ $_ := lookup "v1" "Secret" "a" "b" }}' + FIRST + "{{ if .Release.IsUpgrade }}a: b: c{{ end }}"
    )

    error = failure(HelmSource(chart(tmp_path, {"templates/a.yaml": template})), upgrade=True)

    assert place(error) == ("templates/a.yaml", 8)


@pytest.mark.parametrize("directory", ["app", "base"])
@pytest.mark.parametrize(
    ("kustomization", "text", "expected"),
    [
        ("resources: [a.yaml]", BROKEN, ("a.yaml", 14)),
        ("resources: [good.yaml]\npatches:\n- path: a.yaml", BROKEN, ("a.yaml", 14)),
        ("resources: [good.yaml]\npatchesStrategicMerge: [a.yaml]", BROKEN, ("a.yaml", 14)),
        ("resources: [a.yaml]", FIRST + config_map_text("b", a="*none"), ("a.yaml", 13)),
        ("resources: [a.yaml]", FIRST + "apiVersion: v1\nkind: ConfigMap\n", ("a.yaml", 8)),
        ("resources: [a.yaml]", FIRST + "apiVersion: v1\nmetadata: {name: b}\n", ("a.yaml", 8)),
        ("resources: [good.yaml, a.yaml]", FIRST, ("a.yaml", None)),
        ("resources:\n- good.yaml\n- ./gone/b.yaml # old\n", "", ("kustomization.yaml", 3)),
        ("resources:\n- good.yaml\npatches:\n- path: 'gone.yaml'\n", "", ("kustomization.yaml", 4)),
        ("resources:\n- good.yaml\nnamespac: prod\n", "", ("kustomization.yaml", 3)),
    ],
    ids=["resource", "patch", "merge", "alias", "no name", "no kind", "twice", "gone", "gone patch", "field"],
)
def test_a_fault_in_a_kustomization(tmp_path, directory, kustomization, text, expected):
    files = {"app/kustomization.yaml": "resources: [a.yaml, ../base]", "app/a.yaml": config_map_text("own")}
    own = {"kustomization.yaml": kustomization, "a.yaml": text, "good.yaml": FIRST}
    write(tmp_path, files | {f"{directory}/{name}": content for name, content in own.items()})

    error = failure(KustomizeSource(tmp_path / "app", tmp_path))

    assert place(error) == (("../base/" if directory == "base" else "") + expected[0], expected[1])
    assert "line" not in error.message


def test_a_file_that_may_not_be_loaded_is_the_fault_of_its_entry(tmp_path):
    write(tmp_path, {"app/kustomization.yaml": "resources:\n- ../a.yaml\n", "a.yaml": FIRST})

    assert place(failure(KustomizeSource(tmp_path / "app", tmp_path))) == ("kustomization.yaml", 2)


def test_an_edited_kustomization_has_no_lines(tmp_path):
    write(tmp_path, {"kustomization.yaml": "resources:\n- gone.yaml\n"})

    error = failure(KustomizeSource(tmp_path, tmp_path, edits=(("set", "namespace", "prod"),)))

    assert place(error) == ("kustomization.yaml", None)
