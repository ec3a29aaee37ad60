"""Zero the unused middle of SQLite's pages, in place.

`secure_delete` zeroes a row where it lies. But when SQLite moves rows between pages, it leaves
copies in the gap between a page's row pointers and its rows, and those outlive the deletion.
VACUUM would drop them too, but it needs room for two more copies of the database, and stops every
writer until it is done. SQLite never reads the gap, so neither a reader nor a crash can tell that
it was written. The layout is at https://www.sqlite.org/fileformat2.html#b_tree_pages.
"""

import os
import struct
from functools import cache

# A page that is not part of a tree starts with a page number, or is all zeros. Up to this many
# pages, its first byte therefore differs from that of a tree's page.
MAX_PAGES = 2**25 - 1
_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}  # By a tree page's first byte.
_ROW_COUNT_AND_START = struct.Struct(">3xHH")


def clear(path: str, page_size: int, first: int, count: int) -> None:
    """`first` counts from 0. The caller keeps writers out, and has copied the log to the file."""
    file = _descriptor(path, os.stat(path).st_ino)
    offset = first * page_size
    pages = os.pread(file, count * page_size, offset)
    for page in range(0, len(pages), page_size):
        if header := _HEADER_BYTES.get(pages[page]):
            rows, rows_start = _ROW_COUNT_AND_START.unpack_from(pages, page)
            start, end = page + header + 2 * rows, page + min(rows_start or 65536, page_size)
            if start < end and pages[start:end] != (zeros := bytes(end - start)):
                os.pwrite(file, zeros, offset + start)


def sync(path: str) -> None:
    os.fsync(_descriptor(path, os.stat(path).st_ino))


@cache
def _descriptor(path: str, inode: int) -> int:
    """It is never closed, since that would drop every lock that this process has on the file."""
    return os.open(path, os.O_RDWR)
