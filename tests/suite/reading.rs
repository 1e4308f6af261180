//! Tables as people save them read as the clean one does, or name the cell at fault.

use subgrade::data::{Dataset, Decimal, Reading, Selection, Table};

use subgrade::numeric::random::{Seed, Stream};

use crate::tables::{dataset, table};

const CLEAN: &str = "dose,PI,soil,y\n2.5,12,clay,1234.5\n4,0,None,80.25\n6.5,,clay,310\n8,21,sandy silt,95.5\n9.5,7,clay,2000\n";

/// Names, levels and values, in a form where NaN equals NaN.
fn content(data: &Dataset) -> String {
    format!("{:?} {:?}", data.inputs.columns, data.target)
}

#[test]
fn the_clean_table_is_typed() {
    let data = dataset(CLEAN).unwrap();
    assert_eq!(data.target.values, [1234.5, 80.25, 310.0, 95.5, 2000.0]);
    assert_eq!(
        data.inputs.columns[2].levels,
        Some(vec!["clay".into(), "None".into(), "sandy silt".into()])
    );
    assert!(
        data.inputs.columns[1].values[2].is_nan()
            && data.notices[0].contains("`PI` is missing in 1 rows")
    );
}

#[test]
fn every_way_of_saving_it_reads_the_same() {
    let utf16: Vec<u8> = format!("\u{feff}{}", CLEAN.replace(',', "\t"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let european = CLEAN.replace(',', ";").replace('.', ",");
    let variants = [
        ("windows", format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"))),
        ("decimal commas", european.clone()),
        ("thousands points", european.replace("1234,5", "1.234,5").replace("2000", "2.000")),
        ("thousands commas", CLEAN.replace("1234.5", "\"1,234.5\"").replace("2000", "\"2,000\"")),
        ("title", format!("Trial mixes,,,\nSite 4,,,\n,,,\n{CLEAN}")),
        ("bare title", format!("Trial mixes\n\n{CLEAN}")),
        ("units", CLEAN.replace(",y\n", ",y\n%,%,-,kPa\n")),
        ("empty rows and columns", format!(",{},,,,", CLEAN.replace('\n', ",\n,,,,,\n,"))),
        ("labelled means", format!("{CLEAN}Mean,10,,744.05\n")),
        ("bare means", format!("{CLEAN}6.10,10,,744.05\n")),
        ("footnote", format!("{CLEAN}\nTested by the soils lab\n")),
        ("header again", CLEAN.replace("8,21", "dose,PI,soil,y\n8,21")),
        ("per cent", CLEAN.replace("2.5,", "2.5%,").replace("\n4,", "\n4 %,")),
        ("missing marks", CLEAN.replace("6.5,,", "6.5,n/a,") + "3,4,clay,-\n"),
        ("full stop", CLEAN.replace("7,clay", "7,clay.")),
        ("full width", CLEAN.replace("7,clay", "7,ｃｌａｙ")),
        ("non-plastic", CLEAN.replace(",0,", ",NP,")),
        ("case and spaces", CLEAN.replace("7,clay", " 7 , Clay ").replace(",y\n", ", y \n")),
        (
            "index column",
            CLEAN
                .lines()
                .enumerate()
                .map(|(row, line)| format!("{},{line}\n", "9".repeat(row)))
                .collect(),
        ),
    ];
    let clean = content(&dataset(CLEAN).unwrap());
    for (name, bytes) in variants
        .map(|(name, text)| (name, text.into_bytes()))
        .into_iter()
        .chain([("UTF-16", utf16)])
    {
        assert_eq!(
            dataset(bytes).map(|data| content(&data)).map_err(|cause| cause.to_string()),
            Ok(clean.clone()),
            "{name}"
        );
    }
}

#[test]
fn a_fault_is_named_by_row_and_column() {
    for (csv, message) in [
        (CLEAN.replace(",21,", ",12..5,"), "row 5, column `PI`: `12..5` is not a number"),
        (CLEAN.replace("2.5,", "2..5,"), "row 2, column `dose`"),
        (CLEAN.replace("\n8,21,", "\n\n\n8,<5,").replace('\n', "\r\n"), "row 7, column `PI`"),
        (CLEAN.replace("310", "inf"), "row 4, column `y`"),
        (CLEAN.replace("sandy silt", "silt, sandy"), "row 5 has 5 cells, but the header has 4"),
        (CLEAN.replace(",sandy silt,95.5", ",sandy silt"), "row 5, column `y`: the row ends"),
        (CLEAN.replace("None", "\"None"), "row 3 opens a quotation mark"),
        (CLEAN.replace("PI", "dose"), "columns 1 and 2 are both named `dose`"),
        (
            CLEAN.replace("310", "0.31 MPa").replace("2000", "2000 kPa"),
            "row 6, column `y`: `2000 kPa` is not in MPa",
        ),
        ("x;y\n1;1,234\n2;5\n3;7\n".into(), "row 2, column `y`: `1,234` could be 1234 or 1.234"),
        ("x,y\n12%,1\n0.15,2\n9%,4\n".into(), "row 3, column `x`: `0.15` could be a fraction"),
        ("1,2\n3,4\n".into(), "needs a header"),
        ("x,y\n".into(), "no row has a value of `y`"),
        (" \n".into(), "empty"),
    ] {
        let found = dataset(&csv).map(|data| content(&data)).unwrap_err().to_string();
        assert!(found.contains(message), "{csv}: {found}");
    }
}

#[test]
fn options_settle_what_the_file_leaves_open() {
    let reading = Reading { decimal: Some(Decimal::Comma), sheet: None };
    let table = Table::from_bytes("t", b"mix;y\n1;1,234\n2;5\n2b;7\n", &reading).unwrap();
    let selection = Selection {
        target: Some("Y".into()),
        categories: vec!["mix".into()],
        ..Selection::default()
    };
    let data = Dataset::new(&table, &selection).unwrap();
    assert_eq!(
        (data.target.values[0], data.inputs.columns[0].levels.as_ref().map(Vec::len)),
        (1.234, Some(3))
    );
}

/// A number as someone with these habits would write it.
fn spell(value: f64, [decimal, thousands]: [&str; 2]) -> String {
    let text = format!("{value:.2}");
    let (whole, fraction) = text.split_once('.').unwrap();
    let grouped = if value.abs() >= 1000.0 {
        format!("{}{thousands}{}", &whole[..whole.len() - 3], &whole[whole.len() - 3..])
    } else {
        whole.into()
    };
    format!("{grouped}{decimal}{fraction}")
}

fn pick<T: Copy>(stream: &mut Stream, choices: &[T]) -> T {
    choices[stream.below(choices.len())]
}

#[test]
fn any_mixture_of_habits_reads_as_the_clean_table() {
    for seed in 0..300 {
        let stream = &mut Seed(seed).stream();
        let (separator, ending) = (pick(stream, &[",", ";", "\t"]), pick(stream, &["\n", "\r\n"]));
        let marks = pick(stream, &[[".", ""], [".", ","], [",", ""], [",", "."], [",", "\u{a0}"]]);
        let line = |cells: &[String]| {
            let quoted = cells.iter().map(|cell| {
                if cell.contains(separator) { format!("\"{cell}\"") } else { cell.clone() }
            });
            quoted.collect::<Vec<_>>().join(separator) + ending
        };
        let (mut clean, mut messy) = (String::from("a,soil,b,y\n"), String::new());
        if stream.below(2) == 0 {
            messy += &line(&["Results of March", "", "", ""].map(String::from));
        }
        messy += &line(&["a", " soil", "b ", "y"].map(String::from));
        if stream.below(2) == 0 {
            messy += &line(&["%", "", "kN/m3", "kPa"].map(String::from));
        }
        for row in 0..4 + stream.below(30) {
            let [a, b, y] = [50.0, 9.0, 5000.0].map(|size| stream.between(-size, size));
            let (soil, gap) = (
                pick(stream, &["clay", "sand, silty"]),
                (row % 4 == 3).then(|| pick(stream, &["", "-", "n/a", "NA"])),
            );
            clean += &format!(
                "{a:.2},\"{soil}\",{},{y:.2}\n",
                gap.map_or(format!("{b:.2}"), |_| String::new())
            );
            messy += &line(&[
                spell(a, marks),
                soil.into(),
                gap.map_or(spell(b, marks), String::from),
                spell(y, marks),
            ]);
            if stream.below(9) == 0 {
                messy += &line(&vec![String::new(); pick(stream, &[0, 4])]);
            }
        }
        assert_eq!(
            dataset(&messy).map(|data| content(&data)).map_err(|cause| cause.to_string()),
            Ok(content(&dataset(&clean).unwrap())),
            "{messy}"
        );
    }
}

#[test]
fn no_damage_to_a_file_makes_the_reader_panic() {
    let workbooks: [&[u8]; 2] =
        [include_bytes!("../fixtures/mixes.xlsx"), include_bytes!("../fixtures/mixes.ods")];
    let mut refused = 0;
    for seed in 0..900 {
        let stream = &mut Seed(seed).stream();
        let mut bytes =
            if seed % 10 == 0 { pick(stream, &workbooks) } else { CLEAN.as_bytes() }.to_vec();
        for _ in 0..1 + stream.below(6) {
            let at = stream.below(bytes.len());
            match stream.below(4) {
                0 => bytes.truncate(at + 1),
                1 => bytes[at] = stream.bits() as u8,
                _ => bytes.insert(at, pick(stream, b",;\"\n\r%.- e")),
            }
        }
        refused += usize::from(dataset(&bytes).is_err());
    }
    assert!((100..900).contains(&refused), "{refused}");
}

#[test]
fn a_table_past_a_limit_is_refused() {
    let wide: String = (0..2001).map(|column| format!("c{column},")).collect();
    let levels: String = (0..2200).map(|row| format!("m{},{row}\n", row / 2)).collect();
    assert!(
        table(format!("{wide}y\n{}1\n", "1,".repeat(2001)))
            .unwrap_err()
            .to_string()
            .contains("more than 2000 columns")
    );
    assert!(
        table(format!("x,y\n{}", "1,2\n".repeat(1_000_001)))
            .unwrap_err()
            .to_string()
            .contains("more than 1000000 rows")
    );
    assert!(
        dataset(format!("mix,y\n{levels}"))
            .unwrap_err()
            .to_string()
            .contains("column `mix`: it has more than 1000 levels")
    );
}
