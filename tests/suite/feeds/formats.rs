//! Avro, ORC, XML and Excel.

use std::io::{Cursor, Write};
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};

use crate::support::World;
use crate::support::site::{Site, on_every_warehouse};

on_every_warehouse! {
    each_format_is_loaded_trimmed_and_compared("id bigint, note varchar(5)")
}

pub fn long(number: i64) -> Vec<u8> {
    let mut zigzag = ((number << 1) ^ (number >> 63)) as u64;
    let mut bytes = Vec::new();
    while zigzag >= 0x80 {
        bytes.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    bytes.push(zigzag as u8);
    bytes
}

pub fn string(text: &str) -> Vec<u8> {
    [long(text.len() as i64), text.into()].concat()
}

/// A block for each record, which is already encoded.
pub fn avro(fields: &str, records: &[Vec<u8>]) -> Vec<u8> {
    let sync = b"sixteen own byte".to_vec();
    let schema = format!(r#"{{"type": "record", "name": "row", "fields": [{fields}]}}"#);
    let header = [
        b"Obj\x01".to_vec(),
        long(1),
        string("avro.schema"),
        string(&schema),
        long(0),
        sync.clone(),
    ];
    let blocks = records.iter().flat_map(|record| {
        [
            long(1),
            long(record.len() as i64),
            record.clone(),
            sync.clone(),
        ]
    });
    header.into_iter().chain(blocks).flatten().collect()
}

fn avro_notes() -> Vec<u8> {
    let fields = r#"{"name": "id", "type": "long"}, {"name": "note", "type": ["null", "string"]}"#;
    avro(
        fields,
        &[
            [long(1), long(1), string("abcdefg")].concat(),
            [long(2), long(0)].concat(),
        ],
    )
}

fn orc_notes() -> Vec<u8> {
    let ids: ArrayRef = Arc::new(Int64Array::from(vec![1, 2]));
    let notes: ArrayRef = Arc::new(StringArray::from(vec![Some("abcdefg"), None]));
    let batch = RecordBatch::try_from_iter([("id", ids), ("note", notes)]).unwrap();
    let mut stream = arrow_ipc::writer::StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    stream.write(&batch).unwrap();
    let mut stream = arrow_ipc_of_orc::reader::StreamReader::try_new(
        Cursor::new(stream.into_inner().unwrap()),
        None,
    )
    .unwrap();
    let mut file = Vec::new();
    let mut writer = orc_rust::ArrowWriterBuilder::new(&mut file, stream.schema())
        .try_build()
        .unwrap();
    writer.write(&stream.next().unwrap().unwrap()).unwrap();
    writer.close().unwrap();
    file
}

/// Each sheet is a name and the XML of its rows. Style 1 is a date and a time.
fn workbook(sheets: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, text: &str| {
        let stored = zip::write::SimpleFileOptions::default()
            .compression_method(zip::CompressionMethod::Stored);
        archive.start_file(name, stored).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    };
    let kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |id: &str, kind: &str, target: &str| {
        format!(r#"<Relationship Id="{id}" Type="{kinds}/{kind}" Target="{target}"/>"#)
    };
    let mut names = String::new();
    let mut links = String::new();
    let computing = r#"<calcPr fullCalcOnLoad="1"/>"#;
    for (nth, (name, rows)) in sheets.iter().enumerate() {
        names += &format!(r#"<sheet name="{name}" sheetId="{nth}" r:id="s{nth}"/>"#);
        links += &link(
            &format!("s{nth}"),
            "worksheet",
            &format!("worksheets/{nth}.xml"),
        );
        add(
            &format!("xl/worksheets/{nth}.xml"),
            &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        );
    }
    add(
        "_rels/.rels",
        &format!(
            "<Relationships>{}</Relationships>",
            link("w", "officeDocument", "xl/workbook.xml")
        ),
    );
    add(
        "xl/workbook.xml",
        &format!(r#"<workbook xmlns:r="{kinds}"><sheets>{names}</sheets>{computing}</workbook>"#),
    );
    add(
        "xl/_rels/workbook.xml.rels",
        &format!("<Relationships>{links}</Relationships>"),
    );
    let styles = r#"<xf numFmtId="0"/><xf numFmtId="22"/>"#;
    add(
        "xl/styles.xml",
        &format!("<styleSheet><cellXfs>{styles}</cellXfs></styleSheet>"),
    );
    archive.finish().unwrap().into_inner()
}

/// Cells as `B2=text`, `B3#number`, `B4@days` and `B5!error`, with a bar between them.
fn cells(text: &str) -> String {
    let cell = |cell: &str| {
        let (place, rest) = cell.split_at(2);
        let (attribute, content) = match rest.split_at(1) {
            ("=", text) => (r#"t="inlineStr""#, format!("<is><t>{text}</t></is>")),
            ("@", days) => (r#"s="1""#, format!("<v>{days}</v>")),
            ("!", error) => (r#"t="e""#, format!("<v>{error}</v>")),
            (_, number) => ("", format!("<f>1</f><v>{number}</v>")),
        };
        format!(
            r#"<row r="{}"><c r="{place}" {attribute}>{content}</c></row>"#,
            &place[1..]
        )
    };
    text.split('|').map(cell).collect()
}

fn of_each_format() -> [(&'static str, Vec<u8>); 4] {
    let xml = "<all><row id='1'><note>abcdefg</note></row><row id='2'><note/></row></all>";
    let sheet = cells("B2=id|C2=note|B3#1.0|C3=abcdefg|B5#2");
    [
        ("avro", avro_notes()),
        ("orc", orc_notes()),
        ("xml", xml.into()),
        ("xlsx", workbook(&[("only", &sheet)])),
    ]
}

fn each_format_is_loaded_trimmed_and_compared(site: &Site) {
    for (ending, file) in of_each_format() {
        site.put(&format!("{ending}/a.{ending}"), file);
        let source = format!("@{ending}/ --records row");
        site.load(&format!("--mode replace --from {source}"))
            .commits([2, 0, 0]);
        assert_eq!(site.table(), ["1|abcde", "2|NULL"], "{ending}");
        site.run(&format!("diff $t --from {source}")).exits(0);
        let found = site
            .run(&format!("rows {source} --where id=1 --json"))
            .exits(0)
            .json();
        assert_eq!(found["rows"][0]["values"]["note"], "abcdefg");
    }
}

#[test]
fn a_file_that_is_cut_or_damaged_anywhere_is_an_error_that_names_it() {
    let world = World::new("");
    for (ending, file) in of_each_format() {
        let name = format!("a.{ending}");
        let profile = |bytes: &[u8]| {
            world.write(&name, bytes);
            world.run(&format!("profile {name} --records row --json --no-cache"))
        };
        for kept in [file.len() - 1, file.len() - 19, file.len() / 2, 5] {
            profile(&file[..kept])
                .fails(4, "unreadable-file")
                .says(&name);
        }
        for at in (0..file.len()).step_by(file.len() / 12) {
            let mut damaged = file.clone();
            damaged[at] ^= 0xff;
            assert!(
                matches!(profile(&damaged).code, Some(0 | 4)),
                "{name} at {at}"
            );
        }
    }
}

#[test]
fn avros_unions_enums_and_logical_types_keep_their_values() {
    let world = World::new("");
    let fields = [
        (
            "either",
            r#"["int", "long", "null"]"#,
            [long(1), long(i64::MAX)].concat(),
        ),
        (
            "mixed",
            r#"["string", "long"]"#,
            [long(1), long(7)].concat(),
        ),
        (
            "kind",
            r#"{"type": "enum", "name": "k", "symbols": ["a", "b"]}"#,
            long(1),
        ),
        ("day", r#"{"type": "int", "logicalType": "date"}"#, long(1)),
        (
            "at",
            r#"{"type": "long", "logicalType": "timestamp-millis"}"#,
            long(1_500),
        ),
        (
            "tags",
            r#"{"type": "map", "values": "string"}"#,
            [long(1), string("k"), string("v"), long(0)].concat(),
        ),
    ];
    let schema = fields
        .each_ref()
        .map(|(name, ty, _)| format!(r#"{{"name": "{name}", "type": {ty}}}"#));
    world.write(
        "no-ending",
        avro(
            &schema.join(","),
            &[fields.map(|(.., value)| value).concat()],
        ),
    );
    world.load("--from no-ending --create").commits([1, 0, 0]);
    assert_eq!(
        world.table(),
        [r#"9223372036854775807|7|b|1970-01-02|1970-01-01 00:00:01.5+00|{"k": "v"}"#]
    );
}

#[test]
fn xml_is_read_by_its_own_rules_and_names_its_lines() {
    let world = World::new("CREATE TABLE t (id int, code text, note text, tag jsonb)");
    let rows = b"<?xml version='1.0' encoding='ISO-8859-1'?>\n<all xmlns:p='x'><head>h</head>\n\
        <p:row id='1'><code>00010</code>\n<note> d\xe9j\xe0 <!-- c -->\
        &amp;<![CDATA[ <b>]]>&#33; </note>\n\
        <tag>a</tag><tag n='2'>b</tag></p:row>\n<row><id>x</id></row>\
        <row><id>3</id><code>1.10</code></row></all>";
    world.write("a", rows);
    world
        .load("--from a")
        .fails(4, "unreadable-file")
        .says("`records: row`");
    world
        .load("--from a --records rows")
        .fails(4, "unreadable-file")
        .says("no element `rows`");
    world
        .load("--from a --records row")
        .is_refused("bad-record")
        .says("line 6");
    world
        .load("--from a --records row --bad-records reject")
        .commits([2, 1, 0]);
    assert_eq!(
        world.table(),
        [
            r#"1|00010|déjà & <b>!|["a", {"n": "2", "value": "b"}]"#,
            "3|1.10|NULL|NULL"
        ]
    );

    world.write(
        "b.xml",
        "<!DOCTYPE a [<!ENTITY e SYSTEM 'a'>]><a><row><note>&e;</note></row></a>",
    );
    world
        .load("--from b.xml --records row")
        .fails(4, "unreadable-file")
        .says("&e;");
    world.write("c.xml", "<all/>");
    world.run("profile c.xml --records row").exits(0);
}

#[test]
fn xml_keeps_its_values_whatever_its_prefixes_separators_and_lists() {
    let world = World::new("CREATE TABLE t (amount numeric, note text, sku text)");
    world.write(
        "a.xml",
        "<all xmlns:i='http://www.w3.org/2001/XMLSchema-instance'>\
         <row><amount>12.500</amount><note i:nil='true'/><item><sku>a</sku></item></row>\
         <row><amount cur='EUR'>1.234,5</amount><note i:type='x'>n</note>\
         <item><sku>b</sku></item><item><sku>c</sku></item></row></all>",
    );
    let settings = "--set decimal=, --set thousands=. --set columns.sku.from=item.0.sku \
        --set columns.amount.from=amount.value";
    world
        .load(&format!("--from a.xml --records row {settings}"))
        .commits([2, 0, 0]);
    assert_eq!(world.table(), ["1234.5|n|b", "12500|NULL|a"]);
}

#[test]
fn a_sheets_numbers_stay_as_they_are_and_a_formula_needs_its_result() {
    let world = World::new("CREATE TABLE t (n numeric, note text)");
    let data = cells("B1=Sales in May|B2=n|C2=note|B3#2.125|C3=N/A|B4=1.234,5|C4=a|B5#|C5=b|B6#0");
    world.write("a.xlsx", workbook(&[("only", &data)]));
    let load = "--from a.xlsx --set decimal=, --set thousands=. --set null_as=N/A";
    world
        .load(load)
        .is_refused("bad-record")
        .says("a formula without a result");
    world
        .load(&format!("{load} --bad-records reject"))
        .commits([2, 2, 0]);
    assert_eq!(world.table(), ["1234.5|a", "2.125|NULL"]);
}

#[test]
fn a_new_table_has_a_nameless_column_unless_it_numbers_the_rows() {
    let world = World::new("CREATE TABLE t (sales int)");
    for ([first, second], is_data) in [
        ([0, 1], false),
        ([18, 64], true),
        ([5_000, 5_001], false),
        ([90_210, 10_001], true),
        ([2_000, 2_001], true),
    ] {
        world.write("a.csv", format!(",sales\n{first},1\n{second},2\n"));
        let ddl = world.run("ddl a.csv");
        assert_eq!(ddl.exits(0).stdout.contains("column_1"), is_data, "{first}");
        world.load("--from a.csv --mode replace").commits([2, 0, 0]);
    }
}

#[test]
fn merged_cells_give_each_of_their_rows_the_value_and_a_second_sheet_is_not_taken_for_loaded() {
    let world = World::new("CREATE TABLE t (region text, n int)");
    let merged = cells("A1=region|B1=n|A2=east|B2#1|B3#2|B4#3")
        + "</sheetData><mergeCells><mergeCell ref=\"A2:A3\"/></mergeCells><sheetData>";
    let other = cells("A1=region|B1=n|A2=west|B2#4");
    world.write("a.xlsx", workbook(&[("Jan", &merged), ("Feb", &other)]));
    world.load("--from a.xlsx --sheet Jan").commits([3, 0, 0]);
    world.load("--from a.xlsx --sheet Jan").does_nothing();
    world
        .load("--from a.xlsx --sheet Feb")
        .is_refused("ledger-stale");
    world
        .load("--from a.xlsx --sheet Feb --allow ledger-stale")
        .commits([1, 0, 0]);
    assert_eq!(world.table(), ["NULL|3", "east|1", "east|2", "west|4"]);
}

#[test]
fn a_sheet_is_never_guessed_and_an_error_cell_is_a_bad_record() {
    let world = World::new("CREATE TABLE t (at timestamp, note text, n numeric)");
    let data =
        cells("A1=at|B1=note|C1=n|A2@45351.5|B2=a,\"b\"\nc\\N|C2#0.1|A3!#N/A|B3=x\ny|A4@45351");
    world.write(
        "a.xlsx",
        workbook(&[("Notes", &cells("A1=n|A2#1")), ("Data", &data)]),
    );
    world
        .load("--from a.xlsx")
        .fails(4, "unreadable-file")
        .says("`Notes`")
        .says("`Data`");
    world
        .load("--from a.xlsx --sheet data")
        .is_refused("bad-record")
        .says("cell 1 holds an error");
    world
        .load("--from a.xlsx --sheet Data --bad-records reject")
        .commits([2, 1, 0]);
    assert_eq!(
        world.table(),
        [
            "2024-02-29 00:00:00|NULL|NULL",
            "2024-02-29 12:00:00|a,\"b\"\nc\\N|0.1"
        ]
    );
}
