"""The manual and the schema say what the code does."""

import json
import re
import runpy
from contextlib import chdir

import jsonschema
import pytest
import yaml
from helpers import ROOT, shipped_params

from tokmill.commands.project import load_project
from tokmill.commands.schema import schema
from tokmill.core.params import Params

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    pytest.param(example, id=f"{page.stem}-{index}")
    for page in PAGES
    for index, example in enumerate(re.findall(r"(?s)```yaml\n(.*?)```", page.read_text("utf-8")))
]


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_is_valid_when_added_to_the_shipped_params(tmp_path, example):
    params = shipped_params()
    for section, entries in Params(example).data.items():
        params[section] = params.get(section, {}) | entries
    with chdir(tmp_path):
        assert load_project(Params(yaml.safe_dump(params))).artifacts
    jsonschema.validate(params, schema())


def test_the_generated_files_are_current_and_cover_every_setting():
    """If not, run `make generated`."""
    maker = runpy.run_path(str(ROOT / "docs/make_settings.py"))
    assert (ROOT / "docs/settings.md").read_text("utf-8") == maker["page"]()
    assert json.loads((ROOT / "params.schema.json").read_bytes()) == schema()
    written_inline = {"AddedToken", "Regex", "Separator"}
    assert schema()["$defs"].keys() == maker["PLACES"].keys() | written_inline


@pytest.mark.parametrize("change", [{"vocab_sise": 1}, {"alphabet": "all"}, {"vocab_size": "x"}])
def test_the_schema_refuses_a_mistake(change):
    params = shipped_params()
    params["bpe"]["gpt2"] |= change
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(params, schema())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [each for each in targets if not (page.parent / each).exists()] == []
