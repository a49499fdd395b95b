"""HTML for notebooks. The colours and lines show on a light page and on a dark one."""

import re
from collections.abc import Iterable, Sequence
from html import escape

MOST_ROWS = 30
CODE = "font-family: monospace; white-space: pre-wrap; text-align: left"
GREY = "color: #808080"
STYLES = {"comment": GREY, "settings": GREY, "weight": "color: #c26a1b", "variable": "color: #2f7fd1"}
TOKEN = re.compile(
    r"""(?P<name>'[^'\n]*'|"[^"\n]*"|\b[a-z][\w-]*)|(?P<comment>%.*)|(?P<settings>\[[a-z][\w-]*=.*\])"""
    r"|(?P<weight>\$[\w-]+=|\{[\d, ]+\})|(?P<variable>\b[A-Z_][\w-]*)"
)


def coloured(text: str) -> str:
    """Template text, escaped."""
    parts, end = [], 0
    for token in TOKEN.finditer(text):
        if style := STYLES.get(token.lastgroup or ""):
            parts += [escape(text[end : token.start()]), f'<span style="{style}">{escape(token[0])}</span>']
            end = token.end()
    return "".join(parts) + escape(text[end:])


def template_html(text: str) -> str:
    return f'<pre style="{CODE}">{coloured(text)}</pre>'


def table_html(columns: Iterable[str], rows: Sequence[Iterable[object]]) -> str:
    """The first rows, and a count of the others."""

    def row_html(cells: Iterable[object], tag: str) -> str:
        texts = (f"{cell:.6g}" if isinstance(cell, float) else str(cell) for cell in cells)
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    body = "".join(row_html(row, "td") for row in rows[:MOST_ROWS])
    rest = f'<p style="{GREY}">and {len(rows) - MOST_ROWS:,} more rows</p>' if len(rows) > MOST_ROWS else ""
    return f"<table><thead>{row_html(columns, 'th')}</thead><tbody>{body}</tbody></table>{rest}"
