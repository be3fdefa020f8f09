"""Permissions of a file that is replaced atomically."""

import errno
import os
import stat
import struct
from pathlib import Path

import pytest

from postrender import PostrenderError
from postrender.manifest import atomic_file

ACL_ATTRIBUTE = "system.posix_acl_access"
# Version 2, then (tag, permissions, id) for: the owner, user 12345, the group, the mask and others.
ACL = struct.pack("<I" + "HHi" * 5, 2, 1, 6, -1, 2, 4, 12345, 4, 0, -1, 16, 4, -1, 32, 0, -1)


@pytest.fixture(autouse=True)
def default_umask():
    previous_umask = os.umask(0o022)
    yield
    os.umask(previous_umask)


def create_file(mode):
    path = Path("out.yaml")
    path.write_text("old")
    path.chmod(mode)
    return path


def replace_text(path, is_private=False):
    atomic_file.replace_file(str(path), "new", str(path), is_private)


def get_mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.mark.parametrize(("is_private", "expected"), [(False, 0o644), (True, 0o600)])
def test_replace_file_new_file_is_private_only_on_request(is_private, expected):
    replace_text("out.yaml", is_private)
    assert get_mode("out.yaml") == expected


@pytest.mark.parametrize("mode", [0o400, 0o600, 0o640, 0o666, 0o755], ids=oct)
def test_replace_file_existing_file_keeps_mode(mode):
    replace_text(path := create_file(mode))
    assert (path.read_text(), get_mode(path)) == ("new", mode)


@pytest.mark.parametrize(("mode", "expected"), [(0o644, 0o600), (0o666, 0o600), (0o640, 0o640), (0o400, 0o400)])
def test_replace_file_private_text_is_not_world_readable(mode, expected):
    replace_text(path := create_file(mode), is_private=True)
    assert get_mode(path) == expected


def test_replace_file_existing_file_keeps_owner_and_group():
    expected = (12345, 54321) if os.getuid() == 0 else (os.getuid(), max([os.getgid(), *os.getgroups()]))
    os.chown(path := create_file(0o640), *expected)
    replace_text(path)
    assert (path.stat().st_uid, path.stat().st_gid, get_mode(path)) == (*expected, 0o640)


@pytest.mark.parametrize(("mode", "expected"), [(0o640, 0o600), (0o664, 0o644)])
def test_replace_file_denied_chown_grants_group_no_new_access(mode, expected, monkeypatch):
    def deny_chown(*_):
        raise PermissionError

    monkeypatch.setattr(os, "fchown", deny_chown)
    replace_text(path := create_file(mode))
    assert get_mode(path) == expected


if hasattr(os, "setxattr"):

    def test_replace_file_existing_file_keeps_acl():
        os.setxattr(path := create_file(0o600), ACL_ATTRIBUTE, ACL)
        replace_text(path)
        assert os.getxattr(path, ACL_ATTRIBUTE) == ACL

    def test_replace_file_existing_file_does_not_inherit_default_acl():
        path = create_file(0o640)
        os.setxattr(".", "system.posix_acl_default", ACL)
        replace_text(path)
        assert ACL_ATTRIBUTE not in os.listxattr(path)


def test_replace_file_temporary_file_is_private_while_written(monkeypatch):
    modes = []

    def record_modes(text):
        modes.extend(map(get_mode, Path().glob(".*.tmp")))
        yield text.encode()

    monkeypatch.setattr(atomic_file, "encode_chunks", record_modes)
    replace_text(create_file(0o640))
    assert modes == [0o600]


def test_replace_file_failed_write_keeps_content_and_removes_temporary_file(monkeypatch):
    def fail_write(text):
        yield text.encode()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(atomic_file, "encode_chunks", fail_write)
    with pytest.raises(PostrenderError, match=r"cannot write out\.yaml: No space"):
        replace_text(path := create_file(0o644))
    assert (os.listdir(), path.read_text()) == (["out.yaml"], "old")


def test_replace_file_symlink_is_replaced_with_mode_of_unchanged_target():
    (link := Path("link.yaml")).symlink_to(target := create_file(0o600))
    replace_text(link)
    assert (link.read_text(), get_mode(link), target.read_text()) == ("new", 0o600, "old")
