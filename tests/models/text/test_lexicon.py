import pytest

from melserve.models.errors import MelserveError
from melserve.models.text.frontend import FrontEnd
from melserve.models.text.lexicon import Routes, read_lexicon
from melserve.models.text.registry import new_text_config

VOICES = [new_text_config("phonemes"), new_text_config("phonemes", "de")]
SEPARATORS = ("\t", ",", "; ", " ", " = ", ": ")
EXPECTED = {"tomato": "T AH0 M AA1 T OW0", "read": "R EH1 D"}


def read(tmp_path, content):
    path = tmp_path / "lexicon.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_lexicon(path, VOICES)


@pytest.mark.parametrize(
    "content",
    [
        *(f"tomato{gap}T AH0 M AA1 T OW0\nread{gap}R EH1 D" for gap in SEPARATORS),
        "\ufeff# mine\r\n\r\ntomato\tT AH0 M AA1 T OW0 # British\r\nread\tR EH1 D\r\n",
        'My words,,\nWord,Pronunciation,\n"tomato","T AH0 M AA1 T OW0",\n,,\nread,R EH1 D,\n',
        "phonemes;word;note\nT AH0 M AA1 T OW0;tomato;British\nR EH1 D;read",
        ";;; CMUdict\nTOMATO  T AH0 M AA1 T OW0\nREAD  R EH1 D\nREAD(1)  R IY1 D\n",
        '\ufeff{"tomato": "T AH0 M AA1 T OW0", "read": "R EH1 D"}',
    ],
)  # fmt: skip
def test_files_as_people_save_them(tmp_path, content):
    assert read(tmp_path, content) == EXPECTED


@pytest.mark.parametrize("place", [0, 2])
def test_an_entry_that_looks_like_a_header_is_an_entry(tmp_path, place):
    rows = ["SQL,sequel", "GIF,jif"]
    rows.insert(place, "term,value added")
    assert read(tmp_path, "\n".join(rows)) == dict(row.split(",") for row in rows)


def test_a_header_is_not_looked_for_below_an_entry(tmp_path):
    assert read(tmp_path, "SQL,sequel\nkey,value") == {"SQL": "sequel", "key": "value"}


def test_phrases_and_signs(tmp_path):
    content = 'New York\tnew, york\nC#\tsee sharp\n"a,b"\tab\nSan Jose  san ho zay\n'
    assert list(read(tmp_path, content)) == ["New York", "C#", "a,b", "San Jose"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b\n\nlonely\n", "line 3: expected two columns"),
        ("My words\na\tb\nc\td", "line 1: expected two columns"),
        ('a,"b\nc,d', "line 1: expected two columns"),
        ("R EH1 D\tread", "line 1: put the word first"),
        ("# nothing\n", "no entries"),
        ("a,b,c", "line 1: expected two columns"),
        ("a\tAH0 QQ", "line 1: 'QQ' is not an ARPAbet phone"),
        ("a,b\na,c", "line 2: 'a' already has"),
        ('{"a": "b",\n"c"}', "line 2: not valid JSON"),
        ('{"a": 1}', "must be a string"),
        ('["a"]', "one object"),
        ("café,cafay".encode("cp1252"), "UTF-8"),
        ("a,b".encode("utf-16-le"), "UTF-8"),
    ],
)
def test_a_fault_names_its_cause(tmp_path, content, cause):
    with pytest.raises(MelserveError, match=cause):
        read(tmp_path, content)


def test_a_missing_file(tmp_path):
    with pytest.raises(MelserveError, match="cannot read"):
        read_lexicon(tmp_path / "absent", VOICES)


def test_an_entry_is_for_the_language_that_it_names_or_else_for_the_first(tmp_path):
    lexicon = read(tmp_path, "SQL,sequel\nde:Küche,/ˈkʏçə/\nfr:SQL,séquelle\nru:a,b\n")
    english, german = VOICES
    as_written = new_text_config("characters", "ru", "ab")
    routes = Routes([as_written, english, german])
    assert [routes.entries(lexicon, voice) for voice in (english, german, as_written)] == [
        {"SQL": "sequel"}, {"Küche": "/ˈkʏçə/"}, {"a": "b"},
    ]  # fmt: skip
    assert "SQL" in Routes([german, english]).entries(lexicon, german)
    with pytest.raises(MelserveError, match=r"line 1: .* English"):
        read(tmp_path, "Küche,/ˈkʏçə/")


@pytest.mark.parametrize("separator", [" => ", "=>", " -> ", " → ", " := ", " - ", " : ", "  "])
@pytest.mark.parametrize("other_line", ["", "GIF = jif\nPNG = ping\nJPG = jay peg\n"])
def test_read_lexicon_splits_at_arrows_and_dashes(tmp_path, separator, other_line):
    lexicon = read(tmp_path, f"{other_line}SQL{separator}sequel\nNew York{separator}new yawk")
    assert (lexicon["SQL"], lexicon["New York"]) == ("sequel", "new yawk")


@pytest.mark.parametrize(
    "line",
    ["New York new yawk", "New York N UW1 Y AO1 R K", "SQL >> sequel", "SQL == sequel",
     "SQL <= sequel", "SQL => => sequel"],
)  # fmt: skip
@pytest.mark.parametrize("separator", [" ", ","])
def test_read_lexicon_rejects_ambiguous_line(tmp_path, line, separator):
    with pytest.raises(MelserveError, match="line 3: "):
        read(tmp_path, f"GIF{separator}jif\nPNG{separator}ping\n{line}")


@pytest.mark.parametrize("separator", ["\t", ",", " = ", " => ", "  "])
@pytest.mark.parametrize("word", ["501(c)(3)", "ls(1)", "#1 fan", '"#hashtag"', '"#"', '"a # b"'])
def test_read_lexicon_keeps_entry_that_resembles_comment_or_variant(tmp_path, word, separator):
    lexicon = read(tmp_path, f"ls{separator}list\n{word}{separator}banana")
    word = word.strip('"')
    assert lexicon == {"ls": "list", word: "banana"}
    [piece] = FrontEnd(VOICES[0], lexicon).pieces(f"See {word} now.", [])
    assert [spoken.text for spoken in piece.words] == ["See", "banana", "now"]


def test_read_lexicon_warns_of_ambiguous_comment(tmp_path, caplog):
    content = "# comment\n#1 fan number one fan\nsep=september\n"
    assert read(tmp_path, content) == {"sep": "september"}
    assert caplog.text.count("is read as a comment") == 1 and "line 2" in caplog.text


def test_read_lexicon_keeps_hash_entry_with_notes_column(tmp_path):
    assert read(tmp_path, "word,say,note\n#1,first,a rank\n") == {"#1": "first"}
