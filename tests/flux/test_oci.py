"""Charts and other artifacts from a real registry."""

import json
import socket
import tarfile
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from postrender.core import limits
from postrender.core.errors import PostrenderError
from postrender.oci import registry_client
from postrender.sources.downloads import Downloader
from postrender.sources.source import Source
from postrender.vfs import archives
from scripts.registry import USER, run_registry
from tests.support import (
    create_flux_object,
    create_helm_release,
    get_cli_error,
    only_helm_4,
    require_programs,
    run_command,
    write_files,
)
from tests.support.charts import (
    CHART_LAYER,
    COPY,
    compute_digest,
    create_archive,
    create_chart_files,
    create_oci_release,
    pack_chart,
    push_chart,
    reference_source_chart,
    render_field,
)


@pytest.fixture
def download_files(tmp_path):
    """A function that downloads an OCIRepository, and returns the text of its files by path."""

    def download_files(host, **spec):
        with closing(Downloader(str(tmp_path))) as downloader:
            source = Source("OCIRepository", "shop", "web", {"url": f"oci://{host}/charts/shop", **spec})
            directory = Path(downloader.download_source(source))
        return {
            str(path.relative_to(directory)): path.read_text() for path in directory.rglob("*") if not path.is_dir()
        }

    return download_files


def test_oci_helm_repository_version_constraints_resolve_as_in_helm(helm, registry, tmp_path):
    url = f"oci://{registry}/charts"
    pack_chart(tmp_path, "1.0.0", "1.1.0+b1", "v1.2.0", "2.0.0", "3.0.0-rc.1")
    for file in tmp_path.glob("*.tgz"):
        run_command(helm, "push", "--plain-http", file, url)
    constraints = {"latest": "*", "range": "1.x", "exact": "1.1.0+b1", "prefixed": "v1.2.0"}
    manifests = create_flux_object("HelmRepository", "charts", type="oci", url=url)
    manifests += "".join(
        create_helm_release(name, chart=reference_source_chart("HelmRepository", version=constraints[name]))
        for name in constraints
    )
    assert render_field(manifests) == {
        "latest": "2.0.0",
        "range": "1.1.0+b1",
        "exact": "1.1.0+b1",
        "prefixed": "v1.2.0",
    }
    assert (
        "version: 1.1.0+b1" in run_command(helm, "show", "chart", "--plain-http", f"{url}/shop", "--version=1.x").stdout
    )


def test_oci_chart_ref_resolves_and_version_gets_digest_suffix(helm, registry):
    digests = {tag: push_chart(registry, tag) for tag in ("1.0.0", "1.0.1_b1", "v1.2.0", "1.3.0-rc.1", "2.0.0")}
    digests |= {
        tag: push_chart(registry, tag, (CHART_LAYER, create_archive(create_chart_files(version="0.9"))))
        for tag in ("latest", "stable")
    }
    cases = {
        "none": ({}, "0.9.0", "latest"),
        "moving": ({"ref": {"tag": "stable"}}, "0.9.0", "stable"),
        "build": ({"ref": {"tag": "1.0.1_b1"}, "layerSelector": COPY}, "1.0.1", "1.0.1_b1"),
        "digest": ({"ref": {"digest": digests["1.0.0"], "tag": "2.0.0"}}, "1.0.0", "1.0.0"),
        "range": ({"ref": {"semver": "1.x", "tag": "2.0.0"}}, "1.2.0", "v1.2.0"),
        "filter": ({"ref": {"semver": ">=1.0.0-0", "semverFilter": "-rc"}}, "1.3.0-rc.1", "1.3.0-rc.1"),
        "any-layer": ({"ref": {"semver": "~1.0"}}, "1.0.0", "1.0.0"),
        "chart-layer": ({"ref": {"semver": "~1.0"}, "layerSelector": COPY}, "1.0.1", "1.0.1_b1"),
    }
    manifests = "".join(create_oci_release(registry, name, **spec) for name, (spec, _, _) in cases.items())
    assert render_field(manifests) == {
        name: f"{version}+{digests[tag][7:19]}" for name, (_, version, tag) in cases.items()
    }


@pytest.fixture
def chart_layer():
    """A layer with version 1.0.0 of a chart whose Chart.yaml has quotes and a comment."""
    metadata = "---\napiVersion: v2\nname: shop\nversion: '1.0.0' # x\nappVersion: '1.10'"
    return CHART_LAYER, create_archive(create_chart_files(files={"Chart.yaml": metadata}))


@only_helm_4
def test_oci_chart_version_rewrite_preserves_other_metadata(helm, registry, chart_layer):
    push_chart(registry, "1.0.0", ("text/plain", b"first"), chart_layer)
    manifests = create_oci_release(registry, ref={"tag": "1.0.0"}, layerSelector=COPY)
    assert render_field(manifests, field="app") == {"web": "1.10"}


@only_helm_4
def test_oci_chart_tag_that_differs_from_version_is_reported(helm, registry, chart_layer):
    push_chart(registry, "2.0.0", chart_layer)
    manifests = create_oci_release(registry, ref={"tag": "2.0.0"})
    assert "the tag 2.0.0 contains version 1.0.0" in get_cli_error("template", stdin=manifests)


@only_helm_4
def test_oci_chart_private_registry_needs_helm_or_docker_login(helm, tmp_path, monkeypatch):
    require_programs("docker-registry")
    monkeypatch.setenv("HELM_CONFIG_HOME", str(tmp_path / "helm"))
    pack_chart(tmp_path, "1.0.0")
    with run_registry(tmp_path / "registry", "s3cret") as host:
        manifests = create_oci_release(host, ref={"semver": "*"})
        assert "not allowed without credentials" in get_cli_error("template", stdin=manifests)
        run_command(
            helm, "registry", "login", "--plain-http", f"--username={USER}", "--password-stdin", host, stdin="s3cret"
        )
        run_command(helm, "push", "--plain-http", "shop-1.0.0.tgz", f"oci://{host}/charts")
        assert set(render_field(manifests)) == {"web"}
        write_files(
            tmp_path,
            {"config.json": json.dumps({"auths": {host: {"auth": b64encode(f"{USER}:s3cret".encode()).decode()}}})},
        )
        assert set(render_field(manifests, env={"HELM_CONFIG_HOME": tmp_path, "DOCKER_CONFIG": tmp_path})) == {"web"}


@only_helm_4
def test_source_option_local_charts_replace_oci_repository(helm, tmp_path):
    pack_chart(tmp_path / "packed", "1.0.0", "1.1.0+b1", "2.0.0")
    (tmp_path / "one.tgz").write_bytes(create_archive(create_chart_files(version="3.0.0")))
    write_files(tmp_path, create_chart_files(version="4.0.0"))
    cases = {
        "prefix": ("packed/shop", {"tag": "1.1.0_b1"}, "1.1.0+b1"),
        "several": ("packed", {"semver": "<2"}, "1.1.0+b1"),
        "both": ("packed/shop", {"tag": "1.0.0", "digest": "sha256:" + "a" * 64}, "1.0.0+aaaaaaaaaaaa"),
        "suffix": ("one", {"tag": "stable"}, "3.0.0"),
        "directory": ("shop", {"tag": "4.0.0"}, "4.0.0"),
    }
    manifests = "".join(create_oci_release("registry.invalid", name, ref=cases[name][1]) for name in cases)
    options = [f"--source=shop/{name}=./{cases[name][0]}" for name in cases]
    assert render_field(manifests, *options) == {name: cases[name][2] for name in cases}


@only_helm_4
def test_source_option_directory_without_latest_tag_is_reported(helm, tmp_path):
    pack_chart(tmp_path / "packed", "1.0.0", "1.1.0+b1", "2.0.0")
    manifests = create_oci_release("registry.invalid")
    assert "no chart for latest" in get_cli_error("template", "--source=shop/web=packed", stdin=manifests)


@pytest.fixture(scope="module")
def flux_artifact(tmp_path_factory):
    """A registry's `host`, where `flux` pushed `files` under the tag `latest`, which the tag `index` lists."""
    require_programs("docker-registry", "flux", "crane")
    files = {"apps/a.yaml": "a: 1", "big.txt": "abcde" * limits.MIB}
    directory = write_files(tmp_path_factory.mktemp("artifact"), files)
    with run_registry(tmp_path_factory.mktemp("registry")) as host:
        image = f"{host}/charts/shop"
        metadata_flags = ("--source=a", "--revision=b")
        run_command("flux", "push", "artifact", f"oci://{image}:latest", f"--path={directory}", *metadata_flags)
        run_command("crane", "index", "append", f"--manifest={image}:latest", f"--tag={image}:index")
        yield SimpleNamespace(host=host, files=files)


@pytest.mark.parametrize("spec", [{}, {"ref": {"tag": "index"}}])
def test_download_flux_artifact_returns_files_without_helm(flux_artifact, download_files, monkeypatch, spec):
    monkeypatch.setenv("HELM_BIN", "absent")
    assert download_files(flux_artifact.host, **spec) == flux_artifact.files


@pytest.mark.parametrize(
    ("spec", "expected_error"),
    [
        ({"ref": {"tag": "other"}}, "other was not found.*--source shop/web=PATH"),
        ({"ref": {"tag": "../1"}}, "neither a tag nor a digest"),
        ({"ref": {"semver": "*"}}, "no tag is in the range"),
        ({"layerSelector": COPY}, "it has application/vnd.cncf.flux.content"),
    ],
)
def test_download_unresolvable_spec_is_reported(flux_artifact, download_files, monkeypatch, spec, expected_error):
    monkeypatch.setenv("HELM_BIN", "absent")
    with pytest.raises(PostrenderError, match=expected_error):
        download_files(flux_artifact.host, **spec)


def test_download_url_with_tag_is_rejected(flux_artifact, download_files):
    with pytest.raises(PostrenderError, match="with no tag"):
        download_files(flux_artifact.host, url=f"oci://{flux_artifact.host}/charts/shop:latest")


def test_download_plain_http_from_non_loopback_host_requires_insecure(registry, download_files, monkeypatch):
    push_chart(registry, "latest", ("any", create_archive({"a": "1"})))
    monkeypatch.setattr(registry_client, "is_loopback", lambda _: False)
    assert download_files(registry, insecure=True) == {"a": "1"}
    with pytest.raises(PostrenderError, match="cannot speak TLS"):
        download_files(registry)


@pytest.fixture(scope="module")
def mock_registry():
    """The host of a registry that paginates its tags, and serves content with wrong digests and sizes."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.removeprefix("/v2/charts/shop/")
            self.send_response(200)
            if path == "tags/list?n=1000":
                self.send_header("Link", '</v2/charts/shop/tags/list?last=1.0.0>; rel="next"')
            self.end_headers()
            self.wfile.write(responses.get(path, b"{}"))

        def log_message(self, *_):
            pass

    def create_manifest(data, size=None):
        return json.dumps({"layers": [{"digest": compute_digest(data), "size": size or len(data)}]}).encode()

    layer = create_archive({"a": "1"}) + bytes(5 * limits.MIB)
    responses = {
        "tags/list?n=1000": b'{"tags": ["1.0.0"]}',
        "tags/list?last=1.0.0": b'{"tags": ["1.1.0"]}',
        "manifests/1.1.0": create_manifest(layer),
        "manifests/swapped": create_manifest(b"other"),
        "manifests/huge": create_manifest(layer, 1 << 40),
        "manifests/longer": create_manifest(layer, 1),
        f"blobs/{compute_digest(layer)}": layer,
    }
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@only_helm_4
def test_download_paginated_tags_reads_every_page(helm, mock_registry, download_files):
    assert download_files(mock_registry, ref={"semver": "*"}) == {"a": "1"}


@pytest.mark.parametrize(
    ("ref", "expected_error"),
    [
        ({"tag": "swapped"}, "does not match sha256:"),
        ({"digest": compute_digest(b"")}, "does not match sha256:"),
        ({"tag": "huge"}, "limit of 128 MiB"),
        ({"tag": "longer"}, "too large"),
    ],
)
def test_download_wrong_digest_or_size_is_rejected(mock_registry, download_files, ref, expected_error):
    with pytest.raises(PostrenderError, match=expected_error):
        download_files(mock_registry, ref=ref)


def test_downloader_close_interrupts_blocked_download(tmp_path):
    downloader = Downloader(str(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as unresponsive_server, ThreadPoolExecutor() as pool:
        unresponsive_server.settimeout(30)
        source = Source(
            "OCIRepository", "shop", "web", {"url": f"oci://127.0.0.1:{unresponsive_server.getsockname()[1]}/shop"}
        )
        future = pool.submit(downloader.download_source, source)
        with unresponsive_server.accept()[0]:
            downloader.close()
            assert "was stopped" in str(future.exception())


def create_link_member(kind):
    member = tarfile.TarInfo("special")
    member.type, member.linkname = kind, "../outside"
    return member


ARCHIVE = create_archive({"./a/../b": "1" * 20_000}, create_link_member(tarfile.SYMTYPE))


def test_unpack_archive_symlink_is_skipped():
    assert archives.unpack_archive(ARCHIVE) == {"b": b"1" * 20_000}


@pytest.mark.parametrize(
    ("data", "expected_error"),
    [
        pytest.param(create_archive({"a/../../b": ""}), "leaves its archive", id="parent-path"),
        pytest.param(create_archive({"/b": ""}), "leaves its archive", id="absolute-path"),
        pytest.param(create_archive({}, create_link_member(tarfile.LNKTYPE)), "not a regular file", id="hard-link"),
        pytest.param(ARCHIVE[:-4], "not a whole", id="truncated"),
        pytest.param(b"<html>", "not a whole", id="html"),
    ],
)
def test_unpack_archive_invalid_content_is_rejected(data, expected_error):
    with pytest.raises(PostrenderError, match=expected_error):
        archives.unpack_archive(data)


def test_unpack_archive_over_size_limit_is_rejected(monkeypatch):
    monkeypatch.setattr(limits, "MAX_INPUT_BYTES", 15_000)
    with pytest.raises(PostrenderError, match="larger than the limit"):
        archives.unpack_archive(ARCHIVE)
