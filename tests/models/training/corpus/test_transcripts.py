import pytest

from melserve.models.errors import TextFileError
from melserve.models.training.corpus.transcripts import read_transcript

SAID = "We met at noon, in room 12. Salt & pepper were gone. It was 1984"
SRT = """1
00:00:01,000 --> 00:00:02,500
{\\an8}<i>We met at noon,</i>
in room 12.

2
00:00:03,000 --> 00:00:04,000
[door slams]
- ANN: Salt & pepper (sighs) were gone.

3
00:00:05,000 --> 00:00:06,000 X1:40 X2:600
<font color="#ffff00">It was</font>
1984

4
00:00:07,000 --> 00:00:08,000
♪ ♪
"""
VTT = """WEBVTT - a talk

STYLE
::cue { color: red }

NOTE checked
on Monday

intro
00:01.000 --> 00:02.500 line:0 align:start
<v Ann Lee>We met at noon, in room 12.</v>

9f1c2b7e-1/18-0
00:03.000 --> 00:04.000
&gt;&gt; Salt &amp; pepper were&nbsp;gone.

NOTE unclear

00:05.000 --> 00:06.000
It was 1984
"""
ROLLING = """WEBVTT
Kind: captions
Language: en

00:00:00.160 --> 00:00:02.310 align:start position:0%
\x20
We<00:00:00.480><c> met</c><00:00:00.719><c> at noon, in room 12.</c>

00:00:02.310 --> 00:00:02.320 align:start position:0%
We met at noon, in room 12.
\x20

00:00:02.320 --> 00:00:04.000 align:start position:0%
We met at noon, in room 12.
Salt<00:00:02.600><c> &amp; pepper were gone.</c>

00:00:04.000 --> 00:00:06.000 align:start position:0%
Salt &amp; pepper were gone.
It<00:00:04.600><c> was 1984</c>
"""
FORMS = {
    "srt": SRT,
    "srt from Windows": "\ufeff" + SRT.replace("\n", "\r\n"),
    "srt with doubled line ends": SRT.replace("\n", "\r\r\n"),
    "srt without empty lines": SRT.replace("\n\n", "\n"),
    "vtt": VTT,
    "rolling captions": ROLLING,
    "times before the words": "[00:00.000 --> 00:02.000]  We met at noon, in room 12.\n"
    "[00:02.000 --> 00:06.000]  Salt & pepper were gone. It was 1984\n",
    "a video's transcript": "0:01\nWe met at noon, in room 12.\n0:03\n[Music]\n"
    "1:00:04 Salt & pepper were gone. It was 1984",
    "an interview": "Ann Lee (00:01): We met at noon, in room 12.\n\n"
    "Ann Lee: Salt & pepper were gone. [00:00:05] It was 1984",
    "a terminal's colours": f"\x1b[38;5;71m{SAID}\x1b[0m",
    "markdown": "## We met at **noon**, in [room](http://a.example/b) 12.\n"
    "> Salt & _pepper_ were gone.[^1] It was 1984",
}


def read(folder, text, encoding="utf-8"):
    (folder / "talk.txt").write_bytes(text.encode(encoding))
    return " ".join(read_transcript(folder / "talk.txt").split())


@pytest.mark.parametrize("form", FORMS)
def test_only_the_spoken_words_are_read(tmp_path, form):
    assert read(tmp_path, FORMS[form]) == SAID


def test_prose_keeps_its_asides_and_colons_and_capitals_are_lowered(tmp_path):
    assert read(tmp_path, "Remember: it (the door) is shut.") == "Remember: it (the door) is shut."
    assert read(tmp_path, "IT IS SHUT.") == "it is shut."


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_named(tmp_path, encoding):
    with pytest.raises(TextFileError, match="UTF-8"):
        read(tmp_path, "Café" if encoding == "cp1252" else "Go on", encoding)


@pytest.mark.parametrize(
    "cues",
    [["10:30 is when we left.", "11:15 was too late."], ["No.", "No.", "Go."], ["1984", "It was."]],
)
@pytest.mark.parametrize(
    "template", ["7\n00:00:01,000 --> 00:00:02,000\n{}\n\n", "00:01.000 --> 00:02.000\n{}\n\n",
                 "00:01.000 --> 00:02.000 {}\n"],
)  # fmt: skip
def test_read_transcript_keeps_all_cue_words(tmp_path, cues, template):
    assert read(tmp_path, "".join(map(template.format, cues))) == " ".join(cues)


def test_read_transcript_keeps_time_that_starts_a_line_of_prose(tmp_path):
    assert read(tmp_path, "We left at\n10:30 and ran.") == "We left at 10:30 and ran."
