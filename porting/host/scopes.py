"""Marks the branches, loops and calls at which lanes can part, so that the emulator knows which are converged.

Marks cost time, so only what holds an operation that depends on convergence gets them.
"""

import re
from collections.abc import Sequence

from analyzers.cuda.tokens import Code
from analyzers.splices import Splice
from lanewise.chips import Gpu
from porting.host.declarations import Outline
from porting.host.editing import after, before, onward
from porting.host.macros import Macros

# CUDA's other operations name their lanes.
_CONVERGENT = {
    "cuda": re.compile(r"__activemask|coalesced_threads|\".*activemask.*"),
    "hip": re.compile(
        r"__(shfl|ballot|any|all|match|activemask|reduce|syncwarp|lanemask|hip_ds|builtin_amdgcn)\w*"
        r"|coalesced_threads|\w+_partition|thread_block_tile|\".*s_waitcnt.*"
    ),
}
_QUIET_CALL = re.compile(
    r"if|for|while|switch|return|else|sizeof|decltype|constexpr|int|unsigned|float|double|size_t|make_\w+|atomic\w+"
    r"|__syncthreads|__ldg|__popc\w*|__\w+2\w+|__\w+_as_\w+"
    r"|(__)?(f?(min|max|abs)|fma|r?sqrt|exp2?|log2?|pow|sin|cos|tanh|erf|floor|ceil)f?"
)
_CONTROL = frozenset({"if", "for", "while", "do", "switch"})
_SHORT_CIRCUITS = frozenset({"?", "&&", "||"})
_FUNCTION_SCOPE = "::lanewise::Scope lanewise_function;"


class Divergence:
    """Which code of a program may reach an operation that depends on convergence."""

    def __init__(self, outlines: Sequence[Outline], macros: Macros, chip: Gpu, *, counting: bool) -> None:
        self._convergent = _CONVERGENT[chip.dialect]
        used = {outline.code.at(index) for outline in outlines for index in outline.device_tokens}
        self.macros = macros.reached_from(used)
        used.update(word for name in self.macros for macro in macros.definitions[name] for word in macro.words)

        bodies = [(name, macro.code, macro.body) for name in self.macros for macro in macros.definitions[name]]
        bodies += [
            (each.name_of(function), each.code, function.body) for each in outlines for function in each.functions
        ]
        self._defined = {name for name, _, _ in bodies}
        self._loud: set[str] = set()
        self.is_everywhere = False
        while more := {name for name, code, body in bodies if name not in self._loud and self.is_in(code, body)}:
            self._loud |= more

        # Volatile accesses are made in lockstep, and no call shows where they or an overloaded operator are.
        has_volatile = any(_has_volatile(outline.code) for outline in outlines if outline.functions)
        hides_in_operator = any(
            name == "operator" and any(self._convergent.fullmatch(code.at(index)) for index in body)
            for name, code, body in bodies
        )
        self.is_everywhere = counting or has_volatile or hides_in_operator
        self.matters = self.is_everywhere or any(self._convergent.fullmatch(word) for word in used)

    def is_in(self, code: Code, indices: range) -> bool:
        return self.is_everywhere or self.is_called_in(code, indices)

    def is_called_in(self, code: Code, indices: range) -> bool:
        return any(self._is_loud(code, index) for index in indices)

    def _is_loud(self, code: Code, index: int) -> bool:
        kind, text = code.tokens[index][:2]
        if kind != "word":
            return kind == "string" and bool(self._convergent.fullmatch(text))
        if text in self._defined:
            return text in self._loud
        is_unknown_call = code.at(index + 1) == "(" and not _QUIET_CALL.fullmatch(text)
        return is_unknown_call or bool(self._convergent.fullmatch(text))


def _has_volatile(code: Code) -> bool:
    return any(
        (token.text == "volatile" and "asm" not in code.at(index - 1))
        or (token.kind == "string" and ".volatile" in token.text)
        for index, token in enumerate(code.tokens)
    )


def mark(outline: Outline, divergence: Divergence) -> list[Splice]:
    if not divergence.matters:
        return []
    code = outline.code
    marker = _Marker(code, divergence)
    covered = 0
    for function in outline.functions:
        # A lambda within another device function has been walked with it.
        if function.body.start >= covered and "constexpr" not in function.specifiers:
            marker.function(function.body)
            covered = function.body.stop
    for name in sorted(divergence.macros):
        for macro in outline.macros.definitions[name]:
            if macro.code is code and not any(function.body.start in macro.body for function in outline.functions):
                marker.statements(macro.body)
    return marker.splices


class _Marker:
    """Walks statements. It only ever inserts, so what it misreads stays as it was."""

    def __init__(self, code: Code, divergence: Divergence) -> None:
        self.code = code
        self.divergence = divergence
        self.splices: list[Splice] = []

    def function(self, body: range) -> None:
        words = {self.code.at(index) for index in body}
        if not self.divergence.is_in(self.code, body):
            return
        if words & (_CONTROL | _SHORT_CIRCUITS):
            self.splices.append(after(self.code, body.start, _FUNCTION_SCOPE))
        if "goto" in words:
            self.splices.append(after(self.code, body.start, "::lanewise::lose_way();"))
        else:
            self.statements(range(body.start + 1, body.stop), in_directive=self.code.tokens[body.start].in_directive)

    def statements(self, indices: range, *, in_directive: bool = True) -> None:
        index = indices.start
        while (index := self._skip_directives(index, indices.stop, in_directive)) < indices.stop:
            first, index = index, self._statement(index, indices.stop, in_directive)
            self._rejoin_after(range(first, index))

    def _skip_directives(self, index: int, end: int, in_directive: bool) -> int:
        while index < end and self.code.tokens[index].in_directive != in_directive:
            index += 1
        return index

    def _statement(self, index: int, end: int, in_directive: bool) -> int:
        """Marks the statement at `index`, and returns where the next one starts."""
        code = self.code
        index = self._skip_directives(index, end, in_directive)
        text = code.at(index)
        if index >= end:
            return end
        if text == "{" and index in code.partners:
            self.statements(range(index + 1, code.partners[index]), in_directive=in_directive)
            return code.partners[index] + 1
        if text in ("case", "default"):
            colon = next((each for each in onward(code, index, end) if code.at(each) == ":"), index)
            if self.divergence.is_in(code, range(colon, end)):
                self.splices.append(after(code, colon, f"::lanewise::take_arm({colon % 8191 + 1});"))
            return colon + 1
        if text in _CONTROL:
            return self._control(index, end, in_directive)
        return self._simple(index, end, in_directive)

    def _control(self, keyword: int, end: int, in_directive: bool) -> int:
        code, text = self.code, self.code.at(keyword)
        is_uniform = code.at(keyword + 1) == "constexpr"
        head_end = keyword if text == "do" else code.partners.get(keyword + 1 + is_uniform)
        if head_end is None:
            return keyword + 1
        # Marks at one place must go from the outside in, so those of the body wait.
        outer, self.splices = self.splices, []
        marks = [before(code, keyword, "LANEWISE_SCOPE")]
        if text != "switch":
            marks.append(after(code, head_end, "LANEWISE_ARM(1)" if text == "if" else "LANEWISE_SCOPE"))
        following = self._statement(head_end + 1, end, in_directive)
        tail = self._skip_directives(following, end, in_directive)
        if text == "if" and tail < end and code.at(tail) == "else":
            marks.append(after(code, tail, "LANEWISE_ARM(2)"))
            following = self._statement(tail + 1, end, in_directive)
        elif text == "do" and code.at(tail) == "while" and tail + 1 in code.partners:
            following = code.partners[tail + 1] + 1
            following += code.at(following) == ";"
        # A macro's arguments, and what follows it, may hold anything.
        is_needed = not is_uniform and (in_directive or self.divergence.is_in(code, range(keyword, following)))
        self.splices = outer + (marks if is_needed else []) + self.splices
        return following

    def _simple(self, first: int, end: int, in_directive: bool) -> int:
        """Up to its `;`, or to what shows that it began with a macro such as `UNROLL` or `FOR_EACH(i)`."""
        code, index = self.code, first
        while (index := self._skip_directives(index, end, in_directive)) < end:
            text = code.at(index)
            if text == ";":
                return index + 1
            if text in _CONTROL and index > first:
                return index
            if text == "{" and index in code.partners:
                self._braces_within(range(index, code.partners[index]), in_directive)
                index = code.partners[index]
                if code.tokens[index + 1].kind == "word" or code.at(index + 1) in ("{", "}"):
                    return index + 1
            index += 1
        return end

    def _braces_within(self, braces: range, in_directive: bool) -> None:
        words = {self.code.at(index) for index in braces}
        is_type = any(self.code.at(braces.start - back) in ("struct", "class", "union") for back in (1, 2))
        if "return" in words and not is_type:
            if self.divergence.is_called_in(self.code, braces):
                self.function(braces)
        elif ";" in words and not is_type:
            self.statements(range(braces.start + 1, braces.stop), in_directive=in_directive)

    def _rejoin_after(self, statement: range) -> None:
        code = self.code
        is_simple = code.at(statement.start) not in _CONTROL | {"{", "return"} and code.at(statement[-1]) == ";"
        if not is_simple or code.at(statement.stop) in ("else", "while") or code.tokens[statement.start].in_directive:
            return
        words = {code.at(index) for index in statement}
        may_part = words & _SHORT_CIRCUITS or words & self.divergence.macros
        if may_part and self.divergence.is_in(code, statement):
            self.splices.append(after(code, statement[-1], "::lanewise::rejoin();"))
