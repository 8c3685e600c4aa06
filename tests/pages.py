"""Runs the Python blocks of a Markdown page."""

import re
from textwrap import dedent

BLOCK = re.compile(r"^ *```python\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


def run_examples(page):
    """Run the blocks in order, in one namespace."""
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # Leading blank lines make a traceback point at the page's own line.
        code = "\n" * text.count("\n", 0, block.start(1)) + dedent(block[1])
        exec(compile(code, page, "exec"), namespace)
