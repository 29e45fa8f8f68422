"""A Python host that needs only the standard library.

usage: python3 ctypes_host.py [LIBRARY]
"""

import ctypes
import sys
from array import array


class Lazyhip:
    """Some of lazyhip.h. Opening the library starts nothing."""

    def __init__(self, path: str = "liblazyhip.so.0") -> None:
        self._library = ctypes.CDLL(path)
        pointer, count = ctypes.c_void_p, ctypes.c_size_t
        self._library.lazyhip_add.argtypes = [pointer, pointer, pointer, count]
        self._library.lazyhip_sum.argtypes = [pointer, count, ctypes.POINTER(ctypes.c_uint64)]
        self._library.lazyhip_last_error.restype = ctypes.c_char_p

    def add(self, a: list[float], b: list[float]) -> list[float]:
        if len(a) != len(b):
            raise ValueError("the lists differ in length")
        sums, others = array("f", a), array("f", b)
        address = sums.buffer_info()[0]
        self._check(self._library.lazyhip_add(address, others.buffer_info()[0], address, len(sums)))
        return sums.tolist()

    def sum(self, numbers: list[int]) -> int:
        words, total = array("I", numbers), ctypes.c_uint64()
        self._check(self._library.lazyhip_sum(words.buffer_info()[0], len(words), total))
        return total.value

    def _check(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(self._library.lazyhip_last_error().decode())


if __name__ == "__main__":
    lazyhip = Lazyhip(*sys.argv[1:])
    print("sums:", lazyhip.add([1, 2, 3], [10, 20, 30]))
    print("1 to 1000000:", lazyhip.sum(list(range(1, 1_000_001))))
