//! The rights that loads need, and the statements that would grant the missing ones.

use crate::context::Context;
use crate::model::error::{Code, Error, Result};
use crate::model::load::ledger::LoadFilter;
use crate::model::schema::names::TableName;
use crate::model::schema::spec::TableSpec;
use crate::ops::tables::describe_in;
use crate::sql::Privilege;
use crate::warehouse::Session;

use super::Diagnosis;

impl Diagnosis {
    async fn require(
        &mut self,
        session: &Session,
        subject: String,
        privileges: Vec<Privilege>,
    ) -> Result<String> {
        let mut missing = Vec::new();
        for Privilege { query, grant } in privileges {
            match session.fetch_one(&query).await {
                Ok(true) => {}
                // Without the schema, even asking about its table is refused.
                Err(failure) if failure.code != Code::PermissionDenied => return Err(failure),
                _ => missing.push(String::from(grant)),
            }
        }
        let outcome = if missing.is_empty() {
            Ok(format!("{} may {subject}", session.user))
        } else {
            Err(Error::new(
                Code::PermissionDenied,
                format!("{} may not {subject}", session.user),
            ))
        };
        for grant in missing {
            if !self.grants.contains(&grant) {
                self.grants.push(grant);
            }
        }
        outcome
    }
}

pub async fn examine(
    context: &Context,
    session: &Session,
    specs: &[TableSpec],
    diagnosis: &mut Diagnosis,
) -> Result<()> {
    let sql = session.sql();
    let user = session.user.as_str();
    let database = session.database.as_str();
    let schema = &context.settings.ledger_schema;
    let outcome = diagnosis
        .require(
            session,
            "create temporary tables".into(),
            vec![sql.database_privilege(database, "TEMP", user)],
        )
        .await;
    diagnosis.note("grants", outcome)?;
    for spec in specs {
        let outcome = match describe_in(context, session, &spec.table).await {
            Ok(described) => {
                let table = described.table.name();
                diagnosis
                    .require(
                        session,
                        format!("load {table}"),
                        sql.table_privileges(
                            table,
                            &["SELECT", "INSERT", "UPDATE", "DELETE"],
                            user,
                        ),
                    )
                    .await
            }
            Err(failure) => Err(failure),
        };
        diagnosis.note("grants", outcome)?;
    }
    let found = session.fetch_one(&sql.ledger_exists(schema)).await?;
    let mut outcome = if found.has_ledger {
        let of = |(name, rights): (&str, &[&'static str])| {
            sql.table_privileges(
                &TableName {
                    schema: schema.clone(),
                    name: name.into(),
                },
                rights,
                user,
            )
        };
        let write: &[&'static str] = &["SELECT", "INSERT"];
        let privileges = [
            ("loads", write),
            ("restores", write),
            ("objects", write),
            ("trims", write),
            ("accepted", write),
            ("ledger_version", &write[..1]),
        ]
        .into_iter()
        .flat_map(of)
        .collect();
        diagnosis
            .require(
                session,
                format!("write the ledger in schema {schema}"),
                privileges,
            )
            .await
    } else {
        let right = if found.has_schema {
            sql.schema_privilege(schema, "CREATE", user)
        } else {
            sql.database_privilege(database, "CREATE", user)
        };
        diagnosis
            .require(
                session,
                format!("create the ledger in schema {schema}, which the first load does"),
                vec![right],
            )
            .await
    };
    if outcome.is_ok() {
        outcome = context
            .ledger(session)
            .loads(LoadFilter::All, 1)
            .await
            .and(outcome);
    }
    diagnosis.note("ledger", outcome)?;
    if found.has_ledger {
        let outcome = record_of_runs(
            context,
            session,
            diagnosis,
            found.has_runs && found.has_rejects,
        )
        .await;
        diagnosis.note("ledger", outcome)?;
    }
    Ok(())
}

/// Loads go on without the table of runs, but nobody else then sees what failed.
async fn record_of_runs(
    context: &Context,
    session: &Session,
    diagnosis: &mut Diagnosis,
    has_runs: bool,
) -> Result<String> {
    let sql = session.sql();
    let schema = &context.settings.ledger_schema;
    if has_runs {
        let table = TableName {
            schema: schema.clone(),
            name: "runs".into(),
        };
        let privileges = sql.table_privileges(&table, &["SELECT", "INSERT"], &session.user);
        return diagnosis
            .require(session, "record runs that fail".into(), privileges)
            .await;
    }
    if session
        .fetch_one(&sql.schema_privilege(schema, "CREATE", &session.user).query)
        .await?
    {
        return Ok(format!(
            "{} may add the table of runs, which the first failure does",
            session.user
        ));
    }
    let statements = context.ledger(session).migration().await?;
    diagnosis
        .grants
        .extend(statements.iter().map(|statement| format!("{statement};")));
    let message = format!(
        "the ledger has no table of runs, and {} may not add it",
        session.user
    );
    Err(Error::new(Code::LedgerPermission, message).hint(
        "Loads go on, but their failures are on record only on this machine. Have an administrator \
         run the statements below.",
    ))
}
