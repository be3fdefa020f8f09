"""An object that is written in `resources`."""

import pytest
import yaml

from postrender import PostrenderError, render
from postrender.config.discovery import parse_config_text
from postrender.config.raw_config import FluxContext
from postrender.config.settings import Settings
from postrender.engine.pipeline import build_config

INPUT = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}\n"
CONFIG = """resources:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: extra}
    data: {text: "%s"}
"""


def test_inline_object_is_added_and_transformed():
    objects = list(yaml.safe_load_all(render(INPUT, CONFIG % "a" + "namespace: shop\n")))
    assert objects[1]["metadata"] == {"name": "extra", "namespace": "shop"}


def test_inline_object_is_substituted_once():
    objects = list(yaml.safe_load_all(render(INPUT, CONFIG % "${A} $${A}", variables={"A": "b"})))
    assert objects[1]["data"] == {"text": "b ${A}"}


def test_inline_object_in_flux_dialect_is_an_error():
    (config,) = parse_config_text(CONFIG % "a")
    config.flux = FluxContext()
    with pytest.raises(PostrenderError, match="must be a path or a URL, not a mapping"):
        build_config(config, Settings(), {}, set())


def test_list_in_resources_is_an_error():
    with pytest.raises(PostrenderError, match="must be a path or a URL, not a list"):
        render(INPUT, {"resources": [["a.yaml"]]})
