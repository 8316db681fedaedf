"""Results as JUnit XML: a test case for each recipe and deployer."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from steadyci.gate.results import Result

_TAGS = {"failed": "failure", "unmapped": "failure", "unavailable": "error"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def render(results: Sequence[Result], skipped: Sequence[Result]) -> bytes:
    cases = [(result, _TAGS.get(result.verdict)) for result in results] + [
        (result, "skipped") for result in skipped
    ]
    tags = [tag for _, tag in cases]
    totals = {
        "name": "kwok-test",
        "tests": str(len(cases)),
        "failures": str(tags.count("failure")),
        "errors": str(tags.count("error")),
        "skipped": str(tags.count("skipped")),
        "time": f"{sum(result.seconds for result in results):.3f}",
    }
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals)
    for result, tag in cases:
        recipe, deployer, reason = (_NOT_XML.sub("?", text) for text in (*result.pair, result.reason))
        case = ElementTree.SubElement(
            suite, "testcase", name=recipe, classname=deployer, time=f"{result.seconds:.3f}"
        )
        if tag:
            ElementTree.SubElement(case, tag, message=reason, type=result.verdict).text = reason
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))
