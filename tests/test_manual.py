"""The manual matches the product."""

import re

from helpers import ROOT

from o2dnet_mmrotate.cli.main import build_parser

PATTERNS = ("*.md", "docs/*.md", "o2dnet_mmrotate/models/*.md", "packages/*/*.md")
PAGES = [page for pattern in PATTERNS for page in ROOT.glob(pattern)]


def test_the_reference_lists_every_command_and_option():
    rows = re.findall(
        r"^\| `([a-z-]+)[^|]*\|([^|]*)", (ROOT / "docs/reference.md").read_text(), re.M
    )
    listed = dict(reversed(rows))
    for name, parser in build_parser()._subparsers._group_actions[0].choices.items():
        options = {*parser._option_string_actions} - {
            "-h",
            "--help",
            "--classes",
            "--labels",
            "--import",
        }
        assert {*re.findall(r"--[\w-]+", listed[name])} == options


def test_every_link_leads_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in anchors, (page, anchor)
