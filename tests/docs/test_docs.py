"""The manual and the schema say what the code does."""

import json
import re
import runpy
import sys
from contextlib import chdir

import jsonschema
import pytest
import yaml
from helpers import ROOT, jsonl, real_texts, shipped_params

from tokmill.commands import upgrade
from tokmill.pipeline.params import Params
from tokmill.pipeline.project import Project, load_project
from tokmill.pipeline.stages import STAGES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SCHEMA = json.loads((ROOT / "params.schema.json").read_bytes())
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
    jsonschema.validate(params, SCHEMA)


def test_the_generated_files_are_current_and_cover_every_setting(mill):
    """If not, run `make generated`."""
    maker = runpy.run_path(str(ROOT / "docs/make_settings.py"))
    assert (ROOT / "docs/settings.md").read_text("utf-8") == maker["page"]()
    assert json.loads(mill.tokmill("schema")) == SCHEMA
    assert json.loads(upgrade.KNOWN.read_bytes()) == upgrade.known_versions()
    written_inline = {"SpecialToken", "Regex", "Separator", "Between", "Pattern", "JsonValue"}
    assert SCHEMA["$defs"].keys() == maker["PLACES"].keys() | written_inline


@pytest.mark.parametrize("change", [{"vocab_sise": 1}, {"alphabet": "all"}, {"vocab_size": "x"}])
def test_the_schema_refuses_a_mistake(change):
    params = shipped_params()
    params["bpe"]["gpt2"] |= change
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(params, SCHEMA)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [
                re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in headings
            ]


def test_the_table_of_stages_agrees_with_dvc_yaml_and_with_the_settings():
    defined = yaml.safe_load((ROOT / "dvc.yaml").read_bytes())
    assert [*defined["stages"]] == ["pin", *(stage.name for stage in STAGES)]
    assert {stage.section for stage in STAGES} == {*defined["vars"][0]} == {*Project.model_fields}
    for name, script, section, folder in STAGES:
        stage = defined["stages"][name]
        assert stage["foreach"] == f"${{{section}}}" and f"/{script}.py " in stage["do"]["cmd"]
        assert stage["do"]["outs"][0].startswith(f"data/{folder}/${{key}}")
        assert f"code.{script}" in stage["do"]["params"][-1]["data/pins.json"]


@pytest.mark.parametrize(
    "script", sorted((ROOT / "stages").glob("*.py")), ids=lambda path: path.stem
)
def test_a_stage_script_imports_only_its_own_module(script):
    imported = re.findall(r"(?m)^ *(?:from|import) (tokmill\S*)", script.read_text("utf-8"))
    assert imported == ["tokmill.pipeline.script", f"tokmill.pipeline.{script.stem}"]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_example_runs(mill, page):
    example = "".join(re.findall(r"(?s)```python\n(.*?)```", (ROOT / page).read_text("utf-8")))
    mill.write("texts/a.jsonl", jsonl(real_texts()))
    mill.run(sys.executable, "-c", example)
    assert (mill / "my-tokenizer/tokenizer.json").is_file()


def test_the_tables_and_the_chart_are_as_the_benchmark_wrote_them():
    written = runpy.run_path(str(ROOT / "benchmarks/results.py"))
    results = json.loads(written["RESULTS"].read_bytes())
    page = (ROOT / "docs/performance.md").read_text("utf-8")
    assert written["with_tables"](page, results) == page
    assert re.findall(r"(?m)^### (.*)", page) == sorted(
        results, key=lambda each: page.index(f"### {each}\n")
    )
    assert (ROOT / "docs/performance.svg").read_text() == written["chart"](results)
