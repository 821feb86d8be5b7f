import re
from pathlib import Path

from flydsl._mlir import ir

from rocdl_build.spec import shipped


def test_the_op_table_is_the_pinned_mlirs():
    context = ir.Context()
    assert [name for name in shipped.op_names() if not context.is_registered_operation(name)] == []
    generated = "".join(path.read_text() for path in Path(ir.__file__).parent.glob("dialects/*_ops_gen.py"))
    with_bindings = set(filter(context.is_registered_operation, re.findall(r'OPERATION_NAME = "(.*)"', generated)))
    assert len(with_bindings) > 1000 and with_bindings <= set(shipped.op_names())
