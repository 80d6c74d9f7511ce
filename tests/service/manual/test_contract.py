"""The reference pages name what the product has, and their links lead somewhere."""

import re

import pytest

from melserve.service.cli import COMMANDS
from melserve.service.request import SynthesisRequest
from melserve.service.settings import Argument
from tests.manual import FENCED, ROOT, page

PAGES = [
    *ROOT.glob("*.md"),
    *ROOT.glob("docs/*.md"),
    *ROOT.glob("models/voices/*/*.md"),
    *ROOT.glob("recipes/*/*.md"),
]


def anchors(path):
    headings = re.findall(r"^#+ (.+)", FENCED.sub("", page(path)), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def first_column(name, heading):
    """The names in the first column of the first table under that heading."""
    table = re.search(r"(^\|.*\n)+", page(name).split(f"# {heading}\n")[1], re.MULTILINE)[0]
    cells = (row.split("|")[1] for row in table.splitlines())
    return {name for cell in cells for name in re.findall(r"`([\w-]+)", cell)}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for path in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", FENCED.sub("", page(path))):
            file, _, anchor = link.partition("#")
            target = path.parent / file if file else path
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{path.name}: {link}")
    assert not broken


def test_the_readme_lists_every_page():
    assert not [path.name for path in ROOT.glob("docs/*.md") if path.name not in page("README.md")]


def test_the_fields_of_a_request_are_those_in_the_reference():
    assert first_column("docs/http.md", "`POST /synthesize`") == {*SynthesisRequest.model_fields}


def test_the_metrics_are_those_in_the_reference(server):
    served = re.findall(r"^# TYPE melserve_(\w+)", server.client.get("/metrics").text, re.MULTILINE)
    listed = first_column("docs/operations.md", "Metrics")
    assert listed == {name for name in served if not name.endswith("_created")}


@pytest.mark.parametrize(
    ("command", "name"), [("serve", "docs/command-line.md"), ("train", "docs/training.md")]
)
def test_every_option_is_in_the_reference(command, name):
    for field_name, field in COMMANDS[command].settings.model_fields.items():
        flags = next((item.flags for item in field.metadata if isinstance(item, Argument)), None)
        for flag in ["--" + field_name.replace("_", "-")] if flags is None else flags:
            assert f"`{flag}" in page(name)
