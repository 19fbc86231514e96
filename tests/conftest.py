import os
import signal
from functools import cache

import pytest

# Before any client is imported: no test reports to anyone, or uses the user's own login.
os.environ |= {
    "DVC_NO_ANALYTICS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_XET": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "TOKENIZERS_PARALLELISM": "false",
}
for who in ("AUTHOR", "COMMITTER"):
    os.environ |= {f"GIT_{who}_NAME": "t", f"GIT_{who}_EMAIL": "t@example.org"}
for name in (
    "TOKMILL_WORKERS",
    "TOKMILL_MEMORY",
    "TOKMILL_SCHEDULER",
    "TOKMILL_ENGINE",
    "MAKEFLAGS",
    "MAKELEVEL",
):
    os.environ.pop(name, None)

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell turns it off for `make test &`
pytest.register_assert_rewrite("helpers")
collect_ignore = ["released/0.1", "released/0.2"]

from fake_hub import FakeHub  # noqa: E402
from helpers import Mill, hub_repo  # noqa: E402


@pytest.fixture
def mill(tmp_path, monkeypatch):
    monkeypatch.setenv(
        "TOKMILL_WORKERS", "1"
    )  # starting processes takes longer than tiny inputs do
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "dvc-site"))
    return Mill(tmp_path / "project")


@pytest.fixture
def hub(mill, tmp_path):
    """A Hub on the loopback address, to which the mill's processes are logged in."""
    with FakeHub() as server:
        mill.env |= {
            "HF_ENDPOINT": server.url,
            "HF_HOME": str(tmp_path / "hf"),
            "HF_TOKEN": server.token,
        }
        yield server


@pytest.fixture(scope="session")
def public(tmp_path_factory):
    """`public("gpt2")` is a project with that public model, and a tokenizer of the same name."""

    @cache
    def project(name):
        mill = Mill(tmp_path_factory.mktemp(name))
        mill.set(pretrained={name: {"hub": hub_repo(name)}}, tokenizers={name: {"model": name}})
        mill.build()
        return mill

    return project
