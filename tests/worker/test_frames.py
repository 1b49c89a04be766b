import io
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backends.worker.codec import Decoder, Encoder, JobDecoder, JobEncoder, ResultEncoder
from backends.worker.frames import BadFrame, Frame, read_frame
from lanewise.findings import Finding
from lanewise.sources import Source
from lanewise.spans import Span

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text() | st.binary() | st.builds(Span, st.just(Path("/é.cu"))),
    lambda inner: st.lists(inner).map(tuple) | st.dictionaries(st.text() | st.integers(), inner),
    max_leaves=8,
)


@given(values, st.integers(1, 9))
def test_a_value_survives_the_stream_however_it_is_cut(value, step):
    encoder = Encoder()
    stream = io.BytesIO(b"".join(Frame("result", 3, encoder.encode(value), encoder.attachments).pieces()))
    frame = read_frame(lambda size: stream.read(min(size, step)))
    assert Decoder(frame.attachments).decode(frame.body) == value


@given(st.binary(max_size=40))
def test_noise_is_a_bad_frame_or_an_early_end(noise):
    with pytest.raises((BadFrame, EOFError)):
        read_frame(io.BytesIO(len(noise).to_bytes(4) + noise + b"x").read)


@pytest.mark.parametrize("tag", ["subprocess:Popen", "..backends.worker.frames:Frame", ".sources:Path"])
def test_only_our_own_records_are_rebuilt(tag):
    with pytest.raises(ValueError, match="unknown record"):
        Decoder([]).decode({"record": tag, "fields": {}})


def test_paths_move_into_the_staged_tree_and_back(tmp_path):
    encoder = JobEncoder()
    sent = json.dumps(encoder.encode((Source(Path("/src/a.cu"), "unsaved"), Path("/src"))))
    assert "unsaved" not in sent
    (tmp_path / "src").mkdir()
    (tmp_path / "src/a.cu").write_text(encoder.sources[Path("/src/a.cu")].text)
    source, folder = JobDecoder([], tmp_path).decode(json.loads(sent))
    assert (source, folder) == (Source(tmp_path / "src/a.cu", "unsaved"), tmp_path / "src")

    finding = Finding(Span(source.path), "code", "error", "run", f"see {source.path}")
    back = Decoder([]).decode(ResultEncoder(tmp_path).encode(finding))
    assert (back.span.path, back.message) == (Path("/src/a.cu"), "see /src/a.cu")
