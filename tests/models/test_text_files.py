import pytest

from melserve.models.errors import TextFileError
from melserve.models.text_files import BLOCK_CHARACTERS, read_text_file


def test_read_text_file_normalizes_bom_and_line_endings(tmp_path):
    (tmp_path / "text").write_bytes("\ufeffé\r\nb\rc\n".encode() * BLOCK_CHARACTERS)
    assert read_text_file(tmp_path / "text") == "\ufeff".join(["é\nb\nc\n"] * BLOCK_CHARACTERS)


@pytest.mark.parametrize("invalid", ["café".encode("cp1252"), "a".encode("utf-16-le"), b"\xc3"])
def test_read_text_file_reports_line_of_invalid_byte(tmp_path, invalid):
    (tmp_path / "text").write_bytes(b"valid\r\n" * 9999 + invalid)
    with pytest.raises(TextFileError, match="text, line 10000 is not UTF-8"):
        read_text_file(tmp_path / "text")
