//! `dunnage ddl`

use super::args::DdlArgs;
use super::output::finding;
use super::{Exit, Invocation};
use crate::model::error::{Finding, Result};
use crate::ops::ddl::external::{self, Converted, ExternalRequest};
use crate::ops::ddl::{self, DdlRequest};

pub async fn run(invocation: &Invocation, arguments: DdlArgs) -> Result<Exit> {
    let Invocation {
        context,
        job,
        output,
        ..
    } = invocation;
    let DdlArgs {
        source,
        yaml,
        exclude,
        external,
        schema,
        out,
        measure,
        table,
        dialect,
    } = arguments;
    let say = |findings: &[Finding]| {
        findings
            .iter()
            .for_each(|found| output.aside(&finding(found)))
    };
    if let Some((external, schema)) = external.zip(schema) {
        let request = ExternalRequest {
            external,
            schema,
            out,
            measure,
        };
        let catalog = external::convert(context, &request, job).await?;
        say(&catalog.findings);
        let text = |table: &Converted| match &request.out {
            Some(_) => table
                .file
                .iter()
                .map(|file| format!("Wrote {}\n", file.display()))
                .collect(),
            None => format!(
                "{}\n{}\n\n",
                table.sql,
                table.copy.as_deref().unwrap_or_default()
            ),
        };
        output.report(&catalog, || catalog.tables.iter().map(text).collect());
        return Ok(Exit::found_if(
            catalog.findings.iter().any(Finding::refuses),
        ));
    }
    let request = DdlRequest {
        source: source.unwrap_or_default(),
        exclusions: exclude,
        table,
        engine: dialect,
        key: Vec::new(),
    };
    let ddl = ddl::generate(context, request, job).await?;
    say(&ddl.findings);
    output.aside(&super::output::suggestions(&ddl.suggestions));
    output.report(&ddl, || {
        if yaml {
            ddl.yaml.clone()
        } else {
            ddl.sql.clone()
        }
    });
    Ok(Exit::Done)
}
