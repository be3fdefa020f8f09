"""The codes of Helm's warnings and errors during a deploy."""

import json
import socket

import pytest

from tests.support import COMMAND, create_config_map, run_cli, run_command, write_files

CHART = {
    "c/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}",
    "c/values.yaml": "{table: {key: value}, text: default}",
    "c/templates/a.yaml": create_config_map("a", text="{{ .Values.text }}"),
}


def get_codes(namespace, *arguments):
    command = (*COMMAND, "deploy", "web", *arguments, "-n", namespace, "--error-format=json")
    return {json.loads(line)["code"] for line in run_command(*command, check=False).stderr.splitlines()}


@pytest.fixture
def repository(helm, tmp_path, web):
    write_files(tmp_path / "source", CHART)
    run_command(helm, "package", "source/c", f"--destination={web.directory}")
    run_command(helm, "repo", "index", web.directory)
    return web


def test_deploy_warning_about_values_is_invalid_input(helm, namespace, tmp_path):
    write_files(tmp_path, CHART)
    assert get_codes(namespace, "./c", "--set=table=text,text.key=value", "--dry-run") == {"invalid-input"}


@pytest.mark.parametrize("flags", [(), ("--dry-run",), ("--var=A=b",)])
def test_deploy_unreachable_repo_is_download_failed(helm, namespace, flags):
    with socket.socket() as reserved_socket:  # It does not listen, so it refuses connections.
        reserved_socket.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved_socket.getsockname()[1]}"
        assert get_codes(namespace, "c", f"--repo={url}", *flags) == {"download-failed"}


def test_deploy_absent_chart_archive_is_download_failed(repository, namespace):
    (repository.directory / "c-1.0.0.tgz").unlink()
    assert get_codes(namespace, "c", f"--repo={repository.url}") == {"download-failed"}


def test_deploy_dry_run_with_repo_and_set_file_shows_file_content(repository, namespace, tmp_path):
    write_files(tmp_path, {"text.txt": "file-content"})
    flags = (f"--repo={repository.url}", "--set-file=text=text.txt", "--dry-run", "--full")
    assert "file-content" in run_cli("deploy", "web", "c", "-n", namespace, *flags)
