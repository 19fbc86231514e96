"""The part of the Hugging Face Hub that its clients use, on 127.0.0.1, with faults on demand."""

import base64
import hashlib
import json
import math
import re
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

LARGE = (".parquet", ".npy", ".bin")
LICENCES = ["apache-2.0", "mit", "other"]
REPO = r"([^/]+/[^/]+)"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def blob_id(content):
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


@dataclass
class Repo:
    private: bool
    gated: bool = False
    commits: dict = field(default_factory=dict)  # id -> {path: bytes}, oldest first
    refs: dict = field(default_factory=dict)
    messages: list = field(default_factory=list)

    @property
    def files(self):
        return self.commits[self.refs["main"]]

    def commit(self, files, message="by someone else"):
        commit = hashlib.sha1(repr((len(self.commits), files)).encode()).hexdigest()
        self.commits[commit], self.refs["main"] = dict(files), commit
        self.messages.append(message)
        return commit


class RefusedError(Exception):
    def __init__(self, status, code="", message="", headers=None):
        self.status, self.code, self.message, self.headers = status, code, message, headers or {}


class FakeHub(ThreadingHTTPServer):
    token = "hf_loopbackOnlyToken"
    page = 1000

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.blobs, self.log, self.faults = {}, {}, [], []
        self.storage_is_full, self.limited_until = False, 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def create(self, kind, name, files=None, private=False):
        repo = self.repos[kind, name] = Repo(private)
        repo.commit(files or {".gitattributes": b"*.parquet filter=lfs\n"}, "initial commit")
        return repo

    def fail(self, pattern, how, times=1, after=0):
        """`how` is a status, "drop", "html", "late" (do it, then answer 504), or a function."""
        self.faults.append({"pattern": pattern, "how": how, "times": times, "after": after})


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        self.query, request = parse_qs(url.query), f"{self.command} {unquote(url.path)}"
        self.server.log.append(request + " (part)" * ("Range" in self.headers))
        how = self.fault(request)
        if how == "drop":
            return
        try:
            if (left := self.server.limited_until - time.monotonic()) > 0:
                window = {"RateLimit": f'"api";r=0;t={math.ceil(left)}'}
                raise RefusedError(429, message="You have hit the rate limit", headers=window)
            if how == "html":
                return self.send(b"<html>Bad gateway</html>", 502)
            if isinstance(how, int):
                raise RefusedError(how)
            if callable(how):
                how()
            for pattern, method in ROUTES:
                if found := re.fullmatch(pattern, request.replace("HEAD", "GET", 1)):
                    reply = method(self, *found.groups())
                    if how == "late":
                        raise RefusedError(504)
                    return self.send(*reply)
            raise RefusedError(404)
        except RefusedError as error:
            said = error.message or error.code or "refused"
            headers = {"X-Error-Code": error.code, "X-Error-Message": said}
            headers |= error.headers or {"Retry-After": "0"}
            self.send({"error": said, "url": self.server.url}, error.status, headers)

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def fault(self, request):
        for fault in self.server.faults:
            if fault["times"] and re.search(fault["pattern"], request):
                fault["after"] -= 1
                if fault["after"] < 0:
                    fault["times"] -= 1
                    return fault["how"]
        return None

    def send(self, content, status=200, headers=None):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for key, value in ({"Content-Length": len(content)} | (headers or {})).items():
            self.send_header(key, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def find(self, kind, name, revision="main", write=False):
        repo = self.server.repos.get((kind or "model", name))
        if (repo is None or repo.private or write) and self.headers[
            "Authorization"
        ] != f"Bearer {self.server.token}":
            raise RefusedError(401, "RepoNotFound")
        if repo is None:
            raise RefusedError(404, "RepoNotFound")
        commit = repo.refs.get(revision or "main", revision)
        if commit not in repo.commits:
            raise RefusedError(404, "RevisionNotFound")
        return repo, commit, repo.commits[commit]

    def create(self):
        asked = json.loads(self.body)
        key = asked.get("type") or "model", f"{asked['organization']}/{asked['name']}"
        known = key in self.server.repos
        if not known:
            self.server.create(*key, private=asked.get("visibility") == "private")
        return {
            "url": f"{self.server.url}/{'datasets/' * (key[0] == 'dataset')}{key[1]}"
        }, 409 if known else 200

    def info(self, kind, name, revision):
        repo, commit, files = self.find(kind, name, revision)
        siblings = [{"rfilename": path} for path in files]
        return ({"id": name, "sha": commit, "private": repo.private, "siblings": siblings},)

    def entries(self, files):
        folders = {path[: cut.start()] for path in files for cut in re.finditer("/", path)}
        listed = [{"type": "directory", "path": path, "oid": "0" * 40} for path in folders]
        for path, content in files.items():
            entry = {"type": "file", "path": path, "size": len(content), "oid": blob_id(content)}
            if path.endswith(LARGE):
                pointer = {"oid": sha256(content), "size": len(content), "pointerSize": 130}
                entry |= {"lfs": pointer, "oid": blob_id(repr(pointer).encode())}
            listed.append(entry)
        return sorted(listed, key=lambda each: each["path"])

    def tree(self, kind, name, revision, folder):
        prefix = f"{folder}/" if folder else ""
        recursive = self.query.get("recursive", [""])[0].lower() == "true"
        listed = [
            each
            for each in self.entries(self.find(kind, name, revision)[2])
            if each["path"].startswith(prefix)
            and (recursive or "/" not in each["path"][len(prefix) :])
        ]
        if folder and not listed:
            raise RefusedError(404, "EntryNotFound")
        start = int(self.query.get("cursor", [0])[0])
        stop = start + self.server.page
        address = self.server.url + urlsplit(self.path).path
        more = f'<{address}?recursive={recursive}&cursor={stop}>; rel="next"'
        return listed[start:stop], 200, {"Link": more} if stop < len(listed) else {}

    def paths_info(self, kind, name, revision):
        paths = parse_qs(self.body.decode()).get("paths", [])
        return (
            [
                each
                for each in self.entries(self.find(kind, name, revision)[2])
                if each["path"] in paths
            ],
        )

    def resolve(self, kind, name, revision, path):
        repo, commit, files = self.find(kind, name, revision)
        if repo.gated:
            raise RefusedError(403, "GatedRepo", "You are not in the authorized list")
        if path not in files:
            return b"", 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit}
        content = files[path]
        headers = {
            "X-Repo-Commit": commit,
            "ETag": f'"{(sha256 if path.endswith(LARGE) else blob_id)(content)}"',
            "Accept-Ranges": "bytes",
        }
        if found := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            start, stop = int(found[1]), min(len(content), int(found[2] or len(content)) + 1)
            return (
                content[start:stop],
                206,
                headers | {"Content-Range": f"bytes {start}-{stop - 1}/{len(content)}"},
            )
        return content, 200, headers

    def preupload(self, kind, name, revision):
        self.find(kind, name, revision, write=True)
        paths = [each["path"] for each in json.loads(self.body)["files"]]
        modes = [
            {
                "path": path,
                "uploadMode": "lfs" if path.endswith(LARGE) else "regular",
                "shouldIgnore": False,
            }
            for path in paths
        ]
        return ({"files": modes},)

    def validate(self):
        named = re.search(r"(?m)^license: (.*)", json.loads(self.body)["content"])
        if named and named[1] not in LICENCES:
            return {"errors": [{"message": f'"license" must be one of {LICENCES}'}]}, 400
        return ({"errors": [], "warnings": []},)

    def batch(self):
        if self.server.storage_is_full:
            raise RefusedError(403, message="Private repository storage limit reached")
        objects = json.loads(self.body)["objects"]
        for each in objects:
            if each["oid"] not in self.server.blobs:
                each["actions"] = {"upload": {"href": f"{self.server.url}/blobs/{each['oid']}"}}
        return ({"objects": objects},)

    def put(self):
        self.server.blobs[sha256(self.body)] = self.body
        return ({},)

    def commit(self, kind, name, revision):
        repo, head, files = self.find(kind, name, revision, write=True)
        header, *operations = map(json.loads, self.body.splitlines())
        if header["value"].get("parentCommit", head) != head:
            raise RefusedError(412)
        files = dict(files)
        for each in operations:
            value = each["value"]
            if each["key"] == "deletedFile":
                del files[value["path"]]
            else:
                files[value["path"]] = (
                    self.server.blobs[value["oid"]]
                    if "oid" in value
                    else base64.b64decode(value["content"])
                )
        commit = repo.commit(files, header["value"]["summary"])
        address = f"{self.server.url}/{'datasets/' * (kind == 'dataset')}{name}/commit/{commit}"
        return ({"commitOid": commit, "commitUrl": address},)

    def tag(self, kind, name, revision):
        repo, commit, _ = self.find(kind, name, revision, write=True)
        if (tag := json.loads(self.body)["tag"]) in repo.refs:
            raise RefusedError(409)
        repo.refs[tag] = commit
        return ({},)


API = rf"/api/(model|dataset)s/{REPO}"
ROUTES = [
    ("POST /api/repos/create", Handler.create),
    ("POST /api/validate-yaml", Handler.validate),
    (rf"GET {API}(?:/revision/(.+))?", Handler.info),
    (rf"GET {API}/tree/([^/]+)(?:/(.*))?", Handler.tree),
    (rf"POST {API}/paths-info/(.+)", Handler.paths_info),
    (rf"POST {API}/preupload/(.+)", Handler.preupload),
    (rf"POST {API}/commit/(.+)", Handler.commit),
    (rf"POST {API}/tag/(.+)", Handler.tag),
    (r"POST /.*\.git/info/lfs/objects/batch", Handler.batch),
    (r"PUT /blobs/\w+", Handler.put),
    (rf"GET /(?:(dataset)s/)?{REPO}/resolve/([^/]+)/(.+)", Handler.resolve),
]
