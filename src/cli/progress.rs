//! A job's events on stderr: a bar on a terminal, and elsewhere only the lines worth logging.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::output::to_stderr;
use crate::context::Event;
use crate::model::text::{plural, visible};

const SPINNER: &str = "{spinner} {wide_msg}";
const BAR: &str = "{prefix} {wide_bar} {percent:>3}% {msg}";

/// The bar on show, with the activity that it measures; a spinner has none.
type Shown = Option<(ProgressBar, Option<&'static str>)>;

/// Shows a job's progress on stderr.
#[derive(Clone, Default)]
pub struct Meter(Arc<Mutex<Shown>>);

impl Meter {
    fn shown(&self) -> MutexGuard<'_, Shown> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn clear(&self) {
        if let Some((bar, _)) = self.shown().take() {
            bar.finish_and_clear();
        }
    }

    /// indicatif draws nothing where stderr is not a terminal.
    fn bar(&self, activity: Option<&'static str>) -> ProgressBar {
        if self
            .shown()
            .as_ref()
            .is_some_and(|(_, current)| *current != activity)
        {
            self.clear();
        }
        let start = || {
            let style =
                ProgressStyle::with_template(if activity.is_some() { BAR } else { SPINNER })
                    .expect("the templates are valid");
            let bar = ProgressBar::no_length()
                .with_style(style)
                .with_prefix(activity.unwrap_or_default());
            bar.enable_steady_tick(Duration::from_millis(100));
            (bar, activity)
        };
        self.shown().get_or_insert_with(start).0.clone()
    }

    pub fn show(&self, event: Event) {
        let line = match event {
            Event::Doing(activity) => {
                return self.bar(None).set_message(visible(&activity).into_owned());
            }
            Event::Progress(progress) => {
                let bar = self.bar(Some(progress.activity));
                bar.set_length(progress.total);
                bar.set_position(progress.done);
                return bar.set_message(format!(
                    "{}{}",
                    plural(progress.rows, "row"),
                    progress.pace(bar.elapsed())
                ));
            }
            Event::Publishing(id) => format!("Publishing load {id}"),
            Event::Notice(notice) => notice,
        };
        self.clear();
        to_stderr(&line);
    }
}
