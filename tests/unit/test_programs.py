import sys
import time
from pathlib import Path

import pytest

from rocdl_build import limits
from rocdl_build.programs import as_notes, find_program, run_program

SHELL = Path("/bin/sh")


def has_ended(pid):
    for _ in range(500):
        try:
            if Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z":
                return True
        except OSError:
            return True
        time.sleep(0.01)
    return False


def test_a_program_gets_its_input_folder_and_arguments_and_none_of_our_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("TILE", "64")
    done = run_program(SHELL, ["-c", 'cat; pwd; echo "$0[$TILE]"; echo said >&2', "* $HOME"], tmp_path, 60, b"in\n")
    assert (done.output.decode(), done.error_output, done.failure) == (f"in\n{tmp_path}\n* $HOME[]\n", "said\n", "")


@pytest.mark.parametrize(
    ("script", "failure"),
    [("exit 3", "exited with status 3"), ("kill -TERM $$", "crashed (Terminated)"), ("seq 999999", "wrote over")],
)
def test_a_failure_is_told_with_the_error_output(tmp_path, monkeypatch, script, failure):
    monkeypatch.setattr(limits, "PROGRAM_OUTPUT_BYTES", 2**20)
    done = run_program(SHELL, ["-c", f"echo half; echo why >&2; {script}"], tmp_path, 60)
    assert done.failure.startswith(failure)
    assert (done.output, done.error_output) == (b"", "why\n")


def test_the_time_limit_ends_what_the_program_started_too(tmp_path):
    done = run_program(SHELL, ["-c", "sleep 60 & echo $! >&2; wait"], tmp_path, 1)
    assert done.failure == "ran over the time limit of 1 s (build.timeout)"
    assert has_ended(int(done.error_output))


def test_a_program_that_cannot_start_says_why(tmp_path):
    tool = tmp_path / "tool"
    tool.write_text("#!/no/such/python\n")
    assert "chmod +x" in run_program(tool, [], tmp_path, 60).failure
    tool.chmod(0o755)
    assert "interpreter that it names is missing" in run_program(tool, [], tmp_path, 60).failure


def test_lookup(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    (tmp_path / "my-opt").touch()
    assert find_program("./my-opt", tmp_path) == tmp_path / "my-opt"
    assert find_program(Path(sys.executable).name, tmp_path) == Path(sys.executable)
    with pytest.raises(LookupError, match=r"write '\./my-opt'"):
        find_program("my-opt", tmp_path)
    with pytest.raises(LookupError, match="no shell splits it"):
        find_program("my-opt --pass", tmp_path)


def test_a_flood_keeps_its_start_and_its_end():
    notes = as_notes("\n".join(map(str, range(1000))))
    assert (notes[0], notes[20], notes[-1], len(notes)) == ("0", "(960 more lines)", "999", 41)
