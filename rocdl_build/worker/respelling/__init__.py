"""The functions that a spelling rule can name with `by`. Each gets what the rule found, and returns its new text."""

from rocdl_build.worker.respelling.found import Found, NotApplicable, Source, expanded
from rocdl_build.worker.respelling.hardware import immediates, mfma_sizes, wmma_sizes
from rocdl_build.worker.respelling.keywords import as_keywords
from rocdl_build.worker.respelling.linalg import elementwise, generic_elementwise
from rocdl_build.worker.respelling.shapes import in_parallel_loop, with_types

__all__ = [
    "Found",
    "NotApplicable",
    "Source",
    "as_keywords",
    "elementwise",
    "expanded",
    "generic_elementwise",
    "immediates",
    "in_parallel_loop",
    "mfma_sizes",
    "with_types",
    "wmma_sizes",
]
