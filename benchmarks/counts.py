"""Counts what our code objects and iree-compile's hold for the same linalg programs. These are counts, not speed."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

PROGRAMS = Path(__file__).parent / "linalg"
CHIPS = ["gfx942", "gfx950", "gfx1100", "gfx1201"]
COLUMNS = ["Program", "Chip", "Compiler", "Kernels", "Instructions", "VGPRs", "SGPRs", "Spills", "LDS bytes"]
COLUMNS += ["Global bytes per matrix instruction"]
LEGEND = """Instructions are those in the code, not those that run. They and spills are sums over kernels. Registers and
LDS are those of the kernel that needs most, and VGPRs include AGPRs. Global bytes are what one lane loads in the
innermost loop that has both loads and matrix instructions."""
MATRIX = re.compile(r"v_(?:mfma|wmma)_\w+?_(\d+x\d+x\d+)")
GLOBAL_LOAD = re.compile(r"(?:global|buffer|flat)_load_(\w+)")
# The spellings of gfx9, for which later chips give the bits.
NAMED_BITS = {"byte": 8, "short": 16, "dword": 32}


@dataclass(frozen=True)
class Instruction:
    address: int
    mnemonic: str
    # Where it branches to.
    target: int | None


def output_of(command):
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout
    except FileNotFoundError:
        sys.exit(f"{command[0]} is not installed")
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error}\n{error.stderr}")


def ours(source, chip, folder):
    command = [sys.executable, "-m", "rocdl_build", "compile", source, "--pipeline", "linalg"]
    output_of([*command, "--chip", chip, "-o", folder])


def iree(source, chip, folder):
    compiler = shutil.which("iree-compile", path=Path(sys.executable).parent) or "iree-compile"
    command = [compiler, source, "--iree-hal-target-device=hip", f"--iree-rocm-target={chip}"]
    output_of([*command, f"--iree-hal-dump-executable-binaries-to={folder}", "-o", folder / "program.vmfb"])


def functions(code_object):
    """The instructions of each, without the padding after it."""
    # Without the feature, llvm-objdump cannot read the f16 code of gfx12.
    features = ["--mattr=+real-true16"] if re.search(r"amdhsa.target:.*gfx1[12]", notes(code_object)) else []
    listing = output_of(["llvm-objdump-22", "--disassemble", *features, code_object])
    parts = re.split(r"^([0-9a-f]+) <.*>:$", listing, flags=re.M)
    for start, text in zip(parts[1::2], parts[2::2], strict=True):
        code = []
        for mnemonic, address, offset in re.findall(r"^\t(\S+).*// (\w+):.*?(?:\+0x(\w+)>)?$", text, re.M):
            if not re.fullmatch(r"[a-z]+_\w+", mnemonic):
                sys.exit(f"llvm-objdump cannot read {code_object} at {address}")
            code.append(Instruction(int(address, 16), mnemonic, int(start, 16) + int(offset, 16) if offset else None))
        while code[-1].mnemonic in ("s_nop", "s_code_end"):
            code.pop()
        yield code


def notes(code_object):
    return output_of(["llvm-readelf-22", "--notes", code_object])


def loaded_bytes(mnemonic):
    if not (load := GLOBAL_LOAD.fullmatch(mnemonic)):
        return 0
    if named := re.search(rf"({'|'.join(NAMED_BITS)})(?:x(\d))?", load[1]):
        return NAMED_BITS[named[1]] * int(named[2] or 1) // 8
    return int(re.search(r"[biu](\d+)", load[1])[1]) // 8


def traffic(code):
    """Bytes per matrix instruction, with that one's shape. Code with no such loop counts as a whole."""
    jumps_back = [jump for jump in code if jump.target is not None and jump.target <= jump.address]
    loops = [[item for item in code if jump.target <= item.address <= jump.address] for jump in jumps_back]
    for loop in sorted([*loops, code], key=len):
        shapes = [found[1] for item in loop if (found := MATRIX.match(item.mnemonic))]
        loaded = sum(loaded_bytes(item.mnemonic) for item in loop)
        if shapes and loaded:
            return f"{loaded / len(shapes):.3g} ({', '.join(sorted(set(shapes)))})"
    return None


def counts(code_objects):
    metadata = "".join(map(notes, code_objects))
    codes = [code for code_object in code_objects for code in functions(code_object)]

    def field(name):
        return [int(number) for number in re.findall(rf"\.{name}: +(\d+)", metadata)]

    return [
        len(field("vgpr_count")),
        sum(map(len, codes)),
        max(field("vgpr_count")),
        max(field("sgpr_count")),
        sum(field("vgpr_spill_count") + field("sgpr_spill_count")),
        max(field("group_segment_fixed_size")),
        "; ".join(filter(None, map(traffic, codes))),
    ]


def print_row(cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", type=Path, default=sorted(PROGRAMS.glob("*.mlir")))
    parser.add_argument("--chip", action="append", help=f"can be repeated; the default is {', '.join(CHIPS)}")
    arguments = parser.parse_args()
    print_row(COLUMNS)
    print_row(["---"] * len(COLUMNS))
    for source in arguments.sources:
        for chip in arguments.chip or CHIPS:
            for compiler, build in (("rocdl-build", ours), ("IREE", iree)):
                with tempfile.TemporaryDirectory() as name:
                    build(source, chip, folder := Path(name))
                    print_row([source.stem, chip, compiler, *counts(sorted(folder.rglob("*.hsaco")))])
    print(f"\n{LEGEND}")


if __name__ == "__main__":
    main()
