"""Test results as JUnit XML, which CI services display."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from rocdl_build.build.test_results import TestResult

# By status: the element that says so, and the attribute that counts those.
_ENDINGS = {"failed": ("failure", "failures"), "not-built": ("error", "errors"), "skipped": ("skipped", "skipped")}
_NOT_IN_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def junit_xml(results: Sequence[TestResult]) -> bytes:
    """A suite for each test, with a case for each variant and target."""
    suites: dict[str, list[TestResult]] = {}
    for result in results:
        suites.setdefault(result.test, []).append(result)
    root = ElementTree.Element("testsuites", _totals(results), name="rocdl-build")
    for name, members in suites.items():
        ElementTree.SubElement(root, "testsuite", _totals(members), name=name).extend(map(_case, members))
    ElementTree.indent(root)
    text = _NOT_IN_XML.sub("\ufffd", ElementTree.tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()


def _totals(results: Sequence[TestResult]) -> dict[str, str]:
    statuses: list[str] = [result.status for result in results]
    counts = {counter: str(statuses.count(status)) for status, (_, counter) in _ENDINGS.items()}
    return {"tests": str(len(results)), **counts, "time": f"{sum(result.seconds for result in results):.3f}"}


def _case(result: TestResult) -> ElementTree.Element:
    name = f"{result.kernel} {result.target} {result.on}"
    case = ElementTree.Element("testcase", classname=result.test, name=name, time=f"{result.seconds:.3f}")
    details = "\n".join(map(str, result.diagnostics))
    if result.status in _ENDINGS:
        errors = [item for item in result.diagnostics if item.severity == "error"] or result.diagnostics
        message = errors[0].message if errors else result.status
        ElementTree.SubElement(case, _ENDINGS[result.status][0], message=message).text = details
    elif details:
        ElementTree.SubElement(case, "system-err").text = details
    return case
