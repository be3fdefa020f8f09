"""Parsing and normalization of image references."""

import re

from postrender.core.errors import ConfigError

DOCKER_HUB = "docker.io"
DOCKER_HUB_HOSTS = (DOCKER_HUB, "index.docker.io", "registry-1.docker.io")
_SEGMENT = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
_HOST = r"(?:[a-zA-Z0-9][a-zA-Z0-9.-]*|\[[a-fA-F0-9:]+\])(?::[0-9]+)?"
_REFERENCE = rf"(?a)(?:{_HOST}/)?{_SEGMENT}(?:/{_SEGMENT})*(?::\w[\w.-]*)?(?:@[a-z0-9]+:[0-9a-fA-F]{{32,}})?"


def split_reference(image: str) -> tuple[str, str, str]:
    """Return the name, tag and digest of `image`. The tag and the digest may be empty."""
    name_and_tag, _, digest = image.partition("@")
    colon = name_and_tag.find(":", max(name_and_tag.find("/"), 0))
    return (name_and_tag, "", digest) if colon < 0 else (name_and_tag[:colon], name_and_tag[colon + 1 :], digest)


def join_reference(name: str, tag: str, digest: str) -> str:
    return name + (f":{tag}" if tag else "") + (f"@{digest}" if digest else "")


def is_valid_reference(text: str) -> bool:
    return len(text) < 1024 and re.fullmatch(_REFERENCE, text) is not None


def is_digest(text: str) -> bool:
    """Return True if `text` is a digest that a registry may return for a manifest."""
    return re.fullmatch("sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}", text) is not None


def is_address(segment: str) -> bool:
    return "." in segment or ":" in segment or segment == "localhost"


def is_host(segment: str) -> bool:
    """Return True if the first `segment` of a name is a host. A repository path has no uppercase letters."""
    return is_address(segment) or segment != segment.lower()


def has_registry(name: str) -> bool:
    return "/" in name and is_host(name.partition("/")[0])


def canonicalize_prefix(prefix: str) -> str:
    """Return `prefix`, a registry or a path in a registry, with Docker Hub named `docker.io`."""
    host, slash, path = prefix.partition("/")
    if not is_host(host):
        return f"{DOCKER_HUB}/{prefix}"
    host = host.lower() if is_address(host) else host
    return (DOCKER_HUB if host in DOCKER_HUB_HOSTS else host) + slash + path


def canonicalize_name(name: str) -> str:
    """Return the fully qualified form of the repository `name`, as a container runtime expands it."""
    host, _, path = canonicalize_prefix(name if has_registry(name) else f"{DOCKER_HUB}/{name}").partition("/")
    return f"{host}/library/{path}" if host == DOCKER_HUB and "/" not in path else f"{host}/{path}"


def get_registry(image: str) -> str:
    return canonicalize_name(split_reference(image)[0]).partition("/")[0]


def list_equivalent_names(image: str) -> set[str]:
    """Return `image` itself, its fully qualified form, and its short forms on Docker Hub."""
    name, tag, digest = split_reference(image)
    names = {name, canonical_name := canonicalize_name(name)}
    if canonical_name.startswith(f"{DOCKER_HUB}/"):
        path = canonical_name.partition("/")[2]
        names |= {path, short_name := path.removeprefix("library/"), f"{DOCKER_HUB}/{short_name}"}
    return {join_reference(item, tag, digest) for item in names}


def expand_prefix(prefix: str, field_name: str) -> set[str]:
    """Return the fully qualified names that `prefix` can mean: `nginx` is an account or a repository.

    Raise `PostrenderError`, which names `field_name`, if `prefix` is invalid.
    """
    prefix = prefix.rstrip("/")
    if not is_valid_reference(f"{prefix}/x"):
        raise ConfigError(
            f"{field_name} must be a registry or a path in one, such as registry.example.com/team, "
            "with no scheme, tag or wildcard"
        )
    return {canonicalize_prefix(prefix), *([canonicalize_name(prefix)] if "/" in prefix or not is_host(prefix) else [])}
