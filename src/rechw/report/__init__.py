"""One self-contained HTML page about a clustering."""

from rechw.report.page import render_report, write_report

__all__ = ["render_report", "write_report"]
