"""Separating the random parts of a value from its constant parts, given two renders of each version."""

import re

from postrender.yamltree import tree

_TOKEN = re.compile(r"(?s)-----BEGIN [^-]*-----[^-]*|[\w+/=$.-]+|.")
# Two random strings can share a shorter token by chance.
_MIN_CONSTANT_LENGTH = 3
# They can share a shorter prefix or suffix by chance.
_MIN_AFFIX_LENGTH = 6


def differs_only_randomly(old: str, old_rerender: str, new: str, new_rerender: str) -> bool:
    """Return True if both `old` and `new` change between renders, and their constant parts are equal."""
    if old == old_rerender or new == new_rerender:
        return False
    token_lists = [_TOKEN.findall(text) for text in (old, old_rerender, new, new_rerender)]
    constants = set(token_lists[0]).intersection(token_lists[1]) | set(token_lists[2]).intersection(token_lists[3])
    has_constants = any(len(token) >= _MIN_CONSTANT_LENGTH for token in constants)
    if len(set(map(len, token_lists))) > 1:
        return not has_constants and _has_equal_affixes(old, old_rerender, new, new_rerender)
    for old_token, old_rerender_token, new_token, new_rerender_token in zip(*token_lists, strict=True):
        is_old_constant, is_new_constant = old_token == old_rerender_token, new_token == new_rerender_token
        if is_old_constant and is_new_constant:
            is_equal = old_token == new_token
        elif is_old_constant or is_new_constant:
            is_equal = not has_constants
        else:
            is_equal = _has_equal_affixes(old_token, old_rerender_token, new_token, new_rerender_token)
        if not is_equal:
            return False
    return True


def _has_equal_affixes(*texts: str) -> bool:
    """Return True if `texts` have equal constant text around a random part, unlike `blue-x7Kq` and `green-P2mz`."""
    return _has_equal_prefix(*texts) and _has_equal_prefix(*(text[::-1] for text in texts))


def _has_equal_prefix(old: str, old_rerender: str, new: str, new_rerender: str) -> bool:
    prefixes = _get_common_prefix(old, old_rerender), _get_common_prefix(new, new_rerender)
    # Digits alone are the slowly changing part of a timestamp.
    if not any(map(str.isalpha, "".join(prefixes))):
        return True
    shared_length = len(_get_common_prefix(*prefixes))
    remainders = [prefix[shared_length:] for prefix in prefixes]
    return not any(len(remainder) >= _MIN_AFFIX_LENGTH or re.search(r"\w[-_.]", remainder) for remainder in remainders)


def _get_common_prefix(left: str, right: str) -> str:
    return left[: tree.count_common_ends(left, right)[0]]
