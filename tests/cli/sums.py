"""Reading the sum of the inputs that conftest.py makes."""
from instr.generators.indexed import parse
from support.tools import profkit


def sum_in(data):
    return parse(data).counts()["f", 1][0]


def sum_of(*words, **options):
    result = profkit("merge", *words, **options)
    assert result.err == ""
    return sum_in(result.data)
