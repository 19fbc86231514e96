"""What we use of our dependencies that they do not promise to keep."""

import sys

import numpy as np
import pytest
from numba.core.errors import TypingError

from tokmill.core.kernel import kernel

KERNELS = """
import numpy as np
from tokmill.core.kernel import VECTOR, at, kernel, least, load8

@kernel
def read(which, data, index):
    if which == 0:
        return at(data, index)
    return load8(data, index) if which == 1 else least(data.view(np.int32), index)
"""


def test_numba_loads_a_kernel_from_our_cache_without_compiling(mill):
    mill.write("kernels.py", KERNELS)
    script = (
        "import kernels, numpy; from tokmill.core.compiler import compile_kernel; "
        "print(kernels.read(0, numpy.arange(4, dtype='u1'), 2), "
        "len(compile_kernel(kernels.read.__wrapped__).stats.cache_hits))"
    )
    runs = [mill.run(sys.executable, "-c", script, XDG_CACHE_HOME=mill / "cache") for _ in range(2)]
    assert runs == ["2 0\n", "2 1\n"]


def test_a_kernel_is_compiled_again_when_a_helper_or_a_number_in_another_file_changes(mill):
    mill.write(
        "outer.py",
        "from inner import OFFSET, scaled\nfrom tokmill.core.kernel import kernel\n"
        "@kernel\ndef run(value):\n    return scaled(value) + OFFSET\n",
    )
    mill.write("inner.py", "from scale import scaled\nOFFSET = 1\n")
    scale = "from tokmill.core.kernel import helper\n@helper\ndef scaled(x):\n    return x * {}\n"

    def result():
        command = sys.executable, "-B", "-c", "import outer; print(outer.run(2))"
        return int(mill.run(*command, XDG_CACHE_HOME=mill / "cache"))

    mill.write("scale.py", scale.format(10))
    assert result() == 21
    mill.write("scale.py", scale.format(20))
    assert result() == 41
    mill.write("inner.py", "from scale import scaled\nOFFSET = 2\n")
    assert result() == 42


def test_checking_params_does_not_wait_for_numba(mill):
    script = "import sys, tokmill.pipeline.pin; print('numba' in sys.modules)"
    assert mill.run(sys.executable, "-c", script) == "False\n"


def test_numba_compiles_kernels_without_reference_counting():
    @kernel
    def allocates(size):
        return np.zeros(size).sum()

    with pytest.raises(TypingError, match="zeros"):
        allocates(1)


def test_bounds_checks_cover_our_own_loads(mill):
    mill.write("kernels.py", KERNELS)
    script = """if True:
        import numpy as np, pytest
        from kernels import VECTOR, read
        data = np.zeros(256, np.uint8)
        for which, last in enumerate([255, 248, 64 - VECTOR]):
            assert read(which, data, last) == 0
            for outside in (-1, last + 1):
                pytest.raises(IndexError, read, which, data, outside)
        print("checked")
    """
    assert mill.run(sys.executable, "-c", script, NUMBA_BOUNDSCHECK=1) == "checked\n"


def test_a_command_runs_exit_handlers_although_it_ends_at_once(mill):
    script = (
        "import atexit; from tokmill.pipeline.script import run_command; "
        "atexit.register(print, 'handled'); run_command(lambda: 'done')"
    )
    assert mill.run(sys.executable, "-c", script) == "done\nhandled\n"
