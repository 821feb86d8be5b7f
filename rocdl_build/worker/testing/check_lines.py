"""A test without a `check`: runs `main`, and matches what it prints with the source's CHECK lines."""

import contextlib
import io
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from filecheck.matcher import Matcher
from filecheck.options import Options

from rocdl_build.errors import Diagnostic
from rocdl_build.protocol import TestJob
from rocdl_build.runtime.host import run_main
from rocdl_build.worker.in_process import run_here


def run_and_match(job: TestJob) -> list[Diagnostic]:
    source = job.runnable.source
    if not job.check_lines:
        return [Diagnostic("error", "the source has no `// CHECK:` line, and the test has no `check`", source)]
    program = run_main(job.runnable, job.settings, run_here, job.timeout)
    output = program.output.decode("utf-8", "replace")
    print(output)  # to be shown if the test fails
    mismatch = _mismatch(output, job.check_lines, source) if program.ok else None
    return [*program.diagnostics, mismatch] if mismatch else list(program.diagnostics)


def _mismatch(output: str, lines: Sequence[tuple[int, str]], source: str) -> Diagnostic | None:
    complaint = io.StringIO()
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(complaint):
        checks, printed = Path(folder, "checks"), Path(folder, "printed")
        checks.write_text("".join(f"{text}\n" for _, text in lines), "utf-8")
        printed.write_text(output, "utf-8")
        try:
            status = Matcher.from_opts(Options(str(checks), str(printed), allow_empty=True)).run()
        except NotImplementedError as error:
            return Diagnostic("error", f"filecheck cannot use a CHECK line: {error}", source)
    if status == 0:
        return None
    # The package gives its verdict only as text.
    if found := re.search(rf"^{re.escape(str(checks))}:(\d+):\d* (?:error: )?(.*)", complaint.getvalue(), re.M):
        return Diagnostic("error", found[2], source, lines[int(found[1]) - 1][0])
    return Diagnostic("error", complaint.getvalue().strip().rstrip(":"), source)
