"""Copies a library, leaving holes for the device code that is not wanted: thin.py IN OUT KERNELS [TARGET...].

A code object stays if it is for one of the targets, and has a symbol that the regular expression KERNELS finds.
Compressed bundles cannot be thinned in place, so none of them stays.
"""

import mmap
import re
import struct
import subprocess
import sys
from collections.abc import Iterator

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
BUNDLE_ALIGNMENT = 4096


def device_code(path: str) -> range:
    sections = subprocess.check_output(["objdump", "--section-headers", path], text=True)
    _, _, size, _, _, offset, _ = next(
        line for line in sections.splitlines() if ".hip_fatbin" in line
    ).split()
    return range(int(offset, 16), int(offset, 16) + int(size, 16))


def wanted_spans(data: mmap.mmap, code: range, kernels: str, targets: list[str]) -> Iterator[tuple[int, int]]:
    yield 0, code.start
    pattern = re.compile(kernels.encode())
    for bundle in code[::BUNDLE_ALIGNMENT]:
        if data[bundle : bundle + len(MAGIC)] != MAGIC:
            continue
        (count,) = struct.unpack_from("<Q", data, bundle + len(MAGIC))
        entry = bundle + len(MAGIC) + 8
        for _ in range(count):
            offset, size, name_size = struct.unpack_from("<3Q", data, entry)
            entry += 24 + name_size
            target = data[entry - name_size : entry].decode().rpartition("--")[2]
            start, stop = bundle + offset, bundle + offset + size
            if target in targets and pattern.search(data, start, stop):
                yield start, stop
        yield bundle, entry
    yield code.stop, len(data)


def main(source: str, output: str, kernels: str, *targets: str) -> None:
    with open(source, "rb") as file, open(output, "wb") as copy:
        data = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        for start, stop in wanted_spans(data, device_code(source), kernels, list(targets)):
            copy.seek(start)
            copy.write(data[start:stop])


if __name__ == "__main__":
    main(*sys.argv[1:])
