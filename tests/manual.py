"""The README and the docs, as the tests read them."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parent.parent
FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)


def page(name):
    return (ROOT / name).read_text("utf-8")


def code_blocks(name):
    """Each block's language and code, in order."""
    return [(kind, textwrap.dedent(code)) for _, kind, code in FENCED.findall(page(name))]


def pointed_at(code, url):
    """The docs' examples call port 8000."""
    return re.sub(r"(localhost|127\.0\.0\.1):8000(?!:)", url.split("//")[1], code)
