"""The evaluator of Go templates: its agreement with Helm, its errors and its limits."""

import re

import pytest

from postrender.core.errors import InputError, LimitError
from postrender.core.origin import Origin
from postrender.gotemplate.budget import TemplateBudget
from postrender.gotemplate.dialects import HELM_DIALECT, RESOURCE_SET_DIALECT
from postrender.gotemplate.template import GoTemplate
from scripts import compare_templates
from scripts.template_generator import TemplateGenerator
from tests.support import ROOT, require_programs

SECRET = "hunter2-secret"
EDGE_CASES = [
    '{{ block "edge" .zones }}{{ len . }}{{ end }}{{ template "edge" "abc" }}',
    "{{ $a := 1 }}{{ range $a = .zones }}{{ end }}{{ $a }}",
    "{{ $a := 1 }}{{ if true }}{{ $a := 2 }}{{ end }}{{ $a }}",
    "{{ range 2 }}a{{ range $.none }}{{ else }}{{ break }}{{ end }}b{{ end }}",
    "{{ range 2 }}a{{ range $.none }}{{ else }}{{ continue }}{{ end }}b{{ end }}",
    '{{ or .text (fail "evaluated") }}{{ and .blank .absent.key }}',
    '{{-3}} {{- 3}} {{ "}}" }} {{ 0x1p-2 }} {{ indent 2.0 "a" }} {{ \'\\n\' }}',
    "{{ $m := dict }}{{ $_ := set $m `a` ($x := 2) }}{{ $m }}{{ $x }}",
    "{{ .nothing }}|{{ .large }}|{{ .mixed }}|{{ .labels | toYaml }}|{{ toYaml .texts }}",
]


def render_template(source, dialect=HELM_DIALECT, **values):
    return GoTemplate(source, Origin("a.yaml"), dialect, TemplateBudget()).render(values)


def test_generated_templates_match_helm():
    require_programs("helm")
    sources = [TemplateGenerator(seed).generate_template() for seed in range(300)]
    differences, compared_count = compare_templates.list_differences(sources, max_rejection_count=5)
    assert differences == []
    assert compared_count > 250


def test_edge_cases_match_helm():
    require_programs("helm")
    assert compare_templates.list_differences(EDGE_CASES, len(EDGE_CASES)) == ([], len(EDGE_CASES))


def test_documented_functions_are_those_of_the_dialects():
    table = (ROOT / "docs" / "templates.md").read_text().partition("| Group |")[2].partition("\n\n")[0]
    names = {*HELM_DIALECT.functions, *RESOURCE_SET_DIALECT.functions, "include", "tpl"}
    assert set(re.findall(r"`(\w+)`", table)) == {name for name in names if not name.startswith("must")}


def test_multi_line_indent_indents_every_line():
    assert render_template("{{ multiLineIndent 2 .text }}", text="a\nb") == "  a\n  b"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("<< toYaml (list 1) >>", "- 1\n"),
        ('<< first (list) >> << int "010" >> {{ a }}', "<no value> 10 {{ a }}"),
        ('<< slugify " Café & Bar/It\'s_2 " >>', "cafe-and-bar-its_2"),
        ('<< repeat 20 "word " | slugify >>', "-".join(["word"] * 12)),
    ],
)
def test_resource_set_dialect_differs_from_helm(source, expected):
    assert render_template(source, RESOURCE_SET_DIALECT) == expected


def test_resource_set_dialect_refuses_helm_function():
    with pytest.raises(InputError, match="'required' is not supported"):
        render_template('<< required "a" 1 >>', RESOURCE_SET_DIALECT)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ .Password }}", "the key 'Password' is missing; did you mean 'password'"),
        ('{{ .absent | default "a" }}', "the key 'absent' is missing"),
        ("{{ .password.key }}", "cannot read the key 'key' of string"),
        ("{{ if false }}{{ randAlpha 3 }}{{ end }}", "the function 'randAlpha' is not supported"),
        ("{{ if true }}\n\n", "the if has no matching end"),
        ("{{ .a\n\n", "the action has no closing"),
        ("{{ end }}", "unexpected end"),
        ("{{ break }}", "unexpected break"),
        ("{{ $a }}", r"undefined variable \$a"),
        ("{{ .a-b }}", "unexpected '-' after .a"),
        ("{{ indent .password 1 }}", "wrong type for argument 1 of indent: expected int, got string"),
        ("{{ upper }}", "wrong number of arguments for upper"),
        ("{{ range .password }}{{ end }}", "range cannot iterate over string"),
        ("{{ eq .password 1 }}", "eq: cannot compare string with int"),
        ("{{ b64dec .password }}", "b64dec: the text is not valid base64"),
        ("{{ fromJson .password }}", "fromJson: the text is not valid JSON"),
        ('{{ fromYaml (print "*" .password) }}', "fromYaml: the text is not valid YAML"),
        ('{{ regexMatch (print "(" .password) "" }}', "regexMatch: the regular expression is invalid"),
        ('{{ tpl (print "{{ " .password " }}") . }}', "tpl: line 1 of the text"),
        ("{{ include .password . }}", "no `define`"),
        ('{{ fail (print "bad " .password) }}', "the template called fail"),
        ('{{ required "set the region" "" }}', "set the region"),
    ],
)
def test_error_names_line_and_no_value(source, expected):
    with pytest.raises(InputError, match=f"^a.yaml:3: {expected}") as caught:
        render_template("{{/* a\n*/}}\n" + source, password=SECRET)
    assert "hunter2" not in str(caught.value)


def test_output_cut_inside_character_is_refused():
    with pytest.raises(InputError, match="not UTF-8"):
        render_template('{{ trunc 1 "é" }}')


LIMIT_CASES = {
    "blocks": ("{{ if 1 }}" * 5000, "100 levels"),
    "parentheses": ("{{" + "(" * 5000, "100 levels"),
    "recursion": ('{{ define "a" }}{{ include "a" . }}{{ end }}{{ template "a" }}', "100 levels"),
    "tpl recursion": ('{{ tpl "{{ tpl . . }}" "{{ tpl . . }}" }}', "100 levels"),
    "cyclic value": ('{{ $a := dict }}{{ set $a "a" $a }}', "100 levels"),
    "range": ("{{ range 99999999999 }}{{ end }}", "1,000,000 iterations"),
    "nested range": ("{{ range 2000 }}{{ range 2000 }}{{ break }}{{ end }}{{ end }}", "1,000,000 iterations"),
    "until": ("{{ until 99999999999 }}", "1,000,000 iterations"),
    "shared lists": ("{{ $a := 1 }}{{ range 60 }}{{ $a = list $a $a }}{{ end }}{{ $a }}", "1,000,000 iterations"),
    "doubled list": ("{{ $a := list 1 }}{{ range 60 }}{{ $a = concat $a $a }}{{ end }}", "128 MiB"),
    "doubled string": ('{{ $a := "a" }}{{ range 60 }}{{ $a = print $a $a }}{{ end }}', "16 MiB"),
    "repeat": ('{{ repeat 99999999999 "a" }}', "16 MiB"),
    "indent": ('{{ repeat 99999 "\\n" | indent 99999 }}', "16 MiB"),
    "join": ('{{ until 99999 | join (repeat 99999 "a") }}', "16 MiB"),
    "printf": ('{{ until 99999 | printf "%999999d" }}', "16 MiB"),
    "regular expression": ('{{ regexMatch "^(a|aa)+$" (print (repeat 99 "a") "b") }}', "limit of 1 s"),
    "output": ("{{ range 99999 }}" + "a" * 999 + "{{ end }}", "16 MiB"),
}


@pytest.mark.parametrize(("source", "expected"), LIMIT_CASES.values(), ids=LIMIT_CASES)
def test_template_past_limit_is_refused(source, expected):
    with pytest.raises(LimitError, match=expected):
        render_template(source)
