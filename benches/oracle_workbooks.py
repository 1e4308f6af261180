"""Writes one small synthetic table to tests/fixtures as xlsx, xls and ods, each by another library.

Each has a sheet of notes, then the table under a merged title and a row of units, with the soil
named once in merged cells and a closing row of means. xlsx and ods show the dose as a percentage.
"""

from pathlib import Path

import openpyxl
import xlwt
from odf import opendocument, table, text

Cell = str | float | None
ROWS: list[list[Cell]] = [
    ["Trial mixes", None, None, None],
    [None, None, None, None],
    ["soil", "dose", "MDD", "y"],
    [None, "%", "g/cm3", "kPa"],
    ["clay", 2, 1.625, 110],
    [None, 4, 1.675, 205.5],
    [None, 7, 1.655, 320],
    ["sand", 2, 1.925, 150],
    [None, 4, "n/a", 290],
    ["Mean", 3.8, 1.72, 215.1],
]
# The first row and column, then the last.
MERGED = [(0, 0, 0, 3), (4, 0, 6, 0), (7, 0, 8, 0)]
NOTE = "Cured for 7 days"
FOLDER = Path(__file__).parent.parent / "tests" / "fixtures"


def write_xlsx() -> None:
    book = openpyxl.Workbook()
    book.active.append([NOTE])
    sheet = book.create_sheet("Mixes")
    for row in ROWS:
        sheet.append(row)
    for (dose,) in sheet.iter_rows(min_row=5, min_col=2, max_col=2):
        dose.value, dose.number_format = dose.value / 100, "0%"
    for top, left, bottom, right in MERGED:
        sheet.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    book.save(FOLDER / "mixes.xlsx")
    # openpyxl stores a formula without its value.
    second = book.create_sheet("Computed")
    for cells in [("x", "y"), (1, "=A2*2"), (2, "=A3*2")]:
        second.append(cells)
    book.save(FOLDER / "two-tables.xlsx")


def write_xls() -> None:
    book = xlwt.Workbook()
    book.add_sheet("Sheet").write(0, 0, NOTE)
    sheet = book.add_sheet("Mixes", cell_overwrite_ok=True)
    for top, left, bottom, right in MERGED:
        sheet.merge(top, bottom, left, right)
    for number, row in enumerate(ROWS):
        for column, cell in enumerate(row):
            if cell is not None:
                sheet.write(number, column, cell)
    book.save(FOLDER / "mixes.xls")


def write_ods() -> None:
    book = opendocument.OpenDocumentSpreadsheet()
    sheets: dict[str, list[list[Cell]]] = {"Sheet": [[NOTE]], "Mixes": ROWS}
    for name, rows in sheets.items():
        sheet = table.Table(name=name)
        for number, row in enumerate(rows):
            line = table.TableRow()
            for column, value in enumerate(row):
                cell = table.TableCell()
                if isinstance(value, str):
                    cell = table.TableCell(valuetype="string")
                    cell.addElement(text.P(text=value))
                elif value is not None:
                    kind, shown = ("percentage", value / 100) if column == 1 else ("float", value)
                    cell = table.TableCell(valuetype=kind, value=shown)
                for top, left, bottom, right in MERGED:
                    if (top, left) == (number, column) and rows is ROWS:
                        cell.setAttribute("numberrowsspanned", bottom - top + 1)
                        cell.setAttribute("numbercolumnsspanned", right - left + 1)
                line.addElement(cell)
            sheet.addElement(line)
        book.spreadsheet.addElement(sheet)
    book.save(str(FOLDER / "mixes.ods"))


if __name__ == "__main__":
    write_xlsx()
    write_xls()
    write_ods()
