//! `dunnage ddl`

use super::args::DdlArgs;
use super::{Exit, Invocation};
use crate::model::error::Result;
use crate::ops::ddl::{self, DdlRequest};

pub async fn run(invocation: &Invocation, DdlArgs { source, table, dialect }: DdlArgs) -> Result<Exit> {
    let ddl =
        ddl::generate(&invocation.context, DdlRequest { source, table, engine: dialect }, &invocation.job).await?;
    for finding in &ddl.findings {
        invocation.output.aside(&format!("{} {}", finding.severity.mark(), finding.message));
    }
    invocation.output.report(&ddl, || ddl.sql.clone());
    Ok(Exit::Done)
}
