"""What `make` leaves out to be quick, and that it still notices every change."""

import json
import os
import re
import shutil
import signal
import sys
from contextlib import chdir, suppress

import psutil
import pytest
from dvc_objects.fs.system import reflink
from helpers import Mill, real_texts, wait_for

from tokmill.commands import rehearsal, stage_server
from tokmill.commands.unchanged import VERDICT, keep_verdict, still_up_to_date
from tokmill.core.work import code

# Each Python process notes how it was started, and if it imports DVC.
WATCH = """import os, sys
def note(text):
    with open(os.environ["NOTES"], "a") as file:
        print(text, file=file)
note(sys.orig_argv[1])
sys.addaudithook(lambda event, given: event == "import" and given[0] == "dvc" and note("dvc"))
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    top = tmp_path_factory.mktemp("shortcuts")
    mill = Mill(top / "project").init().corpus(["one", "two"])
    (top / "watch").mkdir()
    (top / "watch/sitecustomize.py").write_text(WATCH)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DVC_SITE_CACHE_DIR", str(top / "dvc-site"))
        patch.setenv("DVC_GLOBAL_CONFIG_DIR", str(mill / "global"))
        mill.env |= {"PYTHONPATH": str(top / "watch"), "NOTES": str(top / "notes")}
        mill.run("make")
        yield mill


def make(mill, **options):
    """The stages that ran or were restored, what was said, and the processes' notes."""
    (notes := mill / "../notes").write_text("")
    said = mill.run("make", **options)
    return re.findall(r"(?m)^ +(?:\S+ s|cached)  (\S+):", said), said, notes.read_text().split()


def test_with_nothing_to_do_only_pin_runs_and_dvc_is_not_imported(built):
    stages, said, notes = make(built)
    assert stages == ["pin"] and "Already up to date" in said and "dvc" not in notes


def test_a_shard_is_on_disk_once_as_saved_work_as_an_output_and_in_dvcs_cache(built, tmp_path):
    shard = next(built.folder.glob("data/clean/c/train-*.parquet"))
    with suppress(OSError):
        reflink(shard, tmp_path / "clone")
        pytest.skip("this file system shares blocks between files that are not links")
    for store in (".tokmill/work", ".dvc/cache"):
        assert any(map(shard.samefile, (built / store).rglob("*"))), store


def test_a_source_of_the_same_size_and_time_is_noticed_and_no_stage_starts_python(built):
    status = (built / "c.jsonl").stat()
    built.corpus(["uno", "dos"])
    os.utime(built / "c.jsonl", ns=(status.st_atime_ns, status.st_mtime_ns))
    stages, _, notes = make(built)
    assert stages == ["pin", "raw/c", "clean/c"] and built.texts() == ["uno", "dos"]
    assert "dvc" in notes
    assert not stage_server.FORKS or not [each for each in notes if each.endswith(".py")]


def test_an_edited_script_is_noticed_and_runs_in_a_process_of_its_own(built):
    script = (built / "stages/clean.py").read_text()
    built.write("stages/clean.py", f"import sys\nprint('numpy' in sys.modules)\n{script}")
    stages, said, _ = make(built)
    assert stages == ["pin", "clean/c"] and "\nFalse\n" in said


def append(name, text):
    return lambda mill: mill.write(name, (mill / name).read_text() + text)


def overwrite(mill):
    """Through its hard link, with the same size and time."""
    status = (path := mill / "data/raw/c/manifest.json").stat()
    path.chmod(0o644)
    path.write_bytes(path.read_bytes().swapcase())
    path.chmod(status.st_mode)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


CHANGES = {
    "params.yaml": append("params.yaml", "bpe: {}\n"),
    "dvc.yaml": append("dvc.yaml", "  mine: {cmd: date}\n"),
    "dvc.lock": lambda mill: (mill / "dvc.lock").unlink(),
    "pins": lambda mill: mill.write("data/pins.json", "{}"),
    "config": append(".dvc/config", "    autostage = true\n"),
    "local config": lambda mill: mill.write(".dvc/config.local", "[cache]\ndir = other\n"),
    "global config": lambda mill: mill.write("global/config", "[cache]\ndir = other\n"),
    "dvcignore": append(".dvcignore", "*.parquet\n"),
    "gitignore": append(".gitignore", "dvc.lock\n"),
    "other stages": lambda mill: mill.write("sub/dvc.yaml", "stages: {}"),
    "added data": lambda mill: mill.write("sub/a.dvc", "outs: []"),
    "edited output": overwrite,
    "deleted output": lambda mill: (mill / "data/clean/c/manifest.json").unlink(),
    "added output": lambda mill: mill.write("data/clean/c/sub/more", ""),
    "added dependency": lambda mill: mill.write("data/tokenizers/stray", ""),
    "deleted from the cache": lambda mill: next(mill.folder.glob(".dvc/cache/**/*.dir")).unlink(),
}


@pytest.fixture
def copy(built, tmp_path, monkeypatch):
    """Of the built project, as the current folder, with DVC's verdict on it."""
    mill = Mill(shutil.copytree(built.folder, tmp_path / "copy", symlinks=True))
    monkeypatch.setenv("DVC_GLOBAL_CONFIG_DIR", str(mill / "global"))
    monkeypatch.chdir(mill.folder)
    keep_verdict()
    assert still_up_to_date()
    return mill


@pytest.mark.parametrize("change", CHANGES)
def test_dvcs_verdict_falls_with_any_change_to_what_it_rests_on(copy, change):
    CHANGES[change](copy)
    assert not still_up_to_date()


@pytest.mark.parametrize("change", ["dvc.yaml", "other stages", "deleted output", "pins"])
def test_no_verdict_is_kept_with_the_users_own_stages_or_after_a_change_during_the_run(
    copy, change
):
    VERDICT.unlink()
    CHANGES[change](copy)
    keep_verdict()
    assert not VERDICT.exists()


def test_a_stage_is_not_forked_from_code_that_has_changed_since(built, tmp_path, monkeypatch):
    monkeypatch.setattr(code, "PACKAGE", tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path / "site")])
    for change in ("module.py", "site"):
        monkeypatch.setattr(stage_server, "_loaded", stage_server._stamps())
        (tmp_path / change).touch()
        with chdir(built.folder):
            assert stage_server._fork(["stages/pin.py"], {}, True) is None


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_a_make_that_is_stopped_while_it_compiles(mill, ending):
    mill.init().corpus(["one", "two"]).bpe()
    process = mill.start("make", TOKMILL_WORKERS=2, XDG_CACHE_HOME=mill / "cache")
    wait_for(lambda: any(mill.folder.glob("cache/tokmill/compiling/*")))
    [build] = psutil.Process(process.pid).children()
    family = build.children(recursive=True)
    assert len(build.children()) >= 2  # the server, and one that compiles
    if ending == signal.SIGINT:
        os.killpg(process.pid, ending)
    else:
        stages = [each for each in family if each not in build.children()]
        for each in (build, *stages):  # a stage would run to its end, as it does under DVC
            with suppress(psutil.NoSuchProcess):
                each.kill()
    said = process.communicate(timeout=300)[0]
    assert process.returncode and "Traceback" not in said
    wait_for(lambda: all(map(has_ended, family)))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_jobs_are_shared_among_the_spare_cores_until_they_are_rehearsed(tmp_path, monkeypatch):
    def due(workers, *sections):
        monkeypatch.setenv("TOKMILL_WORKERS", str(workers))
        return rehearsal.due([*sections])

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert due(1, "bpe", "chunks") == due(8, "corpora") == []
    assert due(2, "bpe", "chunks") == [["bpe", "encode", "count"]]
    assert due(8, "bpe", "chunks") == [["bpe"], ["encode"], ["count"]]
    monkeypatch.setitem(rehearsal.JOBS, "bpe", (lambda: None, {"bpe"}))
    rehearsal.rehearse(["bpe"])
    assert due(8, "bpe") == [["count"]]


LOADED = """import json, sys
from tokmill.core.jit import loader
load, seen = loader.load, set()
def noting(function, arguments, types, loaded):
    seen.add(f"{function.__name__} {types}")
    return load(function, arguments, types, loaded)
loader.load = noting
"""


def test_the_rehearsals_call_most_of_the_stages_kernels_and_few_others(mill):
    def kernels(script):
        said = mill.run(sys.executable, "-c", f"{LOADED}{script}\nprint(json.dumps([*seen]))")
        return set(json.loads(said.splitlines()[-1]))

    mill.corpus(real_texts()[:40]).bpe().set(chunks={"k": {"corpus": "c", "tokenizer": "m"}})
    mill.set(unigram={"u": {"words": {"corpus": "c"}, "vocab_size": 500}})
    mill.set(wordpiece={"w": {"words": {"corpus": "c"}, "vocab_size": 500}})
    mill.env["PYTHONPATH"] = os.pathsep.join(sys.path)
    needed = kernels(f"from helpers import Mill\nMill('.').set(**{mill.params}).build()")
    rehearsed = kernels("from tokmill.commands.rehearsal import *\n[f() for f, _ in JOBS.values()]")
    assert len(needed & rehearsed) >= 0.75 * len(needed | rehearsed), needed ^ rehearsed
