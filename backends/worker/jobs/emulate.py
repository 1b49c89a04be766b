from dataclasses import replace

from backends.emulator import reports
from backends.emulator.building import Builder
from backends.emulator.running import run_program
from backends.emulator.symbols import Lines
from backends.toolchains import host
from backends.worker.context import Context
from lanewise.errors import Faulted, Unavailable
from lanewise.findings import Finding
from lanewise.jobs.emulation import Emulate, Emulation, KernelFinding
from lanewise.spans import Span


def run(job: Emulate, context: Context) -> Emulation:
    main, executable = job.program.main.path, context.scratch / "program"
    if job.executable:
        executable.write_bytes(job.executable)
        executable.chmod(0o700)
    else:
        Builder(job, host.find(), context).build(executable)
    context.progress(f"Emulating {main.name} on {job.chip.name}")
    # What a compared program writes is of no use to anyone, and should not litter the user's folder.
    ran = run_program(executable, job, job.marker.path.parent if job.marker else context.working_folder(main))

    report = ran.report
    lines = Lines(executable, report.addresses, job.program, context.tree)
    for lacking in report.of_main_run("lacks"):
        span = lines.innermost(lacking["stack"])
        raise Unavailable(f"The emulator lacks {lacking['feature']}{f' ({span.brief})' if span else ''}.")
    kernels = tuple(dict.fromkeys(reports.kernels(report).values()))
    findings = reports.findings(report.of_main_run("finding"), lines, kernels, main)
    counted = reports.counted(report, lines)
    if ran.has_timed_out and not counted:
        raise _timeout(findings, job)
    return Emulation(
        ran.status,
        findings,
        kernels,
        reports.counts(report.records["count"], lines),
        ran.output,
        reports.recording(report, lines, main) if job.capture else None,
        executable.read_bytes() if job.capture else b"",
        counted,
        ran.has_timed_out,
    )


def _timeout(findings: tuple[KernelFinding, ...], job: Emulate) -> Faulted:
    unplaced = Finding(Span(job.program.main.path), "timeout", "error", "emulator", "The program was still running")
    last = next((each.finding for each in findings if each.finding.code == "timeout"), unplaced)
    remedy = "If it is not an endless loop, give it less work or raise `limits.seconds` in lanewise.toml."
    others = (each.finding for each in findings if each.finding is not last)
    return Faulted(replace(last, message=f"{last.message} after {job.seconds:g} s in the emulator. {remedy}"), *others)
