"""A Helm post-renderer: kustomizations applied in memory. docs/python.md describes this API."""

from postrender.core.errors import PostrenderError, PostrenderWarning
lazy from postrender.api.builds import build, render
lazy from postrender.api.captures import capture
lazy from postrender.api.checking import check
lazy from postrender.api.guarding import Guarded, guard
lazy from postrender.api.image_list import Image, images
lazy from postrender.api.manifests import Applied, ApplyError, Outcome, apply, delete, diff_apply
lazy from postrender.api.releases import Cluster, Deployed, Release, SetFile, SetJson, SetString
lazy from postrender.api.reports import Diff, diff, diff_base, diff_config
lazy from postrender.api.repositories import Part, Template, template
lazy from postrender.config.pipe_through import PipeThrough
lazy from postrender.core.diagnostics import Diagnostic
lazy from postrender.lint.findings import CheckResult, Finding

__version__ = "0.3.0-dev0"  # Valid under both PEP 440 and SemVer, which Helm requires of a plugin.
__all__ = [
    "Applied",
    "ApplyError",
    "CheckResult",
    "Cluster",
    "Deployed",
    "Diagnostic",
    "Diff",
    "Finding",
    "Guarded",
    "Image",
    "Outcome",
    "Part",
    "PipeThrough",
    "PostrenderError",
    "PostrenderWarning",
    "Release",
    "SetFile",
    "SetJson",
    "SetString",
    "Template",
    "apply",
    "build",
    "capture",
    "check",
    "delete",
    "diff",
    "diff_apply",
    "diff_base",
    "diff_config",
    "guard",
    "images",
    "render",
    "template",
]
