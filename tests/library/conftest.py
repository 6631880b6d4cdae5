import pytest

from gen.conftest import workshop  # noqa: F401
from library.driving import CONTEXTS, HEAP, NESTED
from support.files import CORPUS, read, write


@pytest.fixture(autouse=True)
def inputs(in_own_directory):
    write("nested", NESTED)
    write("contexts", CONTEXTS)
    write("heap", HEAP)
    write("empty", "")
    for name in "ir", "fe", "cs", "vtable":
        write(name, read(CORPUS / f"clang-22/{name}.profraw"))
    write("few", ":ir\nf\n1\n2\n10\n4\n\ng\n2\n1\n0\n\nh\n3\n1\n6\n\nold\n3\n1\n6\n")
    write("more", ":ir\nf\n1\n2\n90\n1\n\ng\n2\n1\n1\n\nh\n4\n1\n6\n\nnew\n3\n1\n6\n")
    write("cold", ":ir\nhot\n1\n1\n900000\n\nmain\n1\n12\n" + "0\n" * 12)
