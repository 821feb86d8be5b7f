"""Programs for the linalg pipeline: a module of host functions, each with its arguments and a NumPy reference."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from running import loaded

DTYPES = {"bf16": ml_dtypes.bfloat16, "i1": np.bool_, "index": np.int64}
DTYPES |= {f"f{bits}": f"float{bits}" for bits in (16, 32, 64)} | {f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)}


def shaped(spec, kind="tensor"):
    """ "?70x3xf32" stands for tensor<?x3xf32>, and is run with 70 rows."""
    return f"{kind}<{re.sub(r'[?][0-9]+', '?', spec)}>"


def sample(spec, seed):
    """Small whole numbers, so that sums are exact in any order."""
    *sizes, element = re.split(r"(?<=\d)x", spec)
    return (
        np.random.default_rng(seed).integers(-4, 5, [int(size.lstrip("?")) for size in sizes]).astype(DTYPES[element])
    )


@dataclass
class Program:
    """In `body`, the arguments are %a, %b and so on, their types are !a, !b, and the results %r and %s have !r and !s.

    Without results the arguments are memrefs, and the reference gives what the last one must become.
    """

    arguments: str
    results: str
    body: str
    reference: Callable
    kernels: int | None = None
    tolerance: float = 0

    def text(self, name):
        kind = "tensor" if self.results else "memref"
        inputs = {letter: shaped(spec, kind) for letter, spec in zip("abcde", self.arguments.split(), strict=False)}
        outputs = {letter: shaped(spec) for letter, spec in zip("rs", self.results.split(), strict=False)}
        body = re.sub(r"!([a-ers])\b", lambda found: (inputs | outputs)[found[1]], self.body)
        signature = ", ".join(f"%{letter}: {kind}" for letter, kind in inputs.items())
        returned = (
            ", ".join(f"%{letter}" for letter in outputs) + " : " + ", ".join(outputs.values()) if outputs else ""
        )
        constants = "".join(f"%c{number} = arith.constant {number} : index\n" for number in range(3))
        return f"func.func @{name}({signature}) -> ({', '.join(outputs.values())}) {{\n{constants}{body}\nreturn {returned}\n}}\n"

    def check(self, kernels, name):
        arguments = [sample(spec, seed) for seed, spec in enumerate(self.arguments.split())]
        expected = self.reference(
            *(each.astype(np.float64 if each.dtype.kind in "fV" else np.int64) for each in arguments)
        )
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # such as for a host pointer that is not registered
            results = kernels.call(name, *arguments)
        pairs = zip(results, expected, strict=True) if isinstance(results, tuple) else [(results, expected)]
        for result, wanted in pairs:
            actual = np.asarray(arguments[-1] if result is None else result)
            wanted = np.asarray(wanted).astype(actual.dtype).astype(np.float64)
            assert actual.shape == wanted.shape, name
            np.testing.assert_allclose(actual.astype(np.float64), wanted, self.tolerance, self.tolerance, err_msg=name)


def source_of(programs):
    return "".join(program.text(name) for name, program in programs.items())


def kernels_of(space, target, name):
    """The manifest's figures for each kernel that a function launches."""
    modules = space.manifest()["kernels"]["k"]["targets"][target]["modules"]
    return [kernel for module in modules.values() for kernel in module["kernels"] if kernel["name"] == f"{name}_kernel"]


def check_all(space, programs, chips, *arguments):
    for kernels in loaded(space, source_of(programs), chips, "--pipeline", "linalg", *arguments):
        for name, program in programs.items():
            program.check(kernels, name)
            if program.kernels is not None:
                assert len(kernels_of(space, kernels.chip, name)) == program.kernels, name


def generic(maps, iterators, ins, outs, body, results=""):
    """`maps` is like "ij,j->i", and `iterators` like "pr". The elements are %x, %y, %z, and the outputs' %o and %p."""
    loops = sorted(set(re.findall("[i-n]", maps)))
    indexing = [
        f"affine_map<({', '.join(loops)}) -> ({', '.join(re.findall(r'[(].*?[)]|[i-n0]', each))})>"
        for each in re.split(",|->", maps)
    ]
    kinds = ", ".join('"parallel"' if letter == "p" else '"reduction"' for letter in iterators)
    elements = [
        f"%{name}: {each.split(':')[2]}"
        for names, group in (("xyz", ins), ("op", outs))
        for name, each in zip(names, group.split(), strict=False)
    ]

    def operands(group):
        parts = [each.split(":") for each in group.split()]
        return f"({', '.join(part[0] for part in parts)} : {', '.join(part[1] for part in parts)})"

    return (
        f"linalg.generic {{indexing_maps = [{', '.join(indexing)}], iterator_types = [{kinds}]}}\n"
        f"{'ins' + operands(ins) if ins else ''} outs{operands(outs)} {{\n^bb0({', '.join(elements)}):\n{body}\n}}"
        + (f" -> ({results})" if results else "")
    )
