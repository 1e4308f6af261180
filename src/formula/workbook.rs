//! A formula as a spreadsheet: a row per specimen, with its inputs, the live result, a check of
//! the ranges, and then the formula's lines.

use rust_xlsxwriter::utility::column_number_to_name;
use rust_xlsxwriter::{DataValidation, Format, Workbook, XlsxError};

use super::Expression::{self, Apply, Column, Number};
use super::Operation::{self, *};
use super::print::{Binding, Language, Piece, Printer, usual_symbol};
use super::{Formula, Input, Validity};

const HEADER: u32 = 4;
const MOST_COLUMNS: usize = 16_384;
/// Stands for the row's number. No header or level can hold it, since text with it is refused.
const ROW: char = '\0';

struct Sheet<'a>(&'a [Input]);

/// Column A holds the rows' titles.
fn cell(place: usize) -> String {
    format!("{}{ROW}", column_number_to_name((1 + place).min(MOST_COLUMNS) as u16))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\"").replace(char::is_control, " "))
}

impl Language for Sheet<'_> {
    const LIMITS: (usize, usize) = (2000, 20);

    fn number(&self, number: f64) -> Piece {
        Piece::atom(if number.is_nan() {
            "\"\"".into()
        } else {
            format!("{number:?}").to_uppercase()
        })
    }

    fn column(&self, name: &str) -> Piece {
        Piece::atom(self.0.iter().position(|input| input.name == name).map_or("NA()".into(), cell))
    }

    fn is(&self, column: &str, text: &str) -> Piece {
        let plain = |text: String| format!("LOWER(SUBSTITUTE({text}, \" \", \"\"))");
        Piece::atom(format!("EXACT({}, {})", plain(self.column(column).text), plain(quoted(text))))
    }

    fn line(&mut self, place: usize, _: &str) -> String {
        cell(self.0.len() + 2 + place)
    }

    fn symbol(operation: Operation) -> Option<&'static str> {
        match operation {
            Equal => Some("="),
            NotEqual => Some("<>"),
            And | Or | Power => None,
            _ => usual_symbol(operation),
        }
    }

    fn call(operation: Operation, operands: &[Piece]) -> Piece {
        let first = &operands[0].text;
        match operation {
            Missing => Piece::new(format!("TRIM({first}) = \"\""), Binding::Comparison),
            Tidy => {
                Piece::atom(format!("ROUND({first}, 14 - INT(LOG10(MAX(ABS({first}), 1E-290))))"))
            }
            _ => Piece::call(&operation.name().to_uppercase(), operands),
        }
    }

    /// Spreadsheets take numbers that share 15 digits as equal, which would put a value just above
    /// a threshold below it. Taking most of the threshold from both sides, exactly, spreads them.
    fn rephrase(part: &Expression) -> Option<Expression> {
        let Apply(LessOrEqual, sides) = part else { return None };
        let [value @ (Column(_) | Expression::Named { .. }), Number(threshold)] = &sides[..] else {
            return None;
        };
        let most = threshold - threshold.abs() / f64::from(1 << 20);
        Some(LessOrEqual.of([Subtract.of([value.clone(), Number(most)]), Number(threshold - most)]))
    }
}

impl Input {
    /// A formula that names the input where it lies beyond the training data.
    fn complaint(&self, sheet: &Sheet) -> Option<String> {
        let own = sheet.column(&self.name).text;
        let is_valid = match &self.validity {
            Validity::Range([low, high]) => {
                format!("AND(ISNUMBER({own}), {own} >= {low:?}, {own} <= {high:?})")
            }
            // Longer lists would not fit a formula.
            Validity::Levels(levels) if (1..=40).contains(&levels.len()) => {
                let each: Vec<Piece> =
                    levels.iter().map(|level| sheet.is(&self.name, level)).collect();
                Piece::call("OR", &each).text
            }
            _ => return None,
        };
        Some(format!("IF({is_valid}, \"\", {})", quoted(&format!(" {};", self.name))))
    }
}

impl Formula {
    /// A calculator whose rows start with `specimens`: per specimen, a cell per input.
    pub fn workbook(&self, specimens: &[Vec<String>]) -> Result<Vec<u8>, String> {
        let mut printer = Printer::new(Sheet(&self.inputs));
        let result = printer.spell(&self.expression).text;
        let mut lines: Vec<(String, String)> =
            printer.lines.into_iter().map(|line| (line.name, line.body)).collect();
        let (first, first_check) = (self.inputs.len() + 2, lines.len());
        lines.extend(self.inputs.iter().filter_map(|input| {
            Some((format!("check of {}", input.name), input.complaint(&printer.language)?))
        }));
        if first + lines.len() >= MOST_COLUMNS {
            return Err("this model has too many parts for a sheet; use --format python".into());
        }
        let complaints = (first_check..lines.len())
            .map(|line| cell(first + line))
            .fold("\"\"".to_owned(), |all, next| all + "&" + &next);
        let check = format!(
            "IF({complaints} = \"\", \"ok\", \"outside the training data:\" & {complaints})"
        );
        lines.splice(..0, [(self.target.clone(), result), ("range check".into(), check)]);
        self.write(&lines, specimens).map_err(|cause| format!("cannot make the workbook: {cause}"))
    }

    fn write(
        &self,
        lines: &[(String, String)],
        specimens: &[Vec<String>],
    ) -> Result<Vec<u8>, XlsxError> {
        let (mut book, bold) = (Workbook::new(), Format::new().set_bold());
        let (entry, faint) =
            (Format::new().set_background_color(0xFFF2CC), Format::new().set_font_color(0x808080));
        let sheet = book.add_worksheet().set_name("Calculator")?;
        // Without a stored result, LibreOffice computes a formula when it opens the file.
        sheet.set_formula_result_default("").set_freeze_panes(HEADER + 1, 1)?;
        sheet.write_string(
            0,
            0,
            "Type into the yellow cells. Copy a row down for more specimens.",
        )?;
        sheet.write_string(HEADER - 2, 0, "lowest")?.write_string(HEADER - 1, 0, "highest")?;
        let names =
            self.inputs.iter().map(|input| &input.name).chain(lines.iter().map(|(name, _)| name));
        for (column, name) in (1..).zip(names) {
            let width = if usize::from(column) == self.inputs.len() + 2 {
                36
            } else {
                name.chars().count().clamp(10, 40) + 2
            };
            sheet
                .write_string_with_format(HEADER, column, name, &bold)?
                .set_column_width(column, width as f64)?;
        }
        let example = [self.inputs.iter().map(Input::example).collect()];
        let specimens = if specimens.is_empty() { &example } else { specimens };
        for (column, input) in (1..).zip(&self.inputs) {
            match &input.validity {
                Validity::Range([low, high]) => {
                    sheet.write_number(HEADER - 2, column, *low)?.write_number(
                        HEADER - 1,
                        column,
                        *high,
                    )?;
                }
                // A menu is a short list parted by commas, which not every set of levels fits.
                Validity::Levels(levels) if !levels.concat().contains(',') => {
                    if let Ok(menu) = DataValidation::new().allow_list_strings(levels) {
                        sheet.add_data_validation(
                            HEADER + 1,
                            column,
                            HEADER + specimens.len() as u32,
                            column,
                            &menu,
                        )?;
                    }
                }
                _ => {}
            }
        }
        for (row, cells) in (HEADER + 1..).zip(specimens) {
            for ((column, text), input) in (1..).zip(cells).zip(&self.inputs) {
                match text.parse::<f64>() {
                    Ok(number) if !input.is_text => {
                        sheet.write_number_with_format(row, column, number, &entry)
                    }
                    _ => sheet.write_string_with_format(row, column, text, &entry),
                }?;
            }
            for (place, (_, body)) in lines.iter().enumerate() {
                let formula = format!("={}", body.replace(ROW, &(row + 1).to_string()));
                let column = (1 + self.inputs.len() + place) as u16;
                sheet.write_formula_with_format(
                    row,
                    column,
                    formula.as_str(),
                    if place < 2 { &bold } else { &faint },
                )?;
            }
        }
        book.save_to_buffer()
    }
}
