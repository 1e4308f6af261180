//! A sheet of an xlsx, xls or ods workbook as a grid.

use std::collections::BTreeMap;
use std::io::{BufReader, Cursor, Read};

use calamine::{Data, Dimensions, Reader, SheetVisible, Sheets};
use quick_xml::events::Event;

use super::cell::{Cell, fold_name};
use super::grid::{Grid, Stored};
use super::limits;
use crate::error::unknown;

type Book<'a> = Sheets<Cursor<&'a [u8]>>;
type Place = (u32, u32);

/// The cells that are not empty.
type Cells = BTreeMap<Place, (Stored, String)>;

/// By the signatures of a zip archive and of a compound file.
pub(super) fn is_workbook(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0")
}

fn broken(cause: impl std::fmt::Display) -> String {
    format!("this workbook cannot be opened: {cause}")
}

/// Counts what an archive really unpacks to, since its directory may lie.
fn check_unpacked(bytes: &[u8]) -> Result<(), String> {
    let Ok(mut archive) = zip::ZipArchive::new(Cursor::new(bytes)) else { return Ok(()) };
    let check = |size: u128| {
        limits::check(
            usize::try_from(size).unwrap_or(usize::MAX),
            limits::UNPACKED_BYTES as usize,
            "bytes when unpacked",
        )
    };
    check(archive.decompressed_size().unwrap_or(0))?;
    let mut total = 0;
    for index in 0..archive.len() {
        let mut part =
            archive.by_index(index).map_err(broken)?.take(limits::UNPACKED_BYTES + 1 - total);
        total += std::io::copy(&mut part, &mut std::io::sink()).map_err(broken)?;
        check(total.into())?;
    }
    Ok(())
}

fn stored(data: Data) -> Option<(Stored, String)> {
    match data {
        Data::Empty => None,
        Data::Int(_) | Data::Float(_) => Some((Stored::Number, data.to_string())),
        Data::DateTime(date) if date.is_duration() => {
            Some((Stored::Number, date.as_f64().to_string()))
        }
        Data::DateTime(date) => {
            let (year, month, day, ..) = date.to_ymd_hms_milli();
            Some((Stored::Text, format!("{year}-{month:02}-{day:02}")))
        }
        other => Some((Stored::Text, other.to_string())),
    }
}

/// Rewrites a fraction as the percentage that its sheet shows. Moving the point loses no digit.
fn as_percentage(cell: &mut (Stored, String)) {
    if let (Stored::Number, Ok(value)) = (cell.0, format!("{}e2", cell.1).parse::<f64>()) {
        cell.1 = value.to_string();
    }
}

/// Read as a stream, since one stray cell in a far corner would make a dense range huge.
fn xlsx_cells(
    book: &mut calamine::Xlsx<Cursor<&[u8]>>,
    name: &str,
) -> Result<Cells, calamine::XlsxError> {
    let (mut cells, mut has_blanks, mut reader) =
        (Cells::new(), false, book.worksheet_cells_reader(name)?);
    // A % that is quoted or escaped is only a label.
    let is_percent =
        |code: &str| code.replace("\\%", "").split('"').step_by(2).any(|part| part.contains('%'));
    let percent: Vec<bool> = reader
        .styles()
        .iter()
        .map(|style| {
            style.number_format.as_ref().is_some_and(|format| is_percent(&format.format_code))
        })
        .collect();
    while let Some((cell, style)) = reader.next_cell_with_style_id()? {
        match stored(cell.get_value().clone().into()) {
            Some(mut own) => {
                if percent.get(style) == Some(&true) {
                    as_percentage(&mut own);
                }
                cells.insert(cell.get_position(), own);
            }
            None => has_blanks = true,
        }
    }
    drop(reader);
    let mut reader = book.worksheet_cells_reader(name)?;
    while let Some(cell) = if has_blanks { reader.next_cell_with_formula()? } else { None } {
        if let Some(formula) = cell.formula {
            cells.entry(cell.pos).or_insert((Stored::Formula, format!("={formula}")));
        }
    }
    Ok(cells)
}

/// The merged ranges of an ods sheet, which calamine does not give. Also rewrites its percentages.
fn ods_layout(bytes: &[u8], name: &str, cells: &mut Cells) -> Result<Vec<Dimensions>, String> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(broken)?;
    let mut reader = quick_xml::Reader::from_reader(BufReader::new(
        archive.by_name("content.xml").map_err(broken)?,
    ));
    let (mut merged, mut buffer, mut is_ours) = (Vec::new(), Vec::new(), false);
    let (mut rows, mut column) = (0..0u32, 0u32);
    loop {
        buffer.clear();
        let element = match reader.read_event_into(&mut buffer).map_err(broken)? {
            Event::Start(element) | Event::Empty(element) => element,
            Event::Eof => return Ok(merged),
            _ => continue,
        };
        let text = |key: &str| {
            Some(
                quick_xml::escape::unescape(&element.try_get_attribute(key).ok()??.value)
                    .ok()?
                    .into_owned(),
            )
        };
        let count = |key: &str| {
            text(key).and_then(|text| text.parse::<u32>().ok()).unwrap_or(1).clamp(1, 1 << 21)
        };
        match element.name().as_ref() {
            "table:table" => (is_ours, rows) = (text("table:name").as_deref() == Some(name), 0..0),
            "table:table-row" => {
                (rows, column) =
                    (rows.end..rows.end.saturating_add(count("table:number-rows-repeated")), 0)
            }
            "table:table-cell" | "table:covered-table-cell" if is_ours => {
                let columns = column..column.saturating_add(count("table:number-columns-repeated"));
                let spans = [
                    count("table:number-rows-spanned") - 1,
                    count("table:number-columns-spanned") - 1,
                ];
                if spans != [0, 0] {
                    merged.push(Dimensions::new(
                        (rows.start, column),
                        (rows.start.saturating_add(spans[0]), column.saturating_add(spans[1])),
                    ));
                }
                if text("office:value-type").as_deref() == Some("percentage") {
                    for row in rows.clone() {
                        cells
                            .range_mut((row, columns.start)..(row, columns.end))
                            .for_each(|(_, cell)| as_percentage(cell));
                    }
                }
                column = columns.end;
            }
            _ => {}
        }
    }
}

/// Repeats a merged cell down its rows. Only a value also spreads sideways: a heading does not.
fn unmerge(cells: &mut Cells, merged: Vec<Dimensions>) -> Result<(), String> {
    let (last_row, mut written) = (cells.last_key_value().map_or(0, |(place, _)| place.0), 0);
    for range in merged {
        let Some(cell) = cells.get(&range.start).cloned() else { continue };
        let spreads = Cell::read(&cell.1) != Cell::Text;
        let (rows, columns) = (
            range.start.0..=range.end.0.min(last_row),
            range.start.1..=if spreads { range.end.1 } else { range.start.1 },
        );
        written += rows.size_hint().0 * columns.size_hint().0;
        limits::check(written, limits::ROWS, "merged cells")?;
        cells.extend(
            rows.flat_map(|row| columns.clone().map(move |column| (row, column)))
                .map(|place| (place, cell.clone())),
        );
    }
    Ok(())
}

fn sheet(book: &mut Book, bytes: &[u8], name: &str) -> Result<Grid, String> {
    let mut cells = match book {
        Sheets::Xlsx(book) => xlsx_cells(book, name).map_err(broken)?,
        _ => {
            let range = book.worksheet_range(name).map_err(broken)?;
            let (top, left) = range.start().unwrap_or_default();
            let place = |(row, column, data): (usize, usize, &Data)| {
                Some(((top + row as u32, left + column as u32), stored(data.clone())?))
            };
            range.used_cells().filter_map(place).collect()
        }
    };
    let merged = match book {
        Sheets::Xlsx(book) => book.merge_cells_by_sheet_name(name).map_err(broken)?,
        Sheets::Xls(book) => book.merge_cells_by_sheet_name(name).map_err(broken)?,
        Sheets::Ods(_) => ods_layout(bytes, name, &mut cells)?,
        Sheets::Xlsb(_) => Vec::new(),
    };
    unmerge(&mut cells, merged)?;
    let (mut grid, cells) = (Grid::default(), Vec::from_iter(cells));
    grid.sheet = Some(name.into());
    for row in cells.chunk_by(|a, b| a.0.0 == b.0.0) {
        let mut filled = row.iter().peekable();
        let cell = |column| {
            filled
                .next_if(|(place, _)| place.1 == column)
                .map_or((Stored::Text, ""), |(_, (stored, text))| (*stored, text))
        };
        grid.push(row[0].0.0 as usize + 1, (0..=row[row.len() - 1].0.1).map(cell))?;
    }
    Ok(grid)
}

/// The sheet of that name or number or, without one, the only sheet that holds a table.
pub(super) fn read(bytes: &[u8], wanted: Option<&str>) -> Result<Grid, String> {
    check_unpacked(bytes)?;
    let mut book = calamine::open_workbook_auto_from_rs(Cursor::new(bytes))
        .map_err(|_| broken("it is damaged, locked with a password, or not xlsx, xls or ods"))?;
    let sheets = book.sheets_metadata().to_vec();
    if let Some(wanted) = wanted {
        let by_number = || sheets.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
        let found = sheets
            .iter()
            .find(|sheet| sheet.name == wanted)
            .or_else(|| sheets.iter().find(|sheet| fold_name(&sheet.name) == fold_name(wanted)))
            .or_else(by_number);
        let found = found.ok_or_else(|| {
            format!(
                "--sheet: {}",
                unknown("sheet", wanted, sheets.iter().map(|sheet| sheet.name.as_str()))
            )
        })?;
        return sheet(&mut book, bytes, &found.name);
    }
    let visible = sheets.iter().filter(|own| {
        own.visible == SheetVisible::Visible && own.typ == calamine::SheetType::WorkSheet
    });
    let mut grids: Vec<Grid> =
        visible.map(|own| sheet(&mut book, bytes, &own.name)).collect::<Result<_, _>>()?;
    let has_numbers = |grid: &Grid| {
        (1..grid.height()).any(|row| {
            grid.width(row) > 1
                && (0..grid.width(row)).any(|column| grid.read(row, column).is_number())
        })
    };
    let is_table =
        if grids.iter().any(has_numbers) { has_numbers } else { |grid: &Grid| grid.height() > 0 };
    grids.retain(is_table);
    if grids.len() > 1 {
        let names: Vec<String> =
            grids.iter().flat_map(|grid| &grid.sheet).map(|name| format!("`{name}`")).collect();
        return Err(format!(
            "several sheets hold tables: {}; choose one with --sheet",
            names.join(", ")
        ));
    }
    Ok(grids.pop().unwrap_or_default())
}
