import io

import pytest

from gfxgate.text import decode, decode_stream

TEXT = "größe;5 €\r\nm,n,k\n"
ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be cp1252"


@pytest.mark.parametrize("encoding", ENCODINGS.split())
def test_every_encoding_gives_the_same_text(encoding):
    assert decode(TEXT.encode(encoding)) == TEXT
    assert "".join(decode_stream(io.BytesIO(TEXT.encode(encoding)))) == TEXT.replace("\r\n", "\n")


def test_a_legacy_byte_does_not_spoil_the_utf8_around_it():
    assert decode("µs ".encode() + b"caf\xe9") == "µs café"


@pytest.mark.parametrize("pair", ["\r\n", "é"])
def test_two_bytes_that_straddle_pieces_stay_one_character(pair):
    data = b"a" * (2**20 - 1) + pair.encode() + b"z"
    assert "".join(decode_stream(io.BytesIO(data)))[-3:] == f"a{pair[-1]}z"


@pytest.mark.parametrize("text", ["", "a", "ab", "abc"])
def test_very_short_files(text):
    assert decode(text.encode()) == text
