"""A cached file is checked against its hash, however the Hub's client has laid it out."""

import sys

import pytest
from huggingface_hub.utils._shared_blobs import publish_blob_to_shared_store

CONTENT = b"a large file"


@pytest.fixture
def cached(mill, hub, tmp_path):
    """`read()` downloads a file that is cached as Xet leaves it, with the content in `stored`."""
    (commit,) = hub.create("dataset", "org/rows", {"rows.bin": CONTENT}).commits
    code = f"""from tokmill.hub.client import Revision, download
print(download(Revision("dataset", "org/rows", "{commit}"), "rows.bin").read_text())"""

    def read(**env):
        said = mill.run(sys.executable, "-c", code, HF_HUB_DISABLE_XET=0, **env)
        return CONTENT.decode() in said

    assert read()
    cache, xet_hash = tmp_path / "hf/hub", "ab" * 32
    (link,) = cache.rglob("rows.bin")
    assert publish_blob_to_shared_store(
        blob_path=str(link.resolve()),
        xet_hash=xet_hash,
        cache_dir=cache.resolve(),
        expected_size=len(CONTENT),
    )
    assert link.resolve().name == xet_hash
    hub.log.clear()
    return read, link.resolve()


def test_a_file_in_xets_store_needs_no_network(cached, hub):
    read, _ = cached
    assert read() and read(HF_HUB_OFFLINE=1)
    assert hub.log == []


def test_a_damaged_file_in_xets_store_is_downloaded_again(cached):
    read, stored = cached
    stored.chmod(0o644)
    stored.write_bytes(CONTENT.upper())
    assert read() and read(HF_HUB_OFFLINE=1)
