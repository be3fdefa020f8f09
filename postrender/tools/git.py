"""Calls of git, and shallow checkouts."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
lazy import shutil
lazy import tempfile

from postrender.core.errors import DownloadError, InputError
from postrender.tools import process
from postrender.tools.urls import redact_url

TIMEOUT_SECONDS = 60.0
# Excludes `ext` and remote helpers, which run a command that the URL names.
_NETWORK_PROTOCOLS = "https:http:ssh:git"
# git sets these for a hook. If inherited, they would point git at another repository or index.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
_PATHSPEC_VARIABLES = tuple(f"GIT_{name}_PATHSPECS" for name in ("GLOB", "NOGLOB", "LITERAL", "ICASE"))
# The user's config still supplies credentials, proxies and `insteadOf`. It must not run hooks or change a result.
_FIXED_SETTINGS = ("core.fsmonitor=false", f"core.hooksPath={os.devnull}", "submodule.recurse=false")
_CLONE_SETTINGS = (
    f"core.attributesFile={os.devnull}",
    "core.autocrlf=false",
    "core.eol=lf",
    "core.sparseCheckout=false",
    "core.symlinks=true",
    "fetch.recurseSubmodules=false",
    "submodule.active=.",
)
# In info/attributes, which overrides every .gitattributes, this disables each conversion of git's convert.c.
_NO_CONVERSIONS = "* -text -crlf -eol -ident -filter !working-tree-encoding\n"
_PEEL_SUFFIX = "^{}"


def checkout_ref(
    url: str,
    ref: str,
    directory: str,
    submodules: bool = False,
    timeout: float = TIMEOUT_SECONDS,
    applies_attributes: bool = True,
) -> None:
    """Check out `ref`, a branch, tag or commit of the repository at `url`, into the empty `directory`.

    kustomize runs git, which applies .gitattributes. Without `applies_attributes`, each file has its blob's bytes, as
    with go-git. As in cloneRefName of fluxcd/pkg's git/gogit/clone.go, an annotated tag may end in `^{}`.
    """
    name = ref.removesuffix(_PEEL_SUFFIX) if ref.startswith("refs/tags/") else ref
    if not re.fullmatch(r"\w[^\s:~^?*[\\]*", name):
        raise InputError(f"{ref!r} is not a branch, a tag or a commit")
    # A template directory also reaches the repository of each submodule, and replaces the user's own template.
    with tempfile.TemporaryDirectory(prefix="postrender-") as template_directory:
        os.mkdir(f"{template_directory}/info")
        with open(f"{template_directory}/info/attributes", "w") as file:
            file.write("" if applies_attributes else _NO_CONVERSIONS)
        run_command = partial(
            _run_clone_command, "-C", directory, timeout=timeout, template_directory=template_directory
        )
        try:
            _fetch_refs(run_command, _validate_url(url), [name], directory)
            if name != ref and run_command("cat-file", "-t", "FETCH_HEAD").strip() != "tag":
                raise DownloadError(f"{name} of {redact_url(url)} is not an annotated tag; remove {_PEEL_SUFFIX}")
            run_command("checkout", "--quiet", "--detach", "FETCH_HEAD")
            if submodules and os.path.exists(os.path.join(directory, ".gitmodules")):
                update_arguments = ("submodule", "update", "--checkout", "--init", "--recursive", "--depth=1")
                run_command(*update_arguments, allow_file_protocol=url.startswith("file:"))
        except process.ProgramError as error:
            hint = "; a commit needs its full hash" if re.fullmatch("[0-9a-f]{6,39}", ref) else ""
            raise DownloadError(f"cannot fetch {ref} of {redact_url(url)}: {error}{hint}") from None


def _fetch_refs(run_command: Callable[..., str], url: str, refs: Sequence[str], directory: str) -> None:
    """Fetch `refs` into a new repository in `directory`. It needs the remote's object format, not the user's."""

    def fetch_with_format(object_format: str) -> None:
        run_command("init", "--quiet", f"--object-format={object_format}")
        run_command("remote", "add", "--", "origin", url)
        run_command("fetch", "--quiet", "--depth=1", "--no-tags", "--", "origin", *refs)

    try:
        fetch_with_format("sha1")
    except process.ProgramError as error:
        # git names the remote's format in this error. Asking for it first would cost every fetch a connection.
        if "sha256" not in str(error) and not re.fullmatch("[0-9a-f]{64}", refs[0]):
            raise
        shutil.rmtree(os.path.join(directory, ".git"))
        fetch_with_format("sha256")


def list_tags(url: str) -> list[str]:
    listing = _run_clone_command("ls-remote", "--tags", "--refs", "--", _validate_url(url))
    return [line.partition("refs/tags/")[2] for line in listing.splitlines()]


def find_latest_tag(url: str, tags: Sequence[str], directory: str) -> str:
    """Return the one of `tags` with the latest committer date, after fetching them into the empty `directory`."""
    run_command = partial(_run_clone_command, "-C", directory)
    _fetch_refs(run_command, _validate_url(url), [f"refs/tags/{tag}:refs/tags/{tag}" for tag in tags], directory)
    timestamps = run_command("log", "--no-walk", "--no-show-signature", "--format=%H %ct", "--tags").splitlines()
    timestamp_by_commit = dict(map(str.split, timestamps))
    commits = run_command("rev-parse", *(f"refs/tags/{tag}^{{commit}}" for tag in tags)).split()
    return max((int(timestamp_by_commit[commit]), tag) for commit, tag in zip(commits, tags, strict=True))[1]


def _validate_url(url: str) -> str:
    """Return `url`, or raise if git could parse it as an option or a remote helper."""
    if not re.match(r"(?i)(?:https?|ssh|git)://[\w[]|file:///|\w[\w.-]*@\w[\w.-]*:(?!:|-)", url) or "@-" in url:
        raise InputError(f"{redact_url(url)} is not a git URL; use https, http, ssh, git, file or user@host:path")
    return url


def run_git(arguments: Sequence[str], stdin: bytes, env: Mapping[str, str]) -> bytes:
    """Run git on a local repository, with the extra variables `env`, and return its stdout."""
    with _report_missing_git("to read the checkout"):
        return process.run_binary(_create_command(arguments, _FIXED_SETTINGS), stdin, _get_environment() | dict(env))


def prestart_git(arguments: Sequence[str], env: Mapping[str, str]) -> AbstractContextManager[None]:
    """Return a context that starts the first `run_git` with the same `arguments` early. git must change nothing."""
    return process.prestart_program(_create_command(arguments, _FIXED_SETTINGS), _get_environment() | dict(env))


def _run_clone_command(
    *arguments: str, timeout: float = TIMEOUT_SECONDS, allow_file_protocol: bool = True, template_directory: str = ""
) -> str:
    """Run git with the settings for a reproducible clone, and return its stdout."""
    env = _get_environment() | {"GIT_ALLOW_PROTOCOL": _NETWORK_PROTOCOLS + (":file" if allow_file_protocol else "")}
    env |= {"GIT_ATTR_NOSYSTEM": "1", "GIT_DEFAULT_HASH": "sha1", "GIT_TEMPLATE_DIR": template_directory}
    command = _create_command(arguments, (*_FIXED_SETTINGS, *_CLONE_SETTINGS))
    with _report_missing_git("to fetch from a repository"):
        return process.run_program(command, env=env, timeout=timeout)


def _create_command(arguments: Sequence[str], settings: Sequence[str]) -> list[str]:
    return ["git", *(part for setting in settings for part in ("-c", setting)), *arguments]


@contextmanager
def _report_missing_git(purpose: str) -> Iterator[None]:
    """Replace a failure if git is not on PATH. Searching before each call would import `shutil`, which is slow."""
    try:
        yield
    except process.ProgramError:
        process.find_program("git", purpose)
        raise


def _get_environment() -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES + _PATHSPEC_VARIABLES}
    prompts = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "SSH_ASKPASS_REQUIRE": "never"}
    return env | prompts | {"GIT_NO_REPLACE_OBJECTS": "1"}
