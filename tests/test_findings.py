import warnings

import pytest

from rollbook.core import findings
from tests.manual import findings_page


def test_one_warning_for_each_kind_and_the_weightiest_first():
    found = [findings.finding("copy", "a is a copy", ["a"])]
    found += [findings.finding("unreadable", f"{run} is torn", [run]) for run in "bcdc"]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        findings.warn(found)
    assert [str(one.message) for one in caught] == ["b is torn (and 2 more of this kind)", "a is a copy"]
    assert caught[0].message.finding.runs == ("b", "c", "d")
    assert [one.message for one in caught[0].message.findings] == ["b is torn", "c is torn", "d is torn"]
    assert caught[0].filename == __file__


def test_the_manual_lists_every_kind():
    assert findings_page.PAGE.read_text() == findings_page.page_text(), "run make docs-outputs"


def test_a_code_must_be_in_the_table():
    with pytest.raises(LookupError, match="no-such-code"):
        findings.finding("no-such-code", "")
