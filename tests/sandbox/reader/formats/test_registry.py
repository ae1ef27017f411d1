from sandbox.reader.formats.model import Fit
from sandbox.reader.formats.registry import PREFERENCE, candidates, formats
from tests.sandbox.reader.formats.samples import each


def names(text):
    return [candidate.name for candidate in candidates(text)]


def test_a_format_has_its_places_in_order_of_falling_fit():
    assert {name for name, _ in PREFERENCE} == formats().keys()
    for name in formats():
        fits = [fit for other, fit in PREFERENCE if other == name]
        assert fits == sorted(set(fits) - {Fit.NONE}, reverse=True), name


def test_each_format_that_fits_is_offered_once_in_order():
    assert names(each(9, "src/{name}.c:{n}:1: error: no such type\n"))[:2] == [
        "diagnostics",
        "grep",
    ]
