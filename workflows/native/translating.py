"""The rewrite of a kernel, a file or a folder for HIP, before anything is compiled or run."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from analyzers.cuda.includes import libraries_to_link
from analyzers.cuda.linkage import defines_main
from analyzers.cuda.predefined import cuda_arch
from lanewise.chips import Gpu
from lanewise.findings import Finding
from lanewise.programs import NativeProgram
from lanewise.sources import Source
from lanewise.verdicts import Evidence
from porting.hip.layout import Layout
from porting.hip.porter import Porter
from workflows.files import absolute
from workflows.native.loading import load_program
from workflows.requests import PortRequest
from workflows.workspace import Workspace


@dataclass(frozen=True)
class Translation:
    files: tuple[Source, ...]
    programs: tuple[tuple[NativeProgram, NativeProgram], ...]
    """Each original with its port."""
    evidence: Evidence


def translate(request: PortRequest, chip: Gpu, workspace: Workspace) -> Translation:
    path, files = absolute(request.path), workspace.files
    layout = Layout(path.parent, absolute(request.output_dir or path.parent), files.exists)
    porter = Porter(chip, cuda_arch(workspace.settings.target("cuda").gpu), layout, files.find)
    original = load_program(files.read(path), workspace)
    port = porter.port(original)
    notes = (f"Build it in {layout.output} with: {hipcc_command(port, chip, layout.output)}",)
    evidence = _translate_check(porter.findings) + Evidence(notes=notes)
    return Translation(tuple(dict.fromkeys([port.main, *porter.files])), ((original, port),), evidence)


def _translate_check(findings: list[Finding]) -> Evidence:
    errors = [finding for finding in findings if finding.severity == "error"]
    if not errors:
        return Evidence.passed("translate", "Nothing was left undone.", findings)
    first = errors[0]
    count = "1 place" if len(errors) == 1 else f"{len(errors)} places"
    detail = f"{count} could not be ported. {first.span.path.name}:{first.span.line}: {first.message}"
    return Evidence.failed("translate", detail, findings)


def hipcc_command(port: NativeProgram, chip: Gpu, folder: Path) -> str:
    flags = [f"-std={port.flags.standard}", *(f"-D{define}" for define in port.flags.defines)]
    flags += [f"-I{os.path.relpath(each, folder)}" for each in port.flags.include_dirs]
    units = [os.path.relpath(unit.path, folder) for unit in port.units]
    links = [f"-l{library}" for library in libraries_to_link(port)]
    result = [*links, "-o", port.main.path.stem] if defines_main(port.main) else ["-c"]
    return shlex.join(["hipcc", f"--offload-arch={chip.arch}", "-O3", *flags, *units, *result])
