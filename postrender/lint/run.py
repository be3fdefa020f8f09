"""`check`: dividing the input between plain manifests and Flux entries, and checking each."""

lazy from collections.abc import Sequence

from postrender.checks.validation import check_kube_version
from postrender.core.errors import InputError, emit_warning
from postrender.lint.findings import CheckResult
from postrender.lint.inputs import InputPath
from postrender.lint.objects import ObjectChecker
from postrender.lint.schema_catalog import SchemaCatalog
lazy from postrender.lint.flux_entry import check_entry
lazy from postrender.lint.options import CheckOptions
lazy from postrender.lint.redaction import DiagnosticRedactor
lazy from postrender.manifest.resource import Resource
lazy from postrender.manifest.secrets import SecretValues


def check_inputs(paths: Sequence[str], input_resources: list[Resource], options: CheckOptions) -> CheckResult:
    """Check `input_resources`, and the objects at `paths` or those that they render as a Flux entry."""
    for warning in check_kube_version(options.settings.kube_version):
        emit_warning(warning)
    inputs, result = [InputPath(path, options.settings) for path in paths], CheckResult()
    if any(item.is_flux_entry for item in inputs) and not options.no_render:
        # Each cluster has its own directory. The other paths complete each of them.
        clusters = [item.path for item in inputs if item.is_directory and item.is_cluster_entry]
        other_paths = [path for path in paths if path not in clusters]
        for entry_paths in [[path, *other_paths] for path in clusters] or [other_paths]:
            result.update(check_entry(entry_paths, input_resources, options))
    else:
        resources = [*input_resources, *(resource for item in inputs for resource in item.resources)]
        build_secrets = [secrets for item in inputs for secrets in item.secrets]
        if decryptor := options.settings.decryptor:
            resources = decryptor.decrypt_resources(resources)
            build_secrets.append(decryptor.secrets)
        for item in inputs:
            result.update(item.result)
        objects = options.settings.objects
        catalog = SchemaCatalog([*resources, *(objects.list_crds() if objects else ())], options.schemas)
        checker = ObjectChecker(catalog, options.settings.kube_version)
        result.findings += (finding for _, finding in checker.check_resources(resources, result))
        _redact_findings(result, build_secrets)
    if not result.object_count and not result.failures:
        raise InputError(
            "; left out: ".join((f"there is no object in {', '.join(paths) or 'stdin'}", *result.omissions))
        )
    return result


def _redact_findings(result: CheckResult, build_secrets: list[SecretValues]) -> None:
    if build_secrets and result.findings:
        secrets = SecretValues()
        for other in build_secrets:
            secrets.update(other)
        redactor = DiagnosticRedactor(secrets)
        for finding in result.findings:
            finding.diagnostic = redactor.redact_diagnostic(finding.diagnostic)
