"""The text of perf script, with what the tracer lacks: faults, repeats and moving binaries."""
import os
import re
import shutil
from random import Random

import pytest

from gen import walks
from gen.running import (KINDS, PLAIN_CONTEXTS, gen, gen_refusal, llvm_gen, same_as_llvm,
                         summary_in)
from support.files import RESAVINGS, read, write
from support.tools import peak_kib

BIASES = [0x5555_0000_0000, 0x5612_3450_0000, 0x5612_3460_0000]


def code_of(workshop, kind="dwarf"):
    return walks.Code(shutil.copy(workshop.usual(kind)[0], "app"))


def lines_of(samples, stacks, bias):
    return "".join(sample.moved(bias).text(stacks) for sample in samples)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("stacks", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_interrupts_repeated_records_and_external_frames(workshop, kind, stacks, seed):
    code, rng = code_of(workshop, kind), Random(seed)
    samples = [walks.disturb(code, rng, sample) if rng.random() < 0.5 else sample
               for sample in walks.walk(code, rng, 1200)]
    write("t", walks.script(code, samples, stacks, BIASES[0]))
    for words in ["--skip-symbolization"], PLAIN_CONTEXTS, []:
        same_as_llvm("app", "--perfscript=t", *words)


@pytest.mark.parametrize("stacks", [False, True])
def test_an_aggregated_script_equals_its_repeats(workshop, stacks):
    code, rng = code_of(workshop), Random(5)
    counted = [(rng.randrange(1, 12), sample.text(stacks)) for sample in walks.walk(code, rng, 200)]
    write("short", code.mapping() + "".join(f"{count}\n{text}" for count, text in counted))
    write("long", code.mapping() + "".join(text * count for count, text in counted))
    assert same_as_llvm("app", "--ps=short") == gen("app", "long").out


def test_counts_saturate(workshop):
    code = code_of(workshop)
    write("t", code.mapping() + "".join(f"{2**63}\n{sample.text(False)}"
                                        for sample in walks.walk(code, Random(1), 50)))
    result = gen("app", "t")
    assert f":{2**64 - 1}:" in result.out and "counter overflow" in result.err


def test_cut_lines_keep_their_whole_records(workshop):
    code, rng = code_of(workshop), Random(6)
    lines = [sample.moved(BIASES[0]).text(False) for sample in walks.walk(code, rng, 300)]
    for i in range(5, 300, 60):
        lines[i] = lines[i][:lines[i].rindex("/0x") + 3] + "\n"
    write("t", code.mapping(BIASES[0]) + "".join(lines))
    same_as_llvm("app", "--ps=t")
    assert re.findall(r"LBR record at line (\d+)", gen("app", "t").err) == [
        "7", "67", "127", "187", "247"]


def test_an_address_that_is_cut_short_makes_no_branch(workshop):
    code = code_of(workshop)
    sample = walks.walk(code, Random(6), 20)[-1].moved(BIASES[0])
    whole = code.mapping(BIASES[0]) + sample.text(False)
    shorter = walks.Sample(sample.frames, sample.branches[:-1]).text(False)
    expected = gen("app", write("t", code.mapping(BIASES[0]) + shorter), "--skip-symbolization").out
    for cut in range(whole.rindex(" 0x") + 2, whole.rindex("/0x") + 15):
        assert gen("app", write("t", whole[:cut]), "--skip-symbolization").out == expected


def test_a_script_that_ends_within_a_stack_is_refused(workshop):
    code = code_of(workshop)
    text = walks.script(code, walks.walk(code, Random(1), 9), stacks=True)
    text = text[:text.rindex("\n 0x") + 1]
    message = gen_refusal("app", write("t", text))
    assert "No LBR sample line" in message and f"(line {text.count(chr(10))})" in message


@pytest.mark.parametrize("stacks", [False, True])
def test_the_binary_may_be_mapped_again_elsewhere(workshop, stacks):
    code = code_of(workshop)
    samples = walks.walk(code, Random(7), 900)
    write("t", "".join(walks.script(code, samples[i::3], stacks, bias)
                       + code.mapping(walks.LIBRARY, path="/lib/libc.so.6")
                       for i, bias in enumerate(BIASES)))
    assert same_as_llvm("app", "--ps=t") == gen(
        "app", write("still", walks.script(code, samples, stacks))).out


@pytest.mark.parametrize("stacks", [False, True])
def test_processes_at_different_addresses_all_count(workshop, stacks):
    code = code_of(workshop)
    samples = walks.walk(code, Random(8), 900)
    write("t", "".join(code.mapping(bias, pid) for pid, bias in enumerate(BIASES, 1))
          + "".join(sample.moved(BIASES[i % 3]).text(stacks) for i, sample in enumerate(samples)))
    expected = gen("app", write("one", walks.script(code, samples, stacks))).out
    assert gen("app", "t").out == expected != llvm_gen("app", "--ps=t").out
    second = gen("app", write("one", walks.script(code, samples[1::3], stacks))).out
    assert same_as_llvm("app", "--ps=t", "--pid=2", warnings=False) == second
    assert "but not 9; check --pid" in gen_refusal("app", "t", "--pid=9")


def test_a_fixed_binary_needs_no_mapping(workshop):
    code = code_of(workshop)
    same_as_llvm("app", "--ps", write("t", lines_of(walks.walk(code, Random(1), 99), False, 0)))


def test_several_recordings_add_up(workshop):
    code = code_of(workshop)
    samples = walks.walk(code, Random(9), 600)
    parts = [write(f"t{i}", walks.script(code, samples[i::3], True, bias))
             for i, bias in enumerate(BIASES)]
    expected = gen("app", write("all", walks.script(code, samples, True))).out
    assert gen("app", *parts).out == expected
    assert gen("app", "--ps=t0", "--perfscript=t1", "-", stdin=read("t2")).out == expected
    flat = write("flat", walks.script(code, samples))
    assert "give --ignore-stack-samples" in gen_refusal("app", "t0", flat)
    assert gen("app", "t0", flat, "--ignore-stack-samples").out


def test_the_binary_is_matched_through_links(workshop):
    code = code_of(workshop)
    body = lines_of(walks.walk(code, Random(1), 99), False, BIASES[0])
    expected = gen("app", write("t", code.mapping(BIASES[0]) + body)).out
    os.symlink("app", "link")
    assert gen("link", "t").out == expected
    for path in os.path.abspath("link"), "/a place/app (deleted)":
        assert gen("app", write("t", code.mapping(BIASES[0], path=path) + body)).out == expected


@pytest.mark.parametrize("way", RESAVINGS)
@pytest.mark.parametrize("stacks", [False, True])
def test_text_as_people_save_it(workshop, way, stacks):
    code = code_of(workshop)
    text = code.mapping(BIASES[0]) + "".join(
        f"2\n{sample.moved(BIASES[0]).text(stacks)}" for sample in walks.walk(code, Random(1), 900))
    expected = gen("app", write("clean", text)).out
    assert gen("app", write("saved", RESAVINGS[way](text))).out == expected
    runs = gen("app", "clean", "--skip-symbolization").out
    assert (gen("app", "--up", write("saved", RESAVINGS[way](runs))).out
            == gen("app", "--up", write("runs", runs)).out)


def test_the_summary_gives_each_reason(workshop):
    code = code_of(workshop)
    good = next(sample for sample in walks.walk(code, Random(1), 99)
                if sample.frames[0] in code.flows)
    outside = walks.Sample([walks.LIBRARY], [(walks.LIBRARY + 9, walks.LIBRARY)])
    write("t", code.mapping() + good.text(False) * 5 + outside.text(False) * 3 + " what?\n")
    err = gen("app", "t").err
    assert summary_in(err) == (9, 5, 4)
    assert err.endswith("  3 outside the binary\n  1 on lines that could not be read\n")


@pytest.mark.threaded
@pytest.mark.parametrize("name", ["dwarf", "probe", "cs-dwarf", "cs-probe"])
@pytest.mark.parametrize("form", ["script", "data"])
def test_threads_change_nothing(workshop, name, form):
    binary, script = workshop.usual(name)
    results = [gen(binary, script.replace(".script", f".{form}"), f"-j{n}") for n in (1, 2, 7)]
    assert results[0] == results[1] == results[2] and results[0].out == gen(binary, script).out


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", ["dwarf", "cs-probe"])
def test_memory_does_not_follow_the_length(workshop, name):
    binary, script = workshop.usual(name)
    write("long", read(script) * 20)
    short, long = (peak_kib("gen", f"--binary={binary}", path, "-j2", "-o", "out")
                   for path in (script, "long"))
    assert long - short < os.path.getsize("long") / 1024 / 10
