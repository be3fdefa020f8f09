"""The index of a HelmRepository, with the real Helm."""

import socket
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest

from postrender import PostrenderError
from postrender.core import limits
from postrender.helm.client import Helm
from postrender.helm.repository_index import RepositoryIndex
from tests.support import create_flux_object, create_helm_release, get_cli_error, only_helm_4, run_command
from tests.support.charts import pack_chart, reference_source_chart, render_field
from tests.support.servers import create_certificate, run_server


@pytest.fixture(autouse=True)
def isolate_repository_config(tmp_path, monkeypatch):
    monkeypatch.setenv("HELM_REPOSITORY_CONFIG", str(tmp_path / "repositories.yaml"))


def create_releases(url, *names, **spec):
    return create_flux_object("HelmRepository", "charts", url=url, **spec) + "".join(
        create_helm_release(name, chart=reference_source_chart("HelmRepository", name)) for name in names
    )


def test_index_several_charts_is_downloaded_once(helm, web):
    for name in ("one", "two"):
        pack_chart(web.directory, "1.0.0", name=name)
    run_command(helm, "repo", "index", web.directory)
    assert render_field(create_releases(web.url, "one", "two")) == {"one": "1.0.0", "two": "1.0.0"}
    assert web.requests.count("/index.yaml") == 1


@only_helm_4
def test_index_with_only_cert_secret_ref_uses_ca_added_to_helm(helm, web, tmp_path):
    pack_chart(web.directory, "1.0.0")
    run_command(helm, "repo", "index", web.directory)
    certificate = create_certificate(tmp_path / "server.crt", "subjectAltName=IP:127.0.0.1")
    with run_server(partial(SimpleHTTPRequestHandler, directory=web.directory), certificate) as host:
        run_command(helm, "repo", "add", "private", f"https://{host}", f"--ca-file={certificate}")
        assert render_field(create_releases(f"https://{host}", "shop", certSecretRef={"name": "ca"})) == {
            "shop": "1.0.0"
        }


def test_index_failed_update_of_added_repository_is_an_error(helm, web):
    pack_chart(web.directory, "1.0.0")
    run_command(helm, "repo", "index", web.directory)
    run_command(helm, "repo", "add", "private", web.url)
    (web.directory / "index.yaml").unlink()
    error = get_cli_error("template", stdin=create_releases(web.url, "shop", secretRef={"name": "login"}))
    assert "cannot download the repository's index" in error
    assert "404" in error


@only_helm_4
def test_index_unresponsive_server_exceeds_timeout(helm, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "DOWNLOAD_TIMEOUT_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.raises(PostrenderError, match=r"within 0\.3 s"):
        RepositoryIndex(Helm(), f"http://127.0.0.1:{listener.getsockname()[1]}", tmp_path, None).download()


def create_versioned_release(web, helm, version):
    """Return a release of `version`, from a repository that has a version with two numbers."""
    for available_version in ("1.0.0", "1.1.2", "1.2"):
        pack_chart(web.directory, available_version)
    run_command(helm, "repo", "index", web.directory)
    chart = {"spec": {**reference_source_chart("HelmRepository", "shop")["spec"], "version": version}}
    return create_flux_object("HelmRepository", "charts", url=web.url) + create_helm_release("shop", chart=chart)


@pytest.mark.parametrize(("version", "expected_version"), [("1.x", "1.1.2"), ("1.2", "1.2")])
def test_index_two_part_version_is_selected_only_by_exact_text(helm, web, version, expected_version):
    release = create_versioned_release(web, helm, version)
    assert render_field(release) == {"shop": expected_version}
    assert render_field(release, f"--source=shop/charts={web.directory}") == {"shop": expected_version}


@only_helm_4
def test_index_range_with_only_two_part_version_is_an_error(helm, web):
    assert "Flux skips 1.2," in get_cli_error("template", stdin=create_versioned_release(web, helm, ">1.1.2"))
