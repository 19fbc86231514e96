"""Sources on the web, from a server on the loopback address."""

import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from helpers import RAW, jsonl

from tokmill.core.errors import TokmillError
from tokmill.fetch.sources import urls


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self.server.asked.append(self.path)
        self.send_response(self.server.status)
        if self.command == "HEAD" or not self.server.cut:
            self.send_header("Content-Length", len(self.server.content))
        if self.server.tagged:
            self.send_header("ETag", f'"{hash(self.server.content)}"')
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        content, self.server.content = self.server.content, self.server.next or self.server.content
        with suppress(ConnectionError):
            for line in content.splitlines(keepends=True)[: self.server.cut]:
                time.sleep(self.server.pause)
                self.wfile.write(line)


@pytest.fixture
def site(mill):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.pause, server.tagged, server.next, server.asked = (
            200,
            0,
            True,
            None,
            [],
        )
        server.cut = None  # the lines after which a download with no length ends
        server.content = jsonl([f"text {n}" for n in range(8)]).encode()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        use(mill, f"{server.url}/a.jsonl?key=secret")
        yield server
        server.shutdown()


def use(mill, url):
    return mill.set(corpora={"c": {"sources": [{"path": url}], "clean": RAW}})


@pytest.mark.parametrize("name", ["a.jsonl?key=secret", "*.jsonl"])
@pytest.mark.parametrize(
    ("status", "told"),
    [(403, "HTTP 403.*may read it"), (503, "HTTP 503.*again later"), (404, "matches no file")],
)
def test_a_refusal_keeps_its_status(mill, site, name, status, told):
    site.status = status
    with pytest.raises(TokmillError, match=told) as caught:
        use(mill, f"{site.url}/{name}").build()
    assert "secret" not in str(caught.value)


def test_the_warning_about_a_pinned_url_gives_the_cause(mill, site):
    mill.script("pin")
    site.status = 503
    assert "cannot be read (HTTP 503); keeping its pin" in mill.script("pin")


def test_a_download_may_take_long_but_not_stand_still(mill, site, monkeypatch):
    monkeypatch.setattr(urls, "SILENT_SECONDS", 2)
    assert urls._system(site.url)[0].client_kwargs["timeout"].total is None
    site.pause = 0.4
    mill.build()
    assert len(mill.texts()) == 8
    site.pause, site.content = 4, site.content * 2
    with pytest.raises(TokmillError, match="timed out"):
        mill.build()


def test_a_proxy_is_used(mill, site):
    """The proxy is asked for the whole address, and answers by itself."""
    mill.script("fetch", "c", http_proxy=site.url, HTTP_PROXY=site.url, no_proxy="", NO_PROXY="")
    assert site.asked and all(each.startswith(site.url) for each in site.asked)


@pytest.mark.parametrize("tagged", [True, False])
def test_a_file_that_changes_between_hashing_and_reading_is_refused(mill, site, tagged):
    site.tagged, site.next = tagged, site.content.upper()
    with pytest.raises(TokmillError, match=r"a\.jsonl: changed while"):
        mill.build()


def test_a_download_that_ends_early_and_quietly_is_refused(mill, site):
    site.cut = 4
    with pytest.raises(TokmillError, match="announced 152 bytes, and sent 76"):
        mill.build()
