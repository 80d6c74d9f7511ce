import pytest

from melserve.models.errors import VoiceError
from melserve.models.importers.files.documents import MAX_BYTES, read_document

ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))


def read(tmp_path, text, name="config.yaml"):
    (tmp_path / name).write_text(text)
    return read_document(tmp_path / name)


def test_tags_are_ignored(tmp_path):
    text = f"""
    a: !!python/object/apply:os.mkdir [{tmp_path}/ran]
    b: !new:some.Class {{size: !ref <size>}}
    c: &pair !!python/tuple [1, 2]
    d: *pair
    """
    expected = {"a": [f"{tmp_path}/ran"], "b": {"size": "<size>"}, "c": [1, 2], "d": [1, 2]}
    assert read(tmp_path, text) == expected
    assert not (tmp_path / "ran").exists()


def test_json_may_have_comments(tmp_path):
    text = '{"url": "tcp://a\\"//b", // where "it" is\n"r": 2}'
    assert read(tmp_path, text, "config.json") == {"url": 'tcp://a"//b', "r": 2}


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("#" * (MAX_BYTES + 1), "c.yaml", "larger than 1 MiB"),
        ("a: " + "[" * 100, "c.yaml", "nests deeper than 32"),
        (ALIASES, "c.yaml", "more than 50000 values"),
        ("a: &a [*a]", "c.yaml", "more than 50000 values"),
        ("a: [1", "c.yaml", "cannot read"),
        ("a: !!timestamp x", "c.yaml", "cannot read"),
        ("- 1", "c.yaml", "holds no keys"),
        ("[" * 100_000, "c.json", "cannot read"),
    ],
    ids=["size", "depth", "aliases", "loop", "syntax", "value", "list", "deep json"],
)
def test_refusals(text, name, message, tmp_path):
    with pytest.raises(VoiceError, match=message):
        read(tmp_path, text, name)
