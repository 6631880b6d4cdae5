"""LLVM's pre-inliner leaves some calls out of the entry counts of recursive functions."""
import re
from collections import defaultdict

HEADER = re.compile(r"^(\S.*):(\d+):(\d+)$", re.MULTILINE)


def frames_of(context):
    return [frame.split(":")[0] for frame in context.strip("[]").split(" @ ")]


def calls_in(text):
    """From each function of a text profile to those that it calls or has inlined."""
    calls, owners = defaultdict(set), []
    for line in text.splitlines():
        depth = len(line) - len(line.lstrip())
        if header := HEADER.match(line):
            frames = frames_of(header[1])
            for caller, callee in zip(frames, frames[1:]):
                calls[caller].add(callee)
            owners = frames[-1:]
        elif found := re.match(r" +[\d.]+: (\d+ )?(\S+:\d+.*)", line):
            callees = re.findall(r"(\S+):\d+", found[2])
            calls[owners[depth - 1]].update(callees)
            owners[depth:] = [] if found[1] else callees
    return calls


def is_recursive(function, calls):
    reached = set(calls[function])
    while more := set().union(*(calls[callee] for callee in reached)) - reached:
        reached |= more
    return function in reached


def with_recursive_calls(theirs, ours):
    """LLVM's text, with our entry count for each recursive function where ours is higher.
    test_recursion.py checks those counts."""
    heads = {context: int(head) for context, _, head in HEADER.findall(ours)}

    def raised(header):
        context, total, head = header.groups()
        if heads.get(context, 0) > int(head) and is_recursive(frames_of(context)[-1],
                                                              calls_in(theirs)):
            head = heads[context]
        return f"{context}:{total}:{head}"

    return HEADER.sub(raised, theirs)
