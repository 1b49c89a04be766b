import pytest

from analyzers.cuda.expansion import Expansion
from analyzers.cuda.tokens import Code
from tests.cuda.kit import program


def expand(text, **options):
    given = program(text, **options)
    return Expansion(given, given.main, ())


def words(text, **options):
    return " ".join(token.text for token in Code(expand(text, **options).text).tokens)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#define A B + 1\n#define B 2\nA", "2 + 1"),
        ("#define F(x) x * F(x)\nF(F(1))", "1 * F ( 1 ) * F ( 1 * F ( 1 ) )"),
        ("#define F (x)\nF(1)", "( x ) ( 1 )"),
        ("#define F(x) x\nF + F(2)", "F + 2"),
        ("#define G F\n#define F(a, b) b a\nG((1, 2), 3)", "3 ( 1 , 2 )"),
        ('#define S(x) #x\nS(a "b")', r'"a \"b\""'),
        ("#define N 4\n#define P(a, b) a##b\n#define Q(a, b) P(a, b)\nP(x, N) Q(x, N) P(, y)", "xN x4 y"),
        ("#define L(f, ...) f(0, ##__VA_ARGS__)\nL(g) L(g, 1, 2)", "g ( 0 ) g ( 0 , 1 , 2 )"),
        ("#define L(...) f(0 __VA_OPT__(, (1)))\nL() L(a)", "f ( 0 ) f ( 0 , ( 1 ) )"),
        ("#define A 1\nA\n#undef A\nA", "1 A"),
        ("#if 0\n#if 1\na\n#else\nb\n#endif\n#elif 2 > 1 ? 0x10 >> 4 : 0\nc\n#else\nd\n#endif", "c"),
        ("#define V 3\n#if defined V && !defined(W) && V % 2 == 1 && -7 / 2 == -3\na\n#endif", "a"),
        ('#if __has_include("no.h") || __has_builtin(x) || 1 / 0\na\n#else\nb\n#endif', "b"),
        ("#if (1\na\n#endif\n#endif\n#else\nb", "b"),
    ],
)
def test_expansion(text, expected):
    assert words(text) == expected


def test_includes_follow_the_search_order_and_their_guards():
    headers = {"a.h": '#pragma once\n#include <b.h>\n#include "a.h"\nA', "include/b.h": "B", "b.h": "beside"}
    assert words('#include "a.h"\n#include "a.h"\n#include <cstdio>', headers=headers, defines=("B=2",)) == "2 A"


def test_runaway_input_is_cut_short(monkeypatch):
    monkeypatch.setattr("analyzers.cuda.macros.MAX_EXPANDED_TOKENS", 10_000)
    doubling = "".join(f"#define M{n} M{n + 1} M{n + 1}\n" for n in range(60))
    assert len(expand(doubling + "M0").text) < 100_000
    assert words('#include "a.h"', headers={"a.h": 'x\n#include "a.h"'}).count("x") == 64
    assert "1" in words("#define F(x) x\n" + "F(" * 200 + "1" + ")" * 200)


def test_positions_lead_back_to_the_users_text():
    expansion = expand("#define TWICE(x) two * (x)\n// é\nint a = TWICE(\n  b);")

    def place(word):
        span = expansion.span(at := expansion.text.index(word), at + len(word))
        return span.line, span.column, span.end_line, span.end_column

    assert place("int a") == (3, 1, 3, 6)
    assert place("two") == (3, 9, 4, 5)
    assert place("b") == (4, 3, 4, 4)
