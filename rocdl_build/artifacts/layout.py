"""What a build folder holds that is no output: the build's own state, and what running a kernel needs."""

STATE_FOLDER = ".rocdl-build"
TASKS_FILE = f"{STATE_FOLDER}/doit.json"
HEADERS_STAMP = f"{STATE_FOLDER}/headers.stamp"
# There once Make or Ninja goes by the time of the manifest. It is an input too, and new while they have work left.
DEPFILE_MARK = f"{STATE_FOLDER}/has-depfile"
# These follow the source's line numbers, so as outputs they would change with every comment.
RUN_FOLDER = f"{STATE_FOLDER}/run/"


def places_file(kernel: str) -> str:
    return f"{RUN_FOLDER}{kernel}/places.json"


def device_ir_file(target_folder: str) -> str:
    return f"{RUN_FOLDER}{target_folder}/device.mlirbc"


def is_output(name: str) -> bool:
    return not name.startswith(RUN_FOLDER)
