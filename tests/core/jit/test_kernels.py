"""Kernels and their cache, which use parts of Numba that it does not promise to keep."""

import sys

import numpy as np
import pytest
from numba.core.errors import TypingError

from tokmill.core.jit.kernel import kernel

KERNELS = """
import numpy as np
from tokmill.core.jit.kernel import VECTOR, at, kernel, least, load8

@kernel
def read(which, data, index):
    if which == 0:
        return at(data, index)
    return load8(data, index) if which == 1 else least(data.view(np.int32), index)
"""


def test_a_compiled_kernel_is_loaded_without_numba(mill):
    mill.write("kernels.py", KERNELS)
    script = (
        "import kernels, numpy, sys; "
        "print(kernels.read(0, numpy.arange(4, dtype='u1'), 2), 'numba' in sys.modules)"
    )
    runs = [mill.run(sys.executable, "-c", script, XDG_CACHE_HOME=mill / "cache") for _ in range(2)]
    assert runs == ["2 True\n", "2 False\n"]


def test_a_kernel_is_compiled_again_when_a_helper_or_a_number_in_another_file_changes(mill):
    mill.write(
        "outer.py",
        "from inner import OFFSET, scaled\nfrom tokmill.core.jit.kernel import kernel\n"
        "@kernel\ndef run(value):\n    return scaled(value) + OFFSET\n",
    )
    mill.write("inner.py", "from scale import scaled\nOFFSET = 1\n")
    scale = (
        "from tokmill.core.jit.kernel import helper\n@helper\ndef scaled(x):\n    return x * {}\n"
    )

    def result():
        command = sys.executable, "-B", "-c", "import outer; print(outer.run(2))"
        return int(mill.run(*command, XDG_CACHE_HOME=mill / "cache"))

    mill.write("scale.py", scale.format(10))
    assert result() == 21
    mill.write("scale.py", scale.format(20))
    assert result() == 41
    mill.write("inner.py", "from scale import scaled\nOFFSET = 2\n")
    assert result() == 42


def test_each_type_and_layout_of_an_array_gets_code_of_its_own():
    @kernel
    def second(values, scale):
        return values[1] * scale

    values = np.arange(10, 20)
    frozen = values.copy()
    frozen.flags.writeable = False
    arrays = [values, values[::3], values[::-1], values.astype(np.uint8), values / 4, frozen]
    for scale in (2, 0.5, np.int32(3)):
        assert [second(each, scale) for each in arrays] == [each[1] * scale for each in arrays]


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


def test_a_kernel_is_compiled_again_when_a_tuple_changes(mill):
    source = "from tokmill.core.jit.kernel import kernel\nSTEPS = (1, {})\n"
    for step in (2, 3):
        mill.write("k.py", source.format(step) + "@kernel\ndef run(n):\n    return STEPS[n]\n")
        command = sys.executable, "-B", "-c", "import k; print(k.run(1))"
        assert int(mill.run(*command, XDG_CACHE_HOME=mill / "cache")) == step


@pytest.mark.parametrize(
    "change",
    [
        "import numba; numba.njit(lambda: 0)(); del numba._helperlib.c_helpers",
        "from numba.core import codegen; codegen.CPUCodeLibrary._get_compiled_object = 0",
        "import tokmill.core.jit.loader as loader; loader.remembered = lambda *_: b'other layout'",
    ],
    ids=["loading", "saving", "stored code"],
)
def test_with_a_numba_whose_private_parts_differ_a_kernel_is_compiled_as_usual(mill, change):
    mill.write("kernels.py", KERNELS)
    script = f"{change}; import kernels as k; print(k.read(0, k.np.arange(4, dtype='u1'), 2))"
    assert mill.run(sys.executable, "-c", script, XDG_CACHE_HOME=mill / "cache") == "2\n"


def test_of_two_processes_that_need_a_kernel_at_once_only_one_compiles_it(mill):
    mill.write("kernels.py", KERNELS)
    script = (
        "import kernels as k, sys; k.read(0, k.np.arange(4, dtype='u1'), 2); "
        "print('numba' in sys.modules)"
    )
    both = [mill.start(sys.executable, "-c", script, XDG_CACHE_HOME=mill / "cache") for _ in "ab"]
    assert sorted(each.communicate()[0] for each in both) == ["False\n", "True\n"]
