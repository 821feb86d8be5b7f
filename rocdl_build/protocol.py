"""The messages between a build and its workers: one tagged struct for each job and each result.

A job holds content. Only its Surroundings can hold a path, which ties it to this machine. A result names its content
by digest, which keeps it small enough for doit's state; the bytes travel beside it, in the reply.
"""

import os
import re
from typing import Generic, Literal, TypeVar

from msgspec import Struct

from rocdl_build.artifacts.code_object import KernelInfo
from rocdl_build.artifacts.manifest import FunctionType, TargetRecord
from rocdl_build.artifacts.soundness import Request
from rocdl_build.digests import Digest
from rocdl_build.errors import Bug, BuildError, Diagnostic
from rocdl_build.plan.action import Action
from rocdl_build.spec.toolchain import Toolchain

# The names under which locations refer to the user's file and to its normalised copy.
SOURCE = "<source>"
NORMALISED = "00-input.mlir"
# Matches the result of `library_place`.
LIBRARY = re.compile(r"<library-(\d+)>")

# In a worker's folder: the number of its process group.
GROUP_FILE = "group"

# The option that holds LLVM's flags.
LLVM_FLAGS = "rocdl-cmd-options"

# File, line and column.
Place = tuple[str, int, int]
# The argument types of each kernel of a gpu module.
Signatures = dict[str, tuple[str, ...]]
# Starts the name of a trap's location, before the message of the cf.assert that it stands for.
ASSERT_MARK = "cf.assert: "
# The trips that the simulator lets one loop make.
STEP_LIMIT = 250_000
_COMMAND_GRACE_SECONDS = 5
ListingKind = Literal["assembly", "llvm-ir"]


class Assignment(Struct, frozen=True):
    """A nursery's first message."""

    toolchain: Toolchain
    # An eager one first loads what most builds need. The workers of another each load what their jobs need.
    is_eager: bool


class Survey(Struct, frozen=True):
    """What a build needs to know of some IR without parsing it."""

    # The gpu modules that have kernels.
    modules: dict[str, Signatures]
    # The host's func.funcs that have a body.
    functions: dict[str, FunctionType]
    # More are still to be made, from launches or from kernels that stand outside of any.
    has_more_modules: bool
    # Working on this IR leaves state behind in a process.
    leaves_state: bool
    # The host has loops or tensor ops that a pipeline may yet make kernels of.
    has_portable_code: bool = False
    # As `modules`: where each argument comes from, as a key that Parsed.names may have.
    origins: dict[str, dict[str, tuple[str, ...]]] = {}


class StackCause(Struct, frozen=True):
    what: str
    place: Place


class DeviceModule(Struct, frozen=True):
    """A gpu module by itself, ready for the back end."""

    ir: Digest
    # Where to point for a message about each function or intrinsic, and for one about none in particular.
    symbols: dict[str, Place]
    place: Place
    # For each kernel that has one, the first op that can leave its stack without a bound.
    stack_causes: dict[str, StackCause]


class Result(Struct, frozen=True, tag_field="kind"):
    pass


class Written(Result, frozen=True, tag="written"):
    """A source that a template or a generator gave."""

    text: Digest
    # JSON: Rendered.lines. None for a generator's.
    lines: Digest | None
    # Each with the line that a message should name.
    check_lines: tuple[tuple[int, str], ...]


class Parsed(Result, frozen=True, tag="parsed"):
    ir: Digest
    # JSON: for each line of the normalised text, the place in the source.
    places: Digest
    survey: Survey
    # What the source calls the values that can be a kernel's arguments.
    names: dict[str, str] = {}


class Lowered(Result, frozen=True, tag="lowered"):
    ir: Digest
    text: Digest
    survey: Survey
    # The steps that found something to do.
    ran: tuple[str, ...]
    # The IR after each of them, if that was asked for.
    dumps: tuple[Digest, ...]
    # Only where the back end comes next.
    device_modules: dict[str, DeviceModule]


class Compiled(Result, frozen=True, tag="compiled"):
    code_object: Digest
    size: int
    kernels: tuple[KernelInfo, ...]
    # The gpu.binary op that replaces the gpu module.
    binary: Digest
    # Assembly or bitcode, if that is the format that the pipeline asks for.
    other_format: Digest | None
    abi: int
    helpers: tuple[str, ...] = ()


class Blamed(Result, frozen=True, tag="blamed"):
    # An intrinsic's key in DeviceModule.symbols, or "" if each of them builds.
    symbol: str = ""
    message: str = ""
    # Another chip or wave size has it.
    is_elsewhere: bool = False


class Listing(Result, frozen=True, tag="listing"):
    text: Digest


class Files(Result, frozen=True, tag="files"):
    # By name, within a rule's folder.
    files: dict[str, Digest]


class Problem(Struct, frozen=True):
    # The key of the step to blame.
    key: str
    cause: str


class Verdict(Result, frozen=True, tag="verdict"):
    # By the action's position in the job. It ends at the first that has one.
    problems: dict[int, Problem]


class Expansion(Struct, frozen=True):
    passes: str = ""
    refusal: str = ""
    # The op that it must run on, unless the top module will do.
    anchor: str = ""


class Expanded(Result, frozen=True, tag="expanded"):
    expansions: tuple[Expansion, ...]


class Exported(Result, frozen=True, tag="exported"):
    # MessagePack: a runtime.program.Module for each gpu module.
    modules: Digest


class Returned(Struct, frozen=True):
    """One result of a host function: its elements in row-major order. A scalar or a vector has no shape."""

    data: bytes
    shape: tuple[int, ...] = ()


class HostCalled(Result, frozen=True, tag="host_called"):
    """It holds its content, since it is never stored."""

    # What was printed, up to the fault if there is one.
    output: bytes = b""
    # HostCallJob.memory afterwards.
    memory: tuple[bytes, ...] = ()
    results: tuple[Returned, ...] = ()
    # These have their places in the source.
    warnings: tuple[Diagnostic, ...] = ()
    error: Diagnostic | None = None
    # The error is that the device cannot be used, so nothing has run.
    lacks_device: bool = False


class Tested(Result, frozen=True, tag="tested"):
    """The test passed. One that fails has no result, so no cache can keep it."""


AnyResult = (
    Written
    | Parsed
    | Lowered
    | Compiled
    | Blamed
    | Listing
    | Files
    | Verdict
    | Expanded
    | Exported
    | HostCalled
    | Tested
)
R_co = TypeVar("R_co", bound=Result, covariant=True)


class Surroundings(Struct, frozen=True):
    """What a step needs besides its action and the IR."""

    # Its `inputs`: the content of those that travel, by name, and the digests of the rest, by path.
    copies: dict[str, bytes] = {}
    in_place: dict[str, Digest] = {}
    # For a command. The program is among `in_place` too, and the seconds count from the start of the job.
    program: str = ""
    folder: str = ""
    timeout: float = 0.0


class Reader(Struct, frozen=True):
    """The command that turns a source into IR that we can parse."""

    action: Action
    surroundings: Surroundings


class Job(Struct, Generic[R_co], frozen=True, kw_only=True, tag_field="kind"):
    """The tag is the name of the job's file in worker/jobs/."""

    # The job may leave state behind, so it runs in a process of its own.
    apart: bool = True

    @property
    def outside_files(self) -> dict[str, Digest]:
        """The files of this machine that it runs or reads, by path."""
        return {}

    def time_limit(self, usual: float) -> float:
        """The seconds after which its worker is stopped. A command is stopped first, so that it can be named."""
        return usual + _COMMAND_GRACE_SECONDS if self.outside_files else usual


class ParseJob(Job[Parsed], frozen=True, tag="parse"):
    source: bytes
    frontend: str
    keep_targets: bool
    # Which of the source's inputs, if it holds several.
    part: int | None = None
    # The MLIR files among the kernel's `link` files.
    libraries: tuple[bytes, ...] = ()
    reader: Reader | None = None

    @property
    def outside_files(self) -> dict[str, Digest]:
        return self.reader.surroundings.in_place if self.reader else {}


class SourceLines(Struct, frozen=True):
    """What line tables need: Parsed.places, and the names that the source and its libraries have in them."""

    places: bytes
    files: tuple[str, ...]


class StageJob(Job[Lowered], frozen=True, tag="stage"):
    ir: bytes
    actions: tuple[Action, ...]
    # If set, each gpu module is first replaced by its gpu.binary from here.
    binaries: dict[str, bytes] | None = None
    # If set, the back end comes next, and these are the kernels that must have reached it.
    kernels: tuple[str, ...] | None = None
    is_last: bool = False
    dump: bool = False
    # By step.
    surroundings: dict[str, Surroundings] = {}
    # If set, the gpu modules go to the back end with debug information.
    lines: SourceLines | None = None

    @property
    def outside_files(self) -> dict[str, Digest]:
        return {path: content for each in self.surroundings.values() for path, content in each.in_place.items()}


class BackEndInput(Struct, frozen=True):
    module: bytes
    request: Request
    options: dict[str, str]
    libraries: tuple[bytes, ...]


class CodegenJob(Job[Compiled], frozen=True, tag="codegen"):
    input: BackEndInput


class BlameJob(Job[Blamed], frozen=True, tag="blame"):
    module: bytes
    chip: str
    wave_size: int
    # What the back end said of the whole module.
    complaint: str


class ListingJob(Job[Listing], frozen=True, tag="listing"):
    input: BackEndInput
    listing: ListingKind


class HostJob(Job[Files], frozen=True, tag="host"):
    # Each target's last stage, and each gpu module's bundle.
    modules: tuple[bytes, ...]
    bundles: dict[str, bytes]


class ValidateJob(Job[Verdict], frozen=True, tag="validate"):
    actions: tuple[Action, ...]


class ExpandJob(Job[Expanded], frozen=True, tag="expand"):
    passes: tuple[str, ...]


class Runnable(Struct, frozen=True):
    """All that it takes to run one kernel on one target."""

    # The source's name, for messages.
    source: str
    target: str
    record: TargetRecord
    code_objects: dict[str, bytes]
    # What went to the back end, with its locations; the last stage; and Parsed.places.
    device_ir: bytes
    host_ir: bytes
    places: bytes
    # The names of ParseJob.libraries, for messages.
    libraries: tuple[str, ...] = ()

    @property
    def chip(self) -> str:
        return self.target.partition(":")[0]


class RunSettings(Struct, frozen=True):
    on: Literal["sim", "gpu"] = "sim"
    checks: bool = True
    step_limit: int = STEP_LIMIT
    # For a worker, which inherits next to none. See gpu_environment.
    environment: dict[str, str] = {}


def gpu_environment() -> dict[str, str]:
    """The variables that find the HIP runtime and choose its device."""
    prefixes = ("HIP_", "HSA_", "ROCM_", "ROCR_", "GPU_", "AMD_", "ROCDL_BUILD_HIP")
    return {name: value for name, value in os.environ.items() if name.startswith(prefixes)}


class ExportJob(Job[Exported], frozen=True, tag="export"):
    ir: bytes


class Stretch(Struct, frozen=True):
    """A copy of memory that one or more arguments cover, and where the caller has it."""

    address: int
    data: bytes


class StretchPointer(Struct, frozen=True):
    # A position in HostCallJob.memory, and the bytes from that stretch's start.
    stretch: int
    offset: int


class HostCallJob(Job[HostCalled], frozen=True, tag="host_call"):
    runnable: Runnable
    settings: RunSettings
    # None runs `main` as a program, which prints its result.
    function: str | None
    # A memref is all the fields of its descriptor, whatever the calling convention.
    arguments: tuple[bytes | StretchPointer, ...] = ()
    memory: tuple[Stretch, ...] = ()
    # In seconds.
    timeout: float | None = None


class CheckFunction(Struct, frozen=True):
    file: str
    name: str


class TestJob(Job[Tested], frozen=True, tag="test"):
    runnable: Runnable
    settings: RunSettings
    # Without one, `main` runs and must print what `check_lines` say. Each has its line's number.
    check: CheckFunction | None
    check_lines: tuple[tuple[int, str], ...]
    # By path from the project's folder.
    files: dict[str, bytes]
    timeout: float

    def time_limit(self, usual: float) -> float:
        """The job keeps its own time, since it can say where the test had got to. This is the last resort."""
        return self.timeout + 60


AnyJob = (
    ParseJob
    | StageJob
    | CodegenJob
    | BlameJob
    | ListingJob
    | HostJob
    | ValidateJob
    | ExpandJob
    | ExportJob
    | HostCallJob
    | TestJob
)


class Reply(Struct, Generic[R_co], frozen=True, tag="reply"):
    result: R_co
    blobs: dict[Digest, bytes] = {}
    warnings: tuple[Diagnostic, ...] = ()
    seconds: float = 0.0


class Failure(Struct, frozen=True, tag="failure"):
    diagnostics: tuple[Diagnostic, ...] = ()
    # "crash" if the worker died or ran out of time; "machine" if the job never had its chance.
    cause: Literal["input", "crash", "machine", "bug"] = "input"
    bug: Bug | None = None


Answer = Reply[AnyResult] | Failure


class JobFailed(BuildError):
    """Its places are still those of the job's IR, not of the source."""

    def __init__(self, failure: Failure, job: Job[Result] | None = None) -> None:
        super().__init__([failure.bug.diagnostic()] if failure.bug else failure.diagnostics)
        self.failure = failure
        # Kept only where it is worth a reproducer.
        self.job = job if failure.cause in ("crash", "bug") else None


def library_place(position: int) -> str:
    """What a worker calls one of ParseJob.libraries."""
    return f"<library-{position}>"


def link_place(position: int) -> str:
    """What a worker calls one of the kernel's LLVM `link` files, whose own names are in no key."""
    return f"link-{position:03}"


def option_place(name: str) -> str:
    """What a worker calls the place where an option was set."""
    return f"<option {name}>"


def symbol_place(llvm_output: str) -> str:
    """LLVM knows functions, not lines. A diagnostic whose file is "@name" is placed by that symbol."""
    match = re.search(r"(?:[Ii]n|-) function:? +'?@?([\w.$]+)", llvm_output)
    return f"@{match[1]}" if match else ""
