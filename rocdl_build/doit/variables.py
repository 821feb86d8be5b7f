"""`doit NAME=VALUE`."""

import difflib

from doit import doit_cmd

from rocdl_build.spec.origin import kebab
from rocdl_build.spec.project import ProjectSpec
from rocdl_build.spec.settings import spellings

# Below this, a name is taken for a variable of the user's own dodo.py rather than for a misspelt option.
_LIKENESS = 0.8


def option_variables(project: ProjectSpec) -> tuple[dict[str, str], list[str]]:
    """The variables that name an option or a parameter, and a warning for each that nearly does."""
    # doit has `get_var`, and no public way to list them.
    given: dict[str, str] = doit_cmd._CMDLINE_VARS or {}
    known = {name for pipeline in project.pipelines for name in spellings(pipeline)}
    known |= {name for kernel in project.kernels for layer in kernel.layers for name in layer.params}
    options = {name: value for name, value in given.items() if kebab(name) in known}
    warnings = [
        f"'{name}' is not an option, so the kernels are built without it; did you mean '{nearest}'?"
        for name in given
        if name not in options
        for nearest in difflib.get_close_matches(kebab(name).lower(), known, n=1, cutoff=_LIKENESS)
    ]
    return options, warnings
