"""Random programs: regions that nest or do not, macros, templates, branches and decisions."""
import os
from dataclasses import replace

from coverage.mappings import (BRANCH, CODE, CONDITION, DECISION, EXPANSION, GAP, SKIPPED, ZERO,
                               Function, Region, counter, difference, placeholder, total)
from support.files import write

PATHS = ["src/a.c", "src/deep/b.c", "src/deep/b.h", "src-x/c.c", "top.h"]
NLINES, NCOLUMNS, NCOUNTERS = 40, 24, 5
# Each difference takes a counter from the one before, and counts fall, so none is negative.
EXPRESSIONS = [(counter(0), counter(1)), (difference(0), total(2)), (counter(2), difference(3)),
               (counter(3), counter(4))]
TERMS = [ZERO, *map(counter, range(NCOUNTERS)), difference(0), total(1), total(2), difference(3)]


def write_sources(rng):
    for path in PATHS:
        ending = rng.choice(["\n", "\r\n"])
        lines = ["".join(rng.choices("ab \t<&", k=rng.randrange(NCOLUMNS + 5)))
                 for _ in range(NLINES + rng.randrange(-5, 5))]
        write(path, ending.join(lines) + rng.choice([ending, ""]))


def span(rng, first, last):
    ends = sorted((rng.randint(first, last), rng.randrange(1, NCOLUMNS, 3)) for _ in range(2))
    return ends if rng.random() < 0.5 else [ends[0], (ends[0][0], max(ends[0][1], ends[1][1]))]


def decision_graph(rng, ids, yes, no, graph):
    """Of a random expression of && and ||, from 1 as the mapping has them."""
    if len(ids) == 1:
        graph[ids[0]] = (yes, no)
        return graph
    cut = rng.randrange(1, len(ids))
    decision_graph(rng, ids[:cut], *rng.choice([(ids[cut], no), (yes, ids[cut])]), graph)
    return decision_graph(rng, ids[cut:], yes, no, graph)


def count_paths(graph, node=1):
    return sum(count_paths(graph, after) if after else 1 for after in graph[node])


def decision(rng, line, function):
    nconditions = rng.randint(2, 6)
    graph = decision_graph(rng, [1, *rng.sample(range(2, nconditions + 1), nconditions - 1)], 0, 0,
                           {})
    function.nbits += count_paths(graph)
    return [Region((line, 1), (line, NCOLUMNS), DECISION, (function.nbits, nconditions)),
            *(Region((line, 2 + 3 * i), (line, 4 + 3 * i), CONDITION,
                     (*rng.choices(TERMS, k=2), number, *graph[number]))
              for i, number in enumerate(graph))]


def add_part(rng, function, path, version, depth=0):
    first = rng.randint(1, NLINES - 8)
    last = first + rng.randint(0, 8 - 2 * depth)
    regions = [Region((first, 1), (last, NCOLUMNS + 1), CODE, (counter(0),))]
    function.paths.append(path)
    function.parts.append(regions)
    kinds = [CODE] * 4 + [SKIPPED] + [GAP] * (version >= 3) + [BRANCH] * 2 * (version >= 5)
    others = []
    for _ in range(rng.randrange(9 - 2 * depth)):
        kind = rng.choice(kinds + [EXPANSION] * (depth < 3))
        fields = rng.choices(TERMS, k=2 if kind == BRANCH else 1)
        if kind == EXPANSION:
            fields = [len(function.parts)]
            add_part(rng, function, rng.choice([path, *PATHS]), version, depth + 1)
        others.append(Region(*span(rng, first, last), kind, tuple(fields)))
    if version >= 7 and rng.random() < 0.5:
        others += decision(rng, rng.randint(first, last), function)
    regions += sorted(others, key=lambda region: region.start)


def with_counts(rng, function):
    if rng.random() < 0.25:
        return function
    scale = rng.choice([0, 1, 1, 3, 3, 1234, 10**7])
    counts = sorted((rng.randint(0, scale) for _ in range(NCOUNTERS)), reverse=True)
    return replace(function, counts=counts, bitmap=rng.randbytes(-(-function.nbits // 8)))


def program(rng, version=7, nfunctions=12):
    functions = []
    for index in range(nfunctions):
        path = os.path.abspath(rng.choice(PATHS[:4]))
        name = rng.choice([f"f{index}", f"_Z2f{index % 10}i{'c' * index}", f"{path}:s{index}"])
        function = Function(name, [], [], EXPRESSIONS, hash=rng.getrandbits(59) + 1)
        function.nbits = 0
        add_part(rng, function, path, version)
        function.paths = list(map(os.path.abspath, function.paths))
        functions.append(with_counts(rng, function))
        for copy in range(rng.choice([0, 0, 1, 3])):  # instances, which may lack a region
            body = [region for place, region in enumerate(function.parts[0])
                    if not place or region.kind not in (CODE, BRANCH) or rng.random() < 0.8]
            twin = replace(function, name=f"{name}_{copy}", parts=[body, *function.parts[1:]])
            twin.nbits = function.nbits
            functions.append(with_counts(rng, twin))
    unused = [placeholder(f"unused{i}", rng.randint(1, 30), os.path.abspath(PATHS[0]))
              for i in range(2)]
    for function in unused:  # which would be an instance of any function that had its start
        region = function.parts[0][0]
        function.parts[0][0] = Region((region.start[0], 2), region.end, CODE, region.fields)
    return rng.sample(functions + unused, len(functions) + 2)


def share_out(rng, functions, count):
    """Lists of units for so many binaries, which have most functions in common."""
    cuts = sorted(rng.sample(range(1, len(functions)), 3))
    units = [functions[start:end] for start, end in zip([0, *cuts], [*cuts, None])]
    return [rng.sample(units, rng.randint(2, 4)) for _ in range(count)]
