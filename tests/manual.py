"""Runs the examples of a page of the docs, as its reader would."""

import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
_RUNNERS = {"sh": ["bash", "-eo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


def blocks(path):
    """The language and text of each fenced block."""
    return re.findall(r"^```(\w*)\n(.*?)^```", path.read_text(), re.MULTILINE | re.DOTALL)


def examples(path):
    return [(language, text) for language, text in blocks(path) if language in (*_RUNNERS, "sql")]


class Page:
    def __init__(self, path, folder):
        self.path, self.folder, self.left = path, folder, examples(path)
        self.env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        self.stand_ins = {}
        """What replaces each word that a reader fills in, such as an address."""

    def files(self, language):
        """The files that the page shows."""
        return [text for each, text in blocks(self.path) if each == language]

    def take(self, words):
        """The first example left that has these words. It counts as followed."""
        example = next(each for each in self.left if words in each[1])
        self.left.remove(example)
        language, text = example
        for word, stand_in in self.stand_ins.items():
            text = re.sub(rf"(?<![\w-]){re.escape(word)}(?![\w-])", str(stand_in), text)
        return language, text

    def run(self, words, before="", after=""):
        """Run the example that has these words, and return what it printed."""
        language, text = self.take(words)
        return self.execute(f"{before}\n{text}{after}", language)

    def execute(self, text, language="sh"):
        """At a terminal, where every question is answered with yes."""
        keyboard, terminal = pty.openpty()
        with os.fdopen(keyboard, "w") as keys, os.fdopen(terminal) as typed:
            print("y\n" * 5, file=keys, flush=True)
            command, env = [*_RUNNERS[language], text], os.environ | self.env
            done = subprocess.run(command, cwd=self.folder, env=env, stdin=typed, capture_output=True, text=True)
        assert done.returncode == 0, f"{text}\n{done.stdout[-2000:]}{done.stderr[-3000:]}"
        return done.stdout


def follows(name):
    """Gives a test the fixture `doc`. The test fails if it leaves one of the page's examples out."""
    return pytest.mark.parametrize("doc", [name], indirect=True)


@pytest.fixture
def doc(request, tmp_path):
    yield (doc := Page(ROOT / request.param, tmp_path))
    assert not doc.left
