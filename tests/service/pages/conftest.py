import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

# No name resolves, so a page can reach only the tests' own servers.
OFFLINE = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        arguments = ["--disable-quic", "--no-proxy-server", OFFLINE]
        yield playwright.chromium.launch(executable_path=path, args=arguments)


@pytest.fixture
def page(browser, request):
    """With SCREENSHOTS=FOLDER, each test leaves its last view there."""
    page, problems = browser.new_page(), []
    own = ("http://127.0.0.1:", "blob:http://127.0.0.1:", "data:")
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda sent: sent.url.startswith(own) or problems.append(sent.url))
    page.on("console", lambda line: "Security Policy" in line.text and problems.append(line.text))
    yield page
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{request.node.name}.png")
    page.close()
    assert not problems
