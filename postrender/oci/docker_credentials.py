"""Reading the registry credentials that `docker login` and `helm registry login` store.

The formats and their order are those of docker/cli's cli/config/configfile/file.go.
"""

import json
import os
import sys
from base64 import b64decode
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from postrender.core.errors import CommandError, ConfigError, FileAccessError, PostrenderError
from postrender.image.reference import DOCKER_HUB, DOCKER_HUB_HOSTS
from postrender.tools import process

# A helper runs during a request, so this is less than `limits.DOWNLOAD_TIMEOUT_SECONDS`.
_HELPER_TIMEOUT_SECONDS = 45.0
_HUB_KEY = "https://index.docker.io/v1/"


@dataclass(frozen=True)
class Credentials:
    user: str = field(default="", repr=False)
    password: str = field(default="", repr=False)
    identity_token: str = field(default="", repr=False)
    """A refresh token for the token service."""
    registry_token: str = field(default="", repr=False)
    """A Bearer token for the registry itself."""


def get_registry_credentials(host: str) -> Credentials | None:
    path = Path(os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"), "config.json")
    return _find_first_credentials(
        partial(_read_environment_credentials, host), partial(_read_credentials, path, host, "DOCKER_CONFIG")
    )


def get_chart_credentials(host: str) -> Credentials | None:
    """Return the credentials for `host` in Helm's order: from `helm registry login`, then from `docker login`."""
    default_config_home = os.path.expanduser("~/Library/Preferences" if sys.platform == "darwin" else "~/.config")
    helm_config_home = os.environ.get("HELM_CONFIG_HOME") or Path(
        os.environ.get("XDG_CONFIG_HOME") or default_config_home, "helm"
    )
    path = Path(os.environ.get("HELM_REGISTRY_CONFIG") or Path(helm_config_home, "registry", "config.json"))
    return _find_first_credentials(
        partial(_read_credentials, path, host, "HELM_REGISTRY_CONFIG"), partial(get_registry_credentials, host)
    )


def _find_first_credentials(*readers: Callable[[], Credentials | None]) -> Credentials | None:
    """Return the first result of `readers`. If there is none and a reader failed, raise the first error."""
    errors = []
    for read_credentials in readers:
        try:
            if credentials := read_credentials():
                return credentials
        except PostrenderError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return None


def _read_environment_credentials(host: str) -> Credentials | None:
    try:
        return _find_auth_entry(json.loads(os.environ.get("DOCKER_AUTH_CONFIG", "").strip() or "{}"), host)
    except ValueError, TypeError, AttributeError:
        raise ConfigError(
            "DOCKER_AUTH_CONFIG is not a valid Docker config; set it to a JSON object with `auths`, or unset it"
        ) from None


def _read_credentials(path: Path, host: str, environment_variable: str) -> Credentials | None:
    """Return the credentials for `host` from the Docker config at `path`, which `environment_variable` overrides.

    The order is Docker's: the host's entry in `credHelpers` or else `credsStore`, then `auths`.
    """
    server = _HUB_KEY if host in DOCKER_HUB_HOSTS else host
    try:
        config = json.loads(path.read_bytes().strip() or b"{}")
        # An empty entry in `credHelpers` turns off `credsStore` for its host.
        if (helper := _find_server_entry(config.get("credHelpers"), server)) is None:
            helper = config.get("credsStore")
        return _find_first_credentials(
            lambda: _run_credential_helper(helper, server) if helper else None, lambda: _find_auth_entry(config, server)
        )
    except FileNotFoundError, NotADirectoryError:
        return None
    except OSError as error:
        raise FileAccessError(
            f"cannot read {path}: {error.strerror}; fix that, or set {environment_variable}"
        ) from None
    except ValueError, TypeError, AttributeError:
        # The exception's message could quote a credential.
        raise ConfigError(f"{path} is not a valid Docker config; repair it, or set {environment_variable}") from None


def _find_server_entry(entries: dict[str, Any] | None, server: str) -> Any:
    entries = entries or {}
    if server in entries:
        return entries[server]
    return next((entries[key] for key in entries if _normalize_host(key) == _normalize_host(server)), None)


def _normalize_host(key: str) -> str:
    """Return the canonical host of `key`, which is a host or a URL."""
    host = key.lower().removeprefix("https://").removeprefix("http://").partition("/")[0]
    return DOCKER_HUB if host in DOCKER_HUB_HOSTS else host


def _find_auth_entry(config: dict[str, Any], server: str) -> Credentials | None:
    entry = (
        _find_server_entry({key: value for key, value in (config.get("auths") or {}).items() if value}, server) or {}
    )
    user, password, *tokens = (
        str(entry.get(key) or "") for key in ("username", "password", "identitytoken", "registrytoken")
    )
    if entry.get("auth"):
        user, password = b64decode(entry["auth"]).decode().split(":", 1)
    return Credentials(user, password.strip("\0"), *tokens) if password or any(tokens) else None


def _run_credential_helper(helper: str, server: str) -> Credentials | None:
    name = f"docker-credential-{helper}"
    program = process.find_program(name, "or take it out of Docker's config.json")
    try:
        response = json.loads(process.run_program([program, "get"], stdin=server, timeout=_HELPER_TIMEOUT_SECONDS))
        user, secret = str(response.get("Username") or ""), str(response["Secret"] or "")
    except (process.ProgramError, ValueError, KeyError, AttributeError) as error:
        if isinstance(error, process.ProgramError) and "credentials not found" in error.stdout:
            return None
        # The helper's output could contain a credential.
        raise CommandError(
            f"{name} failed or returned no credentials; to see why, run `echo {server} | {name} get`"
        ) from None
    if not secret:
        return None
    return Credentials(identity_token=secret) if user == "<token>" else Credentials(user, secret)
