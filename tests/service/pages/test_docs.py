"""`/docs`, and a page of another site, in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.servers import serving


def execute(page, method="post"):
    block = page.locator(f".opblock-{method}", has=page.locator('[data-path="/synthesize"]'))
    if not block.locator(".execute").count():
        block.locator(".opblock-summary-control").click()
    block.locator(".execute").click()
    return block.locator(".live-responses-table")


def plays(audio):
    audio.wait_for(state="attached")
    return audio.evaluate("audio => audio.play().then(() => audio.duration, () => 0)")


@pytest.mark.parametrize("width", [1280, 390])
def test_it_speaks_plays_and_downloads(page, server, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"{server.url}/docs")
    reply = execute(page)
    assert plays(reply.locator("audio")) > 0.5
    with page.expect_download() as download:
        reply.get_by_text("Download speech.wav").click()
    assert download.value.path().read_bytes() == server.post(text="Hello, world.").content


def test_it_has_a_place_for_the_key(page, keyed_server):
    page.goto(f"{keyed_server.url}/docs")
    expect(execute(page)).to_contain_text("needs an API key")
    page.locator(".auth-wrapper .authorize").click()
    page.locator(".auth-container input").fill("sesame")
    page.locator(".auth-btn-wrapper .authorize").click()
    page.locator(".btn-done").click()
    assert plays(execute(page).locator("audio")) > 0.5


CALLS = """async url => {
    const audio = new Audio(`${url}/synthesize?text=Hello.`);
    const socket = new WebSocket(`${url.replace("http", "ws")}/tts/websocket`);
    const outcome = (of, success) => new Promise(end => {
        of[success] = () => end(true);
        of.onerror = () => end(false);
    });
    return Promise.all([outcome(audio, "oncanplay"), outcome(socket, "onopen")]);
}"""


def test_another_site_can_call_only_if_it_is_allowed(page, server, gated):
    engine, gate = gated()
    gate.open()
    page.goto(f"{server.url}/health")  # another port is another origin
    assert page.evaluate(CALLS, server.url) == [True, True]
    for origins in ([], [server.url]):
        with serving(engine, origins=origins) as client:
            assert page.evaluate(CALLS, str(client.base_url)) == [bool(origins)] * 2
