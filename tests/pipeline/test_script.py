"""A stage tunes its own process, and nothing of that reaches the user's."""

import json
import os
import sys

from helpers import ROOT

STATE = """
import csv, gc, logging, os, signal, sys, warnings

def state():
    names = ("OPENBLAS", "MALLOC", "PYDANTIC", "HF_", "TOKENIZERS")
    return [
        {k: v for k, v in os.environ.items() if k.startswith(names)}, gc.get_threshold(),
        sys.excepthook, sys.getrecursionlimit(), csv.field_size_limit(), sys.path[:],
        signal.getsignal(signal.SIGINT), logging.getLogger().handlers[:],
    ]

before = state()
"""


def test_no_import_and_no_call_of_the_api_changes_the_process(mill):
    mill.write("in/a.csv", "text\n" + "long " * 50_000)
    mill.write(
        "in/b.jsonl", '{"text": "deep", "other": ' + "[" * 1000 + "]" * 1000 + ', "text": "b"}'
    )
    script = """
import importlib, pathlib, pkgutil, tokmill
for each in pkgutil.walk_packages(tokmill.__path__, "tokmill."):
    if not each.name.endswith("__main__"):
        importlib.import_module(each.name)
tokmill.train_bpe(pathlib.Path("in"), 260)
print(state() == before or (before, state()))
"""
    assert mill.run(sys.executable, "-c", STATE + script) == "True\n"


def test_a_stage_of_the_users_gets_none_of_our_tuning(mill, tmp_path):
    mill.init().corpus(["one", "two"])
    mill.write(
        "stages/mine.py",
        f"import json, os\njson.dump([*os.environ], open({str(tmp_path / 'env')!r}, 'w'))",
    )
    stage = "  mine:\n    cmd: sh stages/run stages/mine.py\n    deps: [data/clean/c]\n"
    mill.write("dvc.yaml", (mill / "dvc.yaml").read_text() + stage)
    for target in ("all", "check"):
        mill.run("make", target)
        names = set(json.loads((tmp_path / "env").read_bytes())) - {*mill.env, *os.environ}
        assert not [each for each in names if each.startswith(("OPENB", "MALLOC", "PYD", "HF_"))]
        (tmp_path / "env").unlink()


def test_a_script_is_tuned_before_it_loads_numpy(mill):
    script = f"""import runpy, sys
runpy.run_path({str(ROOT / "stages/chunk.py")!r})
print({{"numpy", "pyarrow", "pydantic"}} & sys.modules.keys())"""
    assert mill.run(sys.executable, "-c", script) == "set()\n"


def test_a_command_runs_exit_handlers_although_it_ends_at_once(mill):
    script = (
        "import atexit; from tokmill.pipeline.script import run_command; "
        "atexit.register(print, 'handled'); run_command(lambda: 'done')"
    )
    assert mill.run(sys.executable, "-c", script) == "done\nhandled\n"


def test_ctrl_c_while_a_stage_is_still_importing_gives_no_traceback(mill):
    mill.corpus(["text"]).write(
        "early/pyarrow.py", "import signal\nsignal.raise_signal(signal.SIGINT)"
    )
    said = mill.script("fetch", "c", ok=False, PYTHONPATH=mill / "early")
    assert said.startswith("error: interrupted;") and said.count("\n") == 1
