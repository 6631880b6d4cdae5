"""The JSON of show and overlap holds all that the files and LLVM's listings do."""
import re
from random import Random

import pytest

from analysis.pairs import instr_pair, sample_pair
from instr.generators import invent
from instr.generators.model import IR, MAX_COUNT, Function, Profile, md5, stored_value
from instr.generators.raw import raw
from instr.generators.text import text
from instr.lightweight import demo
from memprof import invent as heaps
from sample.invent import Shape, any_shape, profile
from support.files import write, write_each
from support.tools import llvm, profkit
from view.profiles import contexts, HOSTILE, document, hostile


@pytest.mark.parametrize("seed", range(10))
def test_counters(seed):
    rng = Random(seed)
    written = invent.execute(rng, invent.program(rng))

    def sites(of_kind):
        return [sorted((int(value.get("md5") or value["size"], 0), int(value["count"]))
                       for value in site) for site in of_kind]

    found = document("show", write("in", raw(written)))
    kinds = ["indirect_calls", "memory_sizes", "vtables"]
    assert {(f["name"], int(f["hash"], 16)): (
        list(map(int, f["counts"])), bytes.fromhex(f.get("bitmap", "")),
        {kind: sites(f[key]) for kind, key in enumerate(kinds) if key in f})
        for f in found["functions"]} == written.contents()
    assert found["binary_ids"] == [id.hex() for id in written.binary_ids]
    assert stored_value(found["functions"][0]["name"]) == int(found["functions"][0]["md5"], 16)


def test_the_largest_numbers_and_one_function():
    write("in", text(Profile([Function("_Z1fv", 2**64 - 1, [MAX_COUNT]), Function("g", 1, [1])])))
    assert document("show", "in", "--function=1f")["functions"] == [{
        "name": "_Z1fv", "demangled": "f()", "md5": f"{md5('_Z1fv'):#018x}",
        "hash": "0xffffffffffffffff", "context_sensitive": False, "counts": [str(MAX_COUNT)]}]
    assert document("top", "in")["functions"][0]["self"] == str(MAX_COUNT)


def site(item):
    return f"{item['line']}.{item['discriminator']}"


def body_as_text(samples, pad):
    for key, word in ("lines", None), ("vtables", "vtables"):
        for line in samples.get(key, []):
            targets = "".join(f" {target['name']}:{target['count']}" for target in line["targets"])
            yield f"{pad}{site(line)}: {word or line['count']}{targets}\n"
    for inlinee in samples["inlinees"]:
        yield f"{pad}{site(inlinee)}: {inlinee['name']}:{inlinee['total']}\n"
        yield from body_as_text(inlinee, pad + " ")
    if "checksum" in samples:
        yield f"{pad}!CFGChecksum: {int(samples['checksum'], 16)}\n"
    if samples["attributes"]:
        yield f"{pad}!Attributes: {samples['attributes']}\n"


@pytest.mark.parametrize("seed", range(20))
def test_samples_can_be_rebuilt_from_it(seed):
    rng = Random(seed)
    found = document("show", write("in", profile(rng, any_shape(rng, huge=True))))
    rebuilt = ""
    for function in found["functions"]:
        head = "".join(f"{frame['name']}:{site(frame)} @ " for frame in function["context"][:-1])
        head += function["name"]
        head = f"[{head}]" if "context-sensitive" in found["traits"] else head
        rebuilt += f"{head}:{function['total']}:{function['head']}\n"
        rebuilt += "".join(body_as_text(function, " "))
    assert profkit("merge", "--text", write("again", rebuilt)).out == profkit(
        "merge", "--text", "in").out


@pytest.mark.parametrize("seed", range(4))
def test_heap(seed):
    data = profkit("merge", write("in", heaps.invent(Random(seed))), "--memprof-version=4").data
    records, accesses = heaps.contents(data)
    found = document("show", "--memory", write("indexed", data))

    def stack(item):
        return [heaps.frame(int(f["md5"], 16), f["line"], f["column"], f["inlined"])
                for f in (found["frames"][number] for number in reversed(item["stack"]))]

    assert len(found["functions"]) == len(records)
    for function in found["functions"]:
        record = records[int(function["md5"], 16)]
        assert record.get("AllocSites", []) == [
            {"Callstack": stack(item),
             "MemInfoBlock": {k: int(v) for k, v in item["fields"].items()}}
            for item in function["allocations"]]
        assert [item["Frames"] for item in record.get("CallSites", [])] == list(
            map(stack, function["call_sites"]))
    assert len(found["data_accesses"]) == sum(map(len, (accesses or {}).values()))


@pytest.mark.external
def test_debug_info():
    path = demo("debug-info").path
    listing = llvm("show", f"--debug-info={path}", "--show-format=yaml").out
    assert [int(f["hash"], 16) for f in document("show", f"--debug-info={path}")["functions"]] == [
        int(digits, 16) for digits in re.findall(r"CFG Hash: +(\w+)", listing)]


def figure(report, label):
    return pytest.approx(float(re.search(f"{label}: ([\\d.]+)", report)[1]), abs=0.001)


@pytest.mark.parametrize("seed", range(6))
def test_overlap(seed):
    paths = write_each(map(raw, instr_pair(Random(seed), IR)))
    found, report = document("overlap", *paths, "--value-cutoff=1"), profkit(
        "overlap", *paths, "--value-cutoff=1").out
    assert len(found["functions"]) == report.count("Function level:")
    edges, report = found["program"]["edges"], report.split("Program level:")[1]
    assert edges["overlap"] * 100 == figure(report, "Edge profile overlap")
    assert int(edges["test_sum"]) == figure(report, "Edge profile test count sum")

    paths = write_each(sample_pair(Random(seed), Shape(contexts=seed % 2)))
    found, report = document("overlap", *paths, "--value-cutoff=1"), profkit(
        "overlap", *paths, "--value-cutoff=1").out
    assert len(found["functions"]) == len(report.split("Function name\n")[1].splitlines())
    assert found["program"]["similarity"] * 100 == figure(report, "profile similarity")
    assert found["program"]["hot_blocks"]["overlap"] * 100 == figure(report, "Hot-block overlap")


@pytest.mark.parametrize("command, key", [("show", "functions"), ("top", "functions"),
                                          ("tree", "calls")])
def test_names_stay_text(command, key):
    assert {f["name"] for f in document(command, hostile())[key]} == {
        name.decode(errors="replace") for name in HOSTILE}


@pytest.mark.parametrize("option", ["--show-sec-info-only", "--show-prof-sym-list"])
def test_the_options_of_listings_leave_json_alone(option):
    profkit("merge", contexts(), "--extbinary", "-o", "binary")
    assert document("show", "binary", option) == document("show", "binary")
