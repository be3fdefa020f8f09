"""`Settings` as a frozen record."""

import copy

import pytest

from postrender.config.settings import Settings
from postrender.core.errors import UsageError


def test_copy_replace_changes_only_named_field_of_copy():
    original = Settings(allow_empty=True)
    replaced = copy.replace(original, no_validate=True)
    assert (replaced.allow_empty, replaced.no_validate, original.no_validate) == (True, True, False)


def test_field_assignment_raises():
    with pytest.raises(AttributeError, match="frozen"):
        Settings().allow_empty = True


def test_replace_with_unknown_field_raises():
    with pytest.raises(TypeError, match="alow_empty"):
        Settings().replace(alow_empty=True)


def test_replace_with_invalid_load_restrictor_raises():
    with pytest.raises(UsageError, match="load restrictor"):
        Settings().replace(load_restrictor="none")
