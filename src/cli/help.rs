//! The examples under `--help`, and the shells' completions.

use clap::{Command, CommandFactory};
use clap_complete::Shell;

use super::args::Arguments;

/// The first help fits a small terminal, so it gives each command a few words, by job.
const JOBS: [(&str, &[(&str, &str)]); 5] = [
    (
        "Look",
        &[
            ("ls", "files and partitions"),
            ("tables", "tables and columns"),
            ("profile", "lengths against limits"),
            ("schema", "a source's columns"),
            ("rows", "rows by condition"),
            ("compare", "two days side by side"),
        ],
    ),
    (
        "Load",
        &[
            ("load", "files into a table"),
            ("ddl", "a table for a source"),
            ("baseline", "old files as loaded"),
            ("retry", "rows that were set aside"),
        ],
    ),
    (
        "Mend",
        &[
            ("gaps", "find missing IDs"),
            ("replay", "insert them"),
            ("diff", "a table against its files"),
            ("repair", "make them agree"),
            ("restore", "values that were trimmed"),
            ("undo", "take a load back"),
        ],
    ),
    (
        "Watch",
        &[
            ("check", "is all well?"),
            ("runs", "attempts and causes"),
            ("history", "committed loads"),
            ("handover", "write up a shift"),
        ],
    ),
    (
        "Set up",
        &[
            ("demo", "try it in a sandbox"),
            ("init", "configure, adopt tables"),
            ("doctor", "logins and grants"),
            ("explain", "what a code means"),
            ("man", "manual pages"),
            ("completions", "for a shell"),
        ],
    ),
];

/// A command's help shows the lines that use it.
const EXAMPLES: &[&str] = &[
    "demo",
    "demo --dir sandbox --no-console",
    "ls s3://my-bucket/customer_feedback/",
    "ls glue://lake/orders",
    "tables customer_feedback",
    "profile s3://my-bucket/customer_feedback/ --table customer_feedback",
    "profile exports/ --unit bytes --sample 20",
    "profile s3://my-bucket/orders/ --stats",
    "rows s3://my-bucket/orders/ --where id=1042",
    "rows s3://my-bucket/orders/ --date yesterday --where 'amount>100' --columns id,amount --csv",
    "compare 2024-02-28 2024-02-29 --from s3://my-bucket/orders/",
    "compare exports/monday/ exports/tuesday/ --json",
    "baseline --all --until yesterday",
    "baseline orders --until 2024-02-29 --yes",
    "load customer_feedback --date yesterday",
    "load orders --date 2024-02-01..2024-02-29 --each day --yes",
    "load customer_feedback --date yesterday --dry-run",
    "load orders --from s3://my-bucket/orders/ --mode merge --key id --yes",
    "load orders --from orders.csv --create --bad-records reject",
    "load --all --date yesterday --jobs 4 --yes",
    "gaps events --since 3h --until 1h",
    "gaps events --by shard --from s3://my-bucket/events/ --json",
    "gaps events --from prod#public.events",
    "gaps events --accept 5001..5100 --reason rolled-back",
    "replay events --since 2d",
    "replay events --range 9001..11000 --yes",
    "replay --all --yes",
    "restore 20240301-061500-4000-28565c9c --dry-run",
    "restore 20240301-061500-4000-28565c9c --key id --yes",
    "diff orders --date yesterday",
    "diff orders --from s3://my-bucket/orders/ --key id --json",
    "repair orders --date yesterday",
    "repair orders --delete-extra --dry-run",
    "undo 20240301-061500-4000-28565c9c",
    "undo 20240301-061500-4000-28565c9c --dry-run",
    "retry 20240301-061500-4000-28565c9c --yes",
    "retry 20240301-061500-4000-28565c9c --dismiss --reason test-orders",
    "check --since 3h --until 1h --notify",
    "check --notify --only-changes --metrics dunnage.prom",
    "check events --details",
    "check events orders --json",
    "check orders --accept 2024-12-25 --reason holiday",
    "history",
    "history 20240301-061500-4000-28565c9c --handover",
    "runs --since 12h",
    "runs orders --json",
    "handover --since 12h",
    "schema s3://my-bucket/orders/",
    "ddl s3://my-bucket/orders/ --dialect redshift",
    "ddl s3://my-bucket/orders/ --yaml > schemas/orders.yaml",
    "ddl --external lake --schema raw --out schemas",
    "init",
    "init --from s3://my-bucket/",
    "init --warehouse postgresql://loader@warehouse.example:5439/analytics",
    "doctor --env prod",
    "explain shrink",
    "man --out ~/.local/share/man/man1",
    "completions bash > ~/.local/share/bash-completion/completions/dunnage",
    "completions zsh > ~/.zfunc/_dunnage",
    "completions fish > ~/.config/fish/completions/dunnage.fish",
];

fn verb(example: &str) -> &str {
    example.split(' ').next().unwrap_or_default()
}

fn listed<'a>(examples: impl Iterator<Item = &'a &'a str>) -> String {
    examples.fold("Examples:".into(), |text, example| {
        format!("{text}\n  dunnage {example}")
    })
}

fn first_help() -> String {
    let mut text = "A console for the morning that a warehouse load has failed.\n\n\
                    Usage: dunnage [SOURCE]    opens the console; takes --theme and \
                    --no-mouse\n       \
                    dunnage COMMAND     with --help, shows its flags and examples\n\n"
        .to_owned();
    for (job, commands) in JOBS {
        for (nth, pair) in commands.chunks(2).enumerate() {
            let cells = pair
                .iter()
                .zip([9, 12])
                .map(|((name, words), width)| format!("{name:width$}{words:27}"));
            let line = format!(
                "{:8}{}",
                if nth == 0 { job } else { "" },
                cells.collect::<String>()
            );
            text += &format!("{}\n", line.trim_end());
        }
    }
    text + "\nEvery command takes --env, --warehouse, --config, --read-only and --json.\n\
            New here? Run: dunnage demo\n"
}

pub fn command() -> Command {
    with_examples().override_help(first_help())
}

pub fn with_examples() -> Command {
    Arguments::command().mut_subcommands(|command| {
        let examples = listed(
            EXAMPLES
                .iter()
                .filter(|example| verb(example) == command.get_name()),
        );
        command.after_help(examples)
    })
}

/// Whether the command of this name takes `flag`. Without a name, that is the console.
pub fn takes(name: Option<&str>, flag: &str) -> bool {
    let root = Arguments::command();
    let own = name.and_then(|name| root.find_subcommand(name));
    let global = root
        .get_arguments()
        .filter(|argument| argument.is_global_set());
    let mut arguments = own
        .into_iter()
        .flat_map(Command::get_arguments)
        .chain(global);
    arguments.any(|argument| argument.get_long() == flag.strip_prefix("--"))
}

pub fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "dunnage", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_examples_that_parse() {
        for example in EXAMPLES {
            let words = ["dunnage"]
                .into_iter()
                .chain(example.split(' ').take_while(|word| *word != ">"));
            command()
                .try_get_matches_from(words)
                .unwrap_or_else(|mistake| panic!("{example}: {mistake}"));
        }
        for subcommand in command().get_subcommands() {
            assert!(
                EXAMPLES
                    .iter()
                    .any(|example| verb(example) == subcommand.get_name()),
                "{subcommand}"
            );
        }
    }
}
