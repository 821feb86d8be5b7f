"""Pieces of kernels with gpu.subgroup_mma ops, and their references."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

DTYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
    "si8": np.int8,
    "ui8": np.uint8,
    "i32": np.int32,
}
ZERO = "%z = arith.constant 0 : index\n"


def matrix(element, role="C", rows=16, columns=16):
    return f'!gpu.mma_matrix<{rows}x{columns}x{element.replace("bf16", "f16")}, "{role}Op">'


def stored(element):
    return element.lstrip("su").replace("bf16", "f16")


def numbers(shape, element, seed=0):
    """Whole numbers, whose sums are exact in any order. Those of 8 bits use all of them."""
    low, high = {"si8": (-128, 128), "ui8": (0, 256)}.get(element, (-3, 4))
    return np.random.default_rng(seed).integers(low, high, shape).astype(DTYPES[element])


def as_argument(array):
    return array.view(np.float16) if array.dtype == DTYPES["bf16"] else array


def load(name, buffer, kind, loaded, lead=16, indices="%z, %z", flags=""):
    attributes = f"{{leadDimension = {lead} : index{flags}}}"
    return f"{name} = gpu.subgroup_mma_load_matrix {buffer}[{indices}] {attributes} : {kind} -> {loaded}\n"


def store(name, buffer, kind, source, lead=16, indices="%z, %z", flags=""):
    attributes = f"{{leadDimension = {lead} : index{flags}}}"
    return f"gpu.subgroup_mma_store_matrix {name}, {buffer}[{indices}] {attributes} : {source}, {kind}\n"


@dataclass(frozen=True)
class Product:
    """c += a * b. Each matrix lies inside a larger array, at %i and 1, and `transposed` names those that lie turned."""

    shape: tuple = (16, 16, 16)
    elements: tuple = ("f16", "f16", "f32")
    transposed: str = ""
    # Rows of the arrays from one team's matrix to the next.
    pitch = 72

    def sizes(self, role):
        m, n, k = self.shape
        return {"A": (m, k), "B": (k, n), "C": (m, n)}[role]

    def lying(self, role):
        return self.sizes(role)[::-1] if role in self.transposed else self.sizes(role)

    def memref(self, role):
        return f"memref<?x{self.lying(role)[1] + 3}x{stored(self.elements['ABC'.index(role)])}>"

    def arguments(self, tag=""):
        return ", ".join(f"%{role}{tag}: {self.memref(role)}" for role in "ABC")

    def body(self, tag=""):
        """Needs the team's number in %team."""
        kinds = [matrix(element, role, *self.sizes(role)) for element, role in zip(self.elements, "ABC", strict=True)]
        text = f"%one{tag} = arith.constant 1 : index\n%pitch{tag} = arith.constant {self.pitch} : index\n"
        text += f"%i{tag} = arith.muli %team, %pitch{tag} : index\n"
        for role, kind in zip("ABC", kinds, strict=True):
            place = (self.lying(role)[1] + 3, f"%i{tag}, %one{tag}", ", transpose" * (role in self.transposed))
            text += load(f"%m{role}{tag}", f"%{role}{tag}", self.memref(role), kind, *place)
        flags = [f"{role.lower()}_transpose" for role in "AB" if role in self.transposed]
        flags += ["bf16"] if "bf16" in self.elements else []
        text += f"%d{tag} = gpu.subgroup_mma_compute %mA{tag}, %mB{tag}, %mC{tag} {{{', '.join(flags)}}}"
        text += f" : {kinds[0]}, {kinds[1]} -> {kinds[2]}\n"
        return text + store(f"%d{tag}", f"%C{tag}", self.memref("C"), kinds[2], *place)

    def arrays(self, teams):
        return [
            numbers((teams * self.pitch, self.lying(role)[1] + 3), element, seed)
            for seed, (role, element) in enumerate(zip("ABC", self.elements, strict=True))
        ]

    def expected(self, arrays, teams):
        """All of C's array, after the teams with these numbers."""
        arrays = [array.astype(np.float64) for array in arrays]
        for team in teams:
            a, b, c = (self._window(array, role, team) for array, role in zip(arrays, "ABC", strict=True))
            c += a @ b
        return arrays[2].astype(DTYPES[self.elements[2]])

    def _window(self, array, role, team):
        rows, columns = self.lying(role)
        window = array[team * self.pitch :][:rows, 1 : 1 + columns]
        return window.T if role in self.transposed else window


def check_products(launch, products, teams, **geometry):
    """`teams` are the numbers of those that are to multiply."""
    arrays = [product.arrays(max(teams) + 2) for product in products]
    expected = [product.expected(own, teams) for product, own in zip(products, arrays, strict=True)]
    launch(*(as_argument(array) for own in arrays for array in own), **geometry)
    for product, own, wanted in zip(products, arrays, expected, strict=True):
        np.testing.assert_array_equal(own[2].astype(np.float64), wanted.astype(np.float64), str(product))
