"""The rewrite for the host, without a compiler."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lanewise.chips import CHIPS
from lanewise.programs import Flags, NativeProgram
from lanewise.sources import Source
from porting.host import for_host
from porting.host.ptx import UnknownAssembly, translate

SAMPLE = (Path(__file__).parent / "programs/language.cu").read_text()
WORDS = (
    "__global__ __device__ __shared__ extern void k ( ) { } [ ] <<< >>> < > , ; : = * ## if else for do while case asm"
)


def rewritten(text, chip="h100", **options):
    return for_host(NativeProgram((Source(Path("/a.cu"), text),), (), Flags()), CHIPS[chip], **options).main.text


def test_host_code_strings_and_comments_stay_as_they_are():
    text = '// k<<<1, 1>>>()\nconst char* s = "__shared__ int a[3];";\nint f(int x) { if (x) asm("nop"); return x; }\n'
    assert rewritten(text, "mi300x", counting=True) == text


def test_every_line_keeps_its_number():
    text = '#define GO(k) k<<<1, \\\n 2>>>()\n__global__ void\nk() {\n  asm("trap;"\n  );\n}\n'
    text += "void f() { k<<<1,\n2>>>(); }\nint last;"
    assert rewritten(text).splitlines().index("int last;") == text.splitlines().index("int last;")


def test_only_branches_that_hold_a_convergent_operation_are_marked():
    text = "__device__ int f(int x) {\n  if (x) x = min(x, 2);\n  if (x) x = __shfl(x, 0);\n  return x;\n}"
    assert ["LANEWISE_SCOPE" in line for line in rewritten(text, "mi300x").splitlines()[1:3]] == [False, True]
    assert "LANEWISE_SCOPE" not in rewritten(text.replace("__shfl(", "__shfl_sync(~0u, "))


@given(st.integers(0, len(SAMPLE)), st.integers(0, 40))
def test_half_typed_code_is_rewritten_without_an_error(start, length):
    text = SAMPLE[:start] + SAMPLE[start + length :] + "\nint last;"
    assert rewritten(text, "mi300x", counting=True).rstrip().endswith("last;")


@given(st.lists(st.sampled_from([*WORDS.split(), "\n#define M", "\n", '"x"']), max_size=25))
def test_nonsense_is_rewritten_without_an_error(words):
    assert rewritten("int first;\n" + " ".join(words), counting=True).startswith("int first;")


@pytest.mark.parametrize(
    "text", ["add.sat.s32 %0, %1, %2;", "add.rz.f32 %0, %1, %2;", "mov.u32 %0, %%smid;", "bra DONE;", "add.s32 %0;"]
)
def test_ptx_that_is_not_understood_in_full_is_refused(text):
    with pytest.raises(UnknownAssembly):
        translate(text)
