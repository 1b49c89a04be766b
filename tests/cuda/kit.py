from pathlib import Path

from analyzers.cuda.unit import Unit
from lanewise.chips import CHIPS
from lanewise.programs import Flags, NativeProgram
from lanewise.sources import Source

CASES = Path(__file__).parents[1] / "cases"
FOLDER = Path("/project")
MI300X = CHIPS["mi300x"]


def program(text, name="k.cu", headers=None, defines=()):
    others = tuple(Source(FOLDER / path, content) for path, content in (headers or {}).items())
    return NativeProgram((Source(FOLDER / name, text),), others, Flags((FOLDER / "include",), defines))


def unit(text, **options):
    return Unit(program(text, **options), MI300X)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
