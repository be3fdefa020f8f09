"""Path resolution and the filesystems that need no git."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from postrender import PostrenderError
from postrender.vfs.disk import DISK, CloneFileSystem
from postrender.vfs.filesystem import DIRECTORY, FILE, resolve_path
from postrender.vfs.memory import MemoryFileSystem
from postrender.vfs.overlay import OverlayFileSystem
from postrender.vfs.subset import SubsetFileSystem
from tests.support import write_files


@pytest.fixture(scope="module")
def linked_tree(tmp_path_factory):
    root = write_files(tmp_path_factory.mktemp("tree").resolve(), {"a/b/file": ""})
    (root / "up").symlink_to("a/b")
    (root / "a" / "up").symlink_to("..")
    (root / "a" / "b" / "up").symlink_to(root / "a")
    return str(root)


@given(st.lists(st.sampled_from(["a", "b", "up", "..", ".", "", "file", "missing"]), max_size=8))
def test_resolve_path_agrees_with_realpath(linked_tree, names):
    path = "/".join([".", *names])
    assert resolve_path(DISK, linked_tree, path) == os.path.realpath(f"{linked_tree}/{path}")


def test_resolve_path_rejects_symlink_cycle(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(PostrenderError, match="more than 40 symlinks"):
        resolve_path(DISK, str(tmp_path), "loop")


@pytest.mark.parametrize("name", ["../outside", "/etc/hostname", "link"])
def test_resolve_path_rejects_path_outside_root(name, tmp_path):
    (tmp_path / "link").symlink_to("../outside")
    with pytest.raises(PostrenderError, match="outside the repository"):
        resolve_path(CloneFileSystem(str(tmp_path)), str(tmp_path), name)


def test_clone_has_no_git_metadata(tmp_path):
    filesystem = CloneFileSystem(str(write_files(tmp_path, {".git/config": "", "app.yaml": ""})))
    assert filesystem.get_type(f"{tmp_path}/.git/config") is None
    assert filesystem.list_directory(str(tmp_path), ".") == {"app.yaml": FILE}


def test_overlay_prefers_upper_layer_and_merges_directories(tmp_path):
    write_files(tmp_path, {"both": "lower", "lower/file": ""})
    memory = MemoryFileSystem()
    memory.mount_file(f"{tmp_path}/both", b"upper")
    overlay = OverlayFileSystem(memory, DISK, root="/")
    assert overlay.read_file(f"{tmp_path}/both", "both") == b"upper"
    assert overlay.list_directory(str(tmp_path), ".") == {"both": FILE, "lower": DIRECTORY}


def test_subset_hides_unlisted_paths(tmp_path):
    write_files(tmp_path, {"apps/listed": "", "apps/unlisted": "", "other/file": ""})
    subset = SubsetFileSystem(DISK, str(tmp_path), [f"{tmp_path}/apps/listed"])
    assert subset.list_directory(f"{tmp_path}/apps", "apps") == {"listed": FILE}
    assert [subset.get_type(f"{tmp_path}/{name}") for name in ("apps/unlisted", "other", "..")] == [None] * 3
