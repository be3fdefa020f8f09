"""The codes of the warnings and errors of `helm upgrade`, which Helm reports only as text."""

import re

from postrender.core.diagnostics import Code
from postrender.tools.process import ProgramError

# From Helm's coalesce.go, dependencies.go and upgrade.go, after `parse_warnings` has removed the log prefix.
_CHART_WARNING_PATTERN = (
    r"skipping globals because |Conflict: cannot merge map onto |key .* is table\. Skipping|skipped value for "
    r"|cannot overwrite table with non table |destination for .* is a table\.|ImportValues missing table"
    r"|(?:Condition path .* |Tag .* )?returned non-bool value|(?i:this chart is deprecated)"
)
# From Helm's chartrepo.go, httpgetter.go and registry client. An error of the API server may also start with `Get`.
_DOWNLOAD_ERROR_PATTERN = (
    r'(?m)^(?:[^\s:]+: |Error: )(?:looks like ".*" is not a valid chart repository|failed to fetch \S+ : '
    r'|failed to perform "\w+" on source|(?i:Get) "[^"]+(?:\.tgz|/tags/list)(?:\?[^"]*)?": )'
)


class ChartDownloadError(ProgramError):
    """Helm could not download the chart, or the index of its repository."""

    @property
    def code(self) -> Code:
        return "download-failed"


def get_warning_code(warning: str) -> Code:
    """Return the code of `warning`, which is about either the chart and its values, or the cluster."""
    return "invalid-input" if re.match(_CHART_WARNING_PATTERN, warning) else "cluster-error"


def classify_error(error: ProgramError) -> ProgramError:
    """Return `error` as a `ChartDownloadError` if it reports a failed download, and otherwise unchanged."""
    is_download_error = re.search(_DOWNLOAD_ERROR_PATTERN, str(error))
    return ChartDownloadError(str(error), error.stdout, error.status) if is_download_error else error
