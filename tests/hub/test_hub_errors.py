"""A failure of the Hub keeps its reason, and gets advice that fits."""

import re
import time

import pytest
from helpers import real_texts

from tokmill.core.files import files_under


@pytest.fixture
def project(mill):
    mill.corpus(real_texts()[:9]).bpe().set(
        chunks={"k": {"corpus": "c", "tokenizer": "m"}},
        publish={"p": {"artifact": "chunks/k", "repo": "me/rows"}},
    ).build()
    return mill


@pytest.fixture
def served(project, hub, tmp_path):
    """A tokenizer on the Hub, and a project that has pinned it."""
    files = files_under(project / "data/tokenizers/m")
    repo = hub.create("model", "org/tok", {name: path.read_bytes() for name, path in files.items()})
    project.env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    project.set(pretrained={"p": {"hub": "org/tok"}}).script("pin")
    return repo


def test_a_gated_repo_is_called_gated(project, served):
    served.gated = True
    said = project.script("fetch_pretrained", "p", ok=False)
    assert "the repo is gated" in said and "ask for access" in said


def test_offline_mode_is_named_and_a_pinned_cached_tokenizer_needs_no_network(project, served, hub):
    assert "HF_HUB_OFFLINE" in project.script("fetch_pretrained", "p", ok=False, HF_HUB_OFFLINE=1)
    project.script("fetch_pretrained", "p")
    before = project.hashes("models/p")
    hub.log.clear()
    for offline in (0, 1):
        project.script("pin", HF_HUB_OFFLINE=offline)
        project.script("fetch_pretrained", "p", HF_HUB_OFFLINE=offline)
    assert hub.log == [] and project.hashes("models/p") == before


def test_a_damaged_file_in_the_hubs_cache_is_downloaded_again(project, served, tmp_path):
    project.script("fetch_pretrained", "p")
    before, (cached,) = project.hashes("models/p"), (tmp_path / "hf").rglob("tokenizer.json")
    cached.write_bytes(cached.read_bytes().replace(b"endoftext", b"endoftest"))
    project.script("fetch_pretrained", "p")
    assert project.hashes("models/p") == before


def test_full_storage_is_called_full(project, hub):
    hub.storage_is_full = True
    assert "storage on the Hub is full" in project.tokmill("publish", "--upload", ok=False)


def test_a_rate_limit_is_waited_out_beyond_the_usual_retries(project, hub):
    hub.fail("preupload", lambda: setattr(hub, "limited_until", time.monotonic() + 18))
    said = project.tokmill("publish", "--upload")
    assert "uploaded" in said and "train-00000.npy" in hub.repos["dataset", "me/rows"].files


def test_a_rate_limit_that_lasts_too_long_says_when_to_come_back(project, hub):
    hub.limited_until = time.monotonic() + 3000
    said = project.tokmill("publish", "--upload", ok=False)
    assert "limits our rate" in said and re.search(r"run again in [23],\d+ s", said)


def test_an_unknown_licence_is_refused_before_anything_is_uploaded(project, hub):
    project.params["publish"]["p"]["license"] = "apache2"
    project.set().build("publish")
    said = project.tokmill("publish", "--upload", ok=False)
    assert "correct license" in said and "Traceback" not in said and not hub.repos


@pytest.mark.parametrize("after", [0, 1])
def test_an_error_page_in_place_of_json_is_tried_again(project, hub, after):
    hub.fail("validate-yaml", "html", after=after)
    assert "uploaded" in project.tokmill("publish", "--upload")
    assert not any(each["times"] for each in hub.faults)
