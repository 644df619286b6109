"""A report as a CSV file that is safe to open in a spreadsheet."""

import csv
import io
import unicodedata
from dataclasses import fields

from jobs.usage.accounting.report import Report
from jobs.usage.accounting.tally import Row

FIGURES = [each.name for each in fields(Row) if each.name != "group"]
DELETED = "(deleted)"
FORMULA_SIGNS = ("=", "+", "-", "@")


def report_to_csv(report: Report) -> bytes:
    """Return a line for each row, in which an unknown figure is empty. A total would spoil a column's sum."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*report.group_by, *FIGURES])
    for row in report.rows:
        names = (_as_text(row.group[name] or DELETED) for name in report.group_by)
        writer.writerow([*names, *(getattr(row, name) for name in FIGURES)])
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel reads it in the system's code page.


def _as_text(name: str) -> str:
    # East Asian editions of Excel also take the full-width signs.
    is_formula = unicodedata.normalize("NFKC", name).lstrip().startswith(FORMULA_SIGNS)
    return f"'{name}" if is_formula else name
