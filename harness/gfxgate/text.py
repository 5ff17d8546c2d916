"""Reading text as editors, shells and spreadsheets save it."""

import codecs
import io
from collections.abc import Iterator
from typing import BinaryIO

_CHUNK_BYTES = 1 << 20
_SNIFF_BYTES = 4096
_FALLBACK = "gfxgate-cp1252"

# UTF-32 comes first: its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
# Without a mark, mostly-ASCII text shows its encoding by which of every four bytes are zero.
_BY_ZERO_BYTES = {
    (False, True, True, True): "utf-32-le",
    (True, True, True, False): "utf-32-be",
    (False, True, False, True): "utf-16-le",
    (True, False, True, False): "utf-16-be",
}


def decode(data: bytes) -> str:
    """The text in `data`: UTF-8, UTF-16 or UTF-32, with or without a byte order mark.

    Bytes that are not UTF-8 are read as Windows-1252, so this never fails. Line ends are kept.
    """
    return _decoder(data).decode(data, final=True)


def decode_stream(file: BinaryIO) -> Iterator[str]:
    """Like `decode`, in pieces of about a megabyte, with every line end turned into "\\n"."""
    data = file.read(_CHUNK_BYTES)
    decoder = io.IncrementalNewlineDecoder(_decoder(data), translate=True)
    while data:
        yield decoder.decode(data)
        data = file.read(_CHUNK_BYTES)
    yield decoder.decode(b"", final=True)


def _decoder(head: bytes) -> codecs.IncrementalDecoder:
    encoding = _sniff(head[:_SNIFF_BYTES])
    errors = _FALLBACK if encoding.startswith("utf-8") else "replace"
    return codecs.getincrementaldecoder(encoding)(errors)


def _sniff(head: bytes) -> str:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    first, second, third, fourth = (2 * head[i::4].count(0) > len(head[i::4]) for i in range(4))
    return _BY_ZERO_BYTES.get((first, second, third, fourth), "utf-8")


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """Mend only the offending bytes: a log is often UTF-8 with a few lines from an older program."""
    if not isinstance(error, UnicodeDecodeError):
        raise error
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_FALLBACK, _as_windows_1252)
