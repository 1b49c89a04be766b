from pathlib import Path

import pytest

from analyzers.ignores import ignores
from lanewise.sources import Source
from tests.command_line import places

BALLOT = "__global__ void k(unsigned* out) {{\n{above}\n  out[0] = __ballot(1); {beside}\n}}\n"


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("k.cu", "x; // lanewise: ignore[a, b-c] since", [("a", 1), ("b-c", 1)]),
        ("k.cu", "// lanewise: ignore[a]\n// why\n#pragma unroll\nx;", [("a", 4)]),
        ("k.cu", "/* lanewise: ignore[a] */ x;\ny;", [("a", 1)]),
        ("k.cu", "/* lanewise: ignore-file[a] */", [("a", None)]),
        ("k.cu", 'puts("// lanewise: ignore[a]"); R"x(\n// lanewise: ignore[b]\n)x";', []),
        ("k.py", "x = 1  # noqa  # lanewise: ignore[a]", [("a", 1)]),
        ("k.py", "  # lanewise: ignore[a]\n  x = a // b", [("a", 2)]),
        ("k.py", '"""\n# lanewise: ignore[a]\n"""\nx = "# lanewise: ignore[b]"', []),
    ],
)
def test_the_line_that_a_comment_speaks_for(name, text, expected):
    assert [(each.code, each.line) for each in ignores(Source(Path("/project", name), text))] == expected


@pytest.mark.slow
def test_comments_and_settings_decide_what_is_reported(lanewise):
    lanewise.write("plain.hip", BALLOT.format(above="", beside=""))
    lanewise.write("above.hip", BALLOT.format(above="// lanewise: ignore[wavefront-width]", beside=""))
    lanewise.write("typo.hip", BALLOT.format(above="", beside="// lanewise: ignore[wavefront-wdth]"))
    lanewise.write("lanewise.toml", '[severity]\nwavefront-width = "error"\n[build]\nflags = ["-DUNTRUSTED"]')
    report = lanewise.json("check", ".", status=1)
    assert places(report) == [
        ("plain.hip", 3, "wavefront-width"),
        ("typo.hip", 3, "wavefront-width"),
        ("typo.hip", 3, "unknown-code"),
    ]
    lanewise.write("lanewise.toml", '[severity]\nwavefront-width = "off"')
    assert places(lanewise.json("check", "plain.hip", status=0)) == []
    lanewise.write("lanewise.toml", '[severity]\nwavefront-wdth = "off"')
    assert "lanewise.toml:2: `severity.wavefront-wdth`" in (refusal := lanewise.refusal("check", "plain.hip"))
    assert "Did you mean `wavefront-width`?" in refusal


def test_settings_and_comments_may_name_a_code_that_is_no_longer_reported(lanewise):
    lanewise.write("lanewise.toml", '[severity]\nfrozen-weight = "off"')
    lanewise.write("model.py", "x = 1  # lanewise: ignore[frozen-weight]")
    assert places(lanewise.json("check", "model.py", status=0)) == []
