"""One self-contained HTML page about a clustering."""

from rechw.report.page import Findings, render_report, write_report

__all__ = ["Findings", "render_report", "write_report"]
