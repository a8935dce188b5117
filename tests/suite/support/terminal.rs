//! The binary in a pseudo-terminal, and what a person would see there.

use std::io::{Read, Write};
use std::num::NonZero;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use regex::{Captures, Regex};

use super::{World, eventually};

pub const ENTER: &str = "\r";
/// The unambiguous spelling, so that a key sent right after it is not taken for Alt and that key.
pub const ESC: &str = "\x1b[27u";
pub const DOWN: &str = "\x1b[B";
pub const LEFT: &str = "\x1b[D";

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keys: Box<dyn Write + Send>,
    shown: Arc<Mutex<Shown>>,
}

struct Shown {
    screen: vt100::Parser,
    bytes: Vec<u8>,
    closed: bool,
    /// The console's last whole frame. The screen itself may hold half of the next.
    frame: String,
    frames_drawn: usize,
    /// The console draws a frame for each key, so until then it has keys still to read.
    frames_due: usize,
}

impl Shown {
    fn receive(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'h' | b'l')) {
            self.screen.process(piece);
            self.bytes.extend(piece);
            // A frame ends by hiding the cursor or showing it.
            if self.bytes.ends_with(b"\x1b[?25l") || self.bytes.ends_with(b"\x1b[?25h") {
                self.frame = self.text();
                self.frames_drawn += 1;
            }
        }
    }

    fn text(&self) -> String {
        let screen = self.screen.screen();
        screen
            .rows(0, screen.size().1.get())
            .map(|row| format!("{}\n", row.trim_end()))
            .collect()
    }

    /// What is shown once every key has been read, so that a test never mistakes the screen from
    /// before a key for the one after it.
    fn after_keys(&self) -> Option<String> {
        if !self.screen.screen().alternate_screen() {
            return Some(self.text());
        }
        (self.frames_drawn >= self.frames_due).then(|| self.frame.clone())
    }
}

/// A paste, an escape sequence or a character.
static KEY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)\x1b\[200~.*?\x1b\[201~|\x1b\[[^@-~]*.|\x1b?.").unwrap());

fn cells(count: u16) -> NonZero<u16> {
    NonZero::new(count).unwrap()
}

impl Terminal {
    pub fn open(world: &World, line: &str) -> Self {
        Self::sized(world, line, 80, 24)
    }

    pub fn sized(world: &World, line: &str, cols: u16, rows: u16) -> Self {
        let pty = native_pty_system()
            .openpty(PtySize {
                rows,
                cols,
                ..PtySize::default()
            })
            .unwrap();
        let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_dunnage"));
        command.args(world.arguments(line));
        command.cwd(world.path(""));
        command.env_clear();
        world
            .variables
            .iter()
            .for_each(|(name, value)| command.env(name, value));
        let child = pty.slave.spawn_command(command).unwrap();
        let shown = Arc::new(Mutex::new(Shown {
            screen: vt100::Parser::new(cells(rows), cells(cols), 0),
            bytes: Vec::new(),
            closed: false,
            frame: String::new(),
            frames_drawn: 0,
            frames_due: 1,
        }));
        let mut output = pty.master.try_clone_reader().unwrap();
        let sink = shown.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                sink.lock().unwrap().receive(&buffer[..length]);
            }
            sink.lock().unwrap().closed = true;
        });
        Self {
            child,
            keys: pty.master.take_writer().unwrap(),
            master: pty.master,
            shown,
        }
    }

    pub fn text(&self) -> String {
        self.shown.lock().unwrap().text()
    }

    /// Everything that was ever written, escape sequences and all.
    pub fn transcript(&self) -> String {
        String::from_utf8_lossy(&self.shown.lock().unwrap().bytes).into_owned()
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        {
            let mut shown = self.shown.lock().unwrap();
            shown.frames_due =
                shown.frames_due.max(shown.frames_drawn) + KEY.find_iter(keys).count();
        }
        self.keys.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Clicks the first character of `text`, where the screen first shows it.
    #[track_caller]
    pub fn click(&mut self, text: &str) -> &mut Self {
        let screen = self.text();
        let found = screen
            .lines()
            .enumerate()
            .find_map(|(row, line)| Some((line[..line.find(text)?].chars().count() + 1, row + 1)));
        let (column, row) =
            found.unwrap_or_else(|| panic!("`{text}` is not on the screen:\n{screen}"));
        self.press(&format!("\x1b[<0;{column};{row}M\x1b[<0;{column};{row}m"))
    }

    /// The text that was last put on the clipboard.
    pub fn clipboard(&self) -> String {
        const DIGITS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
        let transcript = self.transcript();
        let sextets: Vec<u32> = transcript
            .rsplit("\x1b]52;c;")
            .next()
            .unwrap()
            .chars()
            .map_while(|c| Some(DIGITS.find(c)? as u32))
            .collect();
        let bytes = sextets.chunks(4).flat_map(|chunk| {
            let bits =
                chunk.iter().fold(0, |bits, sextet| bits << 6 | sextet) << (6 * (4 - chunk.len()));
            bits.to_be_bytes()[1..chunk.len()].to_vec()
        });
        String::from_utf8(bytes.collect()).unwrap()
    }

    /// The colours of the text and the background of every cell.
    pub fn colours(&self) -> Vec<vt100::Color> {
        let shown = self.shown.lock().unwrap();
        let cells = (0..24).flat_map(|row| (0..80).map(move |column| (row, column)));
        let cells = cells.filter_map(|(row, column)| shown.screen.screen().cell(row, column));
        cells
            .flat_map(|cell| [cell.fgcolor(), cell.bgcolor()])
            .collect()
    }

    /// Waits for a frame of the new size, since a key could overtake the signal.
    pub fn resize(&mut self, cols: u16, rows: u16) -> &mut Self {
        let written = {
            let mut shown = self.shown.lock().unwrap();
            if shown.screen.screen().size() == (cells(rows), cells(cols)) {
                drop(shown);
                return self;
            }
            shown.screen.screen_mut().set_size(cells(rows), cells(cols));
            shown.bytes.len()
        };
        self.master
            .resize(PtySize {
                rows,
                cols,
                ..PtySize::default()
            })
            .unwrap();
        eventually("the screen is cleared and drawn again", || {
            let shown = self.shown.lock().unwrap();
            let since = String::from_utf8_lossy(&shown.bytes[written..]);
            since
                .split_once("\x1b[2J")
                .is_some_and(|(_, frame)| frame.contains("\x1b[?25"))
        });
        self
    }

    #[track_caller]
    fn until(&mut self, what: &str, holds: impl Fn(&str) -> bool) -> &mut Self {
        let started = Instant::now();
        let screen = |shown: &Mutex<Shown>| shown.lock().unwrap().after_keys();
        while !screen(&self.shown).is_some_and(|screen| holds(&screen)) {
            assert!(
                started.elapsed() < Duration::from_secs(60),
                "the screen never showed {what}:\n{}",
                self.text()
            );
            std::thread::sleep(Duration::from_millis(10));
        }
        self
    }

    /// Waits for `text`, even while a job runs.
    #[track_caller]
    pub fn glimpse(&mut self, text: &str) -> &mut Self {
        self.until(text, |screen| screen.contains(text))
    }

    /// Waits for `text` on a screen whose job has ended.
    #[track_caller]
    pub fn see(&mut self, text: &str) -> &mut Self {
        self.until(text, |screen| {
            screen.contains(text)
                && !screen.contains(|c| ('⠁'..='⣿').contains(&c))
                && !screen.contains(" esc cancel  ")
        })
    }

    /// Compares the screen with its snapshots, at 80×24 and at 160×45.
    #[track_caller]
    pub fn snapshot(&mut self, name: &str, world: &World) -> &mut Self {
        self.snapshot_as_it_is(name, world);
        let narrow = self.text().lines().count();
        for (cols, rows) in [(160, 45), (80, 24)] {
            self.resize(cols, rows);
            if usize::from(rows) != narrow {
                self.snapshot_as_it_is(&format!("{name}_160"), world);
            }
        }
        self.still();
        self
    }

    /// The screen once every key is read, and nothing moves.
    fn still(&self) -> String {
        eventually("every key is read", || {
            self.shown.lock().unwrap().after_keys().is_some()
        });
        let mut text = String::new();
        eventually("the screen is still", || {
            std::thread::sleep(Duration::from_millis(80));
            std::mem::replace(&mut text, self.text()) == text
        });
        text
    }

    /// What differs between runs is masked at equal width.
    #[track_caller]
    pub fn snapshot_as_it_is(&mut self, name: &str, world: &World) -> &mut Self {
        let mut text = self.still().replace(&world.name, "test-world");
        for cut in 1..world.name.len() {
            text = text.replace(
                &format!("…{}/", &world.name[cut..]),
                &format!("…{}/", &"test-world"[cut..]),
            );
        }
        // A title's mask is followed by as much frame as keeps the line's width.
        // These stand last on their line, and their length differs.
        text = Regex::new(r"(row is |Load \d{8}-\d{6}-|by oncall@)[^│\n]*")
            .unwrap()
            .replace_all(&text, |found: &Captures| {
                format!(
                    "{:width$}",
                    format!(
                        "{}…",
                        found[1].split(|c: char| c.is_ascii_digit()).next().unwrap()
                    ),
                    width = found[0].chars().count()
                )
            })
            .lines()
            .map(|line| format!("{}\n", line.trim_end()))
            .collect();
        for (pattern, mask) in [
            (r"\d{8}-\d{6}-[0-9a-f]+-[0-9a-f]{8} ─*", "LOAD-ID "),
            (r"127\.0\.0\.1:\d{5}", "127.0.0.1:#####"),
            (r"dunnage-test-\w{6}", "dunnage-test-######"),
            (r"done in \d+\.\ds ─*", "done in #.#s "),
            (r"[ \d]{3}\ds ", "   #s "),
            (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", "YYYY-MM-DDTHH:MM:SSZ"),
            (
                r"  \d\d-\d\d \d\d:\d\d  |▶ \d\d-\d\d \d\d:\d\d  ",
                "  MM-DD HH:MM  ",
            ),
            (r"rows? in \d\.\ds", "rows in #.#s"),
            (r"\d{4}-\d\d-\d\d \d\d:\d\d  ", "YYYY-MM-DD HH:MM  "),
            (r"read at \d\d:\d\d:\d\d", "read at HH:MM:SS"),
            (r"until \d{4}-\d\d-\d\d \d\d:\d\d", "until YYYY-MM-DD HH:MM"),
            (
                r"\d{14}_[0-9a-f]{8}_until_\d{14}",
                "YYYYMMDDHHMMSS_########_until_YYYYMMDDHHMMSS",
            ),
            (
                r"[0-9]_[0-9a-f]{8}_until_\d{14}",
                "S_########_until_YYYYMMDDHHMMSS",
            ),
        ] {
            let masked =
                |found: &Captures| format!("{mask:─<width$}", width = found[0].chars().count());
            text = Regex::new(pattern)
                .unwrap()
                .replace_all(&text, masked)
                .into_owned();
        }
        insta::with_settings!({
            snapshot_path => "../snapshots",
            prepend_module_to_snapshot => false,
            omit_expression => true
        }, {
            insta::assert_snapshot!(name, text);
        });
        self
    }

    /// Waits for the end, checks that the terminal was given back, and returns the exit code.
    #[track_caller]
    pub fn exit_code(&mut self) -> u32 {
        eventually("the program ends", || self.shown.lock().unwrap().closed);
        let shown = self.shown.lock().unwrap();
        assert!(!shown.screen.screen().alternate_screen() && !shown.screen.screen().hide_cursor());
        assert_eq!(
            shown.screen.screen().mouse_protocol_mode(),
            vt100::MouseProtocolMode::None
        );
        self.child.wait().unwrap().exit_code()
    }

    pub fn process(&self) -> u32 {
        self.child.process_id().unwrap()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.child.kill();
    }
}
