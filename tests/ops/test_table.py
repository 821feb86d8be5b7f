"""The op table lacks no op, and the manual's page is the table's."""

import re
from importlib.metadata import files

from flydsl._mlir import ir
from ops.page import page
from ops.table import DIALECTS, all_rows
from support import ROOT


def ops_of_the_pinned_mlir():
    """The bindings cannot list them, so each name among the library's strings is tried."""
    (library,) = [file for file in files("flydsl") if file.name.startswith("libFlyPythonCAPI")]
    content, context = library.read_binary(), ir.Context()
    names = {name.decode() for each in DIALECTS for name in re.findall(each.encode() + rb"\.[\w.]+(?=\0)", content)}
    return set(filter(context.is_registered_operation, names))


def test_the_table_has_every_op_of_the_pinned_mlir_and_no_other():
    assert {name for row in all_rows() for name in row.ops.split()} == ops_of_the_pinned_mlir()


def test_the_manual_has_the_table():
    assert (ROOT / "docs/ops.md").read_text() == page(), "write it again, as tests/ops/page.py says"
