"""One PTX instruction as C++ statements."""

import re
from collections.abc import Callable

from porting.hip.ptx import memory, values, warps
from porting.hip.ptx.operands import TYPES, Instruction, Registers, Untranslatable

_INSTRUCTION = re.compile(r"(?:@(?P<guard>!?[%\w]+) )?(?P<opcode>[\w.:]+) ?(?P<operands>.*)")
_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]|[^,\s]+")
_ADVICE = (
    (r"wgmma|tcgen05|mma|wmma|[ls][dt]matrix|movmatrix", "Use rocWMMA, or AMD's matrix-core built-ins."),
    (r"mbarrier|cp\.(async|reduce)|tensormap", "Copy with plain vector loads, then call `__syncthreads()`."),
    (r"bar", "A block has one barrier on AMD GPUs. Use `__syncthreads()`, or split the kernel."),
    (r"(add|sub|mad)(c|.*\.cc)", "Carry through a wider integer, or with `__builtin_addc`."),
    (r"", "Write it out in C++."),
)


def translate(text: str, registers: Registers) -> list[str]:
    declaration = re.fullmatch(r"\.reg ?\.(\w+) ([%\w, ]+)", text)
    if declaration and declaration[1] in TYPES:
        return [registers.declare(name.strip(), TYPES[declaration[1]]) for name in declaration[2].split(",")]
    parts = _INSTRUCTION.fullmatch(text)
    opcode = parts["opcode"] if parts else text
    name, *suffixes = opcode.split(".")
    instruction = Instruction(name, suffixes, _OPERAND.findall(parts["operands"] if parts else ""), registers)
    try:
        statements = _TRANSLATORS.get(name, values.compute)(instruction)
    except (KeyError, IndexError, ValueError):
        # An opcode, a type or a number of operands that no table here has.
        advice = next(advice for pattern, advice in _ADVICE if re.match(pattern, opcode))
        raise Untranslatable(f"PTX's `{opcode}` has no translation to HIP. {advice}") from None
    if parts and parts["guard"] and statements:
        body = statements[0] if len(statements) == 1 else f"{{ {'; '.join(statements)}; }}"
        return [f"if ({registers.read(parts['guard'], 'bool')}) {body}"]
    return statements


_TRANSLATORS: dict[str, Callable[[Instruction], list[str]]] = {
    "mov": values.move,
    "setp": values.compare,
    "cvt": values.convert,
    "cvta": memory.convert_address,
    "ld": memory.load,
    "ldu": memory.load,
    "st": memory.store,
    "atom": memory.atomic,
    "red": memory.atomic,
    "bar": memory.barrier,
    "barrier": memory.barrier,
    "membar": memory.memory_fence,
    "fence": memory.memory_fence,
    "shfl": warps.shuffle,
    "vote": warps.vote,
    "redux": warps.reduce,
    "ldmatrix": warps.load_matrix,
    "mma": warps.multiply,
    "cp": memory.copy,
    "prefetch": lambda it: [],
    "prefetchu": lambda it: [],
    "nanosleep": lambda it: [f"ported::nanosleep({it.registers.read(it.operands[0], 'uint32_t')})"],
    "trap": lambda it: ["__builtin_trap()"],
    "brkpt": lambda it: ["__builtin_trap()"],
}
