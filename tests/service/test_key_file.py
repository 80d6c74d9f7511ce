import os
import re

import pytest

from melserve.models.errors import MelserveError
from melserve.service.api.middleware.access import ApiKeys
from melserve.service.reloading import KeyReloader
from melserve.service.settings import ServeSettings
from melserve.service.sources import read_api_keys

KEYS = ["sk-a1b2", "q3/Zk+9xT0=="]
CLEAN = "\n".join(KEYS) + "\n"


@pytest.fixture
def read_keys(tmp_path):
    def write_and_read_keys(content):
        (tmp_path / "keys").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_api_keys(ServeSettings(api_key_file=tmp_path / "keys"))

    return write_and_read_keys


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.strip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n\t" + CLEAN.replace("\n", " \u00a0\n\n  "),
        "# API keys\n#sk-old\n" + CLEAN.replace("\n", "\t# Zoë's\n"),
    ],
)
def test_saved_variants_give_keys_of_clean_file(read_keys, content):
    assert read_keys(content) == KEYS


@pytest.mark.parametrize(
    "key", ["sesame", "my-secret-key", "_x9-Q", "p@ss#w0rd!", "a.b.c1", "0123456789012345"]
)
def test_plausible_key_is_accepted(read_keys, key):
    assert read_keys(key) == [key]


@pytest.mark.parametrize(
    "line",
    [
        *("API keys", "Keys:", "key", "API_KEY", "x-api-key", "prod-keys", "keys.txt", "Column1"),
        *("Production", "2027-01-08", "1.23457E+15", "-----", "=====", "---keys---", "[keys]"),
        *("name,key", "alice;sk-9z", "alice\tsk-9z", "alice:sk-9z", "API_KEY=sk-9z", "sk-9z,"),
        *("// old", "//sk-9z", ";sk-9z", "- sk-9z", "1. sk-9z", "Bearer sk-9z", "```"),
        *('"sk-9z"', "'sk-9z'", '["sk-9z"]', "sk\u20139z", "sk-9z\u200b", "\ufeffsk-9z"),
    ],
)
def test_implausible_line_is_named_and_not_echoed(read_keys, line):
    with pytest.raises(MelserveError, match="keys, line 3: ") as raised:
        read_keys(f"# comment\n\n{line}\n{CLEAN}")
    assert not re.search("9z|a1b2|xT0", str(raised.value).partition(", line")[2])


def test_utf16_file_is_rejected(read_keys):
    with pytest.raises(MelserveError, match="line 1 is not UTF-8"):
        read_keys(CLEAN.encode("utf-16"))


def test_reload_keeps_keys_that_came_from_pipe():
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb"):
        with os.fdopen(writer, "w") as file:
            file.write(CLEAN)
        settings = ServeSettings(api_key_file=f"/dev/fd/{reader}")
        keys = ApiKeys(read_api_keys(settings))
        with pytest.raises(MelserveError, match="not a regular file"):
            KeyReloader(settings, keys).reload()
    assert keys.valid == KEYS
