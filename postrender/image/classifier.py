"""Classification of a string as an image reference, by its text and by the name of its field."""

import re
from functools import lru_cache
lazy from collections.abc import Iterator

from postrender.image import reference

# Name classes of a field, variable or option. Examples, in order:
# PORT, IMAGE_PLATFORM, BROKER_IMAGES, SIDECAR_IMAGE, hub.
UNRELATED, IMAGE_RELATED, IMAGE_LIST, SINGLE_IMAGE, REGISTRY = range(5)
# Reference classifications. LIKELY is confirmed if the host is a known registry, and otherwise ambiguous.
# PREFIX and TAG_ONLY are always ambiguous. SECRET is a Secret's value, which is never printed or changed.
NOT_IMAGE, AMBIGUOUS, PREFIX, TAG_ONLY, SECRET, LIKELY, CONFIRMED = range(7)
IMAGE_WORDS = frozenset(("image", "img"))

_WORD_PATTERN = r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+"
_NAME_WORDS = frozenset("name names override ref reference repo repository".split())
_FILE_SUFFIXES = tuple(".avif .gif .ico .img .iso .jpeg .jpg .json .png .qcow2 .raw .svg .tar .webp .yaml .yml".split())
# The text after the colon in a mount, a taint or a boolean option.
_NON_TAG_SUFFIXES = frozenset("NoExecute NoSchedule PreferNoSchedule false ro rw true".split())
# A virtual machine's disk, a network, and the key of a label.
_NON_IMAGE_NAME = r"^ami-|/global/images/|^[0-9.:/]+$|^[^/]*kubernetes\.io/"
# Under a name for an image, any other number after the colon is a tag.
_COMMON_PORTS = frozenset("80 443 3000 5000 5001 6379 8000 8080 8443 8888 9000".split())
_PUBLIC_REGISTRY = (
    r"(?:(?:index\.|registry-1\.)?docker\.io|ghcr\.io|quay\.io|(?:[\w-]+\.)?gcr\.io|registry\.k8s\.io|nvcr\.io|cgr\.dev"
    r"|[\w-]+-docker\.pkg\.dev|public\.ecr\.aws|ecr-public\.aws\.com|\d+\.dkr\.ecr\.[\w-]+\.amazonaws\.com"
    r"|[\w-]+\.azurecr\.io|mcr\.microsoft\.com|registry\.gitlab\.com|docker\.elastic\.co|registry\.suse\.com"
    r"|registry\.redhat\.io|registry\.access\.redhat\.com|container-registry\.oracle\.com)/"
)
_GIT_REPOSITORY = r"^(?:github\.com|gitlab\.com|bitbucket\.org|codeberg\.org|git\.[^/]*)/|\.git$"
# The words that name a repository of something other than images.
_OTHER_ARTIFACT_WORDS = frozenset(
    "apt backup chart charts git github gitlab helm kopia maven npm pypi restic snapshot uri url yum".split()
)
_TAGGED_REFERENCE = re.compile(r"/(?<!//)[a-z0-9._-]++(?::\w|@sha)")
_REFERENCE_AFTER_KEYWORD = r"""image["']?(?: *=|[: ]) *\\?["']?[\w./-]{1,255}[:@]"""
_REFERENCE_IN_TEXT = (
    r"(?<![\w./@$}-])(?:(?:[\w-]+(?:\.[\w-]+)+|localhost)(?::\d+)?(?:/[\w.-]+)+(?:[:@][\w.-]*\w)+)(?![\w/$%{*])"
    r"""|(?i:image)["']?(?: *=|[: ]) *\\?["']?([a-z0-9][\w./-]*(?:[:@][\w.-]*\w)+)(?![\w/$%{*])"""
)


def split_words(name: str) -> list[str]:
    """Return the lowercase words of `name`, which may be in camel, snake or kebab case."""
    return [word.lower() for word in re.findall(_WORD_PATTERN, name)]


@lru_cache(maxsize=4096)
def classify_field_name(name: str) -> int:
    """Return the name class of `name`, which is that of a field, variable or option."""
    lowercase = name.lower()
    if "im" not in lowercase and not lowercase.endswith(("hub", "registry")):
        return UNRELATED
    words = split_words(name)
    if words[-1] in ("hub", "registry"):
        return UNRELATED if words[-2:] in (["git", "hub"], ["schema", "registry"]) else REGISTRY
    if {"image", "images", "img"}.isdisjoint(words):
        return UNRELATED
    last_word = words[-2] if words[-1] in _NAME_WORDS else words[-1]
    if last_word in IMAGE_WORDS or words[:2] == ["related", "image"]:
        return SINGLE_IMAGE
    return IMAGE_LIST if last_word == "images" else IMAGE_RELATED


def classify_reference(text: str, name_class: int) -> int:
    """Return the classification of `text`. A more specific `name_class` requires less evidence from `text`."""
    if name_class == REGISTRY and is_registry_prefix(text):
        return PREFIX
    if ("/" not in text and name_class not in (SINGLE_IMAGE, IMAGE_LIST)) or not reference.is_valid_reference(text):
        return NOT_IMAGE
    name, tag, digest = reference.split_reference(text)
    if text.endswith(_FILE_SUFFIXES) or tag in _NON_TAG_SUFFIXES or re.search(_NON_IMAGE_NAME, name):
        return NOT_IMAGE
    has_host = "/" in name and reference.is_address(name.partition("/")[0])
    if not tag and not digest:
        return CONFIRMED if has_host and name_class == SINGLE_IMAGE else NOT_IMAGE
    if name_class in (UNRELATED, REGISTRY):
        return LIKELY if has_host else NOT_IMAGE
    # `linux:2023` is an image; `cache:6379` and `db.internal:81` are a host and a port, and `sha256:...` is an ID.
    is_port = not digest and (tag in _COMMON_PORTS or ("registry" in name and tag.isdigit() and len(tag) > 2))
    return NOT_IMAGE if "/" not in name and (is_port or reference.is_address(name) or name == "sha256") else CONFIRMED


def is_registry_prefix(text: str) -> bool:
    """Return True if `text` is a registry host, optionally followed by a path."""
    return reference.is_address(text.partition("/")[0]) and reference.is_valid_reference(f"{text.rstrip('/')}/x")


def is_on_public_registry(image: str) -> bool:
    """Return True if `image` starts with a well-known host that serves nothing but a registry."""
    return re.match(_PUBLIC_REGISTRY, image) is not None


@lru_cache(maxsize=1024)
def has_public_registry(text: str) -> bool:
    return re.search(_PUBLIC_REGISTRY, text) is not None


def is_image_repository(name: str, repository: str) -> bool:
    """Return True if the untagged `repository`, under the field, variable or option `name`, may be an image's."""
    words = split_words(name)
    if (
        not reference.has_registry(repository)
        or classify_reference(repository, SINGLE_IMAGE) == NOT_IMAGE
        or re.search(_GIT_REPOSITORY, repository)
    ):
        return False
    if classify_field_name(name) in (SINGLE_IMAGE, IMAGE_LIST):
        return True
    is_repository = words[-1:] in (["repo"], ["repository"], ["repositories"]) or is_on_public_registry(repository)
    return is_repository and _OTHER_ARTIFACT_WORDS.isdisjoint(words)


def has_tagged_reference(text: str) -> bool:
    return _TAGGED_REFERENCE.search(text) is not None


def find_images_in_list(text: str, name_class: int) -> list[tuple[int, int, int]]:
    """Return the start, end and classification of each image in `text`, or [] if any item is not an image.

    Each item may have a `key=` prefix.
    """
    images = []
    for item in re.finditer(r"(?:([\w.-]+)=)?([^\s,]+)", text):
        if (
            classification := classify_reference(item[2], classify_field_name(item[1] or "") or name_class)
        ) == NOT_IMAGE:
            return []
        images.append((item.start(2), item.end(2), classification))
    return images


def find_images_in_text(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each tagged reference in `text` that has a host or follows the word "image".

    Comment lines are skipped.
    """
    start = 0
    for line in text.splitlines(keepends=True):
        # Both patterns start with a literal, so they are fast on long lines, such as a dashboard's.
        if (has_tagged_reference(line) or re.search(_REFERENCE_AFTER_KEYWORD, line.lower())) and not is_comment(line):
            for match in re.finditer(_REFERENCE_IN_TEXT, line):
                group = match.lastindex or 0
                if classify_reference(match[group], SINGLE_IMAGE if group else UNRELATED) != NOT_IMAGE:
                    yield start + match.start(group), start + match.end(group)
        start += len(line)


def classify_free_text(text: str) -> int:
    """Return the classification of the references in the unparsed `text`, which may contain a Secret's manifest."""
    return SECRET if re.search(r"kind\W{1,6}Secret\b", text) else AMBIGUOUS


def is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "; ", "// "))
