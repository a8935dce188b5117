//! Warning that a trim would make different values equal, which its counts alone do not show.

use super::Inspection;
use crate::model::collisions::Collisions;
use crate::model::error::{Code, Finding, Result};
use crate::model::load::mapping::source_name_position;
use crate::model::source::object::Object;
use crate::pipeline::plan::Plan;
use crate::source::costs::{self, CostRequest};

impl Inspection<'_> {
    /// The trimmed columns are read once more, of as many files as `large_scan_mb` allows.
    pub(super) async fn warn_of_collisions(&mut self, plan: &Plan) -> Result<()> {
        let table = &plan.logical.rules.table;
        let trimmed: Vec<usize> = plan.known_trims().map(|trim| trim.column).collect();
        // A replay takes only some rows of its files, and the others are not its business.
        if trimmed.is_empty() || plan.files.iter().any(|file| !file.rows.is_all()) {
            return Ok(());
        }
        let mut objects: Vec<Object> = Vec::new();
        let mut bytes = 0;
        for file in &plan.files {
            if bytes <= self.context.settings.large_scan_bytes {
                bytes += file.object.size;
                objects.push(file.object.clone());
            }
        }
        let is_whole = objects.len() == plan.files.len();

        let names: Vec<String> = table
            .columns
            .iter()
            .map(|column| column.name.clone())
            .collect();
        let limits = trimmed
            .iter()
            .map(|&index| table.columns[index].ty.limit())
            .collect();
        let engine = table.engine;
        let wanted = trimmed.clone();
        let find = move |name: &str| {
            let index = source_name_position(names.iter().map(String::as_str), name, engine)?;
            wanted.iter().position(|&column| column == index)
        };
        let request = CostRequest {
            limits,
            find: Box::new(find),
            unit: table.unit,
            is_interactive: false,
        };
        let costs = costs::weigh(&plan.opener, objects, request, self.job).await?;
        for (index, costs) in trimmed.into_iter().zip(costs.columns) {
            let Some(lost) = costs.collisions.filter(|lost| lost.count() > 0) else {
                continue;
            };
            let lost = if is_whole {
                lost
            } else {
                Collisions::AtLeast(lost.count())
            };
            let message = format!(
                "column {}: trimming makes {} equal to others",
                table.columns[index].name,
                lost.describe()
            );
            self.findings
                .push(Finding::warning(Code::Collisions, message));
        }
        Ok(())
    }
}
