"""The chart cache on disk, shared between runs."""

import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from socketserver import BaseRequestHandler
from types import SimpleNamespace

import pytest

from postrender.core import limits
from postrender.core.errors import PostrenderError, PostrenderWarning
from postrender.helm.chart import Chart
from postrender.helm.client import Helm
from postrender.oci import transport
from postrender.sources.disk_cache import DiskCache
from postrender.sources.downloads import Downloader
from postrender.sources.refs import ChartRef, OciRef
from postrender.sources.remote_charts import RemoteCharts
from scripts.registry import run_registry
from tests.support import (
    ROOT,
    commit_files,
    create_flux_object,
    create_helm_release,
    load_objects,
    only_helm_4,
    require_programs,
    run_cli,
    run_command,
    write_files,
)
from tests.support.charts import (
    CHART_LAYER,
    create_archive,
    create_chart_files,
    create_oci_release,
    create_repository_release,
    pack_chart,
    push_chart,
    reference_source_chart,
    render_field,
)
from tests.support.servers import DIGEST, DIGEST_RESPONSE, create_handler, run_server


def list_cache_files():
    return [path for path in Path(os.environ["XDG_CACHE_HOME"], "postrender").rglob("*") if path.is_file()]


@pytest.fixture
def pinned_release(helm, web):
    pack_chart(web.directory, "1.0.0")
    run_command(helm, "repo", "index", web.directory)
    return create_repository_release(web.url.replace("://", "://me:s3cret@"), version="1.0.0")


@only_helm_4
def test_cache_pinned_chart_needs_only_the_index(helm, pinned_release, web, tmp_path):
    require_programs("docker-registry")
    with run_registry(tmp_path / "registry") as host:
        manifests = pinned_release + create_oci_release(host, "digest", ref={"digest": push_chart(host, "1.0.0")})
        uncached_result = render_field(manifests)
    web.requests.clear()
    (tmp_path / "helm").write_text(f'#!/bin/sh\necho "$1" >>"{tmp_path}/calls"\nexec "{helm}" "$@"\n')
    (tmp_path / "helm").chmod(0o755)
    assert render_field(manifests, env={"HELM_BIN": tmp_path / "helm"}) == uncached_result
    assert (web.requests, sorted((tmp_path / "calls").read_text().split())) == (
        ["/index.yaml"],
        ["repo", "template", "template"],
    )
    assert not any(b"s3cret" in bytes(path) + path.read_bytes() for path in list_cache_files())


def publish_greeting(helm, directory, greeting):
    files = create_chart_files(files={"values.yaml": f"greeting: {greeting}"})
    (directory / "shop-1.0.0.tgz").write_bytes(create_archive(files))
    run_command(helm, "repo", "index", directory)


def test_cache_version_published_again_gives_new_chart(helm, web):
    release = create_repository_release(web.url, version="1.0.0")
    for greeting in ("first", "second"):
        publish_greeting(helm, web.directory, greeting)
        assert render_field(release, field="greeting") == {"web": greeting}
    assert render_field(release, field="greeting") == {"web": "second"}
    assert web.requests.count("/shop-1.0.0.tgz") == 2


@pytest.fixture
def mock_repository(helm):
    """A chart repository that sends `response`. The chart of its `ref` is cached."""
    repository = SimpleNamespace(response=None)
    with run_server(create_handler(lambda _: repository.response, [])) as host:
        repository.ref = ChartRef(f"http://me:s3cret@{host}", "shop", "1.0.0")
        DiskCache().write(repository.ref.cache_key, create_archive(create_chart_files(files={"values.yaml": "cached"})))
        yield repository


def test_cache_overloaded_repository_gives_cached_chart_with_warning(mock_repository, pull_values):
    mock_repository.response = (503, {}, "")
    with pytest.warns(PostrenderWarning, match="is read from the cache, which may be out of date") as warnings:
        assert pull_values(mock_repository.ref) == "cached"
    assert "s3cret" not in str(warnings[0].message)


@pytest.mark.parametrize("status", [401, 404])
def test_cache_deleted_or_denied_index_is_an_error(mock_repository, pull_values, status):
    mock_repository.response = (status, {}, "")
    with pytest.raises(PostrenderError, match=str(status)):
        pull_values(mock_repository.ref)


def test_cache_refused_connection_to_repository_gives_cached_chart(helm, pull_values):
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))
        ref = ChartRef(f"http://127.0.0.1:{reserved_socket.getsockname()[1]}", "shop", "1.0.0")
        DiskCache().write(ref.cache_key, create_archive(create_chart_files(files={"values.yaml": "cached"})))
        with pytest.warns(PostrenderWarning, match="may be out of date"):
            assert pull_values(ref) == "cached"


@only_helm_4
def test_cache_ranges_and_mutable_tags_are_resolved_on_each_run(helm, web, registry):
    manifests = create_repository_release(web.url, version="1.0") + create_helm_release(
        "build", chart=reference_source_chart("HelmRepository", version="2.0.0")
    )
    manifests += create_oci_release(registry, "moving")
    for patch in "01":
        for path in web.directory.iterdir():
            path.unlink()
        pack_chart(web.directory, f"1.0.{patch}", f"2.0.0+{patch}")
        run_command(helm, "repo", "index", web.directory)
        digest = push_chart(
            registry, "latest", (CHART_LAYER, create_archive(create_chart_files(version=f"3.0.{patch}")))
        )
        assert render_field(manifests) == {
            "web": f"1.0.{patch}",
            "build": f"2.0.0+{patch}",
            "moving": f"3.0.{patch}+{digest[7:19]}",
        }


def push_greeting(host, greeting):
    files = create_chart_files(files={"values.yaml": f"greeting: {greeting}"})
    return push_chart(host, "1.0.0", (CHART_LAYER, create_archive(files)))


@only_helm_4
def test_cache_version_tag_pushed_again_gives_new_chart_as_in_helm(helm, registry):
    url = f"oci://{registry}/charts"
    manifests = create_oci_release(registry, "artifact", ref={"tag": "1.0.0"})
    manifests += create_flux_object("HelmRepository", "charts", type="oci", url=url)
    manifests += create_helm_release(chart=reference_source_chart("HelmRepository", version="1.0.0"))
    for greeting in ("first", "second"):
        push_greeting(registry, greeting)
        assert render_field(manifests, field="greeting") == {"artifact": greeting, "web": greeting}
    assert "second" in run_command(helm, "show", "values", "--plain-http", f"{url}/shop", "--version=1.0.0").stdout


REFERENCE_TYPES = {
    "artifact-tag": lambda url: OciRef(f"{url}/shop", tag="1.0.0", is_copied=True),
    "artifact-range": lambda url: OciRef(f"{url}/shop", semver="1.x", is_copied=True),
    "chart-version": lambda url: ChartRef(url, "shop", "1.0.0"),
    "chart-range": lambda url: ChartRef(url, "shop", "1.x"),
}


@pytest.fixture
def pull_values(tmp_path):
    """A function that pulls the chart of a reference as a new run would, and returns its values.yaml."""

    def pull_values(ref):
        with closing(Downloader(str(tmp_path))) as downloader:
            charts = RemoteCharts(Helm(), downloader)
            archive = charts.pull_from_artifact(ref, None) if type(ref) is OciRef else charts.pull_from_repository(ref)
        return Chart.from_archive(archive).files["values.yaml"].decode()

    return pull_values


@only_helm_4
@pytest.mark.parametrize("reference_type", REFERENCE_TYPES)
def test_cache_unreachable_registry_gives_latest_chart_with_warning(helm, pull_values, tmp_path, reference_type):
    require_programs("docker-registry")
    with run_registry(tmp_path / "registry") as host:
        ref = REFERENCE_TYPES[reference_type](f"oci://{host}/charts")
        for greeting in ("first", "second"):
            push_greeting(host, greeting)
            assert pull_values(ref) == f"greeting: {greeting}"
    with pytest.warns(PostrenderWarning, match="is read from the cache, which may be out of date: cannot reach"):
        assert pull_values(ref) == "greeting: second"


@only_helm_4
def test_cache_fallback_is_in_markdown_report(helm, tmp_path):
    require_programs("docker-registry")
    with run_registry(tmp_path / "registry") as host:
        push_greeting(host, "first")
        manifests = create_oci_release(host, ref={"tag": "1.0.0"})
        render_field(manifests)
    commit_files(root := tmp_path / "fleet", {"entry/a.yaml": manifests})
    source, release = load_objects(manifests)
    release["spec"]["values"] = {"greeting": "second"}
    write_files(root, {"entry/a.yaml": source, "entry/b.yaml": release})
    assert "is read from the cache" in run_cli("diff", "--base=main", "entry", "-o", "markdown", cwd=root)


@only_helm_4
def test_cache_connection_closed_in_tls_handshake_gives_cached_chart(helm, pull_values):
    class Handler(BaseRequestHandler):
        def handle(self):
            self.request.recv(limits.MIB)

    with run_server(Handler) as host:
        ref = ChartRef(f"oci://{host}/charts", "shop", "1.0.0")
        DiskCache().write(ref.cache_key, create_archive(create_chart_files(files={"values.yaml": "cached"})))
        with pytest.warns(PostrenderWarning, match="may be out of date: .* closed the connection"):
            assert pull_values(ref) == "cached"


@pytest.fixture
def mock_registry(monkeypatch):
    """A registry that sends `response` and logs `requests`. The chart of its `ref` is cached, with `DIGEST`."""
    monkeypatch.setattr(transport, "RETRY_DELAYS", ())
    registry = SimpleNamespace(requests=[], response=None)
    with run_server(create_handler(lambda _: registry.response, registry.requests)) as host:
        registry.ref = ChartRef(f"oci://{host}/charts", "shop", "1.0.0")
        archive = create_archive(create_chart_files(files={"values.yaml": "cached"}))
        for key in (registry.ref.cache_key, ("chart layer", f"{registry.ref.url}/shop", DIGEST)):
            DiskCache().write(key, archive)
        yield registry


@only_helm_4
def test_cache_unchanged_digest_needs_one_head_request(helm, mock_registry, pull_values):
    mock_registry.response = DIGEST_RESPONSE
    assert pull_values(mock_registry.ref) == "cached"
    assert [request.command for request in mock_registry.requests] == ["HEAD"]


@only_helm_4
@pytest.mark.parametrize(("status", "expected_error"), [(404, "was not found"), (401, "not allowed")])
def test_cache_deleted_or_denied_tag_is_an_error(helm, mock_registry, pull_values, status, expected_error):
    mock_registry.response = (status, {}, "")
    with pytest.raises(PostrenderError, match=expected_error):
        pull_values(mock_registry.ref)


@only_helm_4
def test_cache_moved_tag_with_failed_download_is_an_error(helm, mock_registry, pull_values):
    mock_registry.response = (200, {"Docker-Content-Digest": "sha256:" + "b" * 64, "Content-Length": 9}, "")
    with pytest.raises(PostrenderError, match="closed the connection"):
        pull_values(mock_registry.ref)


def test_cache_over_size_limit_evicts_least_recently_used_entry(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CACHE_BYTES", 2500)
    cache = DiskCache()
    for key in ("read", "unread"):
        cache.write([key], bytes(1000))
    for path in list_cache_files():
        os.utime(path, (0, 0))
    cache.read(["read"])
    cache.write(["new"], bytes(1000))
    assert [key for key in ("read", "unread", "new") if cache.read([key])] == ["read", "new"]


def test_cache_concurrent_eviction_keeps_entries_intact_and_within_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CACHE_BYTES", 5000)

    def write_and_read(index):
        DiskCache().write([str(index)], data := bytes([index]) * 1000)
        return DiskCache().read([str(index)]) in (data, None)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(write_and_read, range(100)))
    assert 0 < sum(path.stat().st_size for path in list_cache_files()) <= 5000


@only_helm_4
def test_cache_concurrent_runs_share_one_entry(pinned_release):
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(render_field, [pinned_release] * 3)) == [{"web": "1.0.0"}] * 3
    assert len(list_cache_files()) == 1


@only_helm_4
def test_cache_truncated_entry_is_fetched_again(pinned_release):
    render_field(pinned_release)
    (entry,) = list_cache_files()
    original_content = entry.read_bytes()
    entry.write_bytes(original_content[:-1])
    assert render_field(pinned_release) == {"web": "1.0.0"}
    assert entry.read_bytes() == original_content


def test_cache_unwritable_home_still_renders(pinned_release, tmp_path):
    (tmp_path / "file").touch()
    environment = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "HELM_CACHE_HOME"), tmp_path / "file")
    assert render_field(pinned_release, env=environment) == {"web": "1.0.0"}


def test_cache_concurrent_writes_are_atomic():
    contents = [bytes([number]) * 200_000 for number in range(4)]

    def write_and_read(data):
        DiskCache().write(["key"], data)
        return DiskCache().read(["key"])

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, contents * 20)) <= set(contents)
    assert len(list_cache_files()) == 1


def test_cache_killed_writer_leaves_no_entry_and_its_file_is_removed():
    script = (
        "import os, signal; from postrender.sources.disk_cache import DiskCache;"
        "os.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL); DiskCache().write(['key'], bytes(100_000))"
    )
    assert run_command(sys.executable, "-c", script, check=False, cwd=ROOT).returncode == -signal.SIGKILL
    (partial_file,) = list_cache_files()
    assert DiskCache().read(["key"]) is None
    os.utime(partial_file, (0, 0))
    DiskCache().write(["key"], b"complete")
    assert (DiskCache().read(["key"]), len(list_cache_files())) == (b"complete", 1)
