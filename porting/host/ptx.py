"""PTX instructions as C++ statements over the functions of `lanewise/ptx.h`. Every register is 64 raw bits.

It shares nothing with `porting.hip.ptx`, so that a mistake in a port's translation shows against it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

_TYPES = {"pred": "bool", "f32": "float", "f64": "double", "f16": "F16", "bf16": "BF16", "f16x2": "F16x2"}
_TYPES |= {"bf16x2": "BF16x2"}
_TYPES |= {f"{kind}{bits}": f"{'u' * (kind != 's')}int{bits}_t" for kind in "bus" for bits in (8, 16, 32, 64)}

_SPECIAL_REGISTERS = {
    "laneid": "::lanewise::lane_id()",
    "warpid": "(::lanewise::thread_rank() / 32)",
    "lanemask_eq": "(1u << ::lanewise::lane_id())",
    "lanemask_lt": "((1u << ::lanewise::lane_id()) - 1)",
    "lanemask_le": "((2u << ::lanewise::lane_id()) - 1)",
    "lanemask_gt": "(~1u << ::lanewise::lane_id())",
    "lanemask_ge": "(~0u << ::lanewise::lane_id())",
    "dynamic_smem_size": "::lanewise::dynamic_shared_size()",
    "WARP_SZ": "32",
    **dict.fromkeys(("clock", "clock64", "globaltimer"), "::lanewise::virtual_clock()"),
    **{
        f"{register}.{axis}": f"::{variable}.{axis}"
        for register, variable in (
            ("tid", "threadIdx"),
            ("ntid", "blockDim"),
            ("ctaid", "blockIdx"),
            ("nctaid", "gridDim"),
        )
        for axis in "xyz"
    },
}

# By opcode and the modifiers that change its meaning. {0}, {1} and {2} are the sources, as the instruction's type.
_EXPRESSIONS = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "mul.lo": "{0} * {1}",
    "mul.hi": "high_product({0}, {1})",
    "mad": "fused({0}, {1}, {2})",
    "mad.lo": "{0} * {1} + {2}",
    "mad.hi": "high_product({0}, {1}) + {2}",
    "fma": "fused({0}, {1}, {2})",
    "div": "{0} / {1}",
    "rem": "{0} % {1}",
    "min": "least({0}, {1})",
    "max": "greatest({0}, {1})",
    "abs": "greatest({0}, decltype({0})(-{0}))",
    "neg": "-{0}",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "not": "inverted({0})",
    "shl": "shifted_left({0}, {1})",
    "shr": "shifted_right({0}, {1})",
    "shf.l.wrap": "__funnelshift_l({0}, {1}, {2})",
    "shf.r.wrap": "__funnelshift_r({0}, {1}, {2})",
    "shf.l.clamp": "__funnelshift_lc({0}, {1}, {2})",
    "shf.r.clamp": "__funnelshift_rc({0}, {1}, {2})",
    "lop3": "looked_up({0}, {1}, {2}, {3})",
    "prmt": "permuted({0}, {1}, {2})",
    "bfe": "extracted({0}, {1}, {2})",
    "bfi": "inserted({0}, {1}, {2}, {3})",
    "bfind": "highest_bit({0})",
    "popc": "__popcll({0})",
    "clz": "__clzll({0}) - (64 - 8 * sizeof({0}))",
    "brev": "__brevll({0}) >> (64 - 8 * sizeof({0}))",
    "add.cc": "with_carry({0}, {1}, carry = false)",
    "addc": "{0} + {1} + carry",
    "addc.cc": "with_carry({0}, {1}, carry)",
    "rcp": "1 / {0}",
    "sqrt": "::sqrt({0})",
    "rsqrt": "1 / ::sqrt({0})",
    "ex2": "::exp2({0})",
    "lg2": "::log2({0})",
    "sin": "::sin({0})",
    "cos": "::cos({0})",
    "tanh": "::tanh({0})",
    "activemask": "__activemask()",
    "vote.sync.ballot": "__ballot_sync({1}, {0})",
    "vote.sync.any": "__any_sync({raw[1]}, {0})",
    "vote.sync.all": "__all_sync({raw[1]}, {0})",
    "selp": "{raw[2]} ? {0} : {1}",
    **{f"redux.sync.{op}": f"__reduce_{op}_sync({{1}}, {{0}})" for op in ("add", "min", "max", "and", "or", "xor")},
}
_WITHOUT_EFFECT = frozenset({"rn", "approx", "ftz", "full"})
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "lo": "<", "ls": "<=", "hi": ">"}
_COMPARISONS |= {"hs": ">="}
_ATOMICS = {op: f"atomic{op.title()}" for op in ("add", "min", "max", "and", "or", "xor", "inc", "dec", "exch")}
_ATOMICS |= {"cas": "atomicCAS"}
_ROUNDINGS = {"rn": "nearest", "rz": "zero", "rp": "up", "rm": "down"}
_AMD = {
    "s_waitcnt": "__builtin_amdgcn_wave_barrier();",
    "s_barrier": "__syncthreads();",
    "s_nop": "",
    "s_setprio": "",
    "s_sleep": "::lanewise::yield();",
}


class UnknownAssembly(Exception):
    """The message names what the emulator lacks."""


@dataclass(frozen=True)
class _Instruction:
    opcode: str
    operands: list[str]
    registers: set[str]

    @property
    def parts(self) -> list[str]:
        return [part.partition("::")[0] for part in self.opcode.split(".")]

    @property
    def types(self) -> list[str]:
        return [_TYPES[part] for part in self.parts if part in _TYPES]

    def unknown(self) -> UnknownAssembly:
        return UnknownAssembly(f"the assembly instruction `{self.opcode}`")

    def raw(self, operand: str) -> str:
        """An operand's bits."""
        name = operand.lstrip("%")
        if operand.startswith("!"):
            return f"!{self.raw(operand[1:])}"
        if re.fullmatch(r"%\d+", operand) or name in self.registers:
            return f"lanewise_{name}"
        if match := re.fullmatch(r"0[fFdD]([0-9a-fA-F]{8,16})", operand):
            return f"0x{match[1]}ull"
        if re.fullmatch(r"-?\d+\.\d*(e[-+]?\d+)?", operand):
            return f"bits({self.types[-1]}({operand}))"
        if re.fullmatch(r"[-+~(]*\d[\w()|&^~<>+*\- ]*", operand):
            return f"uint64_t({operand})"
        if name in _SPECIAL_REGISTERS:
            return _SPECIAL_REGISTERS[name]
        raise UnknownAssembly(f"the assembly operand `{operand}`")

    def value(self, operand: str, type_: str) -> str:
        return f"as<{type_}>({self.raw(operand)})"

    def members(self, position: int) -> list[str]:
        return [member.strip() for member in self.operands[position].strip("{}").split(",")]

    def address(self, position: int, type_: str, *, is_shared: bool | None = None) -> str:
        base, _, offset = self.operands[position].strip("[] ").replace(" ", "").partition("+")
        is_shared = "shared" in self.parts if is_shared is None else is_shared
        place = self.raw(base) + (f" + {self.raw(offset)}" if offset else "")
        return f"{'in_shared' if is_shared else 'in_global'}<{type_}>({place})"

    def assign(self, target: str, value: str) -> str:
        return f"(void)({value});" if target == "_" else f"{self.raw(target)} = {value};"


def translate(text: str) -> str:
    """Operand `%n` is the variable `lanewise_n`."""
    registers: set[str] = set()
    statements = []
    text = re.sub(r"//[^\n]*|/\*.*?\*/", "", text, flags=re.DOTALL).replace("%%", "%")
    for line in re.split(r";|\n(?=\s*[sv]_)", text):
        line = re.sub(r"^[\s{}]+", "", line).strip()
        if declaration := re.fullmatch(r"\.reg\s*\.\w+\s+(.*)", line, re.DOTALL):
            names = set(_declared(declaration[1])) - registers
            statements += [f"uint64_t lanewise_{name} = 0;" for name in sorted(names)]
            registers |= names
        elif line:
            statements.append(_guarded(line, registers))
    return " ".join(statements)


def _declared(names: str) -> list[str]:
    declared = []
    for name, count in re.findall(r"(\w+)(?:<(\d+)>)?", names):
        declared += [f"{name}{number}" for number in range(int(count))] if count else [name]
    return declared


def _guarded(line: str, registers: set[str]) -> str:
    match = re.fullmatch(r"(?:@(\S+)\s+)?([\w.:]+)\s*(.*)", line, re.DOTALL)
    if not match:
        raise UnknownAssembly(f"the assembly `{line}`")
    guard, opcode, rest = match.groups()
    operands = [operand.strip() for operand in re.findall(r"\s*(?:\{[^}]*\}|[^,]+)", rest) if operand.strip()]
    instruction = _Instruction(opcode, operands, registers)
    if opcode in _AMD:
        return _AMD[opcode]
    try:
        statement = _WRITERS.get(instruction.parts[0], _arithmetic)(instruction)
    except (IndexError, KeyError, ValueError, StopIteration):
        raise instruction.unknown() from None
    return f"if ({instruction.raw(guard)}) {{ {statement} }}" if guard else statement


def _arithmetic(it: _Instruction) -> str:
    key = ".".join(part for part in it.parts if part not in _TYPES and part not in _WITHOUT_EFFECT)
    type_, sources = it.types[-1], it.operands[1:]
    values = [it.value(source, type_) for source in sources]
    if key in ("mul.wide", "mad.wide"):
        addend = f" + {it.raw(sources[2])}" if key == "mad.wide" else ""
        return it.assign(it.operands[0], f"bits({values[0]}) * bits({values[1]}){addend}")
    if key == "dp4a":
        a, b = (type_.replace("32", "8") for type_ in it.types)
        return it.assign(it.operands[0], f"::lanewise::dot<{a}, {b}>({', '.join(values)})")
    expression = _EXPRESSIONS[key].format(*values, raw=[it.raw(source) for source in sources])
    if type_.endswith("x2") and key not in ("add", "sub", "mul", "fma", "neg"):
        raise it.unknown()
    return it.assign(it.operands[0], f"bits({type_}({expression}))")


def _move(it: _Instruction) -> str:
    targets, sources = it.members(0), it.members(1)
    if len(targets) == len(sources) == 1:
        return it.assign(targets[0], it.raw(sources[0]))
    width = int(it.parts[-1][1:]) // max(len(targets), len(sources))
    if len(sources) > 1:
        parts = (f"bits({it.value(source, f'uint{width}_t')}) << {width * n}" for n, source in enumerate(sources))
        return it.assign(targets[0], " | ".join(parts))
    return " ".join(it.assign(target, f"{it.raw(sources[0])} >> {width * n}") for n, target in enumerate(targets))


def _compare(it: _Instruction) -> str:
    _, comparison, _ = it.parts
    a, b = (it.value(operand, it.types[0]) for operand in it.operands[1:])
    test = f"{a} < {b} || {a} > {b}" if comparison == "ne" else f"{a} {_COMPARISONS[comparison]} {b}"
    return it.assign(it.operands[0], f"({test})")


def _convert(it: _Instruction) -> str:
    to, source = it.types
    modes = [part for part in it.parts[1:] if part not in _TYPES and part != "ftz"]
    (mode,) = modes or ["rn"]
    rounding = f"::lanewise::Rounding::{_ROUNDINGS[mode.removesuffix('i')]}"
    values = [it.value(operand, source) for operand in it.operands[1:]]
    if to.endswith("x2"):
        high, low = (f"converted<{to[:-2]}>({value}, {rounding})" for value in values)
        return it.assign(it.operands[0], f"bits({to}({low}, {high}))")
    value = f"::lanewise::whole({values[0]}, {rounding})" if mode.endswith("i") else values[0]
    return it.assign(it.operands[0], f"bits(converted<{to}>({value}, {rounding}))")


def _convert_address(it: _Instruction) -> str:
    address = it.raw(it.operands[1])
    if "shared" in it.parts:
        address = (
            f"__cvta_generic_to_shared((void*){address})" if "to" in it.parts else f"bits(in_shared<char>({address}))"
        )
    return it.assign(it.operands[0], address)


def _load(it: _Instruction) -> str:
    targets, type_ = it.members(0), it.types[0]
    if {"acquire", "relaxed", "volatile"} & set(it.parts):
        (target,) = targets
        return it.assign(target, f"bits(::lanewise::acquire({it.address(1, type_)}))")
    vector = f"Vector<{type_}, {len(targets)}>"
    parts = " ".join(it.assign(target, f"bits(loaded.parts[{n}])") for n, target in enumerate(targets))
    return f"{{ auto loaded = *{it.address(1, vector)}; {parts} }}"


def _store(it: _Instruction) -> str:
    values = [it.value(source, it.types[0]) for source in it.members(1)]
    if {"release", "relaxed", "volatile"} & set(it.parts):
        (value,) = values
        return f"atomicExch({it.address(0, it.types[0])}, {value});"
    return f"*{it.address(0, f'Vector<{it.types[0]}, {len(values)}>')} = {{{{{', '.join(values)}}}}};"


def _atomic(it: _Instruction) -> str:
    has_result = it.parts[0] == "atom"
    function = next(_ATOMICS[part] for part in it.parts if part in _ATOMICS)
    values = [it.value(operand, it.types[0]) for operand in it.operands[1 + has_result :]]
    call = f"bits({function}({it.address(has_result, it.types[0])}, {', '.join(values)}))"
    fence = "::lanewise::fence(); " if {"release", "acq_rel"} & set(it.parts) else ""
    return fence + it.assign(it.operands[0] if has_result else "_", call)


def _shuffle(it: _Instruction) -> str:
    _, _, mode, _ = it.parts
    op = {"up": "shuffle_up", "down": "shuffle_down", "bfly": "shuffle_xor", "idx": "shuffle"}[mode]
    target, _, in_range = (name.strip() for name in it.operands[0].partition("|"))
    value, lane, control, mask = (it.raw(operand) for operand in it.operands[1:])
    source = f"auto source = ::lanewise::shuffle_source(::lanewise::Op::{op}, {lane}, {control});"
    moved = f"::lanewise::shuffle(::lanewise::Op::{op}, ::lanewise::named({mask}), {value}, source.lane)"
    return f"{{ {source} {it.assign(target, moved)} {it.assign(in_range or '_', 'source.is_in_range')} }}"


def _barrier(it: _Instruction) -> str:
    kind = ".".join(part for part in it.parts[1:] if part not in ("cta", "aligned"))
    values = [it.raw(operand) for operand in it.operands]
    if kind == "warp.sync":
        return f"__syncwarp({values[0]});"
    waits = {"sync": "true", "arrive": "false"}[kind]
    return f"::lanewise::partial_barrier({values[0]}, {values[1]}, {waits});" if values[1:] else "__syncthreads();"


def _copy(it: _Instruction) -> str:
    """An asynchronous copy is made at once."""
    if it.parts[2] in ("commit_group", "wait_group", "wait_all"):
        return ""
    if it.parts[2] not in ("ca", "cg") or "cache_hint" in it.opcode:
        raise it.unknown()
    sizes = f"{it.raw(it.operands[2])}, {it.raw(it.operands[-1])}"
    return f"copy_padded({it.address(0, 'char')}, {it.address(1, 'char', is_shared=False)}, {sizes});"


def _load_matrices(it: _Instruction) -> str:
    if "m8n8" not in it.parts:
        raise it.unknown()
    row, transposed = it.address(1, "uint16_t"), str("trans" in it.parts).lower()
    loads = (it.assign(target, f"matrix_part(row, {n}, {transposed})") for n, target in enumerate(it.members(0)))
    return f"{{ auto row = {row}; {' '.join(loads)} }}"


def _multiply_matrices(it: _Instruction) -> str:
    match = re.fullmatch(r"mma\.sync\.aligned\.m16n8k(8|16)\.row\.col\.(f32|f16)\.(f16|bf16)\.\3\.\2", it.opcode)
    if not match:
        raise it.unknown()
    depth, sums, factors = match.groups()
    a, b, c = (", ".join(f"uint32_t({it.raw(member)})" for member in it.members(n)) for n in (1, 2, 3))
    product = f"multiplied<{_TYPES[factors]}, {_TYPES[sums]}, {depth}>({{{{{a}}}, {{{b}}}, {{{c}}}}})"
    stores = (it.assign(target, f"product.parts[{n}]") for n, target in enumerate(it.members(0)))
    return f"{{ auto product = {product}; {' '.join(stores)} }}"


def _always(statement: str) -> Callable[[_Instruction], str]:
    return lambda instruction: statement


_WRITERS: dict[str, Callable[[_Instruction], str]] = {
    "mov": _move,
    "setp": _compare,
    "cvt": _convert,
    "cvta": _convert_address,
    "ld": _load,
    "ldu": _load,
    "st": _store,
    "atom": _atomic,
    "red": _atomic,
    "shfl": _shuffle,
    "bar": _barrier,
    "barrier": _barrier,
    "cp": _copy,
    "ldmatrix": _load_matrices,
    "mma": _multiply_matrices,
    "membar": _always("::lanewise::fence();"),
    "fence": _always("::lanewise::fence();"),
    "nanosleep": _always("::lanewise::yield();"),
    "trap": _always("::lanewise::trap();"),
    "prefetch": _always(""),
    "griddepcontrol": _always(""),
}
