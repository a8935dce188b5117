//! The Stage and Trim steps on Redshift.
//!
//! COPY fills a table by position and adds nothing of its own. So each batch goes into a table
//! shaped like its files, and moves from there into the stage by name, with its partition values.

use super::literal;
use crate::model::error::Code;
use crate::model::load::copy_plan::{CopyBatch, CopyColumn, CopyPlan, CopySource, manifest_name};
use crate::model::load::plan::LogicalPlan;
use crate::model::load::plan::{Action, Task};
use crate::model::load::rules::DEBEZIUM_PLACEHOLDER;
use crate::model::schema::engine::MAX_TEXT_BYTES;
use crate::model::schema::types::ColumnType;
use crate::model::source::object::RowPosition;
use crate::model::text::plural;
use crate::sql::fragment::list;
use crate::sql::shared::writer::{GROUP, KEPT, POSITION_COLUMN, Writer, task};
use crate::sql::{BEGIN, COMMIT, Fragment};

/// The tables of so many batches are filled in one transaction and dropped by one statement, since
/// every statement and every commit takes its time.
const BATCHES_AT_ONCE: usize = 50;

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

/// COPY would otherwise analyse each empty table that it fills.
pub fn copy(table: &Fragment, from: &str, iam_role: &str, format: &Fragment) -> Fragment {
    // Delimited text is the default, and has no name.
    let named = if format.starts_with("DELIMITER") {
        ""
    } else {
        "FORMAT AS "
    };
    let role = role(iam_role);
    sql!(
        "COPY {table} FROM {}\nIAM_ROLE {role}\n{named}{format} STATUPDATE OFF",
        literal(from),
        table,
        role,
        named,
        format
    )
}

/// Has the cluster read the objects of the batch at `index`.
pub fn copy_batch(
    copy_plan: &CopyPlan,
    index: usize,
    table: &Fragment,
    format: &Fragment,
) -> Vec<Task> {
    let batch = &copy_plan.batches[index];
    let role = &copy_plan.iam_role;
    let copies = match &copy_plan.naming {
        // A manifest without entries is an error, and every row of these files may have been
        // rejected.
        _ if batch.rows == 0 => Vec::new(),
        CopySource::Manifests(folder) => {
            vec![copy(
                table,
                &format!("{folder}{}", manifest_name(index)),
                role,
                &sql!("{format} MANIFEST", format),
            )]
        }
        CopySource::OneByOne(uris) => batch
            .objects
            .iter()
            .map(|&object| copy(table, &uris[object], role, format))
            .collect(),
    };
    copies
        .into_iter()
        .map(|copy| task("Have the cluster read them", Action::Run, copy))
        .collect()
}

pub fn fill(writer: Writer, copy_plan: &CopyPlan) -> Vec<Task> {
    let definitions =
        writer
            .plan
            .columns()
            .into_iter()
            .map(|index| match &writer.column(index).ty {
                ty if ty.is_text() => {
                    let collation = match writer.column(index).ignores_case {
                        Some(true) => " COLLATE case_insensitive",
                        Some(false) => " COLLATE case_sensitive",
                        None => "",
                    };
                    sql!(
                        "{} varchar({}){collation}",
                        writer.name(index),
                        width(writer, index),
                        collation
                    )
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
    let batches: Vec<usize> = (0..copy_plan.batches.len()).collect();
    for some in batches.chunks(BATCHES_AT_ONCE) {
        tasks.extend(some.iter().filter_map(|&index| upload(copy_plan, index)));
        tasks.push(task(
            "A COPY outside a transaction would outlive a lost connection",
            Action::Run,
            BEGIN,
        ));
        let mut tables = Vec::new();
        for &index in some {
            let landing = match &copy_plan.batches[index].text {
                Some(text) => super::text::land(writer, copy_plan, index, text),
                None => land_parquet(writer, copy_plan, index),
            };
            let insert = insert_into_stage(writer, &landing, &copy_plan.batches[index]);
            tasks.extend(landing.tasks);
            // A COPY whose path matches nothing succeeds, so the count is what shows that it read
            // them.
            tasks.push(task(
                "Move their rows into the stage, by name",
                Action::MoveToStage { batch: index },
                insert,
            ));
            tables.extend([landing.table].into_iter().chain(landing.other_table));
        }
        tasks.push(task(
            "Free their space",
            Action::Run,
            sql!("DROP TABLE {}", list(tables)),
        ));
        tasks.push(task(
            "Only temporary tables have changed",
            Action::Run,
            COMMIT,
        ));
    }
    let key = &writer.plan.rules.key;
    if !key.is_empty() {
        let analyze = sql!("ANALYZE {} ({})", writer.stage, writer.names(key));
        tasks.push(task(
            "Tell the planner about the staged keys",
            Action::Run,
            analyze,
        ));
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

fn upload(copy_plan: &CopyPlan, index: usize) -> Option<Task> {
    let CopySource::Manifests(folder) = &copy_plan.naming else {
        return None;
    };
    let batch = &copy_plan.batches[index];
    let files = plural(batch.objects.len(), "file");
    let purpose = if batch.rewritten {
        format!("Write {files} anew, conformed, into {folder}")
    } else {
        format!("Write a manifest of exactly {files} into {folder}")
    };
    Some(task(purpose, Action::Upload { batch: index }, ""))
}

/// How one batch gets into a table of its own, and out of it again.
pub struct Landing {
    pub tasks: Vec<Task>,
    pub table: Fragment,
    /// One that was only needed on the way.
    pub other_table: Option<Fragment>,
    /// For the stage's columns that the files fill, the value in a row of `table`.
    pub values: Vec<(usize, Fragment)>,
}

fn land_parquet(writer: Writer, copy_plan: &CopyPlan, index: usize) -> Landing {
    let batch = &copy_plan.batches[index];
    let table = sql!("dunnage_files_{}_{}", copy_plan.tag, index + 1);
    let has_documents = batch
        .layout
        .iter()
        .any(|column| column.ty == ColumnType::Super);
    let format = if has_documents {
        "PARQUET SERIALIZETOJSON"
    } else {
        "PARQUET"
    };
    let create = create_batch_table(writer, &table, batch);
    let mut tasks = vec![task(
        "Create a temporary table shaped like these files",
        Action::Run,
        create,
    )];
    tasks.extend(copy_batch(copy_plan, index, &table, &format.into()));
    let values = batch.layout.iter().filter_map(|CopyColumn { target, ty }| {
        let target = (*target)?;
        let name = writer.name(target);
        Some(match &writer.column(target).ty {
            to if to == ty || to.is_text() => (target, name),
            ColumnType::Super => (target, sql!("json_parse({name})", name)),
            to => (target, sql!("{name}::{to}", name, to)),
        })
    });
    Landing {
        tasks,
        table,
        other_table: None,
        values: values.collect(),
    }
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

/// Whether anything tells staged rows apart. Numbering them sends every row through one slice.
fn needs_numbers(plan: &LogicalPlan) -> bool {
    !plan.rules.key.is_empty()
        || (plan.stepwise && !plan.trims.is_empty())
        || plan.comparing.is_some()
        || plan.repeat_check.is_some()
        || plan.restoring().is_some()
}

fn insert_into_stage(writer: Writer, landing: &Landing, batch: &CopyBatch) -> Fragment {
    let table = &landing.table;
    let number = if needs_numbers(writer.plan) {
        "row_number() OVER ()"
    } else {
        "1"
    };
    // Rewritten files carry the marks of their rows, and all rows of any other have the same.
    let marks = if batch.rewritten {
        KEPT.into()
    } else {
        literal(&writer.plan.marks(batch.group))
    };
    let copied = landing.values.iter().cloned();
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
        "INSERT INTO {} ({POSITION_COLUMN}, {GROUP}, {})\nSELECT {earlier} + {number}, {}, {}\n\
         FROM {table}",
        writer.stage,
        writer.names(&targets) + &writer.and_marks(KEPT),
        batch.group,
        list(values) + &writer.and_marks(&marks),
        POSITION_COLUMN,
        GROUP,
        earlier,
        number,
        table
    )
}

/// No character has less than one byte or more than four, so this never removes too many. Repeated
/// until no row changes, it leaves the longest prefix that fits; ASCII takes one pass. What a cast
/// does when the limit falls inside a character is not documented.
pub fn shorten(table: &Fragment, column: &Fragment, limit: u32) -> Fragment {
    sql!(
        "UPDATE {table}\nSET {column} = left({column}, least({limit}, length({column}) - \
         (octet_length({column}) - {limit} + 3) / 4))\nWHERE octet_length({column}) > {limit}",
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
