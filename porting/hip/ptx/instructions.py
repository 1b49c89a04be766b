"""One PTX instruction as C++ statements."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from porting.hip.ptx import arithmetic
from porting.hip.ptx.operands import TYPES, Registers, Untranslatable

_INSTRUCTION = re.compile(r"(?:@(?P<guard>!?[%\w]+) )?(?P<opcode>[\w.:]+) ?(?P<operands>.*)")
_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]|[^,\s]+")
_CACHE_HINT = re.compile(r"nc|weak|c[asg]|lu|w[bt]|L[12]::(?!cache_hint)\w+|global")
_ATOMICS = {
    "cas": "CAS",
    **{name: name.title() for name in ("add", "min", "max", "inc", "dec", "and", "or", "xor", "exch")},
}
_ADVICE = (
    (r"wgmma|tcgen05|mma|wmma|[ls][dt]matrix|movmatrix", "Use rocWMMA, or AMD's matrix-core built-ins."),
    (r"mbarrier|cp\.(async|reduce)|tensormap", "Copy with plain vector loads, then call `__syncthreads()`."),
    (r"bar", "A block has one barrier on AMD GPUs. Use `__syncthreads()`, or split the kernel."),
    (r"(add|sub|mad)(c|.*\.cc)", "Carry through a wider integer, or with `__builtin_addc`."),
    (r"", "Write it out in C++."),
)


@dataclass(frozen=True)
class Instruction:
    name: str
    suffixes: list[str]
    operands: list[str]
    registers: Registers

    @property
    def type(self) -> str:
        return TYPES[self.suffixes[-1]]

    @property
    def space(self) -> str:
        return "shared" if any(each.startswith("shared") for each in self.suffixes) else "global"

    def sources(self, type_name: str) -> list[str]:
        return [self.registers.read(operand, type_name) for operand in self.operands[1:]]

    def result(self, value: str, type_name: str = "") -> list[str]:
        return [self.registers.write(self.operands[0], type_name or self.type, value)]

    def allow_only(self, pattern: str, count: int = 1) -> None:
        """All but the last `count` suffixes must be of this pattern."""
        if not all(re.fullmatch(pattern, each) for each in self.suffixes[: len(self.suffixes) - count]):
            raise KeyError(self.name)


def translate(text: str, registers: Registers) -> list[str]:
    declaration = re.fullmatch(r"\.reg ?\.(\w+) ([%\w, ]+)", text)
    if declaration and declaration[1] in TYPES:
        return [registers.declare(name.strip(), TYPES[declaration[1]]) for name in declaration[2].split(",")]
    parts = _INSTRUCTION.fullmatch(text)
    opcode = parts["opcode"] if parts else text
    name, *suffixes = opcode.split(".")
    instruction = Instruction(name, suffixes, _OPERAND.findall(parts["operands"] if parts else ""), registers)
    try:
        statements = _TRANSLATORS.get(name, _compute)(instruction)
    except (KeyError, IndexError, ValueError):
        # An opcode, a type or a number of operands that no table here has.
        advice = next(advice for pattern, advice in _ADVICE if re.match(pattern, opcode))
        raise Untranslatable(f"PTX's `{opcode}` has no translation to HIP. {advice}") from None
    if parts and parts["guard"] and statements:
        body = statements[0] if len(statements) == 1 else f"{{ {'; '.join(statements)}; }}"
        return [f"if ({registers.read(parts['guard'], 'bool')}) {body}"]
    return statements


def _compute(it: Instruction) -> list[str]:
    type_name, suffixes = it.type, [each for each in it.suffixes if each not in ("approx", "full", "ftz", "rn")]
    operation = ".".join([it.name, *suffixes[:-1]])
    if template := arithmetic.BY_TYPE.get(".".join([it.name, *suffixes])):
        pass
    elif type_name in ("float", "double"):
        template = arithmetic.FLOAT[operation]
    elif operation in arithmetic.UNSIGNED:
        template, type_name = arithmetic.UNSIGNED[operation], "u" + type_name.removeprefix("u")
    else:
        template = arithmetic.INTEGER[operation]
    types = arithmetic.SOURCE_TYPES.get(it.name, {})
    sources = [it.registers.read(each, types.get(at, type_name)) for at, each in enumerate(it.operands[1:])]
    return it.result(template.format(*sources, f="f" * (type_name == "float")))


def _move(it: Instruction) -> list[str]:
    """With braces, `mov` joins two halves or takes them apart."""
    if not any(operand.startswith("{") for operand in it.operands):
        return _compute(it)
    bits = int(it.suffixes[-1][1:]) // 2
    half, whole = f"uint{bits}_t", it.registers.temporary()
    if it.operands[1].startswith("{"):
        low, high = (it.registers.read(each, half) for each in _members(it.operands[1]))
        return it.result(f"{it.type}({high}) << {bits} | {low}")
    low, high = _members(it.operands[0])
    halves = (
        it.registers.write(low, half, f"{half}({whole})"),
        it.registers.write(high, half, f"{half}({whole} >> {bits})"),
    )
    return [f"const {it.type} {whole} = {it.sources(it.type)[0]}", *halves]


def _members(operand: str) -> list[str]:
    return operand.strip("{} ").replace(" ", "").split(",")


def _compare(it: Instruction) -> list[str]:
    it.allow_only(r"ftz|eq|ne|l[tseo]|g[te]|h[is]")
    a, b = it.sources(it.type)
    if it.suffixes[0] == "ne" and it.type in ("float", "double"):
        return it.result(f"{a} < {b} || {a} > {b}", "bool")
    return it.result(f"{a} {arithmetic.COMPARISONS[it.suffixes[0]]} {b}", "bool")


def _convert(it: Instruction) -> list[str]:
    *modifiers, to, source = [each for each in it.suffixes if each != "ftz"]
    value = it.sources(TYPES[source])[0]
    rounding = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
    if source[0] == "f" and modifiers and modifiers[0] in rounding:
        value = f"{rounding[modifiers[0]]}{'f' * (source == 'f32')}({value})"
        if to[0] != "f":
            return it.result(f"ported::saturate<{TYPES[to]}>({value})", TYPES[to])
        modifiers.pop(0)
    if modifiers not in ([], ["rn"]):
        raise KeyError(it.name)
    return it.result(f"{TYPES[to]}({value})", TYPES[to])


def _convert_address(it: Instruction) -> list[str]:
    it.allow_only("to|global|shared(::cta)?")
    value = it.sources(it.type)[0]
    if it.space == "shared":
        function = (
            "ported::cvta_generic_to_shared((void*){})"
            if "to" in it.suffixes
            else "uint64_t(ported::shared_pointer({}))"
        )
        value = function.format(value)
    return it.result(value)


def _pointer(it: Instruction, operand: str) -> str:
    """The address as a pointer to the instruction's type. What other threads may write is volatile."""
    it.allow_only(_CACHE_HINT.pattern + r"|shared(::cta)?|v[24]|volatile|cv|relaxed|acquire|release|cta|gpu|sys")
    is_volatile = not {"volatile", "cv", "cg", "relaxed", "acquire", "release"}.isdisjoint(it.suffixes)
    return f"({'volatile ' * is_volatile}{it.type}*){it.registers.address(operand, it.space).removeprefix('(char*)')}"


def _fence(it: Instruction) -> str:
    return "__threadfence" + ("_block()" if "cta" in it.suffixes else "_system()" if "sys" in it.suffixes else "()")


def _load(it: Instruction) -> list[str]:
    targets, pointer = _members(it.operands[0]), _pointer(it, it.operands[1])
    if len(targets) == 1:
        statements = [it.registers.write(targets[0], it.type, f"*{pointer}")]
    else:
        at = it.registers.temporary()
        loads = (it.registers.write(target, it.type, f"{at}[{index}]") for index, target in enumerate(targets))
        statements = [f"auto* const {at} = {pointer}", *loads]
    return statements + [_fence(it)] * ("acquire" in it.suffixes)


def _store(it: Instruction) -> list[str]:
    pointer = _pointer(it, it.operands[0])
    values = [it.registers.read(each, it.type) for each in _members(it.operands[1])]
    stores = [f"({pointer})[{index}] = {value}" for index, value in enumerate(values)]
    return [_fence(it)] * ("release" in it.suffixes) + (stores if len(stores) > 1 else [f"*{pointer} = {values[0]}"])


def _atomic(it: Instruction) -> list[str]:
    it.allow_only(r"global|shared(::cta)?|relaxed|acquire|release|acq_rel|cta|gpu|sys", count=2)
    operands = it.operands[it.name == "atom" :]
    function = _ATOMICS[it.suffixes[-2]]
    type_name = {"uint64_t": "unsigned long long", "int64_t": "long long"}.get(it.type, it.type)
    arguments = [f"({type_name}*){it.registers.address(operands[0], it.space).removeprefix('(char*)')}"]
    arguments += [f"({type_name}){it.registers.read(each, it.type)}" for each in operands[1:]]
    call = f"atomic{function}{'_system' * ('sys' in it.suffixes)}({', '.join(arguments)})"
    before, after = (not {order, "acq_rel"}.isdisjoint(it.suffixes) for order in ("release", "acquire"))
    return [_fence(it)] * before + (it.result(call) if it.name == "atom" else [call]) + [_fence(it)] * after


def _barrier(it: Instruction) -> list[str]:
    if it.suffixes == ["warp", "sync"]:
        return ["warp32::syncwarp()"]
    it.allow_only("cta|sync|aligned", count=0)
    if "sync" not in it.suffixes or len(it.operands) != 1:
        raise KeyError(it.name)
    return ["__syncthreads()"]


def _memory_fence(it: Instruction) -> list[str]:
    it.allow_only("sc|acq_rel|cta|gl|gpu|sys", count=0)
    return [_fence(it)]


def _shuffle(it: Instruction) -> list[str]:
    it.allow_only("sync|up|down|bfly|idx")
    mode = it.suffixes[-2]
    value, offset, limits = it.sources("uint32_t")[:3]
    target, _, in_range = it.operands[0].partition("|")
    source = it.registers.temporary()
    return [
        f"const int {source} = ported::shfl_source_{mode}({offset}, {limits})",
        it.registers.write(target, it.type, f"warp32::shfl({value}, {source} < 0 ? warp32::lane() : {source})"),
        *([it.registers.write(in_range, "bool", f"{source} >= 0")] if in_range else []),
    ]


def _vote(it: Instruction) -> list[str]:
    it.allow_only("sync|ballot|any|all|uni")
    predicate, mask = it.registers.read(it.operands[1], "bool"), it.registers.read(it.operands[2], "uint32_t")
    return it.result(f"warp32::{it.suffixes[-2]}_sync({mask}, {predicate})")


def _reduce(it: Instruction) -> list[str]:
    it.allow_only("sync|add|min|max|and|or|xor")
    value, mask = it.sources(it.type)
    return it.result(f"warp32::reduce_{it.suffixes[-2]}_sync({mask}, {value})")


def _copy(it: Instruction) -> list[str]:
    if it.suffixes[1] in ("commit_group", "wait_group", "wait_all"):
        return []
    it.allow_only(r"async|c[ag]|shared(::cta)?|global|L2::\d+B", count=0)
    to, source, *sizes = it.operands
    size, *filled = (it.registers.read(each, "int32_t") for each in sizes)
    arguments = it.registers.address(to, "shared"), it.registers.address(source, "global"), *filled
    return [f"ported::copy<{size}>({', '.join(arguments)})"]


_TRANSLATORS: dict[str, Callable[[Instruction], list[str]]] = {
    "mov": _move,
    "setp": _compare,
    "cvt": _convert,
    "cvta": _convert_address,
    "ld": _load,
    "ldu": _load,
    "st": _store,
    "atom": _atomic,
    "red": _atomic,
    "bar": _barrier,
    "barrier": _barrier,
    "membar": _memory_fence,
    "fence": _memory_fence,
    "shfl": _shuffle,
    "vote": _vote,
    "redux": _reduce,
    "cp": _copy,
    "prefetch": lambda it: [],
    "prefetchu": lambda it: [],
    "nanosleep": lambda it: [f"ported::nanosleep({it.registers.read(it.operands[0], 'uint32_t')})"],
    "trap": lambda it: ["__builtin_trap()"],
    "brkpt": lambda it: ["__builtin_trap()"],
}
