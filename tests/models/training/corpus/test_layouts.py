import csv
import json
import random

import pytest

from melserve.models.errors import TextFileError, TrainingError
from melserve.models.training.corpus.layouts import read_corpus
from tests.models.checkpoints import real_checkpoints

CLEAN = 'c0|"Wait here, he said.\nc1|Two more\n'
CLIPS = [("c0.wav", "Wait here, he said.", "default"), ("c1.wav", "Two more", "default")]


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.fixture
def folder(tmp_path):
    touch(tmp_path, "wavs/c0.wav", "wavs/c1.wav")
    return tmp_path


def summary(corpus):
    clips = read_corpus(corpus)
    return [(c.path.name if c.path else c.name, c.text.strip('"'), c.speaker) for c in clips]


def read(folder, text, name="metadata.csv", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return summary(folder)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("\n", "\r"),
        "id|text\n" + CLEAN,
        "My recordings\n\nFile name|Transcript\n" + CLEAN + "||\n",
        "# made in May\n" + CLEAN,
        CLEAN.replace("|", "\t"),
        "sep=;\n" + CLEAN.replace("|", ";"),
        CLEAN.replace("c1|", "C1.wav | 2 more | "),
        CLEAN.replace("c0|", "/another/machine/wavs/c0.wav|").replace("c1|", "D:\\voice\\c1.WAV|"),
        'c0,"Wait here, he said."\nc1,Two more\n',
        'Text,Seconds,Path\n"Wait here,\nhe said.",1.5,c0\nTwo more,2,c1\n,,\n',
        '"c0"|"Wait here, he said."\n"c1"|"Two more"\n',
        '{"audio_filepath": "x/c0.wav", "duration": 1, "text": "Wait here, he said."}\n\n'
        '{"audio_filepath": "c1.wav", "text": "2 more", "normalized_text": "Two more"}\n',
    ],
)
def test_files_as_people_save_them_give_the_same_clips(folder, text):
    assert read(folder, text) == CLIPS


@pytest.mark.parametrize(
    "text",
    [
        "c0|Go on|ann\nc1|Stop there|bo\n",
        "c0|ann|Go on\nc1|bo|Stop there\n",
        "id|text|normalised|speaker\nc0|Go on!|Go on|ann\nc1|Stop there||bo\n",
        "speaker\tsentence\tpath\nann\tGo on\tc0.mp3\nbo\tStop there\tc1.mp3\n",
    ],
)
def test_speakers_are_found_in_any_column(folder, text):
    assert read(folder, text, "train.tsv") == [
        ("c0.wav", "Go on", "ann"),
        ("c1.wav", "Stop there", "bo"),
    ]


@pytest.mark.parametrize("seed", range(30))
def test_any_spreadsheets_export_is_read_back(tmp_path, seed):
    draw = random.Random(seed)
    words = ["so,", 'a "b"', "it's", "x;y", "é", "end.", '"open', "one two"]
    rows = [(f"c{n}.wav", "Say " + " ".join(draw.choices(words, k=4)) + " now") for n in range(6)]
    touch(tmp_path, *(name for name, _ in rows))
    with (tmp_path / "list.csv").open("w", encoding="utf-8-sig", newline="") as file:
        quoting = draw.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
        writer = csv.writer(file, delimiter=draw.choice(",;\t"), quoting=quoting)
        writer.writerows([("file", "text")] * draw.randint(0, 1) + rows)
    assert [clip[:2] for clip in summary(tmp_path)] == rows


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("|", ","), "line 1: ','"),
        ("".join(f"c0|Some words here|{n}.5\n" for n in range(9)), "column 3"),
        ("c0|Go on now|retake\nc1|Stop there\n", "column 3"),
        ("c0|Go on now|ok\nc1|Stop there|redo\n", "column 3"),
        ("c0|Go on!|Go on|fine\nc1|Stop it|Stop it|hums\n", "column 4"),
        ('( c0 "Go on" )\n( c1 Stop )\n', "line 2 is not"),
        ("c0|Go on now|Remarks\nc1|Stop there|checked\n", "column 3"),
        ("c0\nc1\n", "one column"),
        ('{"audio_filepath": "c0.wav"}', "line 1 needs"),
        ('{"audio_filepath": "c0.wav", "text": "a"}\n{"audio', "line 2 is not"),
        ("c0|" + "a" * 200_000, "line 1: over"),
        ("\n\n", "no clips"),
    ],
    ids=range(12),
)
def test_what_is_ambiguous_or_broken_names_its_cause(folder, text, cause):
    with pytest.raises(TrainingError, match=cause):
        read(folder, text)


def test_another_encoding_and_several_lists_are_refused(folder):
    with pytest.raises(TextFileError, match="UTF-8"):
        read(folder, CLEAN, "train.txt", "utf-16")
    with pytest.raises(TrainingError, match="several lists"):
        read(folder, CLEAN, "val.txt")
    assert summary(folder / "val.txt") == CLIPS


def test_texts_beside_the_audio_and_folders_as_speakers(tmp_path):
    touch(tmp_path, "ann/1.flac", "bo/1.MP3", "bo/2.wav", "bo/._1.wav", "notes.txt")
    (tmp_path / "ann/1.txt").write_text("\ufeffGo\r\non\r\n", "utf-8")
    (tmp_path / "bo/1.LAB").write_text("Stop")
    assert summary(tmp_path)[:2] == [("1.flac", "Go on", "ann"), ("1.MP3", "Stop", "bo")]
    assert [clip.fault for clip in read_corpus(tmp_path)][2:] == [
        "missing: no .txt or .lab beside it"
    ]


def test_festivals_layout(tmp_path):
    touch(tmp_path, "wav/c0.wav", "wav/c1.wav", "lab/c0.lab", "etc/f0.params")
    lines = '( c0 "Say \\"вол+ос\\", then 1+1." )\r\n\r\n(c1 "Two more")\r\n'
    (tmp_path / "etc/txt.done.data").write_text(lines, "utf-8")
    expected = [("c0.wav", 'Say "волос", then 1+1.', "default"), CLIPS[1]]
    assert summary(tmp_path) == summary(tmp_path / "etc/txt.done.data") == expected


@pytest.mark.parametrize("name", ["Talk.TXT", "talk.en-US.vtt", "talk.mp3.srt", "transcript.txt"])
def test_a_recordings_transcript_is_found_as_tools_name_it(tmp_path, name):
    touch(tmp_path, "talk.mp3", "talk.info.json")
    (tmp_path / name).write_text("Well, we talk; and then we stop.\n")
    assert [clip.text_file for clip in read_corpus(tmp_path)] == [tmp_path / name]
    if name != "transcript.txt":
        assert read_corpus(tmp_path / "talk.mp3")[0].text_file == tmp_path / name
        with pytest.raises(TrainingError, match="give its recording"):
            read_corpus(tmp_path / name)


def test_a_speakers_name_in_another_letter_case_is_the_same(folder):
    assert {clip[2] for clip in read(folder, "c0|Go on|Ann\nc1|Stop it|ann\n")} == {"Ann"}


def test_a_name_in_two_folders_needs_its_path(tmp_path):
    touch(tmp_path, "ann/1.wav", "bo/1.wav")
    (tmp_path / "list.txt").write_text("old/bo/1.wav|Go\n1|Stop\n")
    first, second = read_corpus(tmp_path)
    assert first.path == tmp_path / "bo/1.wav" and "give a path" in second.fault


@pytest.mark.parametrize(
    "name",
    ["ming024_val.txt", "nemo_an4_train.json", "nvidia_filelist.txt", "nvidia_dle_filelist.txt",
     "kaldi"],
)  # fmt: skip
def test_other_toolkits_real_manifests(tmp_path, name):
    path = real_checkpoints().parent / "alignments/manifests" / name
    lines = (path / "text" if path.is_dir() else path).read_text().splitlines()
    clips = read_corpus(path)
    for line, clip in zip(lines, clips, strict=True):
        if name.endswith("json"):
            assert [clip.name, clip.text] == [*json.loads(line).values()][::2]
        else:
            assert line.startswith(clip.name) and line.endswith(clip.text) and " " in clip.text
    assert (len({clip.speaker for clip in clips}) > 1) == (name == "kaldi")


@pytest.mark.parametrize("separator", "|\t;,")
@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\n\n"])
def test_read_corpus_joins_quoted_text_across_lines(folder, separator, line_break):
    text = f'c0{separator}"Wait here,{line_break}he said."\nc1{separator}Two more\n'
    assert read(folder, text) == CLIPS


def test_read_corpus_does_not_join_row_of_missing_recording(folder):
    clips = read(folder, 'c0|"Wait here,\nc9|he said."\nc1|Two more\n')
    assert [clip[0] for clip in clips] == ["c0.wav", "c9", "c1.wav"]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("c0|Wait here,\nhe said.\nc1|Two more\n", "line 2: ignored"),
        ("c0: Wait here,\nhe said.\nc1: Two more\n", "line 2: ignored"),
        ("c0|Wait\nid|text\nc1|Two | more\n", "line 3: ignored the cells"),
    ],
)
def test_read_corpus_warns_of_ignored_text(folder, caplog, text, warning):
    assert [clip[0] for clip in read(folder, text)] == ["c0.wav", "c1.wav"]
    assert warning in caplog.text


def test_read_corpus_rejects_duplicate_kaldi_id(folder):
    with pytest.raises(TrainingError, match="line 2 repeats"):
        read(folder, "c0 Go on\nc0 Stop\n", "text")


def test_read_corpus_reads_metadata_in_subdirectories(tmp_path):
    books = ["female/judy/oz", "female/judy/sea", "male/elliot/poe"]
    for book in books:
        touch(tmp_path / "by_book" / book, "wavs/c0.wav")
        (tmp_path / "by_book" / book / "metadata.csv").write_text(f"c0|{book} 2|{book} two\n")
    (tmp_path / "info.txt").write_text("Read by volunteers.\n")
    touch(tmp_path, "stray.wav")
    *clips, stray = read_corpus(tmp_path)
    assert [(clip.path, clip.text, clip.speaker) for clip in clips] == [
        (tmp_path / "by_book" / book / "wavs/c0.wav", f"{book} two", book.split("/")[1])
        for book in books
    ]
    assert "no list names it" in stray.fault
    assert {clip.speaker for clip in read_corpus(tmp_path / "by_book/female/judy")} == {"judy"}


def test_read_corpus_reads_prompt_list(tmp_path):
    touch(tmp_path, "one.g722", "one.alaw", "digits/one.g722", "beep.g722")
    text = "; Prompts\n\none: Well, one; at 1:30.\ndigits/one: one\nbeep: [a tone]\n"
    (tmp_path / "core-sounds.txt").write_text(text)
    for corpus in (tmp_path, tmp_path / "core-sounds.txt"):
        first, second, beep = read_corpus(corpus)
        assert (first.path, first.text) == (tmp_path / "one.g722", "Well, one; at 1:30.")
        assert second.path == tmp_path / "digits/one.g722" and "not speech" in beep.fault


def test_read_corpus_unescapes_spreadsheet_quotes_in_pipe_separated_list(folder):
    assert read(folder, 'c0|"Say ""go"" now."\n')[0][1] == 'Say "go" now.'


def test_read_corpus_rejects_header_without_text_column(folder):
    with pytest.raises(TrainingError, match="line 1: the header names no text"):
        read(folder, "path,speaker\nc0,ann\nc1,bo\n")
