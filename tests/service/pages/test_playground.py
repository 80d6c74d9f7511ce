import subprocess

import pytest
from playwright.sync_api import expect

from tests.agents import LONG_ANSWER, SENTENCE, work_stops

# For each column of a picture, whether it is all of the darkest colour.
DARK_COLUMNS = """id => {
    const canvas = document.getElementById(id), {width, height} = canvas;
    const image = canvas.getContext("2d").getImageData(0, 0, width, height);
    const pixels = new Uint32Array(image.data.buffer);
    const isDark = x => pixels.every((pixel, at) => at % width !== x || pixel === 0xff230a08);
    return Array.from({length: width}, (_, x) => isDark(x));
}"""
IS_IN_VIEW = """node => {
    const own = node.getBoundingClientRect(), box = node.parentElement.getBoundingClientRect();
    return own.top >= box.top && own.bottom <= box.bottom;
}"""


@pytest.fixture
def page(page, server):
    page.goto(server.url)
    expect(page.locator("#voice option")).to_have_count(4)
    return page


def speak(page, text=None):
    if text:
        page.fill("#text", text)
    page.click("#speak")
    expect(page.locator("#facts")).to_contain_text("of speech in")


def test_speaking_plays_and_lights_words(page):
    speak(page, "🎉 Hello <img src=x> wonderful world.")
    assert page.locator("#result img").count() == 0
    expect(page.locator("#warnings")).to_contain_text("🎉")
    page.evaluate("player.playbackRate = 0.1")
    page.locator("#spoken span", has_text="wonderful").click()
    expect(page.locator(".lit")).to_have_text("wonderful")


def test_the_pictures_share_one_time_axis(page, voice):
    page.select_option("#voice", voice)
    page.fill("#speed", "1.3")
    speak(page, "The first sentence is here.\n\nThe second one follows it. Then a third.")
    mel, attention = (page.evaluate(DARK_COLUMNS, name) for name in ("mel", "attention"))
    pauses = [frame for frame, is_dark in enumerate(attention) if is_dark]
    assert len(mel) == len(attention) and len(pauses) == 43 + 17
    assert all(mel[frame] for frame in pauses) and not all(mel)


@pytest.mark.parametrize("format", ["wav", "mp3"])
def test_the_download_and_the_curl_line_give_the_same_file(page, server, tmp_path, format):
    text = "It's $(five) `o'clock`."
    page.fill("#speed", "1.5")
    page.select_option("#format", format)
    speak(page, text)
    with page.expect_download() as download:
        page.click("#download")
    assert download.value.suggested_filename == f"it-s-five-o-clock.{format}"
    subprocess.run(page.inner_text("#curl"), shell=True, cwd=tmp_path, check=True)
    expected = server.post(text=text, speed=1.5, format=format).content
    assert download.value.path().read_bytes() == expected
    assert (tmp_path / f"speech.{format}").read_bytes() == expected


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        (lambda route: route.abort(), "cannot be reached"),
        (lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"), "status 502"),
        (lambda route: route.fulfill(body='{"data": "", "words": [], "phonemes": []}\n'), "broke"),
    ],
)
def test_a_failure_is_told_plainly_and_needs_no_reload(page, failure, words):
    page.route("**/voices", lambda route: route.abort(), times=1)
    page.reload()
    expect(page.locator("#error")).to_contain_text("cannot be reached")
    page.route("**/synthesize", failure, times=1)
    with page.expect_request("**/synthesize"):
        page.click("#speak")
    expect(page.locator("#error")).to_contain_text(words)
    speak(page)
    expect(page.locator("#error")).to_be_empty()


def test_a_key_is_asked_for_at_once(page, keyed_server, tmp_path):
    page.goto(keyed_server.url)
    expect(page.locator("#key")).to_be_focused()
    for key, words in (("", "Enter an API key"), ("wrong", "does not know")):
        page.fill("#key", key)
        page.click("#speak")
        expect(page.locator("#error")).to_contain_text(words)
    assert subprocess.run(page.inner_text("#curl"), shell=True, cwd=tmp_path).returncode
    assert not list(tmp_path.iterdir())
    page.fill("#key", "sesame")
    speak(page)
    assert "sesame" not in page.inner_text("#curl") + page.evaluate(
        "JSON.stringify(sessionStorage)"
    )


@pytest.mark.parametrize(("field", "value"), [("max_decoder_steps", "20"), ("stop_threshold", "0")])
def test_cut_speech_is_told_and_its_lost_words_are_marked(page, field, value):
    page.select_option("#voice", "lj-tacotron2")
    page.fill(f"#{field}", value)
    speak(page, "🎉 One two three four five six. Seven eight nine ten eleven twelve.")
    expect(page.locator("#notice")).to_contain_text("cut short")
    first, second = page.locator("#spoken del").all_inner_texts()
    assert first.endswith("five six") and second.endswith("eleven twelve")
    assert page.inner_text("#spoken") == page.input_value("#text")


def test_a_hidden_field_holds_nothing_up(page):
    page.select_option("#voice", "lj-tacotron2")
    page.fill("#stop_threshold", "1.5")
    page.select_option("#voice", "lj-fastspeech2")
    expect(page.locator("#stop_threshold")).to_be_hidden()
    speak(page)


def test_the_limit_names_its_unit_and_the_state_is_kept(page):
    page.get_by_label("Most frames a sentence").fill("300")
    page.select_option("#voice", "lj-tacotron2")
    expect(page.get_by_label("Most decoder steps a sentence")).to_have_value("")
    page.fill("#text", "Keep me.")
    page.click("text=Voices")
    page.go_back()
    expect(page.locator("#voice")).to_have_value("lj-tacotron2")
    expect(page.locator("#text")).to_have_value("Keep me.")
    page.select_option("#voice", "lj-fastspeech2")
    expect(page.get_by_label("Most frames a sentence")).to_have_value("300")


def test_an_article_plays_as_it_comes_and_can_be_stopped(page, server):
    page.fill("#text", LONG_ANSWER)
    with work_stops(server):
        page.click("#speak")
        expect(page.locator(".lit")).to_be_visible()
        expect(page.locator("#progress")).to_be_visible()
        page.click("#stop")
    expect(page.locator("#facts")).to_contain_text("Stopped after")
    assert page.evaluate("player.paused") and not page.inner_text("#error")


def test_the_lit_word_and_the_pictures_follow_a_long_speech(page):
    speak(page, SENTENCE * 40)
    page.wait_for_function("() => player.duration > 120")
    page.evaluate("player.currentTime = 120; player.play()")
    page.wait_for_function("() => spoken.scrollTop > 200")
    page.wait_for_function(f"() => [...document.querySelectorAll('.lit')].some({IS_IN_VIEW})")
    start, end = map(float, page.inner_text("#axis").split()[::2])
    assert 100 < start < end < 150


def test_on_a_phone_the_result_comes_into_view_and_the_focus_stays(page):
    page.set_viewport_size({"width": 360, "height": 700})
    speak(page)
    expect(page.locator("#player")).to_be_in_viewport()
    expect(page.locator("#speak")).to_be_focused()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    for name in ("Speed", "Pitch", "Energy"):
        expect(page.get_by_role("slider", name=name, exact=True)).to_have_count(1)
