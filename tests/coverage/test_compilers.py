"""Real programs from each compiler and for each platform, against llvm-cov 22."""
import json
import os
import re
import shutil

import pytest

from coverage.programs import COVERAGE, TEMPLATES, built, measured, write_portable
from coverage.running import cov, link, llvm_cov, oracle, same, same_in_every_format, traced
from support.files import CORPUS, read, write
from support.tools import CONDA, profkit, run

CLANG_18 = CONDA / "clang-18/bin/clang"
MCDC = ["-fcoverage-mcdc", "-fcoverage-compilation-dir=."]


@pytest.mark.parametrize("compiler, flags", [
    ("clang-14", []), ("clang-16", ["-O2"]), (CLANG_18, MCDC), ("clang-19", MCDC),
    ("clang-22", MCDC), ("clang-22", ["-mllvm", "-enable-single-byte-coverage"]),
    ("clang-22", ["-mllvm", "-enable-name-compression=false", "-Wl,--gc-sections"]),
], ids=range(7))
def test_clang(compiler, flags):
    write("templates.cpp", TEMPLATES)
    programs = [built(write_portable(), *flags, compiler=compiler),
                built("templates.cpp", *flags, compiler=compiler, name="templates")]
    inputs = measured(*programs)
    assert "BRDA:" in same_in_every_format(*inputs) or "-enable-single-byte-coverage" in flags
    assert ("covered: (" in llvm_cov("show", "-show-mcdc", *inputs).out) == (flags == MCDC)
    unmerged = llvm_cov("export", "-instr-profile=runs", *inputs[1:])
    assert unmerged.data == llvm_cov("export", *inputs).data


def test_rustc():
    run("rustc", "-Cinstrument-coverage", "-Zcoverage-options=condition", CORPUS / "demo.rs",
        "-o", "demo", env={"RUSTC_BOOTSTRAP": "1"})
    inputs = measured("demo")
    assert "BRDA:" in same_in_every_format(*inputs)
    assert "demo::collatz" in cov("report", "-show-functions", *inputs).out


def test_the_order_of_mcdc_bits_is_that_of_the_binary_whatever_the_profiles_version():
    inputs = measured(built(write_portable(), *MCDC, compiler=CLANG_18))
    expected = same("show", "-show-mcdc", *inputs).out
    text = re.sub(r"(?m)^#.*\n", "", profkit("merge", "--text", "p").out)
    profkit("merge", "--llvm=22", write("text", text), "-o", "p")
    assert llvm_cov("show", "-show-mcdc", *inputs).out == expected


def test_one_profile_serves_clangs_that_hash_a_function_differently():
    loops = "for (int i = 0; i < 5; i++)\n    if (i == 3) x++;\n" * 9
    write("long.c", f"int main(void) {{\n    int x = 0;\n{loops}    return !x;\n}}\n")
    inputs = measured(*(built("long.c", compiler=f"clang-{n}", name=f"by{n}") for n in (19, 22)))
    for objects in inputs[1:2], inputs[2:], inputs[1:]:
        assert traced(cov, inputs[0], *objects)[os.path.abspath("long.c")].lines[1] == 2


def test_names_that_are_kept_out_of_the_loaded_program():
    built(write_portable(), "-mllvm", "-profile-correlate=binary", "-Wl,--build-id")
    run("./app", env={"LLVM_PROFILE_FILE": "counters"})
    profkit("merge", "--binary-file=app", "counters", "-o", "p")
    lcov = same("export", "-format=lcov", "app", "-instr-profile=p").out
    assert "FNDA:101,app.c:classify" in lcov


@pytest.fixture
def native():
    """The options for a profile, and the export that every other platform must give with it."""
    inputs = measured(built(write_portable(), *MCDC))
    write("stub.c", "int __llvm_profile_runtime;\n")
    return inputs[0], same("export", "-format=lcov", "-skip-functions", *inputs).out


def compiled(target, *flags):
    run("clang-22", f"--target={target}", *COVERAGE, *MCDC, *flags, "-c", "app.c", "-o",
        f"{target}.o")
    run("clang-22", f"--target={target}", "-c", "stub.c", "-o", f"{target}-stub.o")
    return [f"{target}.o", f"{target}-stub.o"]


def check(native, path, *flags):
    profile, expected = native
    same("export", path, profile, *flags)
    lcov = llvm_cov("export", "-format=lcov", "-skip-functions", path, profile, *flags).out
    assert lcov == expected


@pytest.mark.parametrize("target, linker", [
    ("i386-linux-gnu", "ld.lld-22 -shared -o out"),
    ("powerpc64-linux-gnu", "ld.lld-22 -shared -o out"),
    ("arm64-apple-macos13", "ld64.lld-22 -arch arm64 -platform_version macos 13.0 13.0 -o out"),
    ("x86_64-pc-windows-msvc",
     "lld-link-22 /entry:start /subsystem:console /nodefaultlib /out:out"),
    ("i686-pc-windows-msvc", "lld-link-22 /dll /noentry /nodefaultlib /out:out"),
    ("wasm32-unknown-unknown", "wasm-ld-22 --no-entry --export-all -o out"),
], ids=lambda value: value.split()[0])
def test_other_platforms(native, target, linker):
    objects = compiled(target, "-ffreestanding", *["-fPIC"] * ("linux" in target))
    run(*linker.split(), *objects)
    if "windows" in target:  # whose names start with the byte that the runtime puts there
        write("mark.c", '#pragma section(".lprfn$A", read)\n'
                        '__declspec(allocate(".lprfn$A")) const char mark = 0;\n')
        run("clang-22", f"--target={target}", "-c", "mark.c", "-o", "mark.o")
        run(*linker.split(), "/opt:noref", *objects, "mark.o")
    check(native, "out")
    if "wasm" in target:  # LLVM finds no names in an object
        assert llvm_cov("export", objects[0], native[0]).data == llvm_cov("export", "out",
                                                                          native[0]).data
    else:
        check(native, objects[0])


def test_a_coff_object_with_more_sections_than_the_usual_header_can_count(native):
    run("clang-22", "--target=x86_64-pc-windows-msvc", *COVERAGE, *MCDC, "-S", "app.c", "-o", "a.s")
    write("a.s", read("a.s") + b"".join(b'.section .x%d,"r"\n' % n for n in range(66000)))
    run("clang-22", "--target=x86_64-pc-windows-msvc", "-c", "a.s", "-o", "big.obj")
    assert read("big.obj").startswith(b"\0\0\xff\xff")
    check(native, "big.obj")


def test_universal_binaries_and_their_archives(native):
    slices = [compiled(f"{name}-apple-macos13")[0] for name in ("arm64", "x86_64")]
    for name in slices:
        run("llvm-ar-22", "--format=darwin", "rc", f"{name}.a", name)
    run("llvm-lipo-22", "-create", *slices, "-output", "fat")
    run("llvm-lipo-22", "-create", "-fat64", *(f"{name}.a" for name in slices), "-output", "fat.a")
    check(native, "fat", "-arch=arm64")
    check(native, "fat.a", "-arch=x86_64")
    same("report", native[0], "fat", "-object=app", "-arch=arm64", "-arch=x86_64")
    for flags in [], ["-arch=i386"]:
        err = llvm_cov("report", "fat", native[0], *flags, status=1).err
        assert "`-arch` specifier is invalid or missing for universal binary: it has " in err
    assert "No object file for requested" in llvm_cov("report", "app", native[0], "-arch=arm64",
                                                      status=1).err


@pytest.mark.parametrize("flags", ["--format=gnu", "--format=bsd", "--thin"])
def test_archives(native, flags):
    member, stub = compiled("x86_64-linux-gnu")
    os.mkdir("lib")
    shutil.move(member, member := "lib/a_member_with_a_long_name.o")
    run("llvm-ar-22", flags, "rc", "lib/app.a", member)
    check(native, "lib/app.a")
    # LLVM drops the whole archive if one member has no mappings.
    run("llvm-ar-22", flags, "rc", "lib/mixed.a", stub, "range.h", member)
    assert llvm_cov("export", "lib/mixed.a", native[0]).data == llvm_cov("export", "lib/app.a",
                                                                         native[0]).data


def test_the_container_that_llvm_writes(native):
    oracle("convert-for-testing", "app", "-o", "app.covmapping")
    check(native, "app.covmapping")


def test_binaries_are_found_by_the_profiles_build_ids():
    write("other.c", "int main(void) { return 0; }\n")
    profile, *objects = measured(built(write_portable(), "-Wl,--build-id=0xaabb0000"),
                                 built("other.c", "-Wl,--build-id=0xccdd0000", name="other"))
    expected = same("report", profile, *objects, "-check-binary-ids").out
    write("store/.build-id/cc/dd0000.debug", read("other"))
    assert same("report", profile, "app", "-debug-file-directory=store").out == expected
    assert "'p': Missing binary ID: aabb0000" in llvm_cov(
        "report", profile, "-debug-file-directory=store", "-check-binary-ids", status=1).err
    write("store/.build-id/aa/bb0000.debug", read("app"))
    assert same("report", profile, "-debug-file-directory=store").out == expected


@pytest.mark.parametrize("release", [14, 19])
def test_the_json_of_an_older_release_is_that_releases(release):
    """Clang 14 has no sides that are folded alone, which later releases count differently."""
    write("app.c", "int main(int n) {\n    return n > 3 && n < 9 ? 1 : 0;\n}\n")
    inputs = measured(built("app.c", *MCDC * (release > 14), compiler=f"clang-{release}"))
    expected = run(f"llvm-cov-{release}", "export", *inputs).out
    assert llvm_cov("export", f"--llvm={release}", *inputs).out == expected
    assert run(link(f"llvm-cov-{release}"), "export", *inputs).out == expected
    assert json.loads(cov("export", *inputs, env={"PROFKIT_LLVM": "21"}).out)["version"] == "3.0.1"


def test_an_older_clang_takes_no_branch_away_and_adds_no_function():
    write("a.cc", "template <int N> int f(int x) {\n  if (N == 2) return x;\n  return x + 1;\n}\n"
          "struct S {\n  int a;\n  S(int c)\n    : a(c ? 1 : 2)\n  {}\n};\n"
          "int main(int c, char **) { return f<1>(c) + f<2>(S(c).a) == 0; }\n")
    inputs = measured(*(built("a.cc", compiler=f"clang-{n}", name=f"by{n}") for n in (14, 22)))
    [alone], [both] = (traced(cov, inputs[0], *objects).values()
                       for objects in (inputs[2:], inputs[1:]))
    assert both == alone and both.totals["FNF"] == 3 and both.totals["BRH"] >= 2


def test_a_placeholder_does_not_move_its_function_forward():
    write("h.h", "inline int first() { return 1; }\ninline int second() { return 2; }\n")
    for name, call in ("a", "second"), ("b", "first"):
        source = f'#include "h.h"\nint main() {{ return !{call}(); }}\n'
        built(write(f"{name}.cc", source), name=name)
    profile, *objects = measured("a", "b")
    same_in_every_format(profile, *objects)
    same_in_every_format(profile, *reversed(objects))


def test_a_single_function_is_listed_with_the_branches_that_it_counts():
    inputs = measured(built(write_portable()))
    whole, single = (re.findall(r"Branch \((\d+):.*", cov("show", *inputs, "-show-branches=count",
                                                          *words).out)
                     for words in (["--sources", "app.c"], ["-name=classify"]))
    assert single == [line for line in whole if 5 <= int(line) <= 21] and "7" in single


def test_likely_mistakes_are_told():
    inputs = measured(built(write_portable()))
    os.mkdir("none")
    assert "none holds none" in cov("report", "app", "-instr-profile=none", status=1).err
    other = write("other", "f\n1\n1\n1\n")
    assert "none of the binaries' functions" in cov("report", "app", f"-instr-profile={other}").err
    assert "leave out all 2 source" in cov("export", *inputs, "-include-filename-regex=zzz").err
    assert cov("export", *inputs, "-format=json").data == cov("export", *inputs).data
    assert "json format should" in cov("show", *inputs, "-format=json", status=1).err
    assert cov("show", *inputs, "-o", "-").data == cov("show", *inputs).data
    assert cov("show", *inputs).err == ""
    write("app.c", "int main(void);\n")
    os.remove("range.h")
    result = cov("show", *inputs)
    err = result.err
    assert "int main(void);" not in result.out
    assert "app.c: it was edited after" in err and "range.h: No such" in err and "isn't" not in err


def test_a_source_may_be_named_by_its_path_in_the_build():
    inputs = [*measured(built(write_portable())), f"-path-equivalence={os.getcwd()},/moved"]
    assert list(traced(cov, *inputs, "--sources", "app.c")) == ["/moved/app.c"]
