"""Real text for the benchmarks, from Debian's packages. Needs apt-get and dpkg.

mixed.jsonl   188 MB: dictionaries and manuals in more than 25 languages, shuffled
large.jsonl   1.5 GB: the same, then the Linux sources
"""

import gzip
import html
import json
import random
import re
import subprocess
import tarfile
import tempfile
from contextlib import contextmanager
from pathlib import Path

PAGE = re.compile(r"(?s).{8000}.*?\n|.+")  # about a web page, up to a line end
PACKAGES = [
    ("*.dict.dz", "dict-gcide dict-wn"),
    ("*.html", "debian-handbook"),
    ("*.rst.txt", "linux-doc-6.1 python3.11-doc"),
    ("*.html", "postgresql-doc-15 libreoffice-help-hi libreoffice-help-ko"),
    ("*.[1-8].gz", "manpages-ja manpages-zh manpages-ru"),
]
KERNEL, KERNEL_SUFFIXES = "linux-source-6.1", {".c", ".h", ".S", ".dts", ".dtsi"}
MARKUP = [
    (r"(?s)<(script|style|head)\b.*?</\1>", ""),
    (r"</(p|div|h\d|li|tr|pre)>", "\n"),
    ("<[^>]*>", ""),
]


@contextmanager
def contents(package):
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(
            f"apt-get download -qq {package} && dpkg -x *.deb .",
            shell=True,
            cwd=scratch,
            check=True,
        )
        yield Path(scratch)


def records(content, suffix, package):
    text = (gzip.decompress(content) if suffix in (".gz", ".dz") else content).decode(
        errors="ignore"
    )
    if suffix == ".html":
        for pattern, replacement in MARKUP:
            text = re.sub(pattern, replacement, text)
        text = re.sub(r"\n\s*\n", "\n\n", html.unescape(text))
    pages = filter(str.strip, PAGE.findall(text))
    return [
        json.dumps({"text": page, "source": package}, ensure_ascii=False).encode() + b"\n"
        for page in pages
    ]


def mixed():
    lines = []
    for pattern, names in PACKAGES:
        for package in names.split():
            with contents(package) as root:
                files = (
                    each
                    for each in sorted(root.rglob(pattern))
                    if not each.is_symlink() and each.is_file()
                )
                lines += [
                    line
                    for each in files
                    for line in records(each.read_bytes(), each.suffix, package)
                ]
    random.Random(0).shuffle(lines)
    return lines


def large(folder):
    yield ensure(folder, "mixed").read_bytes()
    with contents(KERNEL) as root, tarfile.open(next(root.rglob("*.tar.xz")), "r|xz") as sources:
        for member in sources:
            if member.isfile() and Path(member.name).suffix in KERNEL_SUFFIXES:
                yield from records(sources.extractfile(member).read(), "", KERNEL)


def ensure(folder, name):
    path = folder / f"{name}.jsonl"
    if not path.exists():
        print(f"building {path} from Debian's packages")
        folder.mkdir(parents=True, exist_ok=True)
        with path.with_suffix(".part").open("wb") as out:
            out.writelines(mixed() if name == "mixed" else large(folder))
        path.with_suffix(".part").rename(path)
    return path
