"""A CUDA or HIP file with all that it needs: its flags, its headers, and the other units of its program."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from analyzers.cuda.compiled import compiled_words
from analyzers.cuda.includes import included_names, library_of, resolve
from analyzers.cuda.linkage import defines_main, linkage
from lanewise.programs import Flags, NativeProgram
from lanewise.sources import UNIT_SUFFIXES, Source
from workflows.files import Files
from workflows.programs.build_flags import flags_for
from workflows.workspace import Workspace

# A folder with more units than this is a collection, and reading all of it would hold up typing.
MAX_SIBLINGS = 100
_INSTALLED_FOLDERS = frozenset({"site-packages", "dist-packages"})


def load_unit(source: Source, workspace: Workspace) -> NativeProgram:
    """The one translation unit, which is all that reading a file needs."""
    return with_headers([source], flags_for(source.path, workspace), workspace.files)


def load_program(source: Source, workspace: Workspace) -> NativeProgram:
    program = load_unit(source, workspace)
    return _with_siblings(program, workspace.files, _compiled_needs) if defines_main(source) else program


def switched_off_units(program: NativeProgram, workspace: Workspace) -> tuple[Source, ...]:
    """Those that it would need too, but for an `#if`."""
    if not defines_main(program.main):
        return ()
    return _with_siblings(program, workspace.files, _possible_needs).units[len(program.units) :]


def _with_siblings(program: NativeProgram, files: Files, needs: Callable[[NativeProgram], set[str]]) -> NativeProgram:
    siblings = _siblings(program, files)
    # The first test is only quicker.
    while _defining(_possible_needs(program), siblings) and (needed := _defining(needs(program), siblings)):
        program = with_headers([*program.units, files.read(needed.path)], program.flags, files)
        siblings = [each for each in siblings if each.path not in {source.path for source in program.sources}]
    return program


def with_headers(units: Iterable[Source], flags: Flags, files: Files) -> NativeProgram:
    """The units with the user's own headers, transitively. A library's headers are the compiler's business."""
    found = {unit.path: unit for unit in units}
    pending, count = list(found.values()), len(found)
    for source in pending:
        for name in included_names(source):
            if name.startswith("<") and library_of(name[1:-1]):
                continue
            path = resolve(name, source.path, flags, files.exists)
            if path and path not in found and not _is_installed(path, pending[0].path) and (header := files.find(path)):
                found[path] = header
                pending.append(header)
    return NativeProgram(tuple(pending[:count]), tuple(pending[count:]), flags)


def _is_installed(header: Path, main: Path) -> bool:
    def installed(path: Path) -> bool:
        return path.is_relative_to("/usr/include") or not _INSTALLED_FOLDERS.isdisjoint(path.parts)

    return installed(header) and not installed(main)


def _siblings(program: NativeProgram, files: Files) -> list[Source]:
    """Units with no `main` that could be the program's: beside it, in `src/`, or named after one of its headers."""
    folder = program.main.path.parent
    nearby = [path for place in (folder, folder / "src") for path in files.listing(place)]
    nearby = [path for path in nearby if path.suffix in UNIT_SUFFIXES]
    paths = nearby if len(nearby) <= MAX_SIBLINGS else []
    for header in program.headers:
        stem = header.path.name.partition(".")[0]
        for place in {header.path.parent, header.path.parent.parent / "src"}:
            paths += [path for path in files.listing(place) if path.stem == stem and path.suffix in UNIT_SUFFIXES]
    included = {source.path for source in program.sources}
    is_hip = program.main.language == "hip"
    # A port lies beside its original and defines the same names, so each goes only with its own kind.
    return [
        sibling
        for path in sorted(set(paths) - included, key=lambda path: ((path.suffix == ".hip") != is_hip, path))
        if (sibling := files.peek(path))
        and sibling.language != ("cuda" if is_hip else "hip")
        and not defines_main(sibling)
    ]


def _possible_needs(program: NativeProgram) -> set[str]:
    """What it declares and does not define."""
    linkages = [linkage(source) for source in program.sources]
    return {name for each in linkages for name in each.declared}.difference(*(each.defined for each in linkages))


def _compiled_needs(program: NativeProgram) -> set[str]:
    """Those that its compiled code declares, and may use."""
    mentions = Counter(word for words in compiled_words(program) for word in words)

    def may_be_used(name: str) -> bool:
        """An operator, or a virtual method, is called without being named again."""
        owner, _, own = name.rpartition("::")
        return mentions[own] > (0 if own == "operator" or mentions[owner] > 1 else 1)

    return set(filter(may_be_used, _possible_needs(program)))


def _defining(names: set[str], siblings: list[Source]) -> Source | None:
    return next((sibling for sibling in siblings if not names.isdisjoint(linkage(sibling).defined)), None)
