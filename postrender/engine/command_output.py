"""Running a `--pipe-through` command on a stream, and turning each way in which it can fail into one error."""

import os
import re

from postrender.concurrency.build_lock import run_without_build_lock
from postrender.core.errors import CommandError, MissingProgramError, PostrenderError
from postrender.manifest import credentials, stream
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import SecretValues
from postrender.tools.filter_process import FilterResult, run_filter
from postrender.tools.urls import redact_url
from postrender.yamltree import tree

# With these, a nested postrender would take its parent process for Helm, and write its errors past this one.
_PLUGIN_VARIABLES = ("HELM_PLUGIN_NAME", "HELM_PLUGIN_DIR")
_SECRET_PATTERN = r"(?i)kind\W{1,20}secret(?:list)?\b|stringdata"
_MAX_STDERR_LENGTH = 2000


def run_command(arguments: list[str], input_text: str, uses_secrets: bool) -> bytes:
    """Return what `arguments` print for `input_text`. `uses_secrets` says that the text has values from a Secret."""
    env = {name: value for name, value in os.environ.items() if name not in _PLUGIN_VARIABLES}
    stdin = input_text.encode()
    try:
        result = run_without_build_lock(lambda: run_filter(arguments, stdin, env))
    except (OSError, ValueError) as error:
        is_searched = isinstance(error, FileNotFoundError) and os.sep not in arguments[0]
        reason = "it is not on PATH; give its path" if is_searched else getattr(error, "strerror", error)
        error_class = MissingProgramError if isinstance(error, FileNotFoundError) else CommandError
        raise error_class(f"cannot run the command: {reason}") from None
    if result.status:
        outcome = f"exited with status {result.status}" if result.status > 0 else f"got signal {-result.status}"
        # A command that read nothing, as after a usage or login error, cannot quote its input.
        has_read_input = result.unread_byte_count < len(stdin)
        detail = _format_stderr(result, input_text if has_read_input else "", uses_secrets and has_read_input)
        raise CommandError(f"the command {outcome}{detail}")
    if result.unread_byte_count:
        raise CommandError(
            "the command did not read all of its stdin; it must read manifests there, and print them on stdout"
        )
    return result.stdout


def parse_output(output: bytes, inputs: list[Resource]) -> list[Resource]:
    """Return the resources in `output`, which a command printed for `inputs`."""
    try:
        resources = stream.parse_stream(output, "stdout").resources
    except PostrenderError as error:
        raise CommandError(str(error)) from None
    if inputs and not resources:
        raise CommandError(
            "the command printed no manifests, so every object would be deleted; it must print its result on stdout"
        )
    incomplete_kinds = {item.kind for item in inputs if not _is_complete(item)}
    for resource in resources:
        if not _is_complete(resource) and resource.kind not in incomplete_kinds:
            raise CommandError(
                f"{resource.location}: the document has no apiVersion or no name; is it cut short, or not a manifest?"
            )
    return resources


def _is_complete(resource: Resource) -> bool:
    name = resource.id.name or tree.get(resource.root, "metadata", "generateName")
    return bool(name and resource.id.version)


def _format_stderr(result: FilterResult, input_text: str, uses_secrets: bool) -> str:
    """Return a message clause with the stderr in `result`, unless the command may have handled a Secret.

    A search for the values would miss those that the command fetched, truncated or encoded.
    """
    if not (text := result.stderr.decode(errors="replace").strip()):
        return ""
    texts = (input_text, result.stdout.decode(errors="replace"), text)
    if uses_secrets or any(re.search(_SECRET_PATTERN, item) for item in texts):
        return "; its stderr is not shown, as it may contain a Secret's value. Run the command by itself to read it"
    values = SecretValues()
    assignments = credentials.find_assignments(text)
    values.add([text[start:end] for name, start, end in assignments if credentials.is_credential_name(name)])
    text = redact_url(values.redact_text(text))
    return f": {'...' if len(text) > _MAX_STDERR_LENGTH else ''}{text[-_MAX_STDERR_LENGTH:]}"
