"""A writer of text profiles."""
from .model import CS, ENTRY_FIRST, IR, LOOP_ENTRIES, SINGLE_BYTE, TEMPORAL

HEADERS = {IR: ":ir", CS: ":csir", ENTRY_FIRST: ":entry_first",
           LOOP_ENTRIES: ":instrument_loop_entries", SINGLE_BYTE: ":single_byte_coverage"}


def text(profile):
    lines = [header for flag, header in HEADERS.items() if profile.flags & flag]
    if profile.flags & TEMPORAL:
        lines += [":temporal_prof_traces", len(profile.traces), profile.ntraces_seen]
        for weight, names in profile.traces:
            lines += [weight, ",".join(names)]
    # An empty bitmap is spelled out, or LLVM would reuse that of the record before.
    has_bitmaps = any(function.bitmap for function in profile.functions)
    for function in profile.functions:
        lines += [function.name, function.hash, len(function.counts), *function.counts]
        if has_bitmaps:
            lines += [f"${len(function.bitmap)}", *map(hex, function.bitmap)]
        if function.sites:
            lines.append(len(function.sites))
        for kind, sites in sorted(function.sites.items()):
            lines += [kind, len(sites)]
            for site in sites:
                lines.append(len(site))
                lines += [f"{'** External Symbol **' if v is None else v}:{n}" for v, n in site]
        lines.append("")
    return "".join(f"{line}\n" for line in lines)
