import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lsprotocol import types

from lanewise.findings import Finding
from lanewise.spans import Span
from lsp_server.lsp.diagnostics import Diagnostics
from lsp_server.lsp.documents import Positions

texts = st.lists(st.sampled_from(["a", "é", "中", "🚀", "\n", "\r\n", "\f", "\u2028"]), max_size=12)
A, B = Path("/a.cu"), Path("/b.h")


@pytest.mark.parametrize(("encoding", "codec", "unit"), [("utf-8", "utf-8", 1), ("utf-16", "utf-16-le", 2)])
@given(before=texts, old=texts, after=texts, new=texts)
def test_an_edit_lands_where_the_client_meant(encoding, codec, unit, before, old, after, new):
    def end_of(pieces):
        lines = re.split(r"\r?\n", "".join(pieces))
        return types.Position(len(lines) - 1, len(lines[-1].encode(codec)) // unit)

    change = types.TextDocumentContentChangePartial(types.Range(end_of(before), end_of(before + old)), "".join(new))
    assert Positions(encoding).apply("".join(before + old + after), change) == "".join(before + new + after)


def at(path, line, code):
    return Finding(Span(path, line), code, "error", "analysis", "")


def test_one_origin_never_wipes_another():
    diagnostics = Diagnostics()
    diagnostics.put(A, "edit", [at(A, 1, "fast")])
    assert diagnostics.put(A, "save", [at(A, 2, "slow"), at(B, 1, "slow")]) == {A, B}
    assert diagnostics.put(A, "save", []) == {A, B}
    assert (diagnostics.of(A), diagnostics.of(B)) == ([at(A, 1, "fast")], [])


def test_findings_follow_their_lines_and_go_when_the_line_changes():
    diagnostics = Diagnostics()
    diagnostics.put(A, "save", [at(A, 1, "above"), at(A, 2, "edited"), at(A, 3, "below")])
    diagnostics.follow_edit(A, "a\nb\nc", "a\nB\nnew\nc")
    assert diagnostics.of(A) == [at(A, 1, "above"), at(A, 4, "below")]


def test_stray_prints_miss_the_protocol_stream():
    text = """if True:
        import os
        from lsp_server.lsp.stdio import claim_standard_streams
        _, replies = claim_standard_streams()
        print("stray"); os.system("echo child"); replies.write(b"protocol"); replies.flush()
    """
    done = subprocess.run([sys.executable, "-c", text], capture_output=True, text=True, input="")
    assert (done.stdout, sorted(done.stderr.split())) == ("protocol", ["child", "stray"])
