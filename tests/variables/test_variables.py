"""Variable substitution: the grammar, the sources of values, and the text that it applies to."""

import base64
import json

import pytest

import postrender
from postrender.core.limits import GrowthBudget
from postrender.manifest.secrets import SecretValues
from postrender.variables.text_substitution import TextSubstitution
from tests.support import (
    create_config_map,
    get_cli_error,
    get_render_error,
    load_objects,
    render_text,
    run_cli,
    write_files,
)

DISABLED = {"kustomize.toolkit.fluxcd.io/substitute": "disabled"}
VALUES = {"V": "a.b/c.d", "E": "", "U": "Éa", "N": "2", "AGAIN": "${V}"}


def render_data(manifests, config, **options):
    return load_objects(render_text(manifests, config, **options))[0]["data"]


def expand_text(text, substitute_all=True):
    data = render_data(create_config_map(k=f"< {text}: "), {"substitute": VALUES}, substitute_all=substitute_all)
    return data["k"][2:-2]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[("$V $(V) $", "$V $(V) $"), ("${V}", "a.b/c.d"), ("${AGAIN}", "${V}"), ("\\${N}", "\\2")],
        *[("a$$b", "a$b"), ("$${V}", "${V}"), ("$$${N}", "$2")],
        *[(f"${{{name}{operator}d}}", "d") for name in "XE" for operator in (":-", ":=", "=")],
        *[("${X:+d}", ""), ("${E:+d}", ""), ("${N:+d}", "d"), ("${N:+-n=${N}}", "-n=2"), ("${X:+-x=${X}}", "")],
        *[("${N:?d}", "2"), ("${N:?${X}}", "2"), ("${N:-${X:?d}}", "2"), ("${X:+${X:?d}}", "")],
        *[("${N:-d}", "2"), ("${X:-}", ""), ("${X:-a${N}b$$'c'}", "a2b$$'c'"), ("${X:-{a}}", "{a}")],
        *[("${#U}", "3"), ("${V^}", "A.b/c.d"), ("${V^^}", "A.B/C.D"), ("${U,}", "éa"), ("${U,,}", "éa")],
        *[("${V:2}", "b/c.d"), ("${V:2:3}", "b/c"), ("${V:${N}}", "b/c.d"), ("${V:9}", ""), ("${V: -2}", "a.b/c.d")],
        *[
            ("${V#*.}", "b/c.d"),
            ("${V##*.}", "d"),
            ("${V#[a-c]?}", "b/c.d"),
            ("${V#z}", "a.b/c.d"),
            ("${V#*}", ".b/c.d"),
        ],
        *[("${V%.*}", "a.b/c"), ("${V%%.*}", "a")],
        *[("${V/./-}", "a-b/c.d"), ("${V//./-}", "a-b/c-d"), ("${V//./}", "ab/cd"), ("${V/\\//${N}}", "a.b2c.d")],
        *[("${V/#a/z}", "z.b/c.d"), ("${V/%d/z}", "a.b/c.z"), ("${V/#a/}", "a.b/c.d"), ("${V/*/z}", "a.b/c.d")],
    ],
)
def test_expansion_valid_expression_returns_expected_value(text, expected):
    assert expand_text(text) == expected


@pytest.mark.parametrize("text", ["${X:?set ${N}}", "${E:?set ${N}}", "${E:-${X:?set ${N}}}", "${N:+${X:?set ${N}}}"])
def test_required_variable_without_value_fails_with_unexpanded_message(text):
    with pytest.raises(postrender.PostrenderError, match=r"the variable [XE] is unset or empty: set \$\{N\}"):
        expand_text(text)


def test_conditions_on_undeclared_variable_in_chart_text_are_preserved():
    assert expand_text("${X:?d} ${X:+d} ${N}", substitute_all=False) == "${X:?d} ${X:+d} 2"


@pytest.mark.parametrize(("text", "expected"), [("${X:+d}", "d"), ("${X:?d}", "d"), ("${N:+d}", "a")])
def test_conditions_in_flux_dialect_give_default(text, expected):
    assert (
        TextSubstitution({"N": "a"}, SecretValues(), GrowthBudget(100, "variables"), lambda name: None).apply(text)
        == expected
    )


INVALID_EXPRESSIONS = [
    *"${} ${a.b} ${!V} ${V[0]} ${{x}} ${@} ${V ${V-d} ${V+d} ${V::2} ${V//a} ${V#a${N}}".split(),
    *("${ V }", "${X}", "${#X}", "${X^^}", "${1}"),
]


@pytest.mark.parametrize("text", INVALID_EXPRESSIONS)
def test_invalid_expression_with_substitute_all_fails(text):
    with pytest.raises(
        postrender.PostrenderError, match=r"ConfigMap a: at /data/k: (cannot parse a variable|the variable)"
    ):
        expand_text(text)


@pytest.mark.parametrize("text", INVALID_EXPRESSIONS)
def test_invalid_expression_in_chart_text_is_preserved(text):
    assert expand_text(text, substitute_all=False) == text.replace("${N}", "2")


def test_expansion_in_chart_text_replaces_only_declared_names():
    assert (
        expand_text("$$ $${N} ${X:-d} ${X:-${N}} ${N:-${X}} ${NN} ${N}", substitute_all=False)
        == "$$ $${N} ${X:-d} ${X:-2} 2 ${NN} 2"
    )


def test_unused_default_with_unset_variable_fails():
    assert "X is not set" in get_render_error(
        create_config_map(k="${V:-${X}}"), {"substitute": VALUES}, substitute_all=True
    )


def test_patch_with_no_substitute_preserves_placeholders():
    config = {"patches": [{"patch": create_config_map(k="${X:-d} $$")}]}
    assert load_objects(render_text(create_config_map(), config, no_substitute=True))[0]["data"] == {"k": "${X:-d} $$"}


@pytest.mark.parametrize(
    ("value", "unquoted"),
    [
        *[("3", 3), ("true", True), ("1.5", 1.5), ('"3"', "3"), ("[a, 1]", ["a", 1]), ("{a: b}", {"a": "b"})],
        *[
            (text, text)
            for text in (
                "",
                "null",
                "a: b",
                "x\nevil: 1",
                "a # b",
                "[a], [b]",
                '"a": "b"',
                "*a",
                "[a",
                "{a: b} # }",
                "|",
                "- a",
            )
        ],
    ],
)
def test_value_with_yaml_syntax_stays_within_field(value, unquoted):
    manifests = 'kind: X\nplain: ${V}\nquoted: "${V}"\nblock: |-\n  ${V}\n'
    assert load_objects(render_text(manifests, {}, variables={"V": value})) == [
        {"kind": "X", "plain": unquoted, "quoted": value, "block": value}
    ]


def test_placeholder_in_key_is_replaced():
    assert render_text("kind: X\n${K}: 1\nz: 2\n", {}, variables={"K": "a: b"}) == 'kind: X\n"a: b": 1\nz: 2\n'


def test_placeholder_in_key_causing_duplicate_fails():
    assert "duplicate keys" in get_render_error("kind: X\n${K}: 1\nz: 2\n", {}, variables={"K": "z"})


def test_placeholders_in_config_fields_and_files_are_replaced(tmp_path):
    files = {
        "kustomization.yaml": """
            substitute: {N: "1.10", NAME: a}
            namePrefix: v${N}-
            resources: [base]
            configMapGenerator: [{name: g, literals: ["k=${N}"], files: [f], options: {disableNameSuffixHash: true}}]
            patches:
            - patch: |
                {apiVersion: v1, kind: ConfigMap, metadata: {name: "${NAME}"}, data: {k: "$${N} ${N}"}}
            """,
        "f": "${N}",
        "base/kustomization.yaml": "{resources: [r.yaml], substitute: {N: base, OWN: own}}",
        "base/r.yaml": create_config_map("b", k="${N} ${OWN}"),
    }
    data_by_name = {
        item["metadata"]["name"]: item["data"]
        for item in load_objects(render_text(create_config_map(), write_files(tmp_path, files)))
    }
    assert data_by_name == {
        "v1.10-a": {"k": "${N} 1.10"},
        "v1.10-b": {"k": "1.10 own"},
        "v1.10-g": {"k": "1.10", "f": "1.10"},
    }


def test_unset_variable_error_has_location_and_closest_match(tmp_path):
    write_files(
        tmp_path,
        {
            "postrender.yaml": "substitute: {REGION: x}\npatches:\n- path: p.yaml\n",
            "p.yaml": create_config_map(k="${REGOIN}"),
        },
    )
    expected = "postrender.yaml:3: patches[0]: p.yaml: at /data/k: the variable REGOIN is not set; did you mean REGION?"
    assert expected in get_cli_error(stdin=create_config_map())


def create_pod(**container):
    return json.dumps({"kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [container]}})


HOST_VARIABLES = {"HOST": "ours", "TAG": "2"}
# Each manifest has a placeholder in a script or a document, at the path beside it.
EMBEDDED_PLACEHOLDERS = [
    (create_config_map(run="set -e\necho ${HOST}"), "/data/run"),
    (create_config_map(board='{"title": "${HOST:-all}"}'), "/data/board"),
    (create_pod(command=["sh", "-c", "echo ${HOST}"]), "/spec/containers/0/command/2"),
    (create_pod(command=["bash", "-euc"], args=["--", "echo ${HOST}"]), "/spec/containers/0/args/1"),
    (create_pod(lifecycle={"preStop": {"exec": {"command": ["sh", "-ce", "echo ${HOST}"]}}}), "/exec/command/2"),
]
EMBEDDED_MANIFESTS = [manifests for manifests, _ in EMBEDDED_PLACEHOLDERS]


@pytest.mark.parametrize(("manifests", "path"), EMBEDDED_PLACEHOLDERS)
def test_embedded_placeholder_without_stream_variables_fails(manifests, path):
    message = get_render_error(manifests, {}, variables=HOST_VARIABLES)
    assert f"{path}\n" in message
    assert "`streamVariables: [HOST]`" in message


@pytest.mark.parametrize("manifests", EMBEDDED_MANIFESTS)
@pytest.mark.parametrize(
    ("config", "options"), [({"streamVariables": ["HOST"]}, {}), ({}, {"stream_variables": ["HOST"]})]
)
def test_embedded_placeholder_in_stream_variables_is_replaced(manifests, config, options):
    assert "ours" in render_text(manifests, config, variables=HOST_VARIABLES, **options)


@pytest.mark.parametrize("manifests", EMBEDDED_MANIFESTS)
@pytest.mark.parametrize(
    ("config", "options"),
    [({"streamVariables": []}, {}), ({"streamVariables": ["TAG"]}, {}), ({}, {"no_substitute": True})],
)
def test_embedded_placeholder_excluded_from_substitution_is_preserved(manifests, config, options):
    assert render_text(manifests, config, variables=HOST_VARIABLES, **options) == manifests


def test_plain_placeholder_without_stream_variables_is_replaced():
    manifests = create_pod(command=["sh", "-c", "echo $${HOST} ${OTHER}", "${HOST}"], args=["--color", "${HOST}"])
    (container,) = load_objects(render_text(manifests, {}, variables={"HOST": "a"}))[0]["spec"]["containers"]
    assert container == {"command": ["sh", "-c", "echo $${HOST} ${OTHER}", "a"], "args": ["--color", "a"]}


def test_embedded_placeholder_in_deleted_or_disabled_object_is_accepted():
    manifests = "---\n".join(create_config_map(name, k="a\n${N}") for name in "ab")
    patches = [
        {"target": {"name": "a"}, "patch": {"metadata": {"annotations": DISABLED}}},
        {"target": {"name": "b"}, "patch": {"$patch": "delete"}},
    ]
    assert load_objects(render_text(manifests, {"substitute": {"N": "x"}, "patches": patches}))[0]["data"] == {
        "k": "a\n${N}"
    }


def test_stream_variables_in_overlay_apply_to_base(tmp_path):
    files = {
        "kustomization.yaml": "{resources: [base], streamVariables: [N]}",
        "base/kustomization.yaml": "{resources: [helm-output.yaml], substitute: {N: x}}",
    }
    assert load_objects(render_text(create_config_map(k="a\n${N}"), write_files(tmp_path, files)))[0]["data"] == {
        "k": "a\nx"
    }


def test_stream_variable_undeclared_fails():
    message = get_cli_error("--var=HOST=a", "--stream-var=HOTS", stdin=create_config_map(k="${HOST}"))
    assert "HOTS is to be replaced in the input, but is not declared; did you mean 'HOST'?" in message


def test_unused_variable_without_config_is_usage_error():
    assert "nothing to do" in get_cli_error("--var=TAG=2", stdin=create_config_map(k="${TAGS}"), status=2)


def test_unused_variable_without_config_fails_in_library():
    assert "nothing to do" in get_render_error(create_config_map(), None, variables={"TAG": 2})


def test_used_variable_without_config_is_replaced():
    assert "k: v2" in run_cli("--var=TAG=2", stdin=create_config_map(k="v${TAG}"))


def test_empty_var_file_enables_substitution(tmp_path):
    config = {"commonAnnotations": {"a": "${WORD}"}}
    write_files(tmp_path, {"postrender.yaml": config, "empty.env": "# None yet.\n"})
    assert "WORD is not set" in get_cli_error("--var-file=empty.env", stdin=create_config_map())


def test_absent_optional_source_enables_substitution():
    config = {"commonAnnotations": {"a": "${WORD}"}}
    absent = [{"kind": "Secret", "name": "absent", "optional": True}]
    assert "WORD is not set" in get_render_error(create_config_map(), {**config, "substituteFrom": absent})


def test_disabled_label_from_patch_reverts_only_substitution():
    manifests = create_pod(name="app", env=[{"name": "A", "value": "${N}"}]).replace('"p"', '"${N}"')
    container_patch = {"spec": {"containers": [{"name": "log", "image": "log"}, {"name": "app", "tty": True}]}}
    patches = [
        {"target": {"name": "web"}, "patch": patch} for patch in (container_patch, {"metadata": {"labels": DISABLED}})
    ]
    (result,) = load_objects(render_text(manifests, {"substitute": {"N": "web"}, "patches": patches}))
    assert result["metadata"] == {"name": "${N}", "labels": DISABLED}
    assert result["spec"]["containers"] == [
        {"name": "log", "image": "log"},
        {"name": "app", "env": [{"name": "A", "value": "${N}"}], "tty": True},
    ]


def test_disabled_annotation_after_change_to_substituted_value_fails():
    config = {"substitute": {"N": "web"}, "namePrefix": "x-", "commonAnnotations": DISABLED}
    assert "an earlier entry changed /metadata/name" in get_render_error(create_config_map("${N}"), config)


@pytest.mark.parametrize(
    ("raw_value", "value"),
    [
        *[
            ('"x" # "c"', "x"),
            ("'x' # it's", "x"),
            ('"a # b"', "a # b"),
            ("a#b # c", "a#b"),
            (" # c", ""),
            ("#x", "#x"),
        ],
        *[(r'"a\" # b\\"', 'a" # b\\'), (r"'a\'", "a\\"), (r'"a\b"', "a\\b")],
    ],
)
def test_env_file_quotes_and_comments_are_parsed(raw_value, value, tmp_path):
    write_files(tmp_path, {"vars": f"D={raw_value}\n"})
    assert load_objects(run_cli("--var-file=vars", stdin=create_config_map(k="<${D}>")))[0]["data"] == {
        "k": f"<{value}>"
    }


@pytest.mark.parametrize(
    "text", ["A=one\nquince/jam==\n", "A=one\nquince\n", 'A="a"quince"\n', "A: one\nquince jam: x\n"]
)
def test_var_file_invalid_line_is_omitted_from_error(text, tmp_path):
    message = get_cli_error(
        "--var-file", write_files(tmp_path, {"vars": text}) / "vars", stdin=create_config_map(k="${A}")
    )
    assert f"vars:{text.count(chr(10))}: " in message
    assert "quince" not in message


def test_variable_name_invalid_fails():
    assert "config:3: substitute: 'my-var' is not a valid variable name" in get_render_error(
        "", "\nsubstitute:\n  my-var: x"
    )


def test_unset_variable_in_disabled_or_deleted_object_is_accepted():
    manifests = "---\n".join(create_config_map(name, k="${N} ${UNSET}" if name != "c" else "${N}") for name in "abc")
    patches = [
        {"target": {"name": "a"}, "patch": {"metadata": {"annotations": DISABLED}}},
        {"target": {"name": "a|c"}, "patch": {"data": {"new": "${N}"}}},
        {"target": {"name": "b"}, "patch": {"$patch": "delete"}},
    ]
    result = load_objects(render_text(manifests, {"substitute": {"N": "x"}, "patches": patches}, substitute_all=True))
    assert [item["data"] for item in result] == [{"k": "${N} ${UNSET}", "new": "${N}"}, {"k": "x", "new": "x"}]


def test_substituted_value_with_second_config_is_not_expanded_again():
    assert load_objects(render_text(create_config_map(k="${A}"), [{}, {}], variables={"A": "${B}", "B": "no"}))[0][
        "data"
    ] == {"k": "${B}"}


OBJECTS = (
    create_config_map("vars", **dict.fromkeys("ABCDE", "map"), LINES="one\ntwo\n")
    + f"""---
kind: Secret
metadata: {{name: vars}}
data: {{B: {base64.b64encode(b"top-secret").decode()}}}
stringData: {{F: plain}}
"""
)
SOURCES = [
    {"kind": "ConfigMap", "name": "vars"},
    {"kind": "Secret", "name": "vars"},
    {"kind": "Secret", "name": "absent", "optional": True},
]


@pytest.mark.parametrize(
    "var_file", ["# c\r\nexport D='file'\r\nE=file # c\r\n", "D: file\nE: file\n", '{"D": "file", "E": "file"}']
)
def test_variable_in_several_sources_uses_highest_precedence(var_file, tmp_path):
    config = {"substituteFrom": SOURCES, "substitute": dict.fromkeys("CDE", "inline")}
    write_files(tmp_path, {"postrender.yaml": config, "objects/o.yaml": OBJECTS, "vars": var_file})
    result = run_cli(
        "--objects=objects",
        "--var=E=flag",
        "--var-file=vars",
        stdin=create_config_map(k="${A} ${B} ${C} ${D} ${E} ${F} ${LINES}."),
    )
    assert load_objects(result)[0]["data"] == {"k": "map top-secret inline file flag plain one\ntwo."}


def test_substitute_from_missing_object_fails():
    assert "ConfigMap vars was not found; give its file with --objects" in get_render_error(
        "", {"substituteFrom": SOURCES}
    )


def test_secret_variable_in_error_is_redacted(tmp_path):
    write_files(tmp_path, {"o.yaml": OBJECTS})
    message = get_render_error(
        create_config_map(), {"substituteFrom": SOURCES, "images": [{"name": "${B}"}]}, objects=["o.yaml"]
    )
    assert "no image is named ***" in message


FLUX_KUSTOMIZATION = """
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata: {name: apps}
        spec:
          interval: 5m
          path: ./apps
          targetNamespace: shop
          commonMetadata: {labels: {a: "${LINES}"}, annotations: {b: c}}
          images: [{name: nginx, newTag: "${TAG}"}]
          patches:
          - target: {kind: Deployment}
            patch: "{kind: A, metadata: {name: a}, spec: {paused: '${ON}', note: '${LINES}'}}"
          postBuild:
            substitute: {TAG: "2", "ON": "true"}
            substituteFrom: [{kind: ConfigMap, name: vars}]
        ---
        {kind: ConfigMap, metadata: {name: vars}, data: {LINES: "one\\ntwo"}}
        """


def test_flux_kustomization_as_config_applies_fields_and_variables():
    (result,) = load_objects(
        render_text("{kind: Deployment, metadata: {name: a}, spec: {containers: [{image: nginx}]}}", FLUX_KUSTOMIZATION)
    )
    assert result["metadata"] == {
        "name": "a",
        "namespace": "shop",
        "labels": {"a": "${LINES}"},
        "annotations": {"b": "c"},
    }
    assert result["spec"] == {"containers": [{"image": "nginx:2"}], "paused": True, "note": "onetwo"}


def test_flux_kustomization_with_misspelled_field_suggests_name():
    assert "did you mean 'patches'" in get_render_error("", FLUX_KUSTOMIZATION.replace("patches", "pathces"))


def render_generated_secret(**fields):
    files = {"db.env": "PW=x7Kq${PASSWORD}\n", "other.env": "PW=a$$b${OTHER}\n"}
    config = {"substitute": {"PASSWORD": "x"}, "secretGenerator": [{"name": "db", **fields}]}
    objects = load_objects(postrender.render(create_config_map(), config, files=files))
    return next(base64.b64decode(item["data"]["PW"]).decode() for item in objects if item["kind"] == "Secret")


@pytest.mark.parametrize("fields", [{"envs": ["db.env"]}, {"files": ["PW=db.env"]}])
def test_secret_generator_file_with_declared_variable_fails(fields):
    with pytest.raises(postrender.PostrenderError, match=r"db\.env: the key PW uses the variable PASSWORD") as error:
        render_generated_secret(**fields)
    assert "x7Kq" not in str(error.value)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"envs": ["db.env"], "options": {"annotations": DISABLED}}, "x7Kq${PASSWORD}"),
        ({"envs": ["other.env"]}, "a$$b${OTHER}"),
        ({"literals": ["PW=${PASSWORD}"]}, "x"),
    ],
    ids=["marker", "undeclared variable", "literal"],
)
def test_secret_generator_with_accepted_placeholder_has_expected_value(fields, expected):
    assert render_generated_secret(**fields) == expected
