//! The console under random keys, clicks, sizes and job results. The results are real ones,
//! recorded once from the demo's sandbox, and then given to any job of their kind: late, cut short
//! or failed.

use std::collections::{HashMap, VecDeque};
use std::mem::{Discriminant, discriminant};
use std::sync::Mutex;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, TestRunner};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use tokio_util::sync::CancellationToken;

use super::actions::BINDINGS;
use super::app::{App, Effect, Environment, Message};
use super::jobs::{Answer, JobUpdate, LoadHandle, Request, Ticket, Writes, perform};
use super::screen::DialogTopic;
use super::{Preferences, Start, view};
use crate::config::Overrides;
use crate::config::console::ConsoleFile;
use crate::context::{Context, Event, Job};
use crate::demo::Sandbox;
use crate::model::error::{Code, Error, SchemaFileOf};
use crate::model::load::plan::StepName;
use crate::model::source::location::Location;
use crate::model::source::snapshot::FileSelection;
use crate::ops::ddl::DdlRequest;
use crate::ops::explore::rows::RowSearch;
use crate::ops::export::ExportFormat;
use crate::ops::load::batch::Batch;
use crate::ops::load::{LoadOperation, LoadReport, LoadRequest, Operation, RunMode};
use crate::ops::preview::Portion;
use crate::ops::profile::{CompareWith, ProfileRequest};
use crate::ops::schema_edit;
use crate::warehouse::query::TypedQuery;

const AWKWARD: &str = "日本語 \x1b[2J\u{202e}e\u{301}🙂\r\ny";

struct Recording {
    answers: HashMap<Discriminant<Request>, Vec<Answer>>,
    /// A load's report after each of its steps.
    steps: Vec<LoadReport>,
    diff: Vec<Answer>,
    environment: Environment,
}

async fn answers(context: &Context, request: Request) -> Vec<Answer> {
    let answers = Mutex::new(Vec::new());
    let job = Job::new(CancellationToken::new(), |_| {});
    Box::pin(perform(context, request, &job, |answer| {
        answers.lock().unwrap().push(answer)
    }))
    .await
    .unwrap();
    answers.into_inner().unwrap()
}

async fn record() -> Recording {
    let cancel = CancellationToken::new();
    let sandbox = Sandbox::create(None, &Job::new(cancel.clone(), |_| {}), &cancel)
        .await
        .unwrap();
    let context = sandbox.context(Overrides::default()).unwrap();
    let events = || "events".parse().unwrap();
    let events_file = || SchemaFileOf::Table(events());
    let folder = Location::local(
        sandbox
            .lake
            .join("customer_feedback/year=2024/month=02/")
            .to_str()
            .unwrap(),
    );
    let file = folder.join("part-0007.parquet");
    let profile = ProfileRequest {
        sources: vec![file.to_string()],
        unit: None,
        is_interactive: true,
        with_values: false,
        against: CompareWith::ItsTable,
        sample: None,
        exclusions: vec![],
    };
    let query = TypedQuery {
        text: format!(
            "SELECT n, '{AWKWARD}' AS \"{AWKWARD}\", NULL, '{{\"a\":[1]}}' FROM \
             generate_series(1, 99) n"
        ),
        search_path: Vec::new(),
    };
    let one_file = || FileSelection {
        locations: vec![file.to_string()],
        ..FileSelection::default()
    };
    let mut requests = vec![
        Request::Overview(Default::default()),
        Request::ShiftHandover,
        Request::AlterScript(Vec::new()),
        Request::ReadSchemaFile(events_file()),
        Request::SaveSchemaFile(
            schema_edit::read(&context, &events_file()).await.unwrap(),
            include_str!("../../schemas/events.yaml").into(),
        ),
        Request::SaveExclusions(events(), vec![file.clone()]),
        Request::SaveOverflow(events(), "kind=fail".parse().unwrap()),
        Request::Browse(Some(folder.to_string())),
        Request::Preview(file.clone(), Portion::Start),
        Request::FindRows(Box::new(RowSearch {
            files: one_file(),
            limit: Some(40),
            ..RowSearch::default()
        })),
        Request::Values(one_file()),
        Request::Contrast(Box::new([one_file(), one_file()])),
        Request::FindFeeds(sandbox.lake.display().to_string()),
        Request::Adopt(Vec::new()),
        Request::Batch(
            Batch::Baselines(jiff::civil::date(2024, 1, 1)),
            RunMode::DryRun,
        ),
        Request::Profile(profile),
        Request::Tables,
        Request::Table {
            table: events(),
            with_sample: true,
        },
        Request::TableFedBy(file.clone()),
        Request::Gaps(events(), Default::default()),
        Request::Calendar(events(), Default::default()),
        Request::PeriodFiles(events(), Default::default()),
        Request::Shape(file.clone()),
        Request::Draft(DdlRequest {
            source: file.to_string(),
            ..DdlRequest::default()
        }),
        Request::Query(query.clone(), 50),
        Request::SaveResult(query.clone(), sandbox.lake.with_file_name("result.md")),
        Request::CopyResult(query, ExportFormat::Json),
        Request::Completions,
        Request::BrowseSourceOf(events()),
        Request::PlayAdministrator(Vec::new()),
        Request::History,
        Request::Statements,
        Request::EarlierQueries,
        Request::SaveSchema("table: another".into()),
        Request::Rule {
            table: events(),
            search: Default::default(),
            ranges: vec!["37001..37010".parse().unwrap()],
            reason: Some(AWKWARD.into()),
        },
        Request::RulePeriod {
            table: events(),
            calendar: Default::default(),
            period: "2024-12-25".parse().unwrap(),
            reason: Some(AWKWARD.into()),
        },
    ];
    let mut recording = Recording {
        answers: HashMap::new(),
        steps: Vec::new(),
        diff: Vec::new(),
        environment: Environment::of(&context),
    };
    for request in requests.drain(..) {
        recording
            .answers
            .insert(discriminant(&request), answers(&context, request).await);
    }
    let Some(Answer::Gaps(gaps)) = answers(&context, Request::Gaps(events(), Default::default()))
        .await
        .pop()
    else {
        panic!("a search has no report")
    };
    let save = Request::SaveGaps(
        gaps,
        sandbox
            .lake
            .with_file_name("gaps.csv")
            .display()
            .to_string(),
    );
    recording
        .answers
        .insert(discriminant(&save), answers(&context, save).await);

    let files = one_file();
    let request = LoadRequest::new(
        "customer_feedback".parse().unwrap(),
        Operation::Load(LoadOperation::of(files)),
    );
    let load = LoadHandle::default();
    let mut next = Some(Request::Inspect(
        load.clone(),
        Box::new(LoadRequest {
            run: RunMode::Stepwise,
            ..request
        }),
    ));
    while let Some(request) = next {
        let reports = answers(&context, request).await;
        let Some(Answer::Load(report)) = reports.last() else {
            panic!("a step has no report")
        };
        assert_eq!(report.error, None);
        next = report.next().map(|next| Request::Advance {
            load: load.clone(),
            step: report.steps[next].name,
            allow: vec![],
        });
        recording.steps.push((**report).clone());
    }
    let id = recording.steps[0].load_id.clone().unwrap();
    let dismiss = Request::Dismiss(id.clone(), AWKWARD.into());
    for request in [
        Request::Outcome(id.clone()),
        Request::Handover(id.clone()),
        dismiss,
    ] {
        recording
            .answers
            .insert(discriminant(&request), answers(&context, request).await);
    }

    let mut rejects = answers(&context, Request::Rejects(id.clone())).await;
    if let Some(Answer::Rejects(set_aside)) = rejects.first_mut() {
        let reject = serde_json::json!({
            "object": "a.csv", "row": 1, "action": "rejected", "column": "comment",
            "reason": AWKWARD, "original": { "comment": AWKWARD },
        });
        set_aside
            .rejects
            .push(serde_json::from_value(reject).unwrap());
        set_aside.load.rows.rejected = 1;
    }
    recording
        .answers
        .insert(discriminant(&Request::Rejects(id)), rejects);
    let whole_source = LoadOperation::of(FileSelection::default());
    let diff = LoadRequest::new("tickets".parse().unwrap(), Operation::Diff(whole_source));
    recording.diff = answers(
        &context,
        Request::Inspect(LoadHandle::default(), Box::new(diff)),
    )
    .await;
    recording
}

#[derive(Debug, Clone)]
enum Input {
    Key(KeyCode, KeyModifiers),
    /// The table's name, and Enter.
    Name,
    Paste,
    Mouse(MouseEventKind, u16, u16),
    Resize(u16, u16),
    /// The next message of one job.
    Deliver(Index),
    Fail(Index),
    Settle,
}

fn input() -> impl Strategy<Value = Input> {
    use KeyCode::{Backspace, Char, Down, End, Enter, Esc, Left, PageDown, Right, Tab, Up};
    let plain = |code: KeyCode| Input::Key(code, KeyModifiers::NONE);
    let bound = BINDINGS
        .iter()
        .flat_map(|binding| binding.keys)
        .filter(|key| !["q", "ctrl-c"].contains(key));
    let mut letters: Vec<char> = bound
        .clone()
        .filter_map(|key| key.parse().ok())
        .chain([' ', '日'])
        .collect();
    letters.sort_unstable();
    letters.dedup();
    let controls: Vec<char> = bound
        .filter_map(|key| key.strip_prefix("ctrl-")?.parse().ok())
        .chain(['c'])
        .collect();
    let buttons = vec![
        MouseEventKind::Down(MouseButton::Left),
        MouseEventKind::ScrollDown,
        MouseEventKind::ScrollUp,
    ];
    prop_oneof![
        12 => select(letters).prop_map(move |letter| plain(Char(letter))),
        6 => select(
            vec![Esc, Esc, Tab, Down, Up, Left, Right, End, PageDown, Backspace]
        ).prop_map(plain),
        12 => Just(plain(Enter)),
        2 => Just(plain(Char('y'))),
        1 => select(controls).prop_map(|letter| Input::Key(Char(letter), KeyModifiers::CONTROL)),
        2 => Just(Input::Name),
        1 => Just(Input::Paste),
        3 => (select(buttons), 0..100u16, 0..30u16)
            .prop_map(|(kind, x, y)| Input::Mouse(kind, x, y)),
        1 => (select(vec![1, 59, 60, 61, 80, 131, 250]), select(vec![1, 16, 17, 24, 60]))
            .prop_map(|(x, y)| Input::Resize(x, y)),
        3 => any::<Index>().prop_map(Input::Deliver),
        1 => any::<Index>().prop_map(Input::Fail),
        14 => Just(Input::Settle),
    ]
}

struct Trial<'a> {
    app: App,
    terminal: Terminal<TestBackend>,
    recording: &'a Recording,
    jobs: Vec<(Ticket, VecDeque<JobUpdate>)>,

    writes: usize,
}

impl Trial<'_> {
    fn send(&mut self, message: Message) {
        // Judged by what a person would have seen, and not by the console's own state.
        let screen: String = self
            .terminal
            .backend()
            .buffer()
            .content
            .iter()
            .map(|cell| cell.symbol())
            .collect();
        let asked = self.app.dialog.as_ref().map(|open| open.dialog.topic);
        let is_key = matches!(message, Message::Key(_));
        let answered = match (&message, self.app.environment.protected) {
            (Message::Key(key), _) if asked == Some(DialogTopic::Administrator) => {
                key.code == KeyCode::Char('y')
            }
            (Message::Key(key), true) => {
                key.code == KeyCode::Enter && screen.contains("is protected. Type ")
            }
            (Message::Key(key), false) => {
                key.code == KeyCode::Char('y')
                    || (asked == Some(DialogTopic::Reason) && key.code == KeyCode::Enter)
            }
            _ => false,
        };
        for effect in self.app.update(message) {
            match effect {
                Effect::Start(ticket, request) => {
                    // Inspect follows the saving of an exclusion by itself, and touches no table.
                    assert!(
                        is_key
                            || request.writes() == Writes::Nothing
                            || matches!(*request, Request::Inspect(..)),
                        "{screen}"
                    );
                    let is_write = request.writes() == Writes::Warehouse;
                    let update = self.perform(&request);
                    assert!(
                        !is_write
                            || (answered
                                && matches!(
                                    asked,
                                    Some(
                                        DialogTopic::Publish
                                            | DialogTopic::GapDecision
                                            | DialogTopic::Reason
                                            | DialogTopic::Administrator
                                    )
                                )),
                        "{screen}"
                    );
                    self.writes += usize::from(is_write);
                    self.jobs.push((ticket, update));
                }
                Effect::Switch(_) => self.send(Message::Switched(Ok(self.app.environment.clone()))),
                _ => {}
            }
        }
        let drawn = self
            .terminal
            .draw(|frame| view::draw(&mut self.app, frame))
            .unwrap();
        assert!(
            !drawn
                .buffer
                .content
                .iter()
                .any(|cell| cell.symbol().contains(['\x1b', '\u{202e}', '\r', '\n']))
        );
    }

    fn perform(&self, request: &Request) -> VecDeque<JobUpdate> {
        let after = |step: StepName| {
            let report = self
                .recording
                .steps
                .iter()
                .find(|report| report.has_tried(step))
                .unwrap();
            vec![Answer::Load(Box::new(report.clone()))]
        };
        let answers = match request {
            Request::Inspect(_, request) if request.is_diff() => self.recording.diff.clone(),
            Request::Inspect(..) => after(StepName::Inspect),
            Request::Advance { step, .. } => after(*step),
            other => self
                .recording
                .answers
                .get(&discriminant(other))
                .unwrap_or_else(|| panic!("record an answer to {}", <&str>::from(other)))
                .clone(),
        };
        let update = [JobUpdate::Event(Event::Doing(AWKWARD.into()))]
            .into_iter()
            .chain(answers.into_iter().map(JobUpdate::Answer));
        update.chain([JobUpdate::Ended(Ok(()))]).collect()
    }

    fn deliver(&mut self, job: usize) {
        let ticket = self.jobs[job].0;
        let update = self.jobs[job].1.pop_front();
        self.jobs.retain(|(_, update)| !update.is_empty());
        update
            .into_iter()
            .for_each(|update| self.send(Message::Job(ticket, update)));
    }

    fn apply(&mut self, input: Input) {
        match input {
            Input::Key(code, modifiers) => self.send(Message::Key(KeyEvent::new(code, modifiers))),
            Input::Name => {
                self.send(Message::Paste("customer_feedback".into()));
                self.apply(Input::Key(KeyCode::Enter, KeyModifiers::NONE));
            }
            Input::Paste => self.send(Message::Paste(AWKWARD.into())),
            Input::Mouse(kind, column, row) => self.send(Message::Mouse(MouseEvent {
                kind,
                column,
                row,
                modifiers: KeyModifiers::NONE,
            })),
            Input::Resize(width, height) => {
                self.terminal.backend_mut().resize(width, height);
                self.send(Message::Tick(jiff::Timestamp::now()));
            }
            _ if self.jobs.is_empty() => {}
            Input::Deliver(job) => self.deliver(job.index(self.jobs.len())),
            Input::Fail(job) => {
                // A step always ends in a report, whatever goes wrong in it.
                let job = job.index(self.jobs.len());
                self.jobs[job]
                    .1
                    .retain(|update| matches!(update, JobUpdate::Answer(Answer::Load(_))));
                self.jobs[job].1.push_back(JobUpdate::Ended(Err(Error::new(
                    Code::Warehouse,
                    AWKWARD.repeat(9),
                )
                .hint(AWKWARD))));
            }
            Input::Settle => {
                while !self.jobs.is_empty() {
                    self.deliver(0);
                }
            }
        }
    }
}

#[test]
fn nothing_makes_it_panic_or_write_unasked() {
    let runtime = crate::runtime();
    let recording = runtime.block_on(runtime.spawn(record())).unwrap();
    let mut runner = TestRunner::new(Config {
        cases: 40,
        max_shrink_iters: 0,
        ..crate::seeded()
    });
    let writes = Mutex::new(0);
    let outcome = runner.run(
        &(any::<bool>(), prop::collection::vec(input(), 150)),
        |(protected, inputs)| {
            let start = Start {
                source: None,
                note: Some(AWKWARD.into()),
                preferences: Preferences::new(ConsoleFile::default(), None, false).unwrap(),
            };
            let app = App::new(
                Environment {
                    protected,
                    ..recording.environment.clone()
                },
                start,
            );
            let terminal = Terminal::new(TestBackend::new(80, 24)).unwrap();
            let mut trial = Trial {
                app,
                terminal,
                recording: &recording,
                jobs: vec![],

                writes: 0,
            };
            trial.send(Message::Tick(jiff::Timestamp::now()));
            inputs.into_iter().for_each(|input| trial.apply(input));
            *writes.lock().unwrap() += trial.writes;
            Ok(())
        },
    );
    outcome
        .map_err(|failure| failure.to_string().chars().take(3_000).collect::<String>())
        .unwrap();
    assert!(
        *writes.lock().unwrap() > 0,
        "no trial got as far as a write, so none could have been caught"
    );
}
