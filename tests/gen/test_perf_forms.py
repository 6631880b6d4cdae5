"""The forms of perf.data that this machine's perf cannot write, from the independent writer."""
import gzip
import json
import os
from dataclasses import replace
from random import Random

import pytest

from gen import recordings as perf
from gen import walks
from gen.recordings import Event, as_file, as_pipe
from gen.running import build, gen, gen_refusal, profile_of, summary_in
from support.files import read, write
from support.tools import profkit, refusal

BIAS, OTHER_BIAS = 0x5555_0000_0000, 0x5612_3450_0000
TIMED = perf.USUAL & ~perf.BRANCHES | perf.ID
STRANGER = b"\x12" * 20


@pytest.fixture
def samples(code):
    return walks.walk(code, Random(3), 300)


def estimate_of(code, samples):
    lines = "".join(f" {sample.frames[0]:16x}\n" for sample in samples)
    return gen("app", write("text", code.mapping() + lines)).out


def taken(event, samples, bias=BIAS, pid=100):
    return [event.sample(replace(sample, pid=pid).moved(bias)) for sample in samples]


def with_late_ids(form, records, ids):
    notes = [perf.build_id(path, digits) for path, digits in ids]
    if form == "injected":
        return as_pipe([Event()], [*records, *notes])
    data = as_file([Event()], records, b"".join(notes))
    return gzip.compress(data, 1) if form == "compressed" else data


@pytest.mark.threaded
@pytest.mark.parametrize("form", ["plain", "compressed", "injected"])
def test_build_ids_count_however_late_they_come(code, samples, form):
    event, own = Event(), perf.build_id_of("app")
    lost = perf.record(2, perf.words(1, 42) + event.stamp(100, 5))
    records = [event.mapping(code, BIAS), *taken(event, samples[:100]), lost,
               event.mapping(code, OTHER_BIAS, 200, path="/opt/renamed"),
               *taken(event, samples[100:], OTHER_BIAS, 200)]
    write("stale", with_late_ids(form, records, [("/opt/app", STRANGER)]))
    assert "another build" in gen_refusal("app", "stale")
    assert "another build" in gen_refusal("app", "-", stdin=read("stale"))

    write("right", with_late_ids(form, records, [("/opt/app", own)]))
    assert gen("app", "-", stdin=read("right")).out == profile_of(code, samples[:100])

    write("mixed", with_late_ids(form, records, [("/opt/app", STRANGER), ("/opt/renamed", own)]))
    result = gen("app", "right", "mixed", "-j2")
    assert result.out == profile_of(code, samples) and result.err.count("perf lost") == 2
    assert "give every recording as a file" in gen_refusal("app", "-", stdin=read("mixed"))


def test_a_stream_that_ends_within_its_build_ids_is_refused(code, samples):
    records = [Event().mapping(code, BIAS), *taken(Event(), samples)]
    data = as_file([Event()], records, perf.build_id("/opt/app", STRANGER))
    assert "truncated before the end of the build ids" in gen_refusal("app", "-", stdin=data[:-9])


def test_a_binary_that_was_rebuilt_during_the_recording(code, samples):
    event, own = Event(), perf.build_id_of("app")

    def recording(first, second):
        return write("data", with_late_ids("plain", [
            event.mapping(code, BIAS, digits=first), *taken(event, samples[:100]),
            event.mapping(code, BIAS, 200, digits=second), *taken(event, samples, pid=200),
        ], [("/opt/app", own), ("/opt/app", STRANGER)]))

    assert "two builds of /opt/app ran" in gen_refusal("app", recording(b"", b""))
    assert gen("app", recording(own, STRANGER)).out == profile_of(code, samples[:100])


def test_without_build_ids_addresses_give_another_build_away(code):
    within = [at + 1 for at, (_, _, following) in code.flows.items() if following > at + 1]
    lines = "".join(f" {at:16x}\n" for at in [*within[:40], *list(code.flows)[:60]])
    assert "cannot be the build that ran" in gen_refusal("app", write("t", code.mapping() + lines))


@pytest.mark.unsanitized
@pytest.mark.parametrize("has_rounds", [False, True])
def test_a_mapping_may_follow_a_long_first_round(code, samples, has_rounds):
    event = Event()
    records = [*taken(event, samples) * 100, event.mapping(code, BIAS, time=5)]
    data = as_file([event], records + [perf.ROUND] * has_rounds)
    assert len(data) > 10 << 20
    expected = gen("app", "--weighted-input=100," + write("t", walks.script(code, samples))).out
    assert gen("app", write("data", data)).out == gen("app", "-", stdin=data).out == expected


def test_the_kernel_is_mapped_without_protection_under_buildid_mmap(code, samples):
    mapping = Event().mapping(code, BIAS, 2**32 - 1, path="[kernel.kallsyms]_text",
                              digits=perf.build_id_of("app"), protection=0)
    write("data", as_file([Event()], [mapping, *taken(Event(), samples)]))
    text = code.mapping(BIAS, -1, "[kernel.kallsyms]_text").replace("r-xp", "---p")
    write("t", text + "".join(sample.moved(BIAS).text(False) for sample in samples))
    for path in "data", "t":
        assert gen("app", "--kernel", path).out == profile_of(code, samples)


def test_the_compressor_need_not_be_flushed(code, samples):
    records = [Event().mapping(code, BIAS), *taken(Event(), samples)]
    data = as_file([Event()], perf.compressed([*records, records[-1][:50]], False))
    result = gen("app", write("data", data))
    assert result.out == profile_of(code, samples) and "finish" not in result.err


@pytest.mark.threaded
@pytest.mark.parametrize("is_compressed", [False, True])
def test_a_directory_has_a_part_for_each_thread(code, samples, is_compressed):
    event = Event()
    parts = [taken(event, samples[:200]), [],
             [event.mapping(code, BIAS, time=5), *taken(event, samples[200:])]]
    os.mkdir("threads")
    write("threads/data", as_file([event], [perf.record(82)], is_directory=True))
    assert "give the whole directory" in gen_refusal("app", "threads")
    for i, records in enumerate(parts):
        write(f"threads/data.{i}",
              b"".join(perf.compressed(records, False) if is_compressed and records else records))
    for path in "threads", "threads/", "threads/data":
        assert gen("app", path, "-j2").out == profile_of(code, samples)
    for name in "data", "data.2":
        assert "would replace" in refusal("gen", "--binary=app", "threads", "-o", f"threads/{name}")
    [listed] = json.loads(profkit("check", "--json", "threads").out)["files"]
    assert (listed["format"], listed["samples"]) == ("directory", "300")
    write("threads/data.0", read("threads/data.0")[:-3])
    assert "threads/data.0: Invalid perf data: the file is trunc" in gen_refusal("app", "threads")


@pytest.mark.parametrize("form", [as_file, as_pipe])
def test_events_that_perf_inject_decodes_from_a_trace(code, samples, form):
    trace, dummy = Event(TIMED, 1, kind=8), Event(TIMED, 2, 9, kind=1)
    made = Event(perf.USUAL | perf.ID, 3, 1, perf.BRANCH_INDEX)
    write("data", form([trace, dummy, made], [dummy.mapping(code, BIAS), *taken(made, samples)]))
    assert gen("app", "data").out == profile_of(code, samples)
    undecoded = perf.record(71, perf.words(8, 0, 0, 0, 0)) + bytes(8)
    write("data", form([trace, dummy], [dummy.mapping(code, BIAS), undecoded]))
    assert "perf inject --itrace" in gen_refusal("app", "data")


@pytest.mark.parametrize("idle", [Event(TIMED, 1), Event(perf.USUAL | perf.ID, 1)],
                         ids=["cycles", "branch records"])
def test_an_event_without_samples_is_not_chosen(code, samples, idle):
    timer = Event(TIMED, 2, kind=1)
    data = as_pipe([idle, timer], [timer.mapping(code, BIAS), *taken(timer, samples)])
    assert gen("app", "-", stdin=data).out == estimate_of(code, samples)


def test_an_event_of_the_kernel_alone_is_not_chosen_for_a_program(code, samples):
    kernel, user = Event(TIMED, 1, flags=perf.EXCLUDES_USER), Event(TIMED, 2, 1)
    write("data", as_file([kernel, user], [
        user.mapping(code, BIAS), kernel.sample(walks.Sample([walks.KERNEL], [])),
        *taken(user, samples)]))
    assert gen("app", "data").out == estimate_of(code, samples)


@pytest.mark.parametrize("big, little, cpus, both_count", [
    ((0, 4 << 32), (0, 10 << 32), None, True), ((8, 0x11), (9, 0x11), None, True),
    ((4, 0x3c), (10, 0x3c), [0, 1], True), ((4, 0x20c4), (10, 0xc0c4), [0, 1], True),
    ((0, 4 << 32), (10, 0x3c), [0, 70], True), ((4, 0x3c), (4, 0xc0), [0, 0], False),
    ((8, 0x11), (9, 0x11), [0, 0], False), ((4, 0x3c), (10, 0xc0), None, False),
])
def test_both_kinds_of_core_count(code, samples, big, little, cpus, both_count):
    events = [Event(TIMED, i, config, kind=kind)
              for i, (kind, config) in enumerate([big, little], 1)]
    write("data", as_file(events, [
        *([perf.id_index(zip(events, cpus))] if cpus else []), events[0].mapping(code, BIAS),
        *taken(events[0], samples[:100]), *taken(events[1], samples[100:])]))
    assert gen("app", "data").out == estimate_of(code, samples if both_count else samples[:100])


@pytest.mark.parametrize("seed", range(3))
def test_deferred_call_stacks_are_joined_in_any_order(code, samples, seed):
    event = Event(perf.USUAL | perf.CALLCHAIN, flags=perf.DEFERS_STACKS)
    cookies = {}
    for sample in samples:
        cookies.setdefault(tuple(sample.moved(BIAS).frames), 11 << 32 | len(cookies))
    records = [*(event.sample(sample, cookie=cookies[tuple(sample.frames)])
                 for sample in (sample.moved(BIAS) for sample in samples)),
               *(event.deferred_stack(cookie, frames) for frames, cookie in cookies.items()),
               event.sample(samples[0].moved(BIAS), cookie=5)]
    Random(seed).shuffle(records)
    result = gen("app", write("data", as_file([event], [event.mapping(code, BIAS), *records])))
    assert result.out == profile_of(code, samples, stacks=True)
    assert "  1 without a call stack" in result.err


def test_stacks_for_unwinding_by_dwarf_make_no_contexts(code, samples):
    event = Event(perf.USUAL | perf.CALLCHAIN, flags=perf.OMITS_USER_FRAMES)
    leaves = [replace(sample, frames=sample.frames[:1]) for sample in samples]
    result = gen("app", write("data", as_file([event], [event.mapping(code, BIAS),
                                                        *taken(event, leaves)])))
    assert result.out == profile_of(code, samples) and "record with -g" in result.err


def test_call_stacks_cost_gcc_no_sample(code, samples):
    results = [gen("app", write("t", walks.script(code, samples, stacks)), "--format=gcc",
                   "--gcov-version=2") for stacks in (False, True)]
    assert results[0].data == results[1].data
    assert summary_in(results[0].err) == summary_in(results[1].err)


def test_pieces_of_a_recording_are_read_in_the_order_of_their_times(code, samples):
    event = Event()
    first = write("perf.data.2026010112000099", as_file([event], [
        event.mapping(code, BIAS), *taken(event, samples[:100])]))
    second = write("perf.data.2026010112000101", as_file([event], taken(event, samples[100:])))
    expected = profile_of(code, samples + samples[100:])
    assert gen("app", f"--weighted-input=2,{second}", f"--weighted-input=1,{first}").out == expected


@pytest.mark.parametrize("name", [" [unknown]", " add", " f(int, char)+0x1c (/opt/my app)"])
@pytest.mark.parametrize("form", ["stacks", "branches", "addresses"])
def test_names_may_follow_addresses_in_text(code, samples, form, name):
    def text(sample):
        records = sample.text(True).splitlines()[-1] if form != "addresses" else ""
        if form != "stacks":
            return f" {sample.frames[0]:16x}{name}{records}\n"
        return "".join(f"\t{frame:16x} g (inlined)\n\t{frame:16x}{name}\n"
                       for frame in sample.frames) + records + "\n"

    result = gen("app", write("named", code.mapping() + "".join(map(text, samples))))
    assert result.out == (estimate_of(code, samples) if form == "addresses"
                          else profile_of(code, samples, form == "stacks"))
    assert "Invalid" not in result.err


def test_call_stacks_as_offsets_are_refused(code, samples):
    moved = [replace(sample.moved(BIAS), frames=[frame % 4096 for frame in sample.frames])
             for sample in samples]
    write("t", code.mapping(BIAS) + "".join(sample.text(True) for sample in moved))
    assert "give perf.data itself" in gen_refusal("app", "t")
    assert gen("app", "t", "--ignore-stack-samples").out == profile_of(code, samples)


def test_executable_data_alone_is_another_build(code, samples):
    beyond = replace(code, flows={}, entries={})
    beyond.offset = 1 << 20
    body = "".join(sample.moved(BIAS).text(False) for sample in samples)
    assert "File offset not found" in gen_refusal("app", write("t", beyond.mapping(BIAS) + body))
    write("t", code.mapping(BIAS) + beyond.mapping(BIAS + (1 << 20)) + body)
    assert gen("app", "t").out == profile_of(code, samples)


def test_offsets_count_from_a_first_segment_at_zero():
    code = walks.Code(build("app", "dwarf", "-pie", "-fPIE"))
    write("t", walks.script(code, walks.walk(code, Random(1), 50), bias=BIAS))
    assert (gen("app", "t", "--skip-symbolization", "--use-first-loadable-segment-as-base").out
            == gen("app", "t", "--skip-symbolization", "--use-offset=0").out)


def test_a_second_binary_that_barely_ran_or_shares_a_name(code, samples):
    os.mkdir("new")
    other = walks.Code(build("new/app", "dwarf", "-O1"))
    event = Event(TIMED)
    records = [event.mapping(code, BIAS), *taken(event, samples),
               event.mapping(other, OTHER_BIAS, 200, path="/new/app"),
               *taken(event, [walks.Sample([other.entries["_start"]], [])], OTHER_BIAS, 200)]
    write("data", as_file([event], records))
    assert "no build id to tell app from new/app" in gen_refusal("app", "--binary=new/app", "data")
    ids = [perf.build_id(path, perf.build_id_of(binary))
           for path, binary in (("/opt/app", "app"), ("/new/app", "new/app"))]
    result = gen("new/app", "--binary=app", write("data", as_pipe([event], [*records, *ids])))
    assert result.out == estimate_of(code, samples) and "new/app: it is left out" in result.err


def test_an_empty_profile_is_a_failure(code, samples):
    lone = [replace(sample, branches=sample.branches[:1]) for sample in samples]
    assert "a range takes two branch" in gen_refusal("app", write("t", walks.script(code, lone)))
    assert "no range" in gen_refusal("app", "--up", write("runs", "0\n0\n"))
    assert "has no samples" in gen_refusal("app", "--llvm-sample-profile",
                                           write("p", "main:0:0\n 1: 0\n"))
    assert "was trimmed" in gen_refusal("app", write("t", walks.script(code, samples)),
                                        "--trim-cold-profile",
                                        "--profile-summary-cold-count=99999999")
