"""The library's ids for the safety net, from a process of its own.

The library holds the GIL while it loads a tokenizer, for 0.2 s with 65,536 tokens. Over there, that
goes on while this process makes its own tables. A request and its answer are a line of JSON each.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import weakref
from contextlib import suppress
from pathlib import Path


class Judge:
    """Safe to share between threads. Its process ends when it does."""

    def __init__(self, file: Path) -> None:
        command, pipe = [sys.executable, "-P", __file__, str(file)], subprocess.PIPE
        self._process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        )
        self._lock = threading.Lock()
        weakref.finalize(self, _end, self._process)

    def encode(self, texts: list[str]) -> list[list[int]] | None:
        """With special tokens left as text. None if the process has failed: ask the library."""
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        with self._lock, suppress(OSError, ValueError):
            requests.write(json.dumps(texts).encode() + b"\n")
            requests.flush()
            ids: list[list[int]] = json.loads(answers.readline())
            return ids
        return None


def _end(process: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError), process:
        process.kill()


def _serve(file: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(file)
    tokenizer.encode_special_tokens = True
    for line in sys.stdin.buffer:
        found = tokenizer.encode_batch_fast(json.loads(line), add_special_tokens=False)
        print(json.dumps([each.ids for each in found]), flush=True)


if __name__ == "__main__":
    _serve(sys.argv[1])
