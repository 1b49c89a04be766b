"""CUDA and HIP as C++ that a host compiler reads with the emulator's headers. Every line keeps its number."""

from dataclasses import replace

from analyzers.cuda.tokens import Code
from analyzers.splices import apply_splices
from lanewise.chips import Gpu
from lanewise.programs import NativeProgram
from porting.host import architecture, assembly, calls, kernels, scopes, variables
from porting.host.declarations import Outline
from porting.host.macros import Macros


def for_host(program: NativeProgram, chip: Gpu, *, counting: bool = False) -> NativeProgram:
    """`counting` marks every branch and loop, so that the emulator knows which lanes share each request to memory."""
    codes = [Code(source.text) for source in program.sources]
    macros = Macros(codes)
    outlines = [Outline(code, macros) for code in codes]
    divergence = scopes.Divergence(outlines, macros, chip, counting=counting)
    texts = [_rewritten(outline, divergence) for outline in outlines]
    sources = [replace(source, text=text) for source, text in zip(program.sources, texts, strict=True)]
    count = len(program.units)
    return replace(program, units=tuple(sources[:count]), headers=tuple(sources[count:]))


def _rewritten(outline: Outline, divergence: scopes.Divergence) -> str:
    # What is inserted at one place keeps this order, from the outermost wrapper in.
    splices = [
        *kernels.wrap_bodies(outline),
        *architecture.host_versions(outline),
        *scopes.mark(outline, divergence),
        *kernels.rewrite_launches(outline.code),
        *variables.rewrite_shared(outline),
        *variables.declare_symbols(outline),
        *assembly.rewrite(outline),
        *calls.redirect(outline),
    ]
    return apply_splices(outline.code.text, splices)
