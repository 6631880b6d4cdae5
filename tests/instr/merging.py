"""Short ways to make a small profile and to look at a merge."""
import re

from instr.generators.indexed import parse
from instr.generators.model import Function, Profile
from support.files import CORPUS
from support.tools import profkit


def single(counts, flags=0, name="f", hash=1, **more):
    return Profile([Function(name, hash, counts, **more)], flags)


def corpus(name):
    """corpus("clang-19/fe") is that raw file."""
    return CORPUS / (name if name.endswith(("data", "text")) else name + ".profraw")


def merge(*words, **options):
    """The merged profile and the messages."""
    result = profkit("merge", *words, **options)
    return parse(result.data), result.err


def merged(*words, **options):
    """The profile from a merge that must have nothing to say."""
    profile, messages = merge(*words, **options)
    assert messages == ""
    return profile


def without_notes(text):
    """Less the comments in which profkit keeps what LLVM's text loses."""
    return re.sub(r"^# (MD5s without|Only function|MC/DC bits|Uniformity).*\n", "", text,
                  flags=re.MULTILINE)


def weighted(paths, weights):
    return [f"--weighted-input={weight},{path}" for path, weight in zip(paths, weights)]
