"""A writer of raw profiles, versions 4 to 11, made from the description of the format."""
import struct
import zlib

from .model import CALLS, SINGLE_BYTE, SIZES, TEMPORAL, VTABLES, md5, pad8

MAGIC = {64: 0xff6c70726f667281, 32: 0xff6c70726f665281}
VTABLE_NBYTES = 40

_COUNTS = "nrecords pad_before ncounters pad_after"
_NAMES = "names_nbytes counters_delta names_delta"
_BITMAP_NAMES = "names_nbytes counters_delta bitmap_delta names_delta"
_BITMAP = f"ids_nbytes {_COUNTS} bitmap_nbytes pad_bitmap"
HEADERS = {
    4: f"nrecords ncounters {_NAMES} last_kind",
    5: f"{_COUNTS} {_NAMES} last_kind",
    6: f"{_COUNTS} {_NAMES} last_kind ids_nbytes",
    7: f"ids_nbytes {_COUNTS} {_NAMES} last_kind",
    8: f"ids_nbytes {_COUNTS} {_NAMES} last_kind",
    9: f"{_BITMAP} {_BITMAP_NAMES} last_kind",
    10: f"{_BITMAP} {_BITMAP_NAMES} nvtables vnames_nbytes last_kind",
    11: f"{_BITMAP} nuniform pad_uniform uniform_delta {_BITMAP_NAMES} nvtables vnames_nbytes "
        "last_kind",
}


def header_offset(version, name):
    return 16 + 8 * HEADERS[version].split().index(name)


def uleb(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + uleb(number >> 7)


def name_chunks(names, compress=True, per_chunk=1000):
    data = b""
    for first in range(0, len(names), per_chunk):
        plain = "\x01".join(names[first:first + per_chunk]).encode(errors="surrogateescape")
        packed = zlib.compress(plain) if compress else b""
        data += uleb(len(plain)) + uleb(len(packed)) + (packed or plain)
    return data


def value_block(sites, encode, order="<"):
    """encode(kind, value) gives the number that stands for a value."""
    kinds = [kind for kind in sorted(sites) if sites[kind]]
    body = b""
    for kind in kinds:
        body += struct.pack(order + "II", kind, len(sites[kind]))
        body += pad8(bytes(len(site) for site in sites[kind]))
        body += b"".join(struct.pack(order + "QQ", encode(kind, value), count)
                         for site in sites[kind] for value, count in site)
    return struct.pack(order + "II", 8 + len(body), len(kinds)) + body


def _counter_bytes(function, flags, order):
    data = struct.pack(order + "Q", function.timestamp) if flags & TEMPORAL else b""
    if not flags & SINGLE_BYTE:
        return data + struct.pack(f"{order}{len(function.counts)}Q", *function.counts)
    return data + bytes(0 if count else 0xff for count in function.counts)


def raw(profile, version=10, bits=64, order="<", slide=0, compress=True, per_chunk=1000,
        padding=0, backwards=False, skew=0, with_values=True):
    """One run of a program loaded `slide` bytes up.

    `backwards` reverses its counter section, and `skew` bytes come before its first counter.
    """
    functions, flags = profile.functions, profile.flags
    pointer, wrap = "Q" if bits == 64 else "I", 2**bits
    code_at, vtables_at, counters_at, bitmap_at, records_at, names_at = (
        slide + (n << 24) for n in range(1, 7))
    nkinds = 3 if version >= 10 else 2
    layout = order + "QQ" + pointer * (3 + (version >= 9) + (version >= 11)) + "I" + "H" * nkinds
    layout += ("H" if version >= 10 else "") + ("I" if version >= 9 else "")
    record_nbytes = struct.calcsize(layout) + -struct.calcsize(layout) % 8
    counter_nbytes = 1 if flags & SINGLE_BYTE else 8

    counters, spans = bytearray(skew), {}
    for i in sorted(range(len(functions)), reverse=backwards):
        own = _counter_bytes(functions[i], flags, order)
        if flags & TEMPORAL:
            counters += b"\xff" * ((skew - len(counters)) % 8)
        spans[i] = len(counters), len(own) // counter_nbytes
        counters += own

    counters += bytes(-len(counters) % counter_nbytes)

    addresses = {f.name: code_at + 16 * i for i, f in reversed(list(enumerate(functions)))}
    vtables = {name: vtables_at + 64 * i for i, name in enumerate(profile.vtables)}

    def address_of(kind, value):
        if kind == SIZES:
            return value
        if value is None:
            return slide + 0x1230
        return addresses[value] if kind == CALLS else vtables[value] + 16

    records, bitmap, values = bytearray(), bytearray(), bytearray()
    for i, function in enumerate(functions):
        here = records_at + i * record_nbytes if version >= 8 else 0
        pointers = [counters_at + spans[i][0] - here] + [0] * (version >= 11)
        pointers += [bitmap_at + len(bitmap) - here] * (version >= 9)
        pointers += [code_at + 16 * i, slide + 0x7000 if function.sites else 0]
        nsites = [len(function.sites.get(kind, [])) for kind in range(VTABLES + 1)]
        assert not any(nsites[nkinds:]) and (version >= 9 or not function.bitmap)
        tail = [0] * (version >= 10) + [len(function.bitmap)] * (version >= 9)
        records += pad8(struct.pack(layout, md5(function.name), function.hash,
                                    *(p % wrap for p in pointers), spans[i][1], *nsites[:nkinds],
                                    *tail))
        bitmap += function.bitmap
        if any(nsites) and with_values:
            values += value_block(function.sites, address_of, order)

    ids = b"".join(struct.pack(order + "Q", len(one)) + (pad8(one) if version >= 8 else one)
                   for one in profile.binary_ids if version >= 6)
    names = name_chunks([f.name for f in functions], compress, per_chunk)
    vtable_names = name_chunks(profile.vtables, compress, per_chunk)
    vtable_records = b"".join(
        pad8(struct.pack(f"{order}Q{pointer}I", md5(name), address, VTABLE_NBYTES))
        for name, address in vtables.items())
    origin = records_at if version >= 8 else 0
    padding = padding if version >= 5 else 0
    fields = dict(
        ids_nbytes=len(ids), nrecords=len(functions), pad_before=padding,
        ncounters=len(counters) // counter_nbytes, pad_after=-len(counters) % 8 + padding,
        bitmap_nbytes=len(bitmap), pad_bitmap=-len(bitmap) % 8, nuniform=0, pad_uniform=0,
        uniform_delta=0, names_nbytes=len(names), counters_delta=(counters_at - origin) % wrap,
        bitmap_delta=(bitmap_at - origin) % wrap, names_delta=names_at, nvtables=len(vtables),
        vnames_nbytes=len(vtable_names), last_kind=nkinds - 1)
    header = [MAGIC[bits], version | flags] + [fields[name] for name in HEADERS[version].split()]
    return b"".join([
        struct.pack(f"{order}{len(header)}Q", *header), ids, records, bytes(padding),
        pad8(counters), bytes(padding), pad8(bitmap), pad8(names), vtable_records,
        pad8(vtable_names), values])
