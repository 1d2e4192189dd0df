"""The docs' snippets, and a way to run them."""

import re
import shlex
from pathlib import Path

from click.testing import CliRunner

from whyserve.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = {page.stem: page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(page, language, **replaced):
    text = PAGES[page]
    for old, new in replaced.items():
        text = text.replace(old, new)
    return re.findall(f"```{language}\n(.*?)```", text, re.S)


def commands(page, **replaced):
    lines = re.findall(r"(?:^|&& )whyserve (.*?)(?= &&| &\s|$)", "".join(blocks(page, "sh", **replaced)), re.M)
    return [shlex.split(line, comments=True) for line in lines]


def is_synopsis(words):
    """It stands for several commands, or has a placeholder."""
    return any(word in ("|", "ID", "MODEL", "SOURCE") or word.startswith("[") for word in words)


def run(words, *more, codes=(0,)):
    words, file = (words[:-2], words[-1]) if ">" in words else (words, None)
    done = CliRunner().invoke(main, [*words, *map(str, more)], "quit\n", catch_exceptions=False)
    assert done.exit_code in codes, (words, done.output)
    if file:
        Path(file).write_text(done.stdout)
    return done.stdout
