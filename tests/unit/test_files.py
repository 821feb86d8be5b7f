import codecs

import pytest

from rocdl_build.errors import ConfigError
from rocdl_build.files import decode_text, located


@pytest.mark.parametrize(
    "data",
    [
        "é\nb\n".encode(),
        "é\r\nb\r".encode("utf-8-sig"),
        codecs.BOM_UTF16_LE + "é\r\nb\n".encode("utf-16-le"),
        codecs.BOM_UTF16_BE + "é\nb\n".encode("utf-16-be"),
    ],
)
def test_encodings_and_line_endings(data):
    assert decode_text(data, "f") == "é\nb\n"


def test_a_stray_byte_survives_and_cut_utf16_is_named():
    assert decode_text(b"caf\xe9", "f").encode("utf-8", "surrogateescape") == b"caf\xe9"
    with pytest.raises(ConfigError, match="f: error: the file is damaged utf-16"):
        decode_text("ab".encode("utf-16") + b"\n", "f")


def test_located_follows_a_symlink_only_for_dot_dot(tmp_path):
    (tmp_path / "real/inner").mkdir(parents=True)
    (tmp_path / "link").symlink_to("real/inner")
    assert located("link/./a", tmp_path) == tmp_path / "link/a"
    assert located("link/../a", tmp_path) == tmp_path / "real/a"
