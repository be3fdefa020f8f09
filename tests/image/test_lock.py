"""`imageLock`, and `postrender images --lock` against a real registry."""

import json
import re
from pathlib import Path

import pytest

import postrender
from scripts import registry as registries
from tests.support import COMMAND, ROOT, load_objects, run_cli, run_command, write_files

VERSION_1_LOCK = Path(__file__).with_name("version-1.lock").read_text()
REDIS_DIGEST, TEAM_DIGEST = "sha256:" + "ab" * 32, "sha256:" + "cd" * 32
LOCK_CONFIG = {"imageLock": "images.lock"}
COLLIDING_RULES = [
    {"from": "docker.io/library/redis", "to": "m.example/a"},
    {"from": "r.example/team/a", "to": "m.example/a"},
]


def create_workload(*images, **extra_fields):
    containers = [{"name": f"c{index}", "image": image} for index, image in enumerate(images)]
    spec = {"containers": containers, **extra_fields}
    return json.dumps({"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "a"}, "spec": spec})


def test_lock_version_1_pins_mirrored_and_split_images(tmp_path):
    config = {**LOCK_CONFIG, "mirrors": [{"from": "docker.io", "to": "m.example"}]}
    write_files(tmp_path, {"postrender.yaml": config, "images.lock": VERSION_1_LOCK})
    image_fields = {"registry": "r.example", "repository": "team/a", "tag": "v1"}
    result = run_cli(
        "-f", tmp_path, stdin=create_workload("redis:7", image=image_fields, otherImage={**image_fields, "digest": ""})
    )
    assert load_objects(result)[0]["spec"] == {
        "containers": [{"name": "c0", "image": f"m.example/library/redis:7@{REDIS_DIGEST}"}],
        "image": {**image_fields, "tag": f"v1@{TEAM_DIGEST}"},
        "otherImage": {**image_fields, "digest": TEAM_DIGEST},
    }
    assert run_cli("-f", tmp_path, stdin=result) == result


@pytest.mark.parametrize(
    ("text", "manifests", "message"),
    [
        (VERSION_1_LOCK, create_workload("redis:8"), "docker.io/library/redis:8 is not in the lock"),
        (VERSION_1_LOCK, create_workload(image="r.example/team/a"), "has no tag to pin"),
        ("version: 2\npins: []", create_workload("redis:7"), "has version 2"),
        ("", create_workload("redis:7"), "is not an image lock"),
        ("- a", create_workload("redis:7"), "is not an image lock"),
        (VERSION_1_LOCK.replace("cd", "", 1), create_workload("redis:7"), "images.lock:4: expected"),
    ],
)
def test_lock_invalid_file_or_unpinnable_image_fails(tmp_path, text, manifests, message):
    write_files(tmp_path, {"postrender.yaml": LOCK_CONFIG, "images.lock": text})
    with pytest.raises(postrender.PostrenderError, match=message):
        postrender.render(manifests, tmp_path)


@pytest.fixture
def config_directory(tmp_path):
    return write_files(tmp_path / "config", {"postrender.yaml": LOCK_CONFIG, "images.lock": VERSION_1_LOCK})


@pytest.fixture
def tag_digests(config_directory, registry):
    """Lock `web:1`, then push another image to that tag. Return the locked digest and the current digest."""
    locked_digest = registries.push_image(registry, "web:1")
    postrender.images(create_workload(f"{registry}/web:1"), config_directory, lock=True)
    return locked_digest, registries.push_image(registry, "web:1", content="new")


def test_lock_option_new_image_is_pinned(config_directory, registry):
    digest = registries.push_image(registry, "web:1")
    images = postrender.images(create_workload(f"{registry}/web:1"), config_directory, lock=True)
    assert [item.image for item in images] == [f"{registry}/web:1@{digest}"]


def test_lock_option_moved_tag_keeps_locked_digest(config_directory, registry, tag_digests):
    locked_digest, _ = tag_digests
    assert locked_digest in run_cli(
        "images", "--lock", "-f", config_directory, stdin=create_workload(f"{registry}/web:1")
    )


@pytest.mark.usefixtures("tag_digests")
def test_update_option_missing_tags_leave_lock_unchanged(config_directory, registry):
    lock_path = config_directory / "images.lock"
    expected = lock_path.read_text()
    manifests = create_workload(f"{registry}/web:1", f"{registry}/web:2", f"{registry}/web:3")
    with pytest.raises(postrender.PostrenderError, match=r"(?s)web:2.*web:3"):
        postrender.images(manifests, config_directory, update=True)
    assert lock_path.read_text() == expected
    assert sorted(path.name for path in config_directory.iterdir()) == ["images.lock", "postrender.yaml"]


def test_update_option_moved_tag_writes_current_digest(config_directory, registry, tag_digests):
    _, current_digest = tag_digests
    run_cli("images", "--update", "-f", config_directory, stdin=create_workload(f"{registry}/web:1"))
    expected = VERSION_1_LOCK.replace("images:\n", f"images:\n  {registry}/web:1: {current_digest}\n")
    assert (config_directory / "images.lock").read_text() == expected
    assert sorted(path.name for path in config_directory.iterdir()) == ["images.lock", "postrender.yaml"]


@pytest.mark.parametrize(
    ("config", "message"), [({"nameSuffix": "a"}, "--lock requires `imageLock`"), ({"imageLock": "../x"}, "outside")]
)
def test_lock_without_file_in_config_directory_fails(tmp_path, config, message):
    with pytest.raises(postrender.PostrenderError, match=message):
        postrender.images(create_workload("redis:7"), write_files(tmp_path, {"postrender.yaml": config}), lock=True)


def create_mirror_config(directory, upstream, registry):
    return write_files(directory, {"postrender.yaml": LOCK_CONFIG | {"mirrors": [{"from": upstream, "to": registry}]}})


def test_from_mirror_locks_upstream_names_with_digests_that_crane_reports(tmp_path, registry, web):
    upstream = web.url.removeprefix("http://")
    registries.push_image(registry, "web:1", architectures=("amd64", "arm64"))
    registries.push_image(registry, "job:latest")
    registries.push_image(registry, "own:2", content="own")
    manifests = create_workload(f"{upstream}/web:1", f"{upstream}/job", f"{registry}/own:2")
    run_cli(
        "images", "--lock", "--from-mirror", "-f", create_mirror_config(tmp_path, upstream, registry), stdin=manifests
    )
    expected = {
        f"{host}/{name}": run_command("crane", "digest", "--insecure", f"{registry}/{name}").stdout.strip()
        for host, name in ((upstream, "web:1"), (upstream, "job:latest"), (registry, "own:2"))
    }
    assert load_objects((tmp_path / "images.lock").read_text()) == [{"version": 1, "images": expected}]
    assert web.requests == []


def test_from_mirror_update_with_mirror_in_later_config_writes_current_digest(config_directory, registry, web):
    upstream = web.url.removeprefix("http://")
    configs = [config_directory, {"mirrors": [{"from": upstream, "to": registry}]}]
    for content in ("old", "new"):
        digest = registries.push_image(registry, "web:1", content=content)
        images = postrender.images(create_workload(f"{upstream}/web:1"), configs, update=True, from_mirror=True)
        assert [item.image for item in images] == [f"{registry}/web:1@{digest}"]


def test_from_mirror_image_without_rule_fails_before_any_request(tmp_path, web):
    host = web.url.removeprefix("http://")
    config = create_mirror_config(tmp_path, f"{host}/team", f"{host}/mirror")
    with pytest.raises(postrender.PostrenderError, match=f"no mirror rule covers {host}/other:1;"):
        postrender.images(create_workload(f"{host}/team/a:1", f"{host}/other:1"), config, lock=True, from_mirror=True)
    assert (web.requests, (tmp_path / "images.lock").exists()) == ([], False)


def test_from_mirror_image_absent_from_mirror_fails_without_upstream_request(tmp_path, registry, web):
    config = create_mirror_config(tmp_path, upstream := web.url.removeprefix("http://"), registry)
    with pytest.raises(postrender.PostrenderError, match=f"{registry}/web:1"):
        postrender.images(create_workload(f"{upstream}/web:1"), config, lock=True, from_mirror=True)
    assert web.requests == []


def test_from_mirror_without_lock_is_usage_error():
    with pytest.raises(postrender.PostrenderError, match="requires lock=True"):
        postrender.images(create_workload("redis:7"), from_mirror=True)


def test_air_gap_recipe_with_real_registries_preserves_digests(tmp_path, registry):
    page = (ROOT / "docs" / "recipes.md").read_text().partition("## Air-gapping")[2]
    config, script = re.findall(r"(?ms)^```\w+\n(.*?)^```$", page)[:2]
    digests = [
        registries.push_image(registry, "web:1", architectures=("amd64", "arm64")),
        registries.push_image(registry, "job:2"),
    ]
    with registries.run_registry(tmp_path / "mirror") as mirror:
        manifests = create_workload(f"{registry}/web:1", env=[{"name": "JOB_IMAGE", "value": f"{registry}/job:2"}])
        write_files(
            tmp_path, {"postrender.yaml": config.replace("mirror.example.com", mirror), "chart.yaml": manifests}
        )
        run_command(
            "bash",
            "-ec",
            'postrender() { "${command[@]}" "$@"; }; command=("$@")\n' + script,
            "-",
            *COMMAND,
            cwd=tmp_path,
        )
        images = run_cli("images", stdin=(tmp_path / "mirrored.yaml").read_text()).split()
        assert all(image.startswith(mirror) for image in images)
        assert [run_command("crane", "digest", image.partition("@")[0]).stdout.strip() for image in images] == digests[
            ::-1
        ]
        assert [image.partition("@")[2] for image in images] == digests[::-1]


def test_lock_colliding_mirror_names_keep_separate_digests(tmp_path):
    config = {**LOCK_CONFIG, "mirrors": COLLIDING_RULES}
    write_files(tmp_path, {"postrender.yaml": config, "images.lock": VERSION_1_LOCK.replace(":v1", ":7")})
    manifests = create_workload("redis:7", "r.example/team/a:7")
    assert [(item.image, item.pair[0]) for item in postrender.images(manifests, tmp_path)] == [
        (f"m.example/a:7@{REDIS_DIGEST}", f"docker.io/library/redis@{REDIS_DIGEST}"),
        (f"m.example/a:7@{TEAM_DIGEST}", f"r.example/team/a@{TEAM_DIGEST}"),
    ]


def test_mirrors_colliding_names_without_lock_warn():
    with pytest.warns(postrender.PostrenderWarning, match="both move to m.example/a:7"):
        postrender.render(create_workload("redis:7", "r.example/team/a:7"), {"mirrors": COLLIDING_RULES})


def test_lock_in_overlay_uses_name_before_base_mirrors(tmp_path):
    base = {"resources": ["pod.yaml"], "mirrors": [{"from": "*", "to": "m.example"}]}
    files = {
        "base/kustomization.yaml": base,
        "base/pod.yaml": create_workload("redis:7"),
        "images.lock": VERSION_1_LOCK,
    }
    write_files(tmp_path, {**files, "kustomization.yaml": {"resources": ["base"], **LOCK_CONFIG}})
    assert f"m.example/docker.io/library/redis:7@{REDIS_DIGEST}" in postrender.build(tmp_path)


def test_lock_sibling_variables_pin_after_tag_once(tmp_path):
    write_files(tmp_path, {"postrender.yaml": LOCK_CONFIG, "images.lock": VERSION_1_LOCK})
    env = [{"name": "A_IMAGE", "value": "r.example/team/a"}, {"name": "A_TAG", "value": "v1"}]
    result = run_cli("-f", tmp_path, stdin=create_workload(env=env))
    assert [item["value"] for item in load_objects(result)[0]["spec"]["env"]] == [
        "r.example/team/a",
        f"v1@{TEAM_DIGEST}",
    ]
    assert run_cli("-f", tmp_path, stdin=result) == result
