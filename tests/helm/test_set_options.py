"""--set-string, --set-json and --set-file, judged by the real Helms."""

import json
from argparse import ArgumentParser

import pytest

from postrender import PostrenderError, SetFile, SetJson, SetString
from postrender.cli.commands import deploy
from postrender.helm.client import Helm
from postrender.helm.values.layers import apply_layers, format_for_helm
from tests.support import load_objects, run_command, write_files

CIPHERTEXT = "ENC[AES256_GCM,data:YQ==,iv:YQ==,tag:YQ==,type:str]"
CHART = {
    "c/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}",
    "c/templates/a.yaml": 'kind: A\nvalues: {{ printf "%#v" .Values | toJson }}\n',
}


@pytest.mark.parametrize(
    "flags",
    [
        ["--set-string=a=1,b=true,c=null,d={1,no},e[1].f=0x10,g\\.h=x\\,y,i="],
        ['--set-json=a=1,b= {"c": [1.5, null, "yes", 1e3, 12345678901234567890]} ,d=,e[1]="\\u00e9\\n" f=true'],
        ["--set-file=a=text,b={text,empty},c[0].d=empty,e="],
        ["--set-file=a=text", "--set-string=a=1,b=1", "--set=a=2,b=2,c=2", "--set-json=a=3,b=3,c=3,d=3"],
        ['--set-json=a={"b": 1}', '--set-json= {"a": {"c": 2}}'],
        ["--set-json=a=NaN"],
        ["--set-json=a={b: 1}"],
        ["--set-file=a=absent"],
    ],
    ids=["string", "json", "file", "precedence", "object", "constant", "invalid", "absent"],
)
def test_set_options_give_same_values_as_helm(helm, tmp_path, flags):
    write_files(tmp_path, CHART)
    (tmp_path / "text").write_bytes("\ufeff a: 1\r\n\t\x1b\x85\u2028 \n\n".encode())
    (tmp_path / "empty").touch()
    deploy.add_arguments(parser := ArgumentParser())
    expected = run_command(helm, "template", "./c", *flags, check=False)
    try:
        values = apply_layers({}, deploy.list_assignments(parser.parse_args(["c", *flags])), lambda: Helm().major)
    except PostrenderError:
        assert expected.returncode
        return
    stdin, integer_flags = format_for_helm(values)
    actual = run_command(helm, "template", "./c", "--values=-", *integer_flags, stdin=stdin)
    assert load_objects(actual.stdout) == load_objects(expected.stdout)


@pytest.mark.parametrize(
    "layer", [SetString(f"a={CIPHERTEXT}"), SetJson(f"a={json.dumps(CIPHERTEXT)}"), SetFile("a=encrypted")]
)
def test_set_option_with_ciphertext_raises(layer, tmp_path):
    (tmp_path / "encrypted").write_text(f"key: {CIPHERTEXT}\n")
    with pytest.raises(PostrenderError, match="encrypted with SOPS"):
        apply_layers({}, [layer], lambda: 4)


@pytest.mark.parametrize("layer", [SetJson('{"a": "quince=",}'), SetJson("a=quince"), SetString("quince")])
def test_set_option_error_omits_value(layer):
    with pytest.raises(PostrenderError, match=layer.flag) as error:
        apply_layers({}, [layer], lambda: 4)
    assert "quince" not in str(error.value)


def test_set_json_number_stays_off_command_line():
    assert format_for_helm(apply_layers({}, [SetJson("a=123456"), SetString("b=123456")], lambda: 4))[1] == []
