"""Finds the parameters that nothing reads, which is how a misspelt one shows."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

from rocdl_build import limits
from rocdl_build.errors import ConfigError, Diagnostic
from rocdl_build.files import read_text
from rocdl_build.spec import shipped, templates
from rocdl_build.spec.kernel import Kernel
from rocdl_build.spec.options import Parameter
from rocdl_build.spec.origin import Origin
from rocdl_build.spec.tests import TestSpec


def unread_parameters(kernels: Sequence[Kernel], tests: Sequence[TestSpec]) -> list[Diagnostic]:
    text_of = functools.cache(_text)
    given: dict[Origin, Parameter] = {}
    read: set[str] = set()
    for kernel in kernels:
        own = [each for layer in kernel.layers for each in layer.params.values() if each.origin.file]
        given |= {each.origin: each for each in own}
        if own:
            checks = [test.check.file for test in tests if test.check and kernel.name in test.kernels]
            texts = [*_inline_texts(kernel), *map(text_of, [*_templates(kernel), *checks])]
            if None in texts:
                return []  # a task may be about to write it
            read.update(templates.mentioned("\n".join(map(str, texts)), [each.name for each in own]))
    message = "no template, generator, pipeline or test reads this parameter"
    return [origin.warning(message) for origin, each in given.items() if each.name not in read]


def _templates(kernel: Kernel) -> list[Path]:
    return [each.source for each in (kernel, *kernel.others.values()) if templates.is_template(each.source)]


def _inline_texts(kernel: Kernel) -> Iterator[str]:
    for each in (kernel, *kernel.others.values()):
        yield from each.generator.command if each.generator else ()
        yield from (text for path, text in each.pipeline.files.items() if not shipped.owns(path))


def _text(path: Path) -> str | None:
    with contextlib.suppress(ConfigError):
        return read_text(path, limits.SOURCE_BYTES)
    return None
