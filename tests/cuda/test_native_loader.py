import json
from pathlib import Path

import pytest

from analyzers.builds.flags import read_flags, split_command
from lanewise.errors import CannotRun
from lanewise.programs import Flags
from lanewise.sources import Source
from tests.cuda.kit import write
from workflows.files import Files
from workflows.programs.native_loader import load_program
from workflows.settings import load_settings
from workflows.workspace import Workspace


def load(path, unsaved=()):
    files = Files(unsaved)
    return load_program(files.read(path), Workspace(files, load_settings(path, files, trusted=True), None)), files


def names(sources):
    return [source.path.name for source in sources]


def test_only_harmless_flags_are_taken():
    command = (
        "nvcc -ccbin /tmp/evil -Xcompiler=-fplugin=x.so,-DHOST --pre-include x.h -o /etc/x -Iinc -isystem /sys -I a,b "
        "-DA=1 -D B --define-macro=C -UB '-DD=$(touch x)' '-DE=`id`' '-DF=\"; id; \"' '-DG=\"a.b\"' -std=gnu++20"
    )
    folders = tuple(map(Path, ("/p/inc", "/sys", "/p/a", "/p/b")))
    assert read_flags(split_command(command), Path("/p")) == Flags(folders, ("HOST", "A=1", "C", 'G="a.b"'), "c++20")


def test_headers_come_transitively_and_unsaved_text_first(tmp_path):
    write(
        tmp_path, {"k.cu": '#include "a.h"\n// #include "no.h"\n#include "later.h"', "a.h": "", "b.h": "", "no.h": ""}
    )
    program, files = load(tmp_path / "k.cu", [Source(tmp_path / "a.h", '#include "b.h"\n#include "a.h"')])
    assert names(program.headers) == ["a.h", "b.h"]
    assert {tmp_path / "later.h", tmp_path / "compile_commands.json"} <= set(files.consulted)


def test_a_compile_database_serves_its_files_and_those_like_them(tmp_path):
    entries = [
        {"directory": str(tmp_path / "build"), "file": "../src/k.cu", "command": "nvcc --options-file k.rsp -DK"},
        {"directory": str(tmp_path), "file": "other/o.cu", "arguments": ["nvcc", "-DO"]},
        "junk",
    ]
    files = {"build/compile_commands.json": json.dumps(entries), "build/k.rsp": '-I"../inc" -I../cuda'}
    write(tmp_path, files | {"src/k.cu": "#include <a.h>", "src/k.cuh": "", "inc/a.h": "", "cuda/cuda_runtime.h": ""})
    program, _ = load(tmp_path / "src/k.cu")
    assert (program.flags, names(program.headers)) == (Flags((tmp_path / "inc",), ("K",)), ["a.h"])
    assert load(tmp_path / "src/k.cuh")[0].flags.defines == ("K",)
    write(tmp_path, {"build/compile_commands.json": "[{"})
    with pytest.raises(CannotRun, match="not a compile database"):
        load(tmp_path / "src/k.cu")


def test_flags_from_settings_or_else_from_cmake(tmp_path):
    lists = "include_directories(${CMAKE_SOURCE_DIR}/inc ${X})\n"
    lists += "if(A)\nadd_definitions(-DNO)\nendif()\nadd_definitions(-DYES)"
    write(tmp_path, {"src/k.cu": "", "CMakeLists.txt": lists})
    assert load(tmp_path / "src/k.cu")[0].flags == Flags((tmp_path / "inc",), ("YES",))
    write(tmp_path, {"lanewise.toml": '[build]\nflags = ["-Iown"]'})
    assert load(tmp_path / "src/k.cu")[0].flags == Flags((tmp_path / "own",))


def test_a_program_takes_the_siblings_that_it_needs(tmp_path):
    write(
        tmp_path,
        {
            "main.cu": '#include "api.h"\nint main() { return run() + Timer().read(); }',
            "api.h": "int run();\nstruct Timer { int read(); int own() { return 1; } };",
            "run.cu": "extern int table[];\nint run() { return table[0]; }",
            "run.hip": "int run() { return 0; }",
            "table.cpp": "int table[] = {1};",
            "timer.cpp": "int Timer::read() { return 0; }",
            "another.cpp": "template <class T> int Meter<T>::read() { return 0; }",
            "unrelated.cu": "static int run() { return 0; }\nint own() { return 2; }",
            "tool.cu": "int run() { return 0; }\nint main() {}",
        },
    )
    assert sorted(names(load(tmp_path / "main.cu")[0].units)) == ["main.cu", "run.cu", "table.cpp", "timer.cpp"]
    assert names(load(tmp_path / "run.cu")[0].units) == ["run.cu"]


def test_a_sibling_is_needed_though_what_it_defines_is_never_named(tmp_path):
    write(
        tmp_path,
        {
            "main.cu": '#include "api.h"\nint main() { Job job; Shape shape; return job() + *shader; }',
            "api.h": "struct Job { int operator()(); };\nstruct Shape { virtual void draw(); };\n"
            "struct Idle { void rest(); };\nextern const char* shader;",
            "job.cpp": "int Job::operator()() { return 0; }",
            "shape.cpp": "void Shape::draw() {}",
            "idle.cpp": "void Idle::rest() {}",
            "shader.cpp": "#define TEXT(x) #x\nconst char* shader = TEXT(void main() { gl_PointSize = 1; });",
        },
    )
    assert sorted(names(load(tmp_path / "main.cu")[0].units)) == ["job.cpp", "main.cu", "shader.cpp", "shape.cpp"]
