"""Which template constructs write to `.Values`. Helm judges, through the probe, and the scan must agree.

Each construct has a file and a branch of the values to itself, so one render serves them all.
"""

import json
import re

import pytest

from presync.render.helm import HelmSource
from tests.support.charts import chart, config_map_text, target

BRANCH = {
    "a": {"k": "old", "empty": "", "off": False, "n": {"k": "old"}},
    "b": {"new": 1, "empty": "x", "off": True, "n": {"new": 1}},
    "flat": {"new": 1},
    "none": {},
    "list": [{"k": "old"}],
    "words": ["b", "a", "a"],
}
SET = '"k" "new"'

#: `V` is the construct's own branch of `.Values`, and `;` parts two actions. Beside each, what it changes.
WRITES = {
    "set": (f"set V.a {SET}", "a.k"),
    "unset": ('unset V.a "k"', "a.k"),
    "set_returns_its_map": (f'set (set V.a "k" "old") {SET}', "a.k"),
    "merge": ("merge V.a V.b", "a.empty a.n.new a.new a.off"),
    "mustMerge": ("mustMerge V.a V.flat", "a.new"),
    "mergeOverwrite": (f"mergeOverwrite V.a (dict {SET})", "a.k"),
    "mustMergeOverwrite": (f"mustMergeOverwrite V.a (dict {SET})", "a.k"),
    "piped_source": ("V.flat | merge V.a", "a.new"),
    "below_a_shallow_copy": (f"set (merge (dict) V.a).n {SET}", "a.n.k"),
    "two_sources": ("merge (dict) V.a V.b", "a.n.new"),
    "two_sources_overwrite": ("mergeOverwrite (dict) V.a V.b", "a.n.new"),
    "two_sources_into_a_copy": ("merge (deepCopy V.flat) V.a V.b", "a.n.new"),
    "source_merged_into_a_copy": (f"set (merge (deepCopy V.flat) V.a).n {SET}", "a.n.k"),
    "variable": (f"$v := V.a; set $v {SET}", "a.k"),
    "with": (f"with V.a; set . {SET}; end", "a.k"),
    "else_with": (f"with V.none; else with V.a; set . {SET}; end", "a.k"),
    "with_and_no_space": (f"withV.a; set . {SET}; end", "a.k"),
    "range": (f"range V.list; set . {SET}; end", "list.0.k"),
    "range_variable": (f"range $i, $v := V.list; set $v {SET}; end", "list.0.k"),
    "root": (f"set $V.a {SET}", "a.k"),
    "AsMap": (f"set .Values.AsMap.AsMap_.a {SET}", "a.k"),
    "index": (f'set (index V "list" 0) {SET}', "list.0.k"),
    "get": (f'set (get V "a") {SET}', "a.k"),
    "dig": (f'set (dig "a" "n" (dict) V) {SET}', "a.n.k"),
    "default": (f"set (V.a | default dict) {SET}", "a.k"),
    "coalesce": (f"set (coalesce V.none V.a) {SET}", "a.k"),
    "ternary": (f"set (ternary V.a (dict) true) {SET}", "a.k"),
    "required": (f'set (required "no a" V.a) {SET}', "a.k"),
    "or": (f"set (or V.none V.a) {SET}", "a.k"),
    "first": (f"set (first V.list) {SET}", "list.0.k"),
    "pick": (f'set (pick V.a "n").n {SET}', "a.n.k"),
    "omit": (f'set (omit V.a "k").n {SET}', "a.n.k"),
    "pluck": (f'set (first (pluck "n" V.a)) {SET}', "a.n.k"),
    "values": (f'set (first (values (pick V.a "n"))) {SET}', "a.n.k"),
    "append": (f"set (first (append V.list 1)) {SET}", "list.0.k"),
    "concat": (f"set (first (concat V.list (list))) {SET}", "list.0.k"),
    "dict": (f'set (dict "v" V.a).v {SET}', "a.k"),
    "tpl_literal": (f"tpl `{{{{ $_ := set V.a {SET} }}}}` .", "a.k"),
}
#: These write within a named template: its body, and the argument that it is given.
INCLUDED_WRITES = {
    "include_dot": (f"set . {SET}", "V.a"),
    "include_member": (f"set .v {SET}", '(dict "v" V.a)'),
    "include_context": (f"set .ctxV.a {SET}", '(dict "ctx" $)'),
    "include_merged_context": (f"set V.a {SET}", '(merge (dict "x" 1) .)'),
    "include_list": (f"set (index . 1) {SET}", "(list 0 V.a)"),
}
SAFE = {
    "piped_into_a_fresh_map": "V.a | merge (dict)",
    "top_of_a_shallow_copy": f"set (merge (dict) V.a) {SET}",
    "two_flat_sources": "merge (dict) V.a V.flat",
    "reassigned": f"$v := V.a; $v = dict; set $v {SET}",
    "shadowed": f"$v := dict; if 1; $v := V.a; end; set $v {SET}",
    "top_of_pick": f'set (pick V.a "n") {SET}',
    "top_of_omit": f'set (omit V.a "n") {SET}',
    "replaced_member": f'set (set (omit V.a "k") "n" (dict)).n {SET}',
    "top_of_an_argument": 'define "safe"; set . "k" 1; end; include "safe" (dict "v" V.a)',
    "tpl_with_a_copy": f"tpl `{{{{ $_ := set V.a {SET} }}}}` (deepCopy .)",
    "root_context": f"set $ {SET}",
    "deepCopy": f"set (deepCopy V.a).n {SET}",
    "mustDeepCopy": f"set (mustDeepCopy V.a).n {SET}",
    "through_yaml": f"set (toYaml V.a | fromYaml).n {SET}",
    "through_json": f"set (toJson V.a | fromJson).n {SET}",
    "lists": "list (append V.words 1) (prepend V.words 1) (sortAlpha V.words) (reverse V.words)"
    ' (uniq V.words) (without V.words "a")',
    "comment": f"/* {{{{ set V.a {SET} }}}} */",
    "string": '"{{ set V.a }}"',
    "field_named_set": "V.a.set",
}
#: These write nothing with these values, and would with others.
LATENT = {
    "skipped_branch": f"if V.none; set V.a {SET}; end",
    "empty_default": f"set (V.none | default dict) {SET}",
    "assigned_in_a_branch": f"$v := dict; if V.none; $v = V.a; end; set $v {SET}",
}


def branch(name):
    return f"{name}_"


def template(name, actions):
    """The actions on line 2, with their output dropped."""
    spelled = re.sub(r"V(?=[. )])", f".Values.{branch(name)}", actions)
    silent = re.compile(r"/\*|\$|(if|else|end|with|range|define)\b")
    return "\n" + "".join(
        f"{{{{{'' if silent.match(action) else '$_ := '}{action}}}}}" for action in spelled.split("; ")
    )


@pytest.fixture(scope="module", params=[3, 4], ids=["helm3", "helm4"])
def mutations(request, tmp_path_factory):
    actions = {name: action for name, (action, _) in WRITES.items()} | SAFE | LATENT
    files = {}
    for name, (body, argument) in INCLUDED_WRITES.items():
        actions[name] = f'include "{name}" {argument}'
        files[f"templates/_{name}.tpl"] = f'{{{{ define "{name}" }}}}{template(name, body)}{{{{ end }}}}'
    files |= {f"templates/{name}.yaml": template(name, action) for name, action in actions.items()}
    files["templates/main.yaml"] = config_map_text("main")
    files["values.yaml"] = json.dumps({branch(name): BRANCH for name in actions})
    render = HelmSource(chart(tmp_path_factory.mktemp("chart"), files)).render(target(request.param))
    assert render.inspection.gaps == ()
    return {mutation.location: mutation for mutation in render.inspection.mutations}


def changed(mutation, name):
    assert {path[0] for path in mutation.changed} == {branch(name)}
    return " ".join(sorted(".".join(map(str, path[1:])) for path in mutation.changed))


@pytest.mark.parametrize("name", WRITES)
def test_a_write_is_traced_to_its_line_and_proven(mutations, name):
    assert changed(mutations[f"templates/{name}.yaml:2"], name) == WRITES[name][1]


@pytest.mark.parametrize("name", INCLUDED_WRITES)
def test_a_write_is_followed_into_a_named_template(mutations, name):
    assert changed(mutations[f"templates/_{name}.tpl:2"], name) == "a.k"


@pytest.mark.parametrize("name", SAFE)
def test_a_safe_construct_raises_nothing(mutations, name):
    assert f"templates/{name}.yaml:2" not in mutations
    assert not [path for each in mutations.values() for path in each.changed if path[0] == branch(name)]


@pytest.mark.parametrize("name", LATENT)
def test_a_write_that_these_values_skip_is_still_found(mutations, name):
    assert mutations[f"templates/{name}.yaml:2"].changed == ()


def test_the_probe_sees_nothing_that_the_scan_missed(mutations):
    assert all(mutation.function for mutation in mutations.values())
