//! The Stage and Trim steps on Redshift.
//!
//! COPY fills a table by position and adds nothing of its own. So each shipment lands in a table
//! shaped like its files, and moves from there into the stage by name, with its partition values.

use super::literal;
use crate::model::load::copy_plan::{CopyBatch, CopyColumn, CopyPlan, CopySource, manifest_name};
use crate::model::load::plan::{Action, Task};
use crate::model::load::rules::DEBEZIUM_PLACEHOLDER;
use crate::model::schema::engine::WIDEST_TEXT;
use crate::model::schema::types::ColumnType;
use crate::model::text::plural;
use crate::sql::shared::quote::list;
use crate::sql::shared::writer::{GROUP, KEPT, PLACE, Writer, task};
use crate::sql::{BEGIN, COMMIT};

/// Room for the longest value from the start, since a column cannot be widened in a transaction.
fn width(writer: Writer, column: usize) -> u32 {
    let trim = writer
        .blueprint
        .trims
        .iter()
        .find(|trim| trim.column == column);
    let longest = if writer.blueprint.measured {
        trim.map_or(0, |trim| trim.summary.longest)
    } else {
        u64::MAX
    };
    longest
        .max(
            writer
                .column(column)
                .ty
                .limit()
                .unwrap_or(WIDEST_TEXT)
                .into(),
        )
        .min(WIDEST_TEXT.into()) as u32
}

pub fn role(iam_role: &str) -> String {
    if iam_role.eq_ignore_ascii_case("default") {
        "default".into()
    } else {
        literal(iam_role)
    }
}

pub fn copy(table: &str, from: &str, iam_role: &str, options: &str) -> String {
    let role = role(iam_role);
    format!(
        "COPY {table} FROM {}\nIAM_ROLE {role}\nFORMAT AS PARQUET{options}",
        literal(from)
    )
}

pub fn fill(writer: Writer, transport: &CopyPlan) -> Vec<Task> {
    let definitions =
        writer
            .blueprint
            .columns()
            .into_iter()
            .map(|index| match &writer.column(index).ty {
                ty if ty.is_text() => {
                    format!("{} varchar({})", writer.name(index), width(writer, index))
                }
                ty => format!("{} {ty}", writer.name(index)),
            });
    let create = format!(
        "CREATE TEMP TABLE {} (\n  {PLACE} bigint, {GROUP} integer,\n  {})",
        writer.stage,
        list(definitions) + &writer.and_marks_column()
    );
    let mut tasks = vec![task(
        "Create a temporary table with room for the longest values",
        Action::Run,
        create,
    )];
    for (index, shipment) in transport.shipments.iter().enumerate() {
        tasks.extend(land(writer, transport, index, shipment));
    }
    tasks.push(task(
        "List the objects again, since COPY cannot insist on the versions that were pinned",
        Action::Relist,
        "",
    ));
    if !writer.blueprint.measured {
        tasks.extend(no_placeholder(writer));
        tasks.extend(
            writer
                .blueprint
                .trims
                .iter()
                .enumerate()
                .map(|(index, trim)| {
                    let length = format!("octet_length({})", writer.name(trim.column));
                    let query = format!(
                        "SELECT count(*), coalesce(max({length}), 0) FROM {}\nWHERE {length} > {}",
                        writer.stage, trim.summary.limit
                    );
                    task(
                        format!("Measure {}", trim.summary.column),
                        Action::Measure { index },
                        query,
                    )
                }),
        );
    }
    tasks
}

/// Where nobody has read the rows, the stage has to show that none holds Debezium's placeholder.
fn no_placeholder(writer: Writer) -> Option<Task> {
    let texts = writer
        .blueprint
        .columns()
        .into_iter()
        .filter(|&index| writer.column(index).ty.is_text());
    let texts: Vec<String> = texts.map(|index| writer.name(index)).collect();
    (writer.blueprint.rules.holds_state && !texts.is_empty()).then(|| {
        let query = format!(
            "SELECT count(*) FROM {}\nWHERE {} IN ({})",
            writer.stage,
            literal(DEBEZIUM_PLACEHOLDER),
            list(texts)
        );
        task(
            "No value is Debezium's placeholder",
            Action::Check {
                expect: 0,
                code: "needs-client",
            },
            query,
        )
    })
}

fn land(writer: Writer, transport: &CopyPlan, index: usize, shipment: &CopyBatch) -> Vec<Task> {
    let table = format!("dunnage_files_{}_{}", transport.tag, index + 1);
    let definitions = shipment.layout.iter().enumerate().map(
        |(position, CopyColumn { target, ty })| match *target {
            Some(target) if writer.column(target).ty.is_text() => {
                format!("{} varchar({})", writer.name(target), width(writer, target))
            }
            Some(target) => format!("{} {ty}", writer.name(target)),
            None => format!("dunnage_unused_{} {ty}", position + 1),
        },
    );
    // Rewritten files carry the marks of their rows, and all rows of any other have the same.
    let marks_column = if shipment.rewritten {
        writer.and_marks_column()
    } else {
        String::new()
    };
    let marks = if shipment.rewritten {
        KEPT.into()
    } else {
        literal(&writer.blueprint.marks(shipment.group))
    };
    let files = plural(shipment.objects.len(), "file");
    let mut tasks = Vec::new();
    let json = if shipment
        .layout
        .iter()
        .any(|landing| landing.ty == ColumnType::Super)
    {
        " SERIALIZETOJSON"
    } else {
        ""
    };
    let copies: Vec<String> = match &transport.naming {
        CopySource::Manifests(folder) => {
            let purpose = if shipment.rewritten {
                format!("Write {files} anew, conformed, into {folder}")
            } else {
                format!("Write a manifest of exactly {files} into {folder}")
            };
            tasks.push(task(purpose, Action::Upload { shipment: index }, ""));
            vec![copy(
                &table,
                &format!("{folder}{}", manifest_name(index)),
                &transport.iam_role,
                &format!("{json} MANIFEST"),
            )]
        }
        CopySource::OneByOne(uris) => shipment
            .objects
            .iter()
            .map(|&object| copy(&table, &uris[object], &transport.iam_role, json))
            .collect(),
    };
    tasks.push(task(
        "Create a temporary table shaped like these files",
        Action::Run,
        format!(
            "CREATE TEMP TABLE {table} (\n  {}{marks_column})",
            list(definitions)
        ),
    ));
    tasks.push(task(
        "A COPY outside a transaction would outlive a lost connection",
        Action::Run,
        BEGIN,
    ));
    // A manifest without entries is an error, and every row of these files may have been rejected.
    tasks.extend(
        copies
            .into_iter()
            .filter(|_| shipment.rows > 0)
            .map(|copy| task("Have the cluster read them", Action::Run, copy)),
    );
    tasks.push(task(
        "Only the temporary table has changed",
        Action::Run,
        COMMIT,
    ));

    let landed = shipment
        .layout
        .iter()
        .filter_map(|CopyColumn { target, ty }| {
            let name = writer.name((*target)?);
            let target = (*target)?;
            Some(match &writer.column(target).ty {
                to if to == ty || to.is_text() => (target, name),
                ColumnType::Super => (target, format!("json_parse({name})")),
                to => (target, format!("{name}::{to}")),
            })
        });
    let constants = shipment.constants.iter().map(|(target, value)| {
        let value = value.as_deref().map_or("NULL".into(), literal);
        let ty = &writer.column(*target).ty;
        match ty {
            // A cast to the column's own width would cut where an assignment fails.
            _ if ty.is_text() => (*target, format!("{value}::varchar({WIDEST_TEXT})")),
            ColumnType::Super => (*target, format!("json_parse({value})")),
            _ => (*target, format!("{value}::{ty}")),
        }
    });
    let (targets, values): (Vec<usize>, Vec<String>) = landed.chain(constants).unzip();
    let earlier: u64 = transport.shipments[..index]
        .iter()
        .map(|earlier| earlier.rows)
        .sum();
    let insert = format!(
        "INSERT INTO {} ({PLACE}, {GROUP}, {})\nSELECT {earlier} + row_number() OVER (), {}, {}\n\
         FROM {table}",
        writer.stage,
        writer.names(&targets) + &writer.and_marks(KEPT),
        shipment.group,
        list(values) + &writer.and_marks(&marks)
    );
    // A COPY whose path matches nothing succeeds, so the count is what shows that it read them.
    tasks.push(task(
        format!(
            "Move {} into the stage, by name",
            plural(shipment.rows, "row")
        ),
        Action::Land {
            expect: shipment.rows,
        },
        insert,
    ));
    tasks.push(task(
        "Free its space",
        Action::Run,
        format!("DROP TABLE {table}"),
    ));
    tasks
}

/// No character has more than four bytes, so this never removes too many. Repeated until no row
/// changes, it leaves the longest prefix that fits. A cast would be one pass, but what it does when
/// the limit falls inside a character is not documented.
pub fn shorten(table: &str, column: &str, limit: u32) -> String {
    format!(
        "UPDATE {table}\nSET {column} = left({column}, length({column}) - \
         (octet_length({column}) - {limit} + 3) / 4)\nWHERE octet_length({column}) > {limit}"
    )
}

pub fn trim(writer: Writer) -> Vec<Task> {
    let stage = writer.stage;
    let mut tasks = Vec::new();
    for (index, trim) in writer.blueprint.trims.iter().enumerate() {
        let name = writer.name(trim.column);
        let limit = trim.summary.limit;
        let examples = format!("{stage}_longest_{}", index + 1);
        if writer.blueprint.stepwise {
            let keep = format!(
                "CREATE TEMP TABLE {examples} AS SELECT {PLACE}, {name} AS original FROM \
                 {stage}\nWHERE octet_length({name}) > {limit} ORDER BY octet_length({name}) DESC \
                 LIMIT 3"
            );
            tasks.push(task("Note the longest values", Action::Run, keep));
        }
        let purpose = format!(
            "Shorten what is too long in {} to {}; repeated until no row changes",
            trim.summary.column,
            plural(limit, "byte")
        );
        tasks.push(task(
            purpose,
            Action::Trim {
                index,
                repeats: true,
            },
            shorten(stage, &name, limit),
        ));
        if writer.blueprint.stepwise {
            let read_back = format!(
                "SELECT NULL, s.{name}, e.original\nFROM {examples} e JOIN {stage} s USING \
                 ({PLACE}) ORDER BY octet_length(e.original) DESC"
            );
            tasks.push(task(
                "Read them back",
                Action::ShowTrim { index },
                read_back,
            ));
        }
    }
    tasks
}
