"""report.html: the console's views in one file that opens offline. docs/console.md describes it."""

from fleetsift.report.write import write_report

__all__ = ["write_report"]
