//! Each `console` block of the manual is run on the demo, and has to show what was printed. With
//! `INSTA_UPDATE=always`, as for the snapshots, this writes the pages.

use std::io::{BufRead, BufReader};
use std::process::Child;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use regex::Regex;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::masks::Masks;
use crate::support::manual::{Page, blocks_in};
use crate::support::{Database, Run, World, setting};

/// Where the tutorial puts the demo.
const SHOWN_FOLDER: &str = "/tmp/dunnage-demo";

/// The demo is slow to start, so there is one, which is put back as it was for each page.
struct Demo {
    world: World,
    process: Child,
    url: String,
    folder: TempDir,
}

fn today() -> Date {
    Offset::UTC.to_datetime(Timestamp::now()).date()
}

impl Demo {
    fn start() -> Self {
        // Its path is as long as the one that is shown, so that columns stay in line.
        let mut builder = tempfile::Builder::new();
        let folder = builder.prefix("dunnage-").rand_bytes(4).tempdir_in("/tmp");
        let folder = folder.unwrap();
        let mut world = World::new("");
        let programs = setting("DUNNAGE_PG_BIN");
        world.unset("PG");
        world.set("DUNNAGE_PG_BIN", &programs);
        world.set("PATH", &format!("{programs}:/usr/bin:/bin"));
        let path = folder.path().display();
        let process = world.start(&format!("demo --no-console --dir {path}"));
        let mut demo = Self {
            world,
            process,
            url: String::new(),
            folder,
        };
        demo.wait_until_ready();

        let configuration = demo.folder.path().join("dunnage.yaml");
        let configuration = std::fs::read_to_string(configuration).unwrap();
        let url = Regex::new(r"postgresql://\S+").unwrap();
        demo.url = url.find(&configuration).unwrap().as_str().into();
        demo.world.set("DATABASE_URL", &demo.url);
        demo.administer(&["CREATE DATABASE untouched TEMPLATE postgres"]);
        demo.shell("cp -R schemas .untouched").exits(0);
        demo
    }

    fn wait_until_ready(&mut self) {
        let mut line = String::new();
        let stdout = self.process.stdout.as_mut().unwrap();
        if BufReader::new(stdout).read_line(&mut line).unwrap() == 0 {
            let stderr = std::io::read_to_string(self.process.stderr.take().unwrap());
            panic!("the demo did not start: {}", stderr.unwrap());
        }
    }

    fn administer(&self, statements: &[&str]) {
        let session = Database::at(&self.url.replace("/postgres?", "/template1?"));
        for statement in statements {
            session.sql(statement);
        }
    }

    fn shell(&self, command: &str) -> Run {
        let folder = self.folder.path().display();
        self.world
            .shell(&format!("exec 2>&1; cd {folder} || exit; {command}"))
    }

    /// The page's text, with what its commands print now.
    fn play(&mut self, page: &Page) -> String {
        self.administer(&[
            "DROP DATABASE postgres",
            "CREATE DATABASE postgres TEMPLATE untouched",
        ]);
        self.shell("rm -r schemas && cp -R .untouched schemas")
            .exits(0);
        let home = self.world.path(&page.name).display().to_string();
        std::fs::create_dir_all(&home).unwrap();
        self.world.set("HOME", &home);
        let folder = self.folder.path().canonicalize().unwrap();
        let folders = vec![
            (home, "/home/oncall".into()),
            (folder.display().to_string(), SHOWN_FOLDER.into()),
        ];
        let mut masks = Masks::new(today(), folders);

        let mut text = String::new();
        let mut copied = 0;
        for block in blocks_in("console", &page.text) {
            text += &page.text[copied..block.place.start];
            copied = block.place.end;
            let lines = block.body.lines();
            for command in lines.filter_map(|line| line.strip_prefix("$ ")) {
                let run = self.shell(&masks.unmask(command));
                text += &format!("$ {command}\n{}", masks.mask(&run.stdout));
                if run.code != Some(0) {
                    text += &format!("[exit {}]\n", run.code.unwrap());
                }
            }
        }
        text + &page.text[copied..]
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        _ = kill_process(Pid::from_child(&self.process), Signal::INT);
        _ = self.process.wait();
    }
}

/// The first line that differs in more than its padding, which follows the length of paths.
fn difference(page: &Page, played: &str) -> Option<String> {
    let shown = page.text.lines().chain(["(the end)"]);
    let printed = played.lines().chain(["(the end)"]);
    let ((shown, printed), number) = shown
        .zip(printed)
        .zip(1..)
        .find(|((shown, printed), _)| shown.split_whitespace().ne(printed.split_whitespace()))?;
    let name = &page.name;
    Some(format!(
        "{name}:{number}\n  shown:   {shown}\n  printed: {printed}\n"
    ))
}

#[test]
fn each_command_prints_what_its_page_shows() {
    let mut pages = Page::all();
    pages.retain(|page| !blocks_in("console", &page.text).is_empty());
    // The demo's dates go by the day on which it starts, so a run across midnight is repeated.
    let played: Vec<String> = loop {
        let day = today();
        let mut demo = Demo::start();
        let played = pages.iter().map(|page| demo.play(page)).collect();
        if today() == day {
            break played;
        }
    };
    let is_updating = std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always");
    let mut differences = String::new();
    for (page, played) in pages.iter().zip(played) {
        match difference(page, &played) {
            Some(_) if is_updating => std::fs::write(page.path(), played).unwrap(),
            Some(difference) => differences += &difference,
            None => {}
        }
    }
    assert!(
        differences.is_empty(),
        "\n{differences}If the program is right, run this test with INSTA_UPDATE=always."
    );
}

#[test]
fn every_guide_shows_a_command_and_its_output() {
    // The demo cannot show the first three. The last two are held by tests of their own.
    const WITHOUT: [&str; 5] = [
        "install.md",
        "airflow.md",
        "sources.md",
        "recipes.md",
        "errors.md",
    ];
    let index = Page::read("docs/README.md").text;
    let (guides, _) = index.split_once("\n## Reference").unwrap();
    let link = Regex::new(r"\]\(([\w-]+\.md)\)").unwrap();
    let names = link.captures_iter(guides).map(|found| found[1].to_owned());
    let lacking: Vec<String> = names
        .filter(|name| !WITHOUT.contains(&name.as_str()))
        .filter(|name| blocks_in("console", &Page::read(&format!("docs/{name}")).text).is_empty())
        .collect();
    assert_eq!(lacking, [""; 0]);
}
