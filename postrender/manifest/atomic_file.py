"""Atomic replacement of a file, which keeps the file's permissions."""

import errno
import os
import stat
import sys

from postrender.core.errors import FileAccessError
from postrender.core.file_io import encode_chunks

_ACL_ATTRIBUTE = "system.posix_acl_access"


def replace_file(path: str, text: str, display_path: str, is_private: bool = False) -> None:
    """Write `text` to `path` atomically. A symlink at `path` is replaced, and its target is left unchanged.

    An existing file keeps its mode, owner, group and ACL. If `is_private`, a new file or one that every user
    can access is restricted to its owner.
    """
    temporary_path = os.path.join(os.path.dirname(path), f".{os.urandom(6).hex()}.tmp")
    try:
        previous = os.stat(path) if os.path.isfile(path) else None
        # Permissions are checked when a file is opened, so the temporary file must never be too permissive.
        initial_mode = 0o600 if is_private or previous else 0o666
        with open(os.open(temporary_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, initial_mode), "wb") as file:
            file.writelines(encode_chunks(text))
            if previous:
                _copy_permissions(path, previous, file.fileno(), is_private)
        os.replace(temporary_path, path)
    except OSError as error:
        raise FileAccessError(f"cannot write {display_path}: {error.strerror}") from None
    finally:
        if os.path.exists(temporary_path):
            os.remove(temporary_path)


def _copy_permissions(path: str, previous: os.stat_result, descriptor: int, is_private: bool) -> None:
    """Give `descriptor` the permissions of `path`, whose status is `previous`, without granting any new access."""
    mode = previous.st_mode & 0o777
    if is_private and mode & stat.S_IRWXO:
        mode &= stat.S_IRWXU
    if not _change_owner(descriptor, -1, previous.st_gid):
        # The group is now a different one, which gets only the access that every user had.
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    elif mode & stat.S_IRWXG:
        _copy_acl(path, descriptor)
    os.fchmod(descriptor, mode)
    # Only root may change the owner. For other users, the file becomes their own.
    _change_owner(descriptor, previous.st_uid, -1)


def _change_owner(descriptor: int, user_id: int, group_id: int) -> bool:
    """Set the owner and group of `descriptor`. Return False if the process or the filesystem does not permit that."""
    try:
        os.fchown(descriptor, user_id, group_id)
    except OSError:
        return False
    return True


def _copy_acl(path: str, descriptor: int) -> None:
    """Copy the POSIX ACL of `path`. With an ACL, the mode's group bits are its mask and not the group's access."""
    if sys.platform != "linux":
        return
    if acl := _read_acl(path):
        os.setxattr(descriptor, _ACL_ATTRIBUTE, acl)
    elif _read_acl(descriptor):
        # The temporary file inherited its directory's default ACL.
        os.removexattr(descriptor, _ACL_ATTRIBUTE)


def _read_acl(file: str | int) -> bytes:
    try:
        return os.getxattr(file, _ACL_ATTRIBUTE)
    except OSError as error:
        if error.errno in (errno.ENODATA, errno.ENOTSUP):
            return b""
        raise
