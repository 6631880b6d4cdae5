"""Programs for macOS and Windows that need correlation.

They cannot run here. But a front end gives one source the same counters on every system, so their
raw files are made from a real run on Linux.
"""
import struct

from instr.lightweight import OPTIONS
from support.files import write
from support.tools import profkit, run

SOURCE = """
int classify(int a, int b, int c) { return (a && b) || c ? 1 : a || b ? 2 : 0; }
int never(int x) { return x - 1; }
int main(void) {
  int sum = 0;
  for (int i = 0; i < 9; i++)
    sum += classify(i & 1, i & 2, i & 4);
  return !sum;
}
"""
# What the runtime adds on Windows, with the linker's orders to it.
MARKERS = "".join(f'#pragma section("{section}", read, write)\n'
                  f'__declspec(allocate("{section}")) char marker{i} = 0;\n'
                  for i, section in enumerate([".lprfc$A", ".lprfc$Z", ".lprfb$A", ".lprfb$Z"]))
MARKERS += '#pragma comment(linker, "/MERGE:.lprfb=.data")\n'
RUNTIME = "int __llvm_profile_runtime;\n"
HEADER_NBYTES, NCOUNTERS_AT = 128, 40


def compile_for(target, kind, *flags):
    run("clang-22", f"--target={target}", "-fprofile-instr-generate", "-fcoverage-mapping",
        "-mllvm", f"-profile-correlate={kind}", *flags, "-c", write("app.c", SOURCE), "-o", "app.o")


def run_on_linux(kind, *flags):
    """Writes linux.profraw, and returns its profile as text."""
    compile_for("x86_64-linux-gnu", kind, "-g", *flags)
    run("clang-22", "-fprofile-instr-generate", "-Wl,--build-id=none", "app.o", "-o", "linux")
    run("./linux", env={"LLVM_PROFILE_FILE": "linux.profraw"})
    return profkit("merge", "--text", f"{OPTIONS[kind]}=linux", "linux.profraw").out


def link_for_macos(arch="arm64", kind="debug-info", *flags):
    target = f"{arch}-apple-macos13"
    compile_for(target, kind, "-g", *flags)
    run("clang-22", f"--target={target}", "-c", write("runtime.c", RUNTIME), "-o", "runtime.o")
    run("ld64.lld-22", "-arch", arch, "-platform_version", "macos", "13.0", "13.0", "app.o",
        "runtime.o", "-o", arch)
    run("dsymutil-22", arch)
    return f"{arch}.dSYM"


def link_for_windows(kind, *flags):
    target = "x86_64-pc-windows-msvc"
    compile_for(target, kind, "-gdwarf", *flags)
    run("clang-22", f"--target={target}", "-c", write("runtime.c", MARKERS + RUNTIME), "-o",
        "runtime.o")
    run("lld-link-22", "/entry:main", "/subsystem:console", "/nodefaultlib", "/opt:noref",
        "/debug:dwarf", "/out:app.exe", "app.o", "runtime.o")


def as_on_windows(data):
    """The runtime dumps from after the first marker, and rounds up to whole counters."""
    count = struct.unpack_from("<Q", data, NCOUNTERS_AT)[0]
    end = HEADER_NBYTES + 8 * count
    return (data[:NCOUNTERS_AT] + struct.pack("<Q", count + 1)
            + data[NCOUNTERS_AT + 8:HEADER_NBYTES] + bytes(7) + data[HEADER_NBYTES:end] + bytes(1)
            + data[end:])
