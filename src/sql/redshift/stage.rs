//! The Stage and Trim steps on Redshift.
//!
//! COPY fills a table by position and adds nothing of its own. So each batch goes into a table
//! shaped like its files, and moves from there into the stage by name, with its partition values.

use super::literal;
use crate::model::error::Code;
use crate::model::load::copy_plan::{CopyBatch, CopyColumn, CopyPlan, CopySource, manifest_name};
use crate::model::load::plan::{Action, Task};
use crate::model::load::rules::DEBEZIUM_PLACEHOLDER;
use crate::model::schema::engine::MAX_TEXT_BYTES;
use crate::model::schema::types::ColumnType;
use crate::model::source::object::RowPosition;
use crate::model::text::plural;
use crate::sql::fragment::list;
use crate::sql::shared::writer::{GROUP, KEPT, POSITION_COLUMN, Writer, task};
use crate::sql::{BEGIN, COMMIT, Fragment};

/// Room for the longest value from the start, since a column cannot be widened in a transaction.
fn width(writer: Writer, column: usize) -> u32 {
    let trim = writer.plan.trims.iter().find(|trim| trim.column == column);
    let longest = if writer.plan.measured {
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
                .unwrap_or(MAX_TEXT_BYTES)
                .into(),
        )
        .min(MAX_TEXT_BYTES.into()) as u32
}

pub fn role(iam_role: &str) -> Fragment {
    if iam_role.eq_ignore_ascii_case("default") {
        "default".into()
    } else {
        literal(iam_role)
    }
}

pub fn copy(table: &Fragment, from: &str, iam_role: &str, options: &Fragment) -> Fragment {
    let role = role(iam_role);
    sql!(
        "COPY {table} FROM {}\nIAM_ROLE {role}\nFORMAT AS PARQUET{options}",
        literal(from),
        table,
        role,
        options
    )
}

pub fn fill(writer: Writer, copy_plan: &CopyPlan) -> Vec<Task> {
    let definitions =
        writer
            .plan
            .columns()
            .into_iter()
            .map(|index| match &writer.column(index).ty {
                ty if ty.is_text() => {
                    sql!("{} varchar({})", writer.name(index), width(writer, index))
                }
                ty => sql!("{} {ty}", writer.name(index), ty),
            });
    let create = sql!(
        "CREATE TEMP TABLE {} (\n  {POSITION_COLUMN} bigint, {GROUP} integer,\n  {})",
        writer.stage,
        list(definitions) + &writer.and_marks_column(),
        POSITION_COLUMN,
        GROUP
    );
    let mut tasks = vec![task(
        "Create a temporary table with room for the longest values",
        Action::Run,
        create,
    )];
    for (index, batch) in copy_plan.batches.iter().enumerate() {
        tasks.extend(move_to_stage(writer, copy_plan, index, batch));
    }
    tasks.push(task(
        "List the objects again, since COPY cannot insist on the versions that were pinned",
        Action::Relist,
        "",
    ));
    if !writer.plan.measured {
        tasks.extend(no_placeholder(writer));
        tasks.extend(writer.plan.trims.iter().enumerate().map(|(index, trim)| {
            let length = sql!("octet_length({})", writer.name(trim.column));
            let query = sql!(
                "SELECT count(*) AS value_count, coalesce(max({length}), \
                         0) AS longest\nFROM {}\nWHERE {length} > {}",
                writer.stage,
                trim.summary.limit,
                length
            );
            task(
                format!("Measure {}", trim.summary.column),
                Action::Measure { index },
                query,
            )
        }));
    }
    tasks
}

/// Where nobody has read the rows, the stage has to show that none holds Debezium's placeholder.
fn no_placeholder(writer: Writer) -> Option<Task> {
    let texts = writer
        .plan
        .columns()
        .into_iter()
        .filter(|&index| writer.column(index).ty.is_text());
    let texts: Vec<Fragment> = texts.map(|index| writer.name(index)).collect();
    (writer.plan.rules.holds_state && !texts.is_empty()).then(|| {
        let query = sql!(
            "SELECT count(*) FROM {}\nWHERE {} IN ({})",
            writer.stage,
            literal(DEBEZIUM_PLACEHOLDER),
            list(texts)
        );
        task(
            "No value is Debezium's placeholder",
            Action::Check {
                expect: 0,
                code: Code::NeedsClient,
            },
            query,
        )
    })
}

fn move_to_stage(
    writer: Writer,
    copy_plan: &CopyPlan,
    index: usize,
    batch: &CopyBatch,
) -> Vec<Task> {
    let table = sql!("dunnage_files_{}_{}", copy_plan.tag, index + 1);
    let files = plural(batch.objects.len(), "file");
    let mut tasks = Vec::new();
    let json = if batch
        .layout
        .iter()
        .any(|copy_column| copy_column.ty == ColumnType::Super)
    {
        " SERIALIZETOJSON"
    } else {
        ""
    };
    let copies: Vec<Fragment> = match &copy_plan.naming {
        CopySource::Manifests(folder) => {
            let purpose = if batch.rewritten {
                format!("Write {files} anew, conformed, into {folder}")
            } else {
                format!("Write a manifest of exactly {files} into {folder}")
            };
            tasks.push(task(purpose, Action::Upload { batch: index }, ""));
            vec![copy(
                &table,
                &format!("{folder}{}", manifest_name(index)),
                &copy_plan.iam_role,
                &sql!("{json} MANIFEST", json),
            )]
        }
        CopySource::OneByOne(uris) => batch
            .objects
            .iter()
            .map(|&object| copy(&table, &uris[object], &copy_plan.iam_role, &json.into()))
            .collect(),
    };

    tasks.push(task(
        "Create a temporary table shaped like these files",
        Action::Run,
        create_batch_table(writer, &table, batch),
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
            .filter(|_| batch.rows > 0)
            .map(|copy| task("Have the cluster read them", Action::Run, copy)),
    );
    tasks.push(task(
        "Only the temporary table has changed",
        Action::Run,
        COMMIT,
    ));

    let insert = insert_into_stage(writer, &table, copy_plan, index);
    // A COPY whose path matches nothing succeeds, so the count is what shows that it read them.
    tasks.push(task(
        format!("Move {} into the stage, by name", plural(batch.rows, "row")),
        Action::MoveToStage { expect: batch.rows },
        insert,
    ));
    tasks.push(task(
        "Free its space",
        Action::Run,
        sql!("DROP TABLE {table}", table),
    ));
    tasks
}

fn create_batch_table(writer: Writer, table: &Fragment, batch: &CopyBatch) -> Fragment {
    let definitions = batch.layout.iter().enumerate().map(
        |(position, CopyColumn { target, ty })| match *target {
            Some(target) if writer.column(target).ty.is_text() => {
                sql!("{} varchar({})", writer.name(target), width(writer, target))
            }
            Some(target) => sql!("{} {ty}", writer.name(target), ty),
            None => sql!("dunnage_unused_{} {ty}", position + 1, ty),
        },
    );

    let marks_column = if batch.rewritten {
        writer.and_marks_column()
    } else {
        Fragment::default()
    };
    sql!(
        "CREATE TEMP TABLE {table} (\n  {}{marks_column})",
        list(definitions),
        table,
        marks_column
    )
}

/// Moves the rows of the batch at `index` from its own table into the stage.
fn insert_into_stage(
    writer: Writer,
    table: &Fragment,
    copy_plan: &CopyPlan,
    index: usize,
) -> Fragment {
    let batch = &copy_plan.batches[index];
    // Rewritten files carry the marks of their rows, and all rows of any other have the same.
    let marks = if batch.rewritten {
        KEPT.into()
    } else {
        literal(&writer.plan.marks(batch.group))
    };
    let copied = batch.layout.iter().filter_map(|CopyColumn { target, ty }| {
        let name = writer.name((*target)?);
        let target = (*target)?;
        Some(match &writer.column(target).ty {
            to if to == ty || to.is_text() => (target, name),
            ColumnType::Super => (target, sql!("json_parse({name})", name)),
            to => (target, sql!("{name}::{to}", name, to)),
        })
    });
    let constants = batch.constants.iter().map(|(target, value)| {
        let value = value.as_deref().map_or("NULL".into(), literal);
        let ty = &writer.column(*target).ty;
        match ty {
            // A cast to the column's own width would cut where an assignment fails.
            _ if ty.is_text() => (
                *target,
                sql!("{value}::varchar({MAX_TEXT_BYTES})", value, MAX_TEXT_BYTES),
            ),
            ColumnType::Super => (*target, sql!("json_parse({value})", value)),
            _ => (*target, sql!("{value}::{ty}", value, ty)),
        }
    });
    let (targets, values): (Vec<usize>, Vec<Fragment>) = copied.chain(constants).unzip();
    // COPY does not say which file a row came from, so they all go by the batch's first.
    let earlier = RowPosition {
        object: batch.objects[0],
        row: 0,
    }
    .packed();

    sql!(
        "INSERT INTO {} ({POSITION_COLUMN}, {GROUP}, {})\nSELECT {earlier} + row_number() OVER \
         (), {}, {}\n\
         FROM {table}",
        writer.stage,
        writer.names(&targets) + &writer.and_marks(KEPT),
        batch.group,
        list(values) + &writer.and_marks(&marks),
        POSITION_COLUMN,
        GROUP,
        earlier,
        table
    )
}

/// No character has more than four bytes, so this never removes too many. Repeated until no row
/// changes, it leaves the longest prefix that fits. A cast would be one pass, but what it does when
/// the limit falls inside a character is not documented.
pub fn shorten(table: &Fragment, column: &Fragment, limit: u32) -> Fragment {
    sql!(
        "UPDATE {table}\nSET {column} = left({column}, length({column}) - \
         (octet_length({column}) - {limit} + 3) / 4)\nWHERE octet_length({column}) > {limit}",
        table,
        column,
        limit
    )
}

pub fn trim(writer: Writer) -> Vec<Task> {
    let stage = writer.stage;
    let mut tasks = Vec::new();
    for (index, trim) in writer.plan.trims.iter().enumerate() {
        let name = writer.name(trim.column);
        let limit = trim.summary.limit;
        let examples = sql!("{stage}_longest_{}", index + 1, stage);
        if writer.plan.stepwise {
            let keep = sql!(
                "CREATE TEMP TABLE {examples} AS SELECT {POSITION_COLUMN}, {name} AS original FROM \
                 {stage}\nWHERE octet_length({name}) > {limit} ORDER BY octet_length({name}) DESC \
                 LIMIT 3",
                examples,
                POSITION_COLUMN,
                name,
                stage,
                limit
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
        if writer.plan.stepwise {
            let read_back = sql!(
                "SELECT NULL AS row_position, s.{name} AS shortened, \
                 e.original\nFROM {examples} e JOIN {stage} s USING \
                 ({POSITION_COLUMN}) ORDER BY octet_length(e.original) DESC",
                name,
                examples,
                stage,
                POSITION_COLUMN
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
