//! Faults injected where a session sends its statements, with each stopped step tried again as the
//! console's operator would. What a process does about faults on the wire is tested from outside.

use tokio_util::sync::CancellationToken;

use super::{Load, LoadOperation, LoadRequest, Operation, Outcome, RunMode};
use crate::config::{Overrides, Settings};
use crate::context::{Context, Job};
use crate::model::error::Waivable;
use crate::model::load::mode::{BadRecords, Mode};
use crate::model::load::rules::{LoadOptions, Policies};
use crate::model::source::snapshot::FileSelection;
use crate::sql::{Cells, Fragment};
use crate::warehouse::Purpose;
use crate::warehouse::sql_log::Failure;

#[test]
fn whichever_statement_fails_trying_again_loads_the_rows_once() {
    let runtime = crate::runtime();
    runtime
        .block_on(runtime.spawn(fail_each_statement()))
        .unwrap();
}

async fn fail_each_statement() {
    let port = std::env::var("DUNNAGE_TEST_PG_PORT").expect("scripts/test starts the server");
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("dunnage.yaml");
    let source = folder.path().join("in/d=1/a.csv");
    std::fs::create_dir_all(source.parent().unwrap()).unwrap();
    std::fs::write(&source, "id,note\n1,too long\n1,too long\n2,b\nbad,c\n").unwrap();
    std::fs::write(&config, "version: 1").unwrap();
    let overrides = Overrides {
        warehouse: Some(format!(
            "postgresql://tester:dunnage-test-password@127.0.0.1:{port}/postgres?sslmode=disable"
        )),
        config: Some(config),
        ledger_schema: Some("retrying".into()),
        ..Overrides::default()
    };
    let mut settings = Settings::resolve(overrides).unwrap();
    settings.data_dir = folder.path().join("data");
    settings.rejects_dir = folder.path().join("rejects");
    let context = Context::new(settings);
    let job = Job::new(CancellationToken::new(), |_| {});
    let own = Context {
        sql_log: Default::default(),
        ..context.clone()
    };
    let session = own.connect(Purpose::Experiment, &job).await.unwrap();

    for (mode, expected) in [
        (Mode::Append, "1 old, 2 b, 3 old"),
        (Mode::Merge, "1 too l, 2 b, 3 old"),
        (Mode::Replace, "1 too l, 2 b"),
        (Mode::ReplacePartition, "1 too l, 2 b, 3 old"),
    ] {
        // An ordinary run leaves out two of every three, and a different two for each mode.
        let stride = if std::env::var_os("DUNNAGE_THOROUGH").is_some() {
            1
        } else {
            3
        };
        for nth in (mode as usize % stride..).step_by(stride) {
            let tables = "DROP SCHEMA IF EXISTS retrying CASCADE; CREATE SCHEMA retrying;
                CREATE TABLE retrying.t (id bigint, note varchar(5), d integer);
                INSERT INTO retrying.t VALUES (1, 'old', 1), (3, 'old', 2)";
            session.execute(tables).await.unwrap();
            let files = FileSelection {
                locations: vec![source.display().to_string()],
                ..FileSelection::default()
            };
            let policies = Policies {
                bad_records: Some(BadRecords::Reject),
                ..Policies::default()
            };
            let options = LoadOptions {
                mode: Some(mode),
                key: vec!["id".into()],
                policies,
                ..LoadOptions::default()
            };
            let operation = Operation::Load(LoadOperation {
                options,
                ..LoadOperation::of(files)
            });
            let request = LoadRequest {
                allow: vec![Waivable::PartialReplace],
                run: RunMode::Stepwise,
                ..LoadRequest::new("retrying.t".parse().unwrap(), operation)
            };
            let mut load = Load::new(context.clone(), request);
            let mut steps = 0;
            context.sql_log.fail(Failure {
                statements_before: nth / 2,
                after_running: nth % 2 == 1,
            });
            while load.advance(&job).await.is_some() {
                steps += 1;
                assert!(
                    steps < 9,
                    "{mode:?} {nth} does not recover: {:?}",
                    load.report().error
                );
            }
            let report = load.report();
            let state = "SELECT string_agg(id || ' ' || note, ', ' ORDER BY id), (SELECT count(*) \
                FROM \
                 retrying.loads) FROM retrying.t";
            let state = session
                .fetch_one::<Cells>(&Fragment::from(state).into())
                .await
                .unwrap();
            assert_eq!(
                (report.outcome, state[0].as_deref(), state[1].as_deref()),
                (Outcome::Committed, Some(expected), Some("1")),
                "{mode:?} {nth}"
            );
            assert_eq!(
                std::fs::read_to_string(report.rejects_file.as_ref().unwrap())
                    .unwrap()
                    .lines()
                    .count(),
                1
            );
            if !context.sql_log.has_failed() {
                assert!(nth > 40, "a load sends more statements than that");
                break;
            }
        }
    }
}
