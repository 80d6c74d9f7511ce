"""Cartesia's protocol, message by message."""

import io
from itertools import pairwise

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from melserve.models.text.frontend import FrontEnd
from melserve.models.text.registry import new_text_config
from melserve.service.api.agents.sentences import Sentences
from tests.agents import ANSWER, RAW, SENTENCE, audio_of, opened, times_of, tokens_of

TEXT = "Dr. Vale paid $40.25 on Jan. 5 at example.com. It weighs 5 kg! Is No. 7 next? Yes."


@pytest.fixture
def socket(server):
    with opened(server.url) as own:
        yield own


def pcm(server, text, **fields):
    return server.post(text=text, format="pcm", **fields).content


def words_of(socket, *fragments, **fields):
    return [row[0] for row in times_of(socket.say(*fragments, add_timestamps=True, **fields))]


@pytest.mark.parametrize("cut", [tokens_of, list, lambda text: [text]])
def test_fragments_sound_like_the_whole_text(server, socket, cut):
    assert audio_of(socket.say(*cut(TEXT))) == pcm(server, TEXT)


def test_without_a_delay_each_message_is_a_sentence(server, socket):
    messages = socket.say("One moment", "Thank you.", max_buffer_delay_ms=0, add_timestamps=True)
    assert audio_of(messages) == pcm(server, "One moment. Thank you.")
    assert [row[0] for row in times_of(messages)] == ["One", "moment", "Thank", "you."]


@pytest.mark.parametrize(
    ("text", "spoken"),
    [
        ("It is late. ", "It is late."),
        ("Is it late? W", "Is it late?"),
        ("## The plan\n", "## The plan"),
        ("It is late. Ask Dr. ", "It is late."),
        ("Ask at No. 5 or later ", ""),
        ("It is 3.", ""),
        ("See |example.", ""),
        ("It is late.", "It is late."),
        ("Ask Dr.", ""),
        ("Is it |late?", "Is it late?"),
        ('"Is it |late?', ""),
        ("See a.org/|page?", ""),
        ("<spell>A. B. ", ""),
        ("<speak>It is late. Go on now ", ""),
        ("1. ", ""),
        ("It is a line that\n", ""),
        ("word " * 201, "word " * 201),
    ],
)
def test_text_is_held_only_until_its_sentence_has_ended(text, spoken):
    sentences = Sentences(FrontEnd(new_text_config("phonemes")))
    for fragment in text.split("|"):
        sentences.add(fragment)
    assert sentences.take_ended() == spoken


def test_held_text_is_spoken_after_its_delay(socket):
    socket.send("Let me check", True, max_buffer_delay_ms=50)
    assert socket.receive()["type"] == "chunk"


def test_words_come_as_written_with_times_from_the_first_sample(server, socket):
    messages = socket.say(*tokens_of(ANSWER), add_timestamps=True)
    words, starts, ends = zip(*times_of(messages), strict=True)
    assert list(words) == ANSWER.split()
    assert all(a <= b + 1e-9 for a, b in pairwise(np.ravel([starts, ends], "F")))
    assert ends[-1] == pytest.approx(len(audio_of(messages)) / 44100, abs=0.4)
    assert starts[words.index("🎉")] == ends[words.index("🎉")]
    assert "🎉" in "".join(messages[-1]["warnings"])
    spoken = server.result(text=TEXT)["words"]
    times = {word: span for word, *span in times_of(socket.say(TEXT, add_timestamps=True))}
    money = [word for word in spoken if word["span"][0] == TEXT.index("$")]
    assert times["$40.25"] == pytest.approx([money[0]["start"], money[-1]["end"]])


PARTS = [*TEXT.split(), "🎉", "中文", "**", "<", "&", "\x00", "\n", "\n\n", " ", " ", " ", "- "]
PARTS += [
    "<spell>AB</spell>",
    '<break time="10ms"/>',
    '<speed ratio="1.2"/>',
    "<<h|a|i>>",
    "a" * 90,
]


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(PARTS), max_size=14), st.sampled_from([0, 3000]))
def test_any_text_is_covered_once_and_in_order(server, fragments, delay):
    with opened(server.url) as socket:
        words = words_of(socket, *fragments, max_buffer_delay_ms=delay)
    assert "".join("".join(words).split()) == "".join("".join(fragments).split())


def test_an_emoji_may_be_cut_in_two(socket):
    assert words_of(socket, "Hi \ud83c", "\udf89 there \ud83c") == ["Hi", "🎉", "there", "\ufffd"]


def test_spoken_words_and_phonemes_on_request(socket):
    fields = {"use_normalized_timestamps": True, "add_phoneme_timestamps": True}
    messages = socket.say("Pay $5.", add_timestamps=True, **fields)
    assert [row[0] for row in times_of(messages)] == ["Pay", "five", "dollars"]
    assert [row[0] for row in times_of(messages, "phoneme_timestamps")][:3] == ["P", "EY1", "F"]
    assert {own["type"] for own in socket.say("Pay $5.")} == {"chunk", "done"}


def test_a_flush_is_answered_after_its_speech(server, socket):
    socket.send("Let me check", True, flush=True)
    socket.send("", True, flush=True)
    socket.send("It is done")
    first, second, rest = socket.until("flush_done"), socket.until("flush_done"), socket.until()
    assert audio_of(first) == pcm(server, "Let me check.")
    assert [first[-1]["flush_id"], second[-1]["flush_id"], len(second)] == [1, 2, 1]
    assert audio_of(first + rest) == pcm(server, "Let me check. It is done.")


def test_contexts_share_a_socket(server, socket):
    texts = {"a": SENTENCE * 3, "b": TEXT}
    for context, text in texts.items():
        socket.send(text[:20], True, context)
    for context, text in texts.items():
        socket.send(text[20:], False, context)
    messages = socket.until() + socket.until()
    for context, text in texts.items():
        assert audio_of(own for own in messages if own["context_id"] == context) == pcm(
            server, text
        )


def test_nothing_follows_a_cancellation(socket):
    socket.send(SENTENCE * 500, True)
    socket.receive()
    socket.send(cancel=True)
    socket.send(context="unknown", cancel=True)
    socket.send()
    contexts = [own["context_id"] for own in socket.say("Next.", context="b")]
    assert contexts == sorted(contexts) and set(contexts) <= {"a", "b"}
    assert {own["context_id"] for own in socket.say("Again.", context="c")} == {"c"}


@pytest.mark.parametrize("text", ["", " ", "🎉", "...", "这是中文。", "<speak></speak>"])
def test_nothing_to_speak_is_a_short_silence(server, socket, text):
    reply = server.client.post("/tts/bytes", json={"transcript": text, "output_format": RAW})
    for audio in (audio_of(socket.say(text)), reply.content):
        assert 0 < len(audio) < 22050 and not any(audio)


def test_tags_are_obeyed_and_never_read(server, socket):
    def spoken(text):
        return words_of(socket, *tokens_of(text), use_normalized_timestamps=True)

    assert spoken('<emotion value="calm" />**Hi** there. [laughter]') == ["Hi", "there"]
    assert spoken("R&D is <spell>ab1</spell> now.")[-4:] == ["A", "B", "one", "now"]
    plain = len(audio_of(socket.say("One two. Three four.")))
    assert len(audio_of(socket.say('One two.<break time="1.2s" /> Three four.'))) == pytest.approx(
        plain + 44100, abs=1100
    )
    assert len(audio_of(socket.say('<speed ratio="2"/>One two. ', "Three four."))) < 0.65 * plain
    assert audio_of(socket.say("Say <<k|ˈ|æ|t>>.")) == pcm(server, "Say cat.")
    assert spoken("A <<k|æ|t>> sat.") == ["A", "kæt", "sat"]


def test_two_tags_may_touch(socket):
    text = 'Hi <break time="1s"/><spell>AB</spell> <speed ratio="1.2"/><<k|æ|t>> go.'
    assert " ".join(words_of(socket, text)) == text
    timed = times_of(socket.say('<break time="1s"/>A &amp; b < c & "d]]>" e.', add_timestamps=True))
    assert [row[0] for row in timed if row[2] > row[1]][-3:] == ["&", '"d]]>"', "e."]
    tagged = 'Wait <break time="1s" /> for <spell>A B</spell>.'
    assert words_of(socket, tagged) == ["Wait", '<break time="1s" />', "for", tagged[-19:]]


def test_voices_speed_and_volume(server, socket):
    plain = pcm(server, "Hello.")
    stock = "f786b574-daa5-4673-aa0c-cbe3e8534c02"
    for voice in (None, stock, {"mode": "id", "id": None}, {"mode": "embedding", "embedding": [1]}):
        assert audio_of(socket.say("Hello.", voice=voice, language=None, novelty=1)) == plain
    config = {"speed": 1.5, "volume": 0.5, "emotion": "calm"}
    theirs = socket.say("Hello.", voice={"id": "lj-tacotron2/default"}, generation_config=config)
    assert audio_of(theirs) == pcm(server, "Hello.", voice="lj-tacotron2", speed=1.5, energy=0.5)


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"voice": "nobody"}, 404, "lj-tacotron2"),
        ({"output_format": RAW | {"container": "mp3"}}, 422, "container"),
        ({"output_format": RAW | {"sample_rate": 5}}, 422, "output_format.sample_rate"),
        ({"transcript": ["Hi."]}, 422, "transcript"),
        ({"transcript": "<speak>Open"}, 422, "SSML"),
        ({"transcript": "a" * 200_001}, 422, "limit"),
        ({"transcript": '<break time="1ms"/>' * 2001}, 422, "tags"),
        ({"context_id": None}, 422, "context_id"),
    ],
)
def test_a_fault_names_its_cause_and_spares_the_socket(socket, fields, status, cause):
    socket.send(**{"transcript": "Hi."} | fields)
    error = socket.until()[-1]
    assert (error["status_code"], error["done"]) == (status, False) and cause in error["message"]
    assert error["context_id"] == fields.get("context_id", "a")
    assert audio_of(socket.say("Hello.", context="b"))


@pytest.mark.parametrize(
    ("encoding", "subtype"),
    [("pcm_s16le", "PCM_16"), ("pcm_f32le", "FLOAT"), ("pcm_mulaw", "ULAW"), ("pcm_alaw", "ALAW")],
)
def test_every_encoding_holds_the_same_sound(server, socket, encoding, subtype):
    def posted(**changes):
        body = {"transcript": "Hello there.", "output_format": format | changes}
        return server.client.post("/tts/bytes", json=body).content

    format = {"container": "raw", "encoding": encoding, "sample_rate": 16000}
    expected = np.frombuffer(pcm(server, "Hello there.", sample_rate=16000), "<i2") / 32768
    raw = audio_of(socket.say("Hello there.", output_format=format))
    assert raw == posted()
    layout = {"format": "RAW", "subtype": subtype, "samplerate": 16000, "channels": 1}
    with soundfile.SoundFile(io.BytesIO(posted(container="wav"))) as wav:
        assert (wav.subtype, wav.frames) == (subtype, len(expected))
        for samples in (wav.read(), soundfile.read(io.BytesIO(raw), **layout)[0]):
            np.testing.assert_allclose(samples, expected, atol=0.02)
    with av.open(io.BytesIO(posted(container="mp3", bit_rate=128000))) as file:
        assert file.format.name == "mp3"
