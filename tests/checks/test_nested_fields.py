"""Fields of a component or a base that would have no effect."""

import pytest

from tests.support import COMMAND, create_config_map, get_cli_error, run_cli, run_command, write_files

INPUT = create_config_map(index="logs-${ENV}")
KINDS_BY_FIELD = {"components": "Component", "resources": "Kustomization"}


def write_nested(directory, listing_field, **fields):
    nested = {"kind": KINDS_BY_FIELD[listing_field], **fields}
    write_files(directory, {"nested/kustomization.yaml": nested, "postrender.yaml": {listing_field: ["nested"]}})


@pytest.mark.parametrize("listing_field", KINDS_BY_FIELD)
def test_stream_variables_without_input_is_rejected(listing_field, tmp_path):
    write_nested(tmp_path, listing_field, streamVariables=[])
    message = get_cli_error("--var=ENV=prod", stdin=INPUT)
    assert "nested/kustomization.yaml:2: streamVariables has no effect" in message
    assert "move it to postrender.yaml" in message


def test_stream_variables_in_base_that_lists_input_applies(tmp_path):
    write_nested(tmp_path, "resources", streamVariables=[], resources=["helm-output.yaml"])
    assert run_cli("--var=ENV=prod", stdin=INPUT) == INPUT


@pytest.mark.parametrize("fields", [{"sortOptions": {"order": "legacy"}}, {"buildMetadata": ["originAnnotations"]}])
def test_root_field_in_component_warns(fields, tmp_path):
    write_nested(tmp_path, "components", **fields)
    assert f"{next(iter(fields))} has no effect" in run_command(*COMMAND, stdin=INPUT).stderr


def test_component_variable_in_input_warns(tmp_path):
    write_nested(tmp_path, "components", substitute={"ENV": "prod"})
    assert "has placeholders for ENV" in run_command(*COMMAND, stdin=INPUT).stderr
