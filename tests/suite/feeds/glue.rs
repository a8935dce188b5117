//! The Glue catalog, played by a server that gives one item to a page.

use serde_json::{Value, json};

use super::iceberg;
use crate::support::aws::{Aws, judged};
use crate::support::files::notes;
use crate::support::site::Site;
use crate::support::terminal::Terminal;

const COLUMNS: &str = "id bigint, note varchar(5), day date";

/// `t` is delimited text, with a partition that lies elsewhere and one that is not registered.
fn catalog(site: &mut Site) -> Aws {
    site.put("t/day=2024-01-01/a", "title\n1;\"a\n2;\\N\n");
    site.put("other/b", b"title\n3;\xe9\\;\n5;\\\\N\n");
    site.put("t/day=2024-01-03/c", "title\n4;d\n");
    site.put("hudi/a.parquet", notes(&[(1, "a")]));
    let metadata = iceberg::Table::default().append(site, "a", &[(9, "i")]);
    let bucket = site.spelled("@");
    let column = |name: &str, ty: &str| json!({"Name": name, "Type": ty});
    let serde = json!({"SerializationLibrary": "lazy.LazySimpleSerDe", "Parameters": {
        "serialization.format": "59",
        "escape.delim": "\\",
        "serialization.encoding": "ISO-8859-1",
    }});
    let tables = [
        json!({
            "Name": "t",
            "Parameters": {"skip.header.line.count": "1"},
            "PartitionKeys": [column("day", "date")],
            "StorageDescriptor": {
                "Columns": [column("id", "int"), column("note", "string")],
                "Location": format!("{bucket}t"),
                "SerdeInfo": serde,
            },
        }),
        json!({"Name": "ice", "Parameters": {
            "table_type": "iceberg",
            "metadata_location": format!("{bucket}{metadata}"),
        }}),
        json!({"Name": "link", "TargetTable": {"DatabaseName": "lake", "Name": "ice"}}),
        json!({
            "Name": "mixed",
            "PartitionKeys": [column("day", "date")],
            "StorageDescriptor": {
                "Location": format!("{bucket}t"),
                "SerdeInfo": {"SerializationLibrary": "OpenCSVSerde"},
            },
        }),
        json!({
            "Name": "totalled",
            "Parameters": {"skip.footer.line.count": "1"},
            "StorageDescriptor": {"Location": format!("{bucket}t"), "SerdeInfo": serde},
        }),
        json!({"Name": "hudi", "StorageDescriptor": {
            "Location": format!("{bucket}hudi"),
            "InputFormat": "HoodieParquetInputFormat",
        }}),
    ];
    let folders = [("2024-01-01", "t/day=2024-01-01"), ("2024-01-02", "other/")];
    // The same delimiter, by the parameter that outranks the table's.
    let mut serde = serde;
    serde["Parameters"]["field.delim"] = ";".into();
    serde["Parameters"]["serialization.format"] = "1".into();
    let partitions = folders.map(|(day, folder)| {
        let storage = json!({"Location": format!("{bucket}{folder}"), "SerdeInfo": serde});
        json!({"Values": [day], "StorageDescriptor": storage})
    });
    let glue = Aws::start(move |request, _| {
        let input: Value = serde_json::from_str(&request.body).unwrap();
        let page = |member: &str, items: &[Value]| {
            let at: usize = input["NextToken"]
                .as_str()
                .map_or(0, |at| at.parse().unwrap());
            let next = (at + 1 < items.len()).then(|| (at + 1).to_string());
            (
                200,
                json!({member: [items[at]], "NextToken": next}).to_string(),
            )
        };
        match request.headers["x-amz-target"].as_str() {
            "AWSGlue.GetDatabases" => page("DatabaseList", &[json!({"Name": "lake"})]),
            "AWSGlue.GetTables" => page("TableList", &tables),
            "AWSGlue.GetPartitions" => page("Partitions", &partitions),
            _ => match tables.iter().find(|table| table["Name"] == input["Name"]) {
                Some(table) => (200, json!({"Table": table}).to_string()),
                None => (
                    400,
                    json!({"__type": "EntityNotFoundException"}).to_string(),
                ),
            },
        }
    });
    site.world.set("AWS_ENDPOINT_URL_GLUE", &glue.url);
    site.world.set("AWS_REGION", "us-east-1");
    glue
}

#[test]
fn a_table_is_its_registered_partitions_read_as_the_catalog_says() {
    for mut site in [Site::postgres(COLUMNS), Site::stand_in(COLUMNS)] {
        let glue = catalog(&mut site);
        site.load("--from glue://lake/t --partition day=2024-01-02")
            .commits([2, 0, 0]);
        site.load("--from glue://lake/t").commits([2, 0, 0]);
        site.load("--from glue://lake/t").does_nothing();
        site.load("--from glue://lake/t/day=2024-01-02 --mode replace-partition")
            .commits([2, 0, 0]);
        site.load("--from glue://lake/t").does_nothing();
        assert_eq!(
            site.table(),
            [
                "1|\"a|2024-01-01",
                "2|NULL|2024-01-01",
                "3|é;|2024-01-02",
                "5|\\N|2024-01-02"
            ]
        );
        site.run("diff $t --from glue://lake/t").exits(0);
        let asked = json!({"DatabaseName": "lake", "Name": "t"});
        assert_eq!(
            judged(&glue.requests()[0]),
            json!(["glue", "us-east-1", "GetTable", asked])
        );
    }
}

#[test]
fn the_catalog_is_browsed_and_gives_tables_their_types() {
    let mut site = Site::postgres(COLUMNS);
    let _glue = catalog(&mut site);
    site.run("ls glue://lake")
        .exits(0)
        .says("glue://lake/hudi/");
    site.run("ddl glue://lake/t")
        .exits(0)
        .says("\"id\" integer")
        .says("\"day\" date");
    site.run("rows glue://lake/link --csv")
        .exits(0)
        .says("9,i,s1");
    site.run("profile glue://lake/hudi --json")
        .fails(3, "table-format");
    site.run("profile glue://lake/mixed")
        .exits(3)
        .says("is not written as its table is");
    site.run("profile glue://lake/totalled")
        .exits(3)
        .says("skip.footer.line.count");
    site.run("profile glue://lake/none --json")
        .fails(2, "not-found");
    site.run("init --from glue://lake --yes").exits(0);
    site.load("--date 2024-01-02").commits([2, 0, 0]);
    Terminal::open(&site.world, "glue://")
        .see("lake/")
        .press("\r")
        .see("hudi/")
        .press("\r")
        .see("day=2024-01-02/");
}
