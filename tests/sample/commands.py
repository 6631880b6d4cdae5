"""Short forms of the commands that the sample tests repeat."""
from support.files import write
from support.tools import llvm, profkit

KEEP_VTABLES = "--extbinary-write-vtable-type-prof"
NEST, FLAT = "--convert-sample-profile-layout=nest", "--convert-sample-profile-layout=flat"


def as_text(*words, **options):
    return profkit("merge", "--text", *words, **options).out


def llvm_text(*words):
    return llvm("merge", "--sample", "--text", *words).out


def llvm_file(name, *words):
    llvm("merge", "--sample", "-o", name, *words)
    return name


def converted(text, *flags):
    return as_text(write("input", text), *flags)
