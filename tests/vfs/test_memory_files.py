"""The input stream and the library's `files`, both mounted in memory."""

import pytest

import postrender
from tests.support import create_config_map, get_render_error, load_objects, run_cli, write_files

STREAM = create_config_map("stream", level="debug")


def test_generator_reads_input_stream_instead_of_file_on_disk(tmp_path):
    generator = {"name": "copy", "files": ["helm-output.yaml"]}
    write_files(
        tmp_path,
        {"helm-output.yaml": create_config_map("stale"), "postrender.yaml": {"configMapGenerator": [generator]}},
    )
    assert load_objects(run_cli(stdin=STREAM))[1]["data"] == {"helm-output.yaml": STREAM}


def test_files_supply_bases_components_patches_and_generators(tmp_path):
    write_files(tmp_path, {"base/extra.yaml": create_config_map("on-disk")})
    files = {
        "base/kustomization.yaml": "resources: [extra.yaml]",
        "./base/extra.yaml": "\ufeff" + create_config_map("extra").replace("\n", "\r\n"),
        "tuning/kustomization.yaml": "kind: Component\npatches: [{path: level.yaml}]",
        "tuning/level.yaml": create_config_map("stream", level="warn"),
        "logo.png": b"\x89\xff",
    }
    generator = {"name": "logo", "files": ["logo.png"], "options": {"disableNameSuffixHash": True}}
    config = {"resources": ["base"], "components": ["tuning"], "configMapGenerator": [generator]}
    stream, extra, logo = load_objects(postrender.render(STREAM, config, files=files))
    assert (stream["data"], extra["metadata"]["name"]) == ({"level": "warn"}, "extra")
    assert logo["binaryData"] == {"logo.png": "if8="}


@pytest.mark.parametrize("name", ["extra.yaml", "{directory}/extra.yaml", "https://127.0.0.1:1/extra.yaml"])
def test_config_in_memory_reads_neither_disk_nor_network(name, tmp_path):
    write_files(tmp_path, {"extra.yaml": create_config_map("on-disk")})
    config = {"resources": [name.format(directory=tmp_path)]}
    assert "pass the content in `files`" in get_render_error(STREAM, config, files={"other": ""})


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"../a": ""}, "expected a file's path"),
        ({"/a": ""}, "expected a file's path"),
        ({1: ""}, "expected a file's path"),
        ({"a": {}}, "must be str or bytes"),
        ({"a": "", "./a": ""}, "twice"),
        ({"a": "", "a/b": ""}, "both as a file and as a directory"),
        (["a"], "must be a mapping"),
    ],
)
def test_invalid_files_are_rejected(files, expected):
    assert expected in get_render_error(STREAM, {"namePrefix": "a-"}, files=files)


def test_files_with_config_on_disk_are_rejected(tmp_path):
    write_files(tmp_path, {"postrender.yaml": "namePrefix: a-"})
    assert "`files` is for a kustomization" in get_render_error(STREAM, tmp_path, files={"a": ""})
