"""Calls whose arguments HIP wants differently, and declarations that it reads differently."""

import re
from collections.abc import Callable

from analyzers.cuda.arithmetic import integer_literal
from porting.hip.draft import Draft
from porting.hip.names import hip_names

# From a call's arguments to new ones. A first item that ends in `(` is a new name.
Mend = Callable[[list[str]], list[str]]

# One wavefront on each of a compute unit's four SIMDs.
_THREADS_A_WAVE_EACH = 4 * 64
_NOT_INT = (
    "threadIdx", "blockIdx", "blockDim", "gridDim", "sizeof", "size", "unsigned", "long", "double", "auto", "uint",
    "size_t", "uint32_t", "uint64_t", "int64_t",
)  # fmt: skip
_NOT_INT_LITERAL = re.compile(r"\d\w*[uUlL]|\d*\.\d*")
_OWN_OPERATOR = "PORTED_OWN_OPERATOR"
_TYING_OPERATORS = ("*", "/", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=")
_VECTOR_TYPE = re.compile(r"\b(?:u?(?:char|short|int|long|longlong)|float|double)[1-4]\b")


def _cast(position: int, to: str) -> Mend:
    def mend(arguments: list[str]) -> list[str]:
        given = arguments[position]
        if given.replace(" ", "").startswith(("(void*)", "(constvoid*)", "reinterpret_cast")):
            return arguments
        # A kernel's template arguments were split at their commas, so the cast must not bracket what it is given.
        is_whole = to == "const void*" or given.isidentifier()
        return [*arguments[:position], f"({to}){given}" if is_whole else f"({to})({given})", *arguments[position + 1 :]]

    return mend


def _defaults(required: int, *defaults: str) -> Mend:
    return lambda arguments: [*arguments, *defaults[max(len(arguments) - required, 0) :]]


def _renamed_when(count: int, name: str) -> Mend:
    return lambda arguments: [f"{name}(", *arguments] if len(arguments) == count else arguments


def _instantiate(arguments: list[str]) -> list[str]:
    return arguments if len(arguments) == 5 else ["hipGraphInstantiateWithFlags(", *_defaults(2, "0")(arguments)]


def _without(position: int, when_count: int, expected: tuple[str, ...] = ("NULL", "nullptr", "0")) -> Mend:
    """CUDA 13 added arguments, such as a graph's edge data. One that is in use stays, for the compiler to refuse."""

    def mend(arguments: list[str]) -> list[str]:
        is_unused = len(arguments) == when_count and (not expected or arguments[position] in expected)
        return [*arguments[:position], *arguments[position + 1 :]] if is_unused else arguments

    return mend


def _launch_bounds(arguments: list[str]) -> list[str]:
    """CUDA's second bound is in blocks a multiprocessor, and HIP's is in wavefronts a SIMD."""
    if len(arguments) < 2:
        return arguments
    threads, blocks = map(integer_literal, arguments[:2])
    if threads and blocks:
        return [arguments[0], str(-(-threads * blocks // _THREADS_A_WAVE_EACH))]
    product = " * ".join(each if each.isidentifier() or each.isdigit() else f"({each})" for each in arguments[:2])
    return [arguments[0], f"({product} + {_THREADS_A_WAVE_EACH - 1}) / {_THREADS_A_WAVE_EACH}"]


_MENDS: dict[str, Mend] = {
    "__launch_bounds__": _launch_bounds,
    "cudaEventCreate": _renamed_when(2, "hipEventCreateWithFlags"),
    "cudaFuncGetAttributes": _cast(1, "const void*"),
    "cudaFuncSetAttribute": _cast(0, "const void*"),
    "cudaFuncSetCacheConfig": _cast(0, "const void*"),
    "cudaFuncSetSharedMemConfig": _cast(0, "const void*"),
    "cudaGraphAddDependencies": _without(3, when_count=5),
    "cudaGraphAddNode": _without(3, when_count=6),
    "cudaGraphGetEdges": _without(3, when_count=5),
    "cudaGraphInstantiate": _instantiate,
    "cudaHostGetDevicePointer": _cast(0, "void**"),
    "cudaLaunchCooperativeKernel": _defaults(4, "0", "0"),
    "cudaLaunchKernel": _cast(0, "const void*"),
    "cudaMemcpyFromSymbolAsync": _defaults(3, "0", "hipMemcpyDeviceToHost"),
    "cudaMemcpyToSymbolAsync": _defaults(3, "0", "hipMemcpyHostToDevice"),
    "cudaStreamUpdateCaptureDependencies": _without(2, when_count=5),
    "cuCtxCreate": _without(1, when_count=4, expected=()),
    "cuGraphInstantiate": _instantiate,
    "cuMemcpy": _defaults(3, "hipMemcpyDefault"),
    "cuMemcpyAsync": lambda arguments: [*arguments[:3], "hipMemcpyDefault", *arguments[3:]],
    "cuMemcpyHtoD": _cast(1, "void*"),
    "cuMemcpyHtoDAsync": _cast(1, "void*"),
}


def calls_to_mend(draft: Draft) -> list[tuple[int, list[range]]]:
    return [(index, arguments) for index, arguments in draft.calls(*_MENDS) if len(arguments) >= 2]


def mend_calls(draft: Draft, calls: list[tuple[int, list[range]]]) -> None:
    """Inner calls come first, so that an outer one is written with their edits."""
    code = draft.code
    for index, places in reversed(calls):
        given = [draft.written(place) for place in places]
        mended = _MENDS[code.at(index)](given)
        name = mended.pop(0)[:-1] if mended[0].endswith("(") else hip_names().get(code.at(index), code.at(index))
        draft.replace(index, name)
        if len(mended) != len(given):
            draft.replace(range(index + 2, code.partners[index + 1]), ", ".join(mended))
            continue
        for place, old, new in zip(places, given, mended, strict=True):
            if new != old:
                draft.replace(place, new)


def prefer_own_operators(draft: Draft) -> None:
    """HIP's operators between two vectors of one type are no templates, and so would tie with the user's."""
    code = draft.code
    for index in draft.find("operator"):
        if code.at(index + 1) not in _TYING_OPERATORS or code.at(index + 2) != "(":
            continue
        types = [_VECTOR_TYPE.findall(code.spelling(parameter)) for parameter in code.arguments(index + 2)]
        closer = code.partners.get(index + 2, index)
        if len(types) == 2 and types[0] and types[0] == types[1] and code.at(closer + 1) != _OWN_OPERATOR:
            draft.insert(code.tokens[closer].end, f" {_OWN_OPERATOR}")
            draft.support.add("operators.h")


def merge_error_overloads(draft: Draft) -> None:
    """HIP has one error type for its runtime and its driver, so a function for each would be defined twice."""
    code = draft.code

    def taking_first(*types: str) -> dict[tuple[str, int], int]:
        openers = (index - 1 for index in draft.find(*types) if code.at(index - 1) == "(")
        defined = (each for each in openers if code.at(code.partners.get(each, each) + 1) == "{")
        return {(code.at(each - 1), len(code.arguments(each))): each for each in defined}

    for_runtime = taking_first("cudaError_t", "cudaError")
    for signature, first in taking_first("CUresult").items():
        last = code.partners.get(code.partners[first] + 1)
        if signature in for_runtime and last:
            while first > 0 and code.at(first - 1) not in (";", "{", "}", "\n"):
                first -= 1
            draft.replace(
                range(first, last + 1), f"/* `{signature[0]}` for the runtime's errors takes the driver's too. */"
            )


def allow_mixed_min_max(draft: Draft) -> None:
    """Types are not followed here, so any call is taken to mix them that has something unsigned or wide in it."""
    code = draft.code
    calls = [index for index, _ in draft.calls("min", "max") if code.at(index - 1) not in (".", "->", "::", "define")]
    wide = {code.at(index + 1 + (code.at(index + 1) == "int")) for index in draft.find(*_NOT_INT)} if calls else set()
    for index in calls:
        for word in map(code.at, range(index + 2, code.partners[index + 1])):
            if word in _NOT_INT or (word in wide and word.isidentifier()) or _NOT_INT_LITERAL.fullmatch(word):
                draft.support.add("mixed_min_max.h")
                return
