import pytest

import postrender
from tests.support import commit_files, write_files


@pytest.fixture
def compare(tmp_path):
    """Return a function that commits `base`, applies `changes` (None deletes a file), and returns the diff."""

    def compare_files(base, changes, *paths, is_complete=True, **options):
        commit_files(tmp_path, base)
        write_files(tmp_path, {path: content for path, content in changes.items() if content is not None})
        for path in (path for path, content in changes.items() if content is None):
            (tmp_path / path).unlink()
        diff = postrender.diff_base("main", *(paths or ["entry"]), **options)
        assert (diff.failures == []) == is_complete, diff.failures
        return diff

    return compare_files
