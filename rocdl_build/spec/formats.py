"""The two TOML formats, as types. The JSON Schemas are generated from these."""

from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct, field

from rocdl_build.spec.shipped import DEFAULT_DIRECTORY

FORMAT_VERSION = 1

Scalar = bool | int | float | str
Value = Scalar | list[Scalar]
# A matrix has lists of values, and one list of the mixes to leave out.
Axis = Scalar | list[Scalar | dict[str, Value]]
Params = dict[str, Value]
Names = str | list[str]
Count = Annotated[int, Meta(ge=0)]
Seconds = Annotated[float, Meta(gt=0, le=86400)]


def listed(names: Names | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())


class Table(Struct, frozen=True, rename="kebab", forbid_unknown_fields=True):
    pass


class OpenTable(Struct, frozen=True, rename="kebab"):
    """A table whose other keys are options."""

    options: dict[str, Scalar] = {}


class BudgetTable(Table, frozen=True):
    """Limits for each kernel. A breach fails the target."""

    vgprs: Annotated[Count, Meta(description="Vector registers.")] | None = None
    spills: Annotated[Count, Meta(description="Spilled registers, vector plus scalar.")] | None = None
    scratch: Annotated[Count, Meta(description="Bytes of scratch memory per thread.")] | None = None
    lds: Annotated[Count, Meta(description="Bytes of static workgroup memory.")] | None = None
    occupancy: Annotated[Count, Meta(description="The fewest waves per SIMD.")] | None = None


class OutputTable(Table, frozen=True):
    """What to write beside the code objects."""

    bundle: Annotated[bool, Meta(description="One offload bundle per gpu module (default).")] | None = None
    compress: Annotated[bool, Meta(description="Compress the bundles with zstd.")] | None = None
    host: Annotated[bool, Meta(description="The host module, as host.mlir and host.o.")] | None = None
    header: Annotated[bool, Meta(description="A C header per gpu module.")] | None = None
    assembly: Annotated[bool, Meta(description="Assembly beside each code object.")] | None = None
    llvm_ir: Annotated[bool, Meta(description="LLVM IR beside each code object.")] | None = None


class ChipTable(OpenTable, frozen=True):
    """Options, parameters and a budget for the targets that the table's name selects."""

    params: Params = {}
    budget: BudgetTable = BudgetTable()


class GenerateTable(Table, frozen=True):
    """A command whose standard output is the source."""

    command: Annotated[list[str], Meta(description="The program and its arguments. No shell reads them.")] = []
    inputs: Annotated[Names, Meta(description="The files or globs that it reads or imports.")] = []


class KernelChipTable(ChipTable, frozen=True):
    """One kernel's settings for the targets that the table's name selects."""

    source: Annotated[str, Meta(description="Builds this file under the kernel's name.")] | None = None
    generate: GenerateTable | None = None
    pipeline: Annotated[str, Meta(description="A shipped pipeline or a .toml file.")] | None = None
    link: Annotated[Names, Meta(description="MLIR, LLVM bitcode or LLVM IR files to link.")] | None = None


class KernelTable(KernelChipTable, frozen=True):
    """Settings for one source, named by its stem, or for all whose names match a glob."""

    chips: Annotated[Names, Meta(description="Replaces the project's chips.")] | None = None
    matrix: Annotated[dict[str, Axis], Meta(description="Values to vary; each mix is a variant.")] | None = None
    output: OutputTable = OutputTable()
    chip: dict[str, KernelChipTable] = {}


class TestTable(Table, frozen=True):
    """A test, which runs for each variant and target of its kernel."""

    kernel: Annotated[str, Meta(description="A kernel or one variant; by default the test's name.")] | None = None
    check: Annotated[str, Meta(description="file.py:function; by default main and CHECK lines.")] | None = None
    inputs: Annotated[Names, Meta(description="Further files or globs that the test reads.")] = []
    timeout: Annotated[Seconds, Meta(description="Seconds that one run may take.")] | None = None
    checks: Annotated[bool, Meta(description="False leaves only the simulator's bounds check.")] = True
    step_limit: Annotated[int, Meta(ge=1, le=2**53, description="Trips that a simulated loop may make.")] | None = None


class BuildTable(Table, frozen=True):
    """What to build, and for which chips."""

    sources: Annotated[Names, Meta(description="Files or globs, relative to this file.")] = []
    chips: Annotated[Names, Meta(description="Chips, products, target IDs, families, !exclusions.")] = []
    pipeline: Annotated[str, Meta(description="A shipped pipeline or a .toml file.")] | None = None
    directory: Annotated[str, Meta(description="Where outputs go.", min_length=1)] = DEFAULT_DIRECTORY
    timeout: Annotated[Seconds, Meta(description="Seconds that one stage may take.")] = 300


class ToolchainTable(Table, frozen=True):
    """Replacements for the parts that pip installs."""

    bindings: Annotated[str, Meta(description="The package that holds ir and passmanager.")] | None = None
    linker: Annotated[str, Meta(description="The path of an lld.")] | None = None
    device_libs: Annotated[str, Meta(description="A folder with ocml.bc and ockl.bc.")] | None = None


class CacheTable(Table, frozen=True):
    """A shared cache behind the local one."""

    remote: Annotated[str, Meta(description="An fsspec URL, such as s3://bucket/prefix.")] | None = None
    read_only: Annotated[bool, Meta(description="Never upload.")] = False
    timeout: Annotated[Seconds, Meta(description="Seconds to wait for one request.")] = 10


class ProjectFile(Table, frozen=True):
    """rocdl-build.toml"""

    version: int = FORMAT_VERSION
    build: BuildTable = BuildTable()
    options: dict[str, Scalar] = {}
    params: Params = {}
    budget: BudgetTable = BudgetTable()
    output: OutputTable = OutputTable()
    chip: dict[str, ChipTable] = {}
    kernel: dict[str, KernelTable] = {}
    test: dict[str, TestTable] = {}
    toolchain: ToolchainTable = ToolchainTable()
    cache: CacheTable = CacheTable()


class OptionTable(Table, frozen=True):
    """An option that projects can set and steps can use as ${name}."""

    default: Scalar | None = None
    type: Literal["bool", "int", "float", "string"] | None = None
    choices: list[Scalar] | None = None
    flags: Annotated[dict[str, str], Meta(description="Each NAME[=VALUE] it lists, with VALUE's regex.")] | None = None
    aliases: Names | None = None
    help: str | None = None


class GroupTable(Table, frozen=True):
    """Steps that run in file order, and that other steps can name together as group:NAME."""

    after: Annotated[Names, Meta(description="Steps or groups that end before this group starts.")] | None = None
    before: Annotated[Names, Meta(description="Steps or groups that start after this group ends.")] | None = None
    help: str | None = None


class StepKind(NamedTuple):
    takes_options: bool
    # The value names a file, whose text travels with the step.
    names_file: bool


# Each is a key of StepTable, and a file in worker/steps/.
STEP_KINDS = {
    "run": StepKind(takes_options=True, names_file=False),
    "patterns": StepKind(takes_options=False, names_file=False),
    "transform": StepKind(takes_options=False, names_file=True),
    "rewrite": StepKind(takes_options=True, names_file=True),
    "command": StepKind(takes_options=False, names_file=False),
}


class StepTable(Table, frozen=True):
    """One step. It has exactly one of run, patterns, transform, rewrite and command."""

    run: Annotated[str, Meta(description="An MLIR pass.")] | None = None
    patterns: Annotated[Names, Meta(description="transform.apply_patterns sets, applied together.")] | None = None
    transform: Annotated[str, Meta(description="A transform-dialect script.")] | None = None
    rewrite: Annotated[str, Meta(description="A shipped rewrite, or file.py:function.")] | None = None
    command: Annotated[list[str], Meta(description="A program and its arguments; the IR is piped.")] | None = None
    inputs: Annotated[Names, Meta(description="Further files or globs that the step reads.")] | None = None
    on: Annotated[str, Meta(description="The op that the step runs on.")] | None = None
    group: Annotated[str, Meta(description="The group that the step joins.")] | None = None
    after: Annotated[Names, Meta(description="Steps, or groups as group:NAME.")] | None = None
    before: Annotated[Names, Meta(description="Steps, or groups as group:NAME.")] | None = None
    move: Annotated[bool, Meta(description="Take an inherited step out of its place.")] | None = None
    with_: dict[str, Value] | None = field(name="with", default=None)
    when: Annotated[dict[str, Value], Meta(description="Facts and options that must match.")] | None = None
    needs: Annotated[Names, Meta(description="Skip the step where the IR has none of these ops.")] | None = None
    stage: Annotated[str, Meta(description="Starts a stage of this name.")] | None = None
    drop: Annotated[bool, Meta(description="Leave out an inherited step.")] | None = None
    workaround: Annotated[str, Meta(description="The upstream fault that the step makes up for.")] | None = None


class PipelineFile(Table, frozen=True):
    """A pipeline: options, and a DAG of steps."""

    version: int = FORMAT_VERSION
    extends: Annotated[str, Meta(description="A shipped pipeline or a .toml file.")] | None = None
    include: Annotated[Names, Meta(description="Files whose tables count as this file's first.")] = []
    frontend: Literal["mlir", "iree", "command"] | None = None
    option: dict[str, OptionTable] = {}
    group: dict[str, GroupTable] = {}
    pass_: dict[str, StepTable] = field(name="pass", default={})
