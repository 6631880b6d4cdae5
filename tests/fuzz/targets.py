"""The fuzz targets: for each parser, the commands that reach it and inputs to start from."""
import gzip
import os
import shutil
from dataclasses import dataclass
from random import Random
from typing import Callable

from coverage import invent as programs
from coverage import mappings
from coverage.programs import COVERAGE, write_portable
from gen import recordings as perf
from gen import walks
from gen.recordings import Event, as_file, as_pipe
from gen.running import C_SOURCES, KINDS, build, gen
from instr import foreign
from instr.generators import invent
from instr.generators.raw import raw
from instr.lightweight import demo
from memprof import invent as heaps
from memprof.programs import app
from sample.invent import Shape, profile
from support.files import CORPUS, read, write
from support.tools import profkit, run

SMALL = ["-nostdlib", "-fuse-ld=lld", "-Wl,-e,main,--unresolved-symbols=ignore-all", "-static"]
GEN = "gen -j1 --format=text -o /dev/null"


@dataclass
class Target:
    lines: str
    seeds: Callable
    file: str = "in"
    banned: str = ""  # bytes that would lead out of the target's own directory


def prepare():
    """Makes, in the current directory, the files that the command lines name."""
    for kind in KINDS:
        code = walks.Code(build(kind, kind, *SMALL))
        write(f"{kind}.script", walks.script(code, walks.walk(code, Random(1), 40), stacks=True))
        write(f"{kind}.prof", gen(kind, f"{kind}.script", "--ignore-stack-samples").data)
    write("runs", "1\n0-ffff:1\n0\n")
    write("good", next(raw_seeds()))
    write("samples", profile(Random(0), Shape()))
    build("split", "dwarf", *SMALL, "-gsplit-dwarf")
    os.makedirs("spool/.profkit-collect-1", exist_ok=True)
    write("spool/.profkit-collect-1/keep", "")


def raw_seeds():
    for seed, version in enumerate([10, 4, 5, 7, 8, 9, 11]):
        rng = Random(seed)
        yield raw(invent.execute(rng, invent.program(rng, 3, version=version)), version,
                  [64, 32][seed % 2], "<<>"[seed % 3], compress=seed % 2)
    yield from (read(path) for path in sorted(CORPUS.glob("clang-2[23]/*.profraw")))
    yield from (read(path) for path in sorted(CORPUS.glob("windows/*.profraw")))


def converted(seeds, *lines):
    for seed in seeds:
        for line in lines:
            yield profkit("merge", "-", *line.split(), stdin=seed, status=None).data


def sample_texts():
    yield from (profile(Random(seed), Shape()).encode()[:1500] for seed in range(4))
    for kind in KINDS:
        for words in [], ["--csspgo-preinliner=0", "--gen-cs-nested-profile=0"]:
            text = gen(kind, f"{kind}.script", *words).data
            yield text[:text.rfind(b"\n", 0, 2000) + 1]


def scripts():
    code = walks.Code("probe")
    samples = walks.walk(code, Random(2), 4)
    yield from (walks.script(code, samples, stacks, 1 << 46).encode() for stacks in (False, True))
    yield (code.mapping() + "".join(f"2\n {at:x}\n" for at in code.entries.values())).encode()


def perf_data():
    code = walks.Code("probe")
    note = perf.build_id("/opt/probe", perf.build_id_of("probe"))
    for fields in perf.IP | perf.TID, perf.USUAL | perf.ID, 0xfff | perf.IDENTIFIER:
        events = [Event(fields), Event(fields, 2)]
        records = [events[0].mapping(code, 0, path="/opt/probe"), events[0].fork(101, 100, 1),
                   *map(events[1].sample, walks.walk(code, Random(2), 3)), perf.ROUND]
        yield as_file(events, records, note)
        yield as_pipe(events, [note, *records])
        yield as_file(events, perf.compressed(records, fields & perf.ID))
    event = Event(perf.USUAL | perf.CALLCHAIN, flags=perf.DEFERS_STACKS)
    sample = walks.walk(code, Random(2), 1)[0]
    names = perf.record(80, perf.words(12, 1, 8 << 32 | 1) + perf.string("cycles") + perf.words(1))
    records = [names, perf.id_index([(event, 0)]), event.mapping(code, 0, path="/opt/probe"),
               event.sample(sample, cookie=7), event.deferred_stack(7, sample.frames)]
    yield as_pipe([event], [*records, note])
    yield gzip.compress(as_file([event], records, note))
    timer = Event(perf.IP | perf.TID | perf.REGISTERS | perf.STACK, registers=perf.X86_REGISTERS)
    calls = [(target, after) for flow, target, after in code.flows.values()
             if flow == "call" and target in code.flows]
    yield as_pipe([timer], [timer.mapping(code, 0, path="/opt/probe"), *(
        timer.sample(walks.Sample([target], []), user_state=timer.user_state(target, after, 1))
        for target, after in calls[:8])])


def stages(flag):
    for kind in KINDS:
        for words in [], ["--ignore-stack-samples"]:
            yield gen(kind, f"{kind}.script", flag, *words).data


def binaries():
    for kind, line in [("dwarf", "-gdwarf-4"), ("dwarf", "-gdwarf-5"), ("probe", "-g"),
                       ("dwarf", "-gz"), ("dwarf", "--target=aarch64-linux-gnu"),
                       ("dwarf", "-mllvm=-minimize-addr-in-v5=Form"),
                       ("dwarf", "-mllvm=-minimize-addr-in-v5=Expressions")]:
        yield read(build("seed", kind, *SMALL, line))
    run("objcopy", "--compress-debug-sections=zlib-gnu", "dwarf", "seed")
    yield read("seed")
    for name, flags in ("gnu.sup", []), ("standard.sup", ["--dwarf-5"]):
        shutil.copy(build("seed", "dwarf", *SMALL, "-gdwarf-4"), "twin")
        run("dwz", *flags, "-m", name, "seed", "twin")
        yield read("seed")


def carried_inputs():
    edited = [write(f"new/{path.name}",
                    path.read_text().replace("{\n", "{\n\n").replace("+ 1", "+ 2"))
              for path in C_SOURCES]
    build("edited", "dwarf", *SMALL, sources=edited)
    yield read(write("edits", b"".join(run("diff", "-u", old, new, status=1).data
                                       for old, new in zip(C_SOURCES, edited))))
    yield from sample_texts()


def packages():
    run("llvm-dwp-22", "-e", "split", "-o", "seed")
    yield read("seed")


def yaml_heaps():
    site = {"Frames": [heaps.frame("g", inlined=True), heaps.frame("f")], "CalleeGuids": ["0x12"]}
    allocations = [heaps.allocation("f", "main"), heaps.allocation("g", "main", TotalSize=9)]
    yield heaps.as_yaml([{"GUID": "f", "AllocSites": allocations, "CallSites": [site]}]).encode()
    sampled = {"Symbol": "v", "AccessCount": 3, "Locations": [{"FileName": "a.c", "Line": 3}]}
    yield heaps.as_yaml(SampledRecords=[sampled], KnownColdSymbols=["z"],
                        KnownColdStrHashes=[7]).encode()


def raw_heaps():
    shutil.copy(app().path, "app")
    yield read(app().short)
    yield read(app().short) * 2


def old_raw_heaps():
    """These have no build ids, so their code is found another way."""
    shutil.copy(app(release=16).path, "app")
    yield read(app(release=16).short)
    yield read(app(release=14).short)


def lightweight_binaries(kind):
    """With all that holds no records taken out, or there would be little chance to hit those."""
    shutil.copy(demo(kind).runs[0], "counters")
    run("llvm-objcopy-22", "--strip-symbol=*", "-w", "-R", ".eh_frame*", "--update-section",
        ".text=" + write("nothing", ""), demo(kind).path, "seed")
    yield read("seed")


def foreign_lightweight_binaries():
    foreign.run_on_linux("binary", "-fcoverage-mcdc")
    write("windows.profraw", foreign.as_on_windows(read("linux.profraw")))
    foreign.run_on_linux("debug-info")
    yield read(foreign.link_for_macos() + "/Contents/Resources/DWARF/arm64")
    for kind, flags in ("binary", ["-fcoverage-mcdc"]), ("debug-info", []):
        foreign.link_for_windows(kind, *flags)
        yield read("app.exe")


def mapped_programs():
    """Nothing is compressed, and all have the same functions, whose counts are in "counts"."""
    programs.write_sources(Random(0))
    for version in 7, 1, 3, 5:
        functions = programs.program(Random(1), version, 2)
        for function in functions:
            function.paths = [os.path.relpath(path) for path in function.paths]
        if version == 7:
            mappings.write_profile("counts", functions)
        sections = mappings.sections([functions], version, packs=False)
        yield mappings.as_container(*sections, is_sized=version > 3)


def foreign_binaries():
    flags = [*COVERAGE, "-fcoverage-compilation-dir=.", "-c", write_portable()]
    targets = ["x86_64-apple-macos13", "i386-apple-macos10", "x86_64-pc-windows-msvc", "wasm32"]
    for target in targets:
        run("clang-22", f"--target={target}", *flags, "-o", f"{target}.o")
        yield read(f"{target}.o")
    for line in ["llvm-lipo-22 -create {0}.o {1}.o -output seed",
                 "llvm-ar-22 rc --format=bsd seed {0}.o", "llvm-ar-22 rc --format=gnu seed {2}.o",
                 "lld-link-22 /dll /noentry /nodefaultlib /force /build-id /out:seed {2}.o",
                 "wasm-ld-22 --no-entry --export-all --allow-undefined -o seed {3}.o"]:
        run(*line.format(*targets).split())
        yield read("seed")
        os.remove("seed")


def allowlists():
    write("mapped", next(mapped_programs()))
    yield b"# note\n[llvm*]\nallowlist_fun:f{0,1}*\nsrc:x=y\n"


def patches():
    write("mapped", next(mapped_programs()))
    write("base", next(tracefiles()))
    header = 'diff --git a/x "b/\\303y"\nrename from x\nrename to src/a.c\n--- a/x\n+++ b/src/a.c\n'
    yield f"{header}@@ -1,3 +1,2 @@\n a\n-b\n c\n\\ No newline\n@@ -9,0 +99 @@\n+\n".encode()
    yield b'--- "old/top.c"\t2020\r\n+++ new/top.c\t2021\r\n@@ -2 +1,0 @@\r\n-a\r\n'


def tracefiles():
    write("mapped", next(mapped_programs()))
    yield profkit("cov", "export", "-format=lcov", "mapped", "counts").data


def marked_sources():
    mappings.write_binary("marked", [mappings.simple("f", 1, path="in")])
    yield b"LCOV_EXCL_START\nLCOV_EXCL_BR_START LCOV_EXCL_STOP\nLCOV_EXCL_LINE\nLCOV_EXCL_BR_STOP"


def runs_of_a_program():
    run("clang-22", *COVERAGE, "-fcoverage-mcdc", write_portable(), "-o", "covered")
    run("./covered", env={"LLVM_PROFILE_FILE": "first"})
    yield read("first")


def journals():
    here = os.getcwd()
    yield f"profkit collect journal 1\0{here}/good\0{here}/.profkit-staged-0\0none\0a\0\0".encode()


VIEWS = "tree -j1 in;report -j1 in --base in -o out;show --json in"
INSTR = ("merge -j1 --instr in in -o out;show --all-functions --counts --ic-targets --memop-sizes "
         "--temporal-profile-traces --binary-ids in")
SAMPLE = ("merge -j1 --sample in in --convert-sample-profile-layout=nest -o out;"
          "show --sample --all-functions in;merge -j1 --sample --text in -o out")
HEAP = "merge -j1 in in --memprof-version=4 -o out;show --memory in"
COV = "in -j1 -instr-profile=counts"
LISTING = "-show-branches=count -show-mcdc -show-expansions -show-regions -use-color"
TARGETS = {
    "raw": Target(INSTR, raw_seeds),
    "salvage": Target("merge -j1 --salvage in good -o out;check -j1 --json in good", raw_seeds),
    "indexed": Target(INSTR, lambda: converted(raw_seeds(), "", "--llvm=23")),
    "instr-text": Target(INSTR, lambda: converted(raw_seeds(), "--text")),
    "heap-yaml": Target(HEAP, yaml_heaps),
    "heap-indexed": Target(HEAP, lambda: converted(
        yaml_heaps(), *(f"--memprof-version={version}" for version in range(5)))),
    "heap-raw": Target("merge -j1 --profiled-binary=app in -o out", raw_heaps),
    "heap-raw-old": Target("merge -j1 --profiled-binary=app in -o out", old_raw_heaps),
    "debug-info": Target("merge -j1 --debug-info=in counters -o out;show --debug-info=in "
                         "--show-format=yaml",
                         lambda: lightweight_binaries("debug-info")),
    "binary-file": Target("merge -j1 --binary-file=in counters -o out",
                          lambda: lightweight_binaries("binary")),
    "foreign-lightweight": Target("merge -j1 --binary-file=in windows.profraw -o out;"
                                  "merge -j1 --debug-info=in linux.profraw -o out",
                                  foreign_lightweight_binaries),
    "sample-text": Target(SAMPLE, sample_texts),
    "sample-binary": Target(SAMPLE, lambda: converted(
        sample_texts(), "--binary", "--extbinary", "--use-md5 --split-layout",
        "--compress-all-sections", "--sample-profile-format-version=104")),
    "sample-gcc": Target(SAMPLE, lambda: converted(
        sample_texts(), *(f"--gcc --gcov-version={version}" for version in (1, 2, 3)))),
    "perf-script": Target(f"{GEN} --binary=probe in", scripts),
    "perf-data": Target(f"{GEN} --binary=probe in;check -j1 in", perf_data),
    "partial": Target(f"{GEN} --binary=probe in;{GEN} --binary=dwarf in",
                      lambda: stages("--partial")),
    "unsymbolized": Target(f"{GEN} --binary=probe --up=in;{GEN} --binary=dwarf --up=in",
                           lambda: stages("--skip-symbolization")),
    "binary": Target(f"{GEN} --binary=in --up=runs --fill-zero-for-all-funcs;"
                     f"{GEN} --binary=in probe.script", binaries),
    "fit": Target("check -j1 --binary=in dwarf.prof;check -j1 --binary=in probe.prof;"
                  "carry -j1 --from=dwarf --to=in dwarf.prof -o out;"
                  "carry -j1 --from=probe --to=in probe.prof -o out", binaries),
    "fit-counters": Target("check -j1 --binary=in good", lambda: lightweight_binaries("binary")),
    "carry": Target("carry -j1 --from=dwarf --to=edited --patch=in dwarf.prof -o out;"
                    "carry -j1 --from=dwarf --to=edited --patch=edits in -o out;"
                    "check -j1 --binary=edited in;check -j1 --binary=probe in", carried_inputs),
    "dwp": Target(f"{GEN} --binary=split --dwp=in --up=runs --fill-zero-for-all-funcs", packages),
    "views": Target(f"{VIEWS};top -j1 --width=60 in;export -j1 in -o out;tree -j1 --callers=. in",
                    lambda: [*sample_texts(), *yaml_heaps(), *converted(raw_seeds(), "--text")]),
    "lists": Target("merge -j1 -f in -o out;merge -j1 good -r in -o out;"
                    "merge -j1 samples -r in --prof-sym-list=in -o out",
                    lambda: [b"good\n2,good\n# note\n", b"main other\nf g\n"], banned="/.-"),
    "response-file": Target("merge --dump-input-file-list -- @in", lambda: [b"good 'g'o\\od"],
                            banned="/."),
    "compressed": Target("show in", lambda: [gzip.compress(read("good")),
                                             run("zstd", "-c", "good").data]),
    "mapping": Target(f"cov export {COV};cov export {COV} -totals=llvm -format=lcov -summary-only;"
                      f"cov report {COV} -show-functions;cov show {COV} {LISTING} -totals=llvm "
                      f"-include-filename-regex=^(src|top);cov show {COV} {LISTING} -format=html "
                      "-include-filename-regex=^(src|top)", mapped_programs),
    "containers": Target("cov export in -j1 -empty-profile;cov report in -j1 -empty-profile "
                         "-arch=x86_64", foreign_binaries),
    "allowlist": Target("cov show mapped -j1 -empty-profile -name-allowlist=in", allowlists),
    "patch": Target("cov report -j1 mapped counts --patch=in --base=base", patches),
    "tracefile": Target("cov report -j1 mapped counts --base=in", tracefiles),
    "markers": Target("cov show -j1 marked -empty-profile", marked_sources),
    "runs": Target("cov export -j1 covered in --without=first -format=cobertura;"
                   "cov tests -j1 covered first in --line=app.c:12", runs_of_a_program),
    "journal": Target("collect spool -o spool/out", journals, "spool/.profkit-collect-1/journal"),
}
