"""Remote bases and files, in kustomize's URL forms."""

import os
import re
import tempfile
from urllib.parse import parse_qsl

from postrender.core.errors import ConfigError, PostrenderError
from postrender.core.file_io import decode_text
from postrender.manifest import stream
from postrender.manifest.origin_path import OriginPath
from postrender.tools import git
from postrender.tools.urls import redact_url
from postrender.vfs.directory import AccessPolicy, Directory
from postrender.vfs.disk import CloneFileSystem
from postrender.vfs.filesystem import DIRECTORY
lazy from postrender.tools.connections import download_url

_GIT_URL = re.compile(
    r"(?P<host>file://|(?:https?|ssh|git)://[^/]+/|\w[\w.-]*@[^/:]+[:/]|(?P<hub>github\.com[:/]))(?P<path>.+)",
    re.IGNORECASE | re.DOTALL,
)
_SECONDS_PER_UNIT = {"ms": 0.001, "s": 1.0, "m": 60.0, "h": 3600.0, "": 1.0}


class GitLocation:
    """A repository, a ref, and a directory in it: `repo//path?ref=v1`."""

    def __init__(self, url: str) -> None:
        address, _, query = url.removeprefix("git::").partition("?")
        match = _GIT_URL.fullmatch(address)
        if not match:
            raise ConfigError(f"{redact_url(url)} is not a git URL; use https, http, ssh, git, file or user@host:path")
        host = "https://github.com/" if match["hub"] else match["host"]
        if "://" not in host:
            host = host[:-1] + ":"
        repository, self.path = _split_path(match["path"], is_local=host.lower() == "file://")
        self.repository = host + repository
        options = dict(parse_qsl(query))
        self.ref = options.get("ref") or options.get("version") or "HEAD"
        self.submodules = options.get("submodules", "").lower() not in ("false", "f", "0")
        durations = re.findall(r"([0-9]{1,6}(?:\.[0-9]+)?)(ms|[smh]?)", options.get("timeout", ""))
        self.timeout = sum(float(count) * _SECONDS_PER_UNIT[unit] for count, unit in durations) or git.TIMEOUT_SECONDS


def create_origin_path(url: str) -> OriginPath:
    location = GitLocation(url)
    return OriginPath(
        location.path.strip("/"), redact_url(location.repository), "" if location.ref == "HEAD" else location.ref
    )


def _split_path(path: str, is_local: bool) -> tuple[str, str]:
    """Split the URL path `path` into the repository and the directory in the repository."""
    for pattern in (r"(.*?_git/[^/]+)/*(.*)", r"(.+?)//+(.*)", r"(.+?\.git)(?:/|\Z)(.*)"):
        if match := re.fullmatch(pattern, path):
            return match[1], match[2]
    parts = path.split("/", 2)
    return (path, "") if is_local or len(parts) < 3 else ("/".join(parts[:2]), parts[2])


class RemoteFetcher:
    """The clones of one run. Each is fetched once, and `close` removes them all."""

    def __init__(self) -> None:
        self._temporary_directory = tempfile.TemporaryDirectory(prefix="postrender-")
        self._clones: dict[tuple[str, str, bool], CloneFileSystem] = {}

    def close(self) -> None:
        self._temporary_directory.cleanup()

    def fetch(self, url: str, referrer: Directory) -> Directory | tuple[str, str]:
        """Return the directory that `url` names in a clone, or the redacted URL and text of a file.

        The access policy of `referrer`, the directory of the listing kustomization, must permit `url`.
        """
        referrer.policy.validate_url(url, redact_url(url))
        if local_copy := _open_local_copy(url, referrer.policy):
            return local_copy
        path = _get_http_path(url)
        if path and path.lower().endswith((".yaml", ".yml", ".json")):
            return redact_url(url), decode_text(download_file(url, referrer), redact_url(url))
        if not path or re.search(r"\.git(?:/|\Z)|_git/", path):
            return self._open_repository(url, referrer)
        # The URL can name a file or a repository. Like kustomize, try the file first.
        try:
            text = decode_text(download_file(url, referrer), redact_url(url))
            if stream.parse_stream(text, redact_url(url), as_kustomize=True).resources:
                return redact_url(url), text
            file_error = "it contains no object"
        except PostrenderError as error:
            file_error = str(error)
        try:
            return self._open_repository(url, referrer)
        except PostrenderError as error:
            raise error.with_message(f"{error}\nNor is it a file of manifests: {file_error}") from None

    def _open_repository(self, url: str, referrer: Directory) -> Directory:
        location = GitLocation(url)
        referrer.policy.validate_url(location.repository, redact_url(url))
        key = (location.repository, location.ref, location.submodules)
        if key not in self._clones:
            clone_path = os.path.realpath(tempfile.mkdtemp(dir=self._temporary_directory.name))
            git.checkout_ref(location.repository, location.ref, clone_path, location.submodules, location.timeout)
            self._clones[key] = CloneFileSystem(clone_path)
        clone_path = self._clones[key].root
        is_local = location.repository.lower().startswith("file:")
        policy = AccessPolicy(
            file_url_prefixes=referrer.policy.file_url_prefixes if is_local else (),
            is_remote=True,
            locate_copy=referrer.policy.locate_copy,
        )
        root_directory = Directory(
            self._clones[key], clone_path, f"{redact_url(location.repository)}@{location.ref}/", policy
        )
        if not root_directory.is_directory(location.path or "."):
            raise ConfigError(f"{redact_url(location.repository)} has no directory {location.path} at {location.ref}")
        return root_directory.open_subdirectory(location.path.strip("/")) if location.path else root_directory


def download_file(url: str, referrer: Directory) -> bytes:
    referrer.policy.validate_url(url, redact_url(url))
    if location := referrer.policy.locate_copy(url.partition("?")[0]):
        return location[0].read_file(location[1], os.path.relpath(location[1]))
    return download_url(url)


def strip_ref(url: str) -> str:
    """Return the repository and the path of the git URL `url`, as --source selects them, or "" for other text."""
    if not _GIT_URL.fullmatch(url.removeprefix("git::").partition("?")[0]):
        return ""
    location = GitLocation(url)
    return f"{location.repository}/{location.path}".rstrip("/")


def _open_local_copy(url: str, policy: AccessPolicy) -> Directory | tuple[str, str] | None:
    """Return the directory, or the path and text of the file, that replaces `url`. The ref in `url` is ignored."""
    if not (address := strip_ref(url)) or (location := policy.locate_copy(address)) is None:
        return None
    filesystem, path = location
    display_path = os.path.relpath(path)
    if filesystem.get_type(path) != DIRECTORY:
        return display_path, decode_text(filesystem.read_file(path, display_path), display_path)
    copy_policy = AccessPolicy(file_url_prefixes=(), is_remote=True, locate_copy=policy.locate_copy)
    return Directory(filesystem, path, display_path, copy_policy)


def _get_http_path(url: str) -> str:
    """Return the path of an HTTP(S) `url`, or "" for another scheme or a path with the `//` of a git URL."""
    match = re.match(r"(?i)https?://[^/?#]*([^?#]*)", url)
    return (match[1] or "/") if match and "//" not in match[1] else ""
