"""Messages between a supervisor and its child process: a length, then a marshalled value."""

import marshal
from collections.abc import Iterator
from typing import IO, Any


def frame(value: Any) -> bytes:
    data = marshal.dumps(value)
    return len(data).to_bytes(4, "big") + data


def read_frames(pipe: IO[bytes]) -> Iterator[Any]:
    """Until the pipe closes, even in the middle of a message."""
    while size := int.from_bytes(pipe.read(4), "big"):
        if len(data := pipe.read(size)) < size:
            return
        yield marshal.loads(data)
