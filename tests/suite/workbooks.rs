//! xlsx, xls and ods. `benches/oracle_workbooks.py` writes the fixtures.

use std::io::{Cursor, Write};

use crate::sandbox::Sandbox;
use crate::tables::{dataset, table};

const CLEAN: &str = "soil,dose,MDD,y\nclay,2,1.625,110\nclay,4,1.675,205.5\nclay,7,1.655,320\nsand,2,1.925,150\nsand,4,,290\n";

#[test]
fn each_format_reads_as_the_clean_table() {
    let content = |bytes: &[u8]| {
        dataset(bytes).map(|data| format!("{:?} {:?}", data.inputs.columns, data.target)).unwrap()
    };
    for bytes in [
        &include_bytes!("../fixtures/mixes.xlsx")[..],
        include_bytes!("../fixtures/mixes.xls"),
        include_bytes!("../fixtures/mixes.ods"),
    ] {
        assert_eq!(content(bytes), content(CLEAN.as_bytes()));
    }
}

#[test]
fn of_several_tables_the_user_picks_one() {
    let sandbox = Sandbox::new()
        .with("t.xlsx", include_bytes!("../fixtures/two-tables.xlsx"))
        .with("t.csv", CLEAN);
    sandbox
        .run("describe t.xlsx")
        .refused_with("several sheets hold tables: `Mixes`, `Computed`; choose one with --sheet");
    for sheet in ["mixes", "2"] {
        let summary = sandbox.json(&format!("describe t.xlsx --sheet {sheet}"));
        assert!(
            summary["rows"] == 5
                && summary["reading"]["sheet"] == "Mixes"
                && summary["reading"]["header_row"] == 3
        );
    }
    sandbox.run("describe t.xlsx --sheet Mixs").refused_with("did you mean `Mixes`?");
    sandbox.run("describe t.csv --sheet Mixes").refused_with("--sheet is for workbooks");
    sandbox
        .run("cv t.xlsx --sheet Computed --target y")
        .refused_with("row 2, column `y`: `=A2*2` is a formula with no stored value");
}

#[test]
fn tables_side_by_side_are_not_one_table() {
    let refusal = table("CPT-1,,CPT-2,\ndepth,q,depth,q\n1,2,1,3\n2,4,2,5\n3,5,3,9\n")
        .unwrap_err()
        .to_string();
    assert!(refusal.contains("not one table"), "{refusal}");
}

#[test]
fn an_archive_that_would_unpack_too_far_or_is_no_workbook_is_refused() {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("xl/workbook.xml", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(b"<workbook/>").unwrap();
    let mut bytes = archive.finish().unwrap().into_inner();
    assert!(table(&bytes).unwrap_err().to_string().contains("cannot be opened"));
    // The unpacked size lies 24 bytes into the entry of the central directory.
    let entry = bytes.windows(4).position(|signature| signature == b"PK\x01\x02").unwrap();
    bytes[entry + 24..][..4].copy_from_slice(&(1u32 << 30).to_le_bytes());
    assert!(
        table(&bytes).unwrap_err().to_string().contains("bytes when unpacked, which is the limit")
    );
}
