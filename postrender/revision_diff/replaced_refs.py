"""Finding a change to the ref of a remote base that --source replaces, as both revisions then read one copy."""

import re
from contextlib import suppress

from postrender.core.errors import PostrenderError
from postrender.sources.checkout import Checkout
from postrender.vfs.file_tree import TreeFile
lazy from postrender.config.remote import strip_ref


def has_changed_replaced_ref(path: str, base: Checkout, working: Checkout) -> bool:
    """Return True if the kustomization at `path` names a replaced URL with another query than at the base."""
    old_urls, new_urls = _list_urls(base, path), _list_urls(working, path)
    old_addresses = {url.partition("?")[0] for url in old_urls}
    for url in new_urls - old_urls:
        with suppress(PostrenderError):  # If `url` names a base, the build reports this error.
            if url.partition("?")[0] in old_addresses and working.locate_copy(strip_ref(url)):
                return True
    return False


def _list_urls(checkout: Checkout, path: str) -> set[str]:
    """Return the words of the file `path` that may be URLs, outside comments."""
    if not isinstance(file := checkout.files.get(path), TreeFile):
        return set()
    text = re.sub(r"(?m)(?:^|\s)#.*", "", file.read().decode(errors="replace"))
    return {word for word in re.findall(r"""[^\s"',\[\]{}]+""", text) if "/" in word}
