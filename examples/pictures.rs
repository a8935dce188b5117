//! Draws the README's pictures: it runs the real console on the demo in a pseudo-terminal, and
//! writes what is on the screen as SVG, still and as a recording. `scripts/pictures` runs it.

use std::fmt::Write as _;
use std::io::{Read, Write};
use std::num::NonZero;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use portable_pty::{CommandBuilder, PtySize, native_pty_system};
use vt100::{Cell, Color, Parser, Screen};

const SIZE: (u16, u16) = (100, 26);
const CELL: (f32, f32) = (9.0, 19.0);
const MARGIN: f32 = 10.0;
const WIDTH: f32 = SIZE.0 as f32 * CELL.0 + 2.0 * MARGIN;
const HEIGHT: f32 = SIZE.1 as f32 * CELL.1 + 2.0 * MARGIN;
/// The strip under the recording, which says what is pressed.
const CAPTION_HEIGHT: f32 = 38.0;
const ESC: &str = "\x1b[27u";

struct Stop {
    keys: &'static str,
    /// What the screen shows once the keys have had their effect.
    awaited: &'static str,
    /// The name of a picture to take.
    still: Option<&'static str>,
    /// For how many seconds the recording shows this screen, and its caption.
    recorded: Option<(u32, &'static str)>,
}

impl Stop {
    const fn at(keys: &'static str, awaited: &'static str) -> Self {
        Self {
            keys,
            awaited,
            still: None,
            recorded: None,
        }
    }

    const fn still(mut self, name: &'static str) -> Self {
        self.still = Some(name);
        self
    }

    const fn recorded(mut self, seconds: u32, caption: &'static str) -> Self {
        self.recorded = Some((seconds, caption));
        self
    }
}

const TOUR: [Stop; 17] = [
    Stop::at("", "12 tables checked")
        .still("overview")
        .recorded(4, "Three of last night's twelve loads have failed"),
    Stop::at("p", "limit 50")
        .still("lengths")
        .recorded(4, "p: how long the text is, against the column's limit"),
    Stop::at(ESC, "12 tables checked"),
    Stop::at("\r", "Inspect stopped").recorded(3, "Esc, Enter: the failed load opens again"),
    Stop::at("f", "Inspect again").recorded(2, "f: choose a fix"),
    Stop::at("\r", "Next: Stage").recorded(2, "Enter: the load is planned, and shows its SQL"),
    Stop::at("\r", "Next: Trim").recorded(2, "Enter: the rows are staged"),
    Stop::at("\r", "Next: Verify")
        .still("load")
        .recorded(4, "Enter: the long values are trimmed"),
    Stop::at("\r", "Next: Publish").recorded(2, "Enter: the rows are checked"),
    Stop::at("\r", "Publish to").recorded(3, "Enter: the table is still untouched"),
    Stop::at("y", "30,000 loaded").recorded(4, "y: one transaction, with every row accounted for"),
    Stop::at(ESC, "10 committed, 2 failed").recorded(3, "Esc: on to the next"),
    Stop::at("g", "▶ ✗ deliveries"),
    Stop::at("jj", "▶ ! events"),
    Stop::at("\r", "3,000 replayable").still("gaps"),
    Stop::at("c", "short").still("calendar"),
    Stop::at("q", "has stopped"),
];

/// A screen, as the SVG of each of its rows.
struct Frame {
    ground: String,
    rows: Vec<String>,
}

fn colour(colour: Color, otherwise: u8) -> String {
    let step = |level: u8| if level == 0 { 0 } else { 55 + 40 * level };
    let [red, green, blue] = match colour {
        Color::Rgb(red, green, blue) => [red, green, blue],
        Color::Idx(grey @ 232..) => [8 + 10 * (grey - 232); 3],
        Color::Idx(index @ 16..) => {
            [(index - 16) / 36, (index - 16) / 6 % 6, (index - 16) % 6].map(step)
        }
        _ => [otherwise; 3],
    };
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// Lines and blocks are drawn as shapes, since fonts leave gaps between them.
fn shape(c: char, (x, y): (f32, f32), ink: &str) -> Option<String> {
    let (width, height) = CELL;
    let (half, middle) = (x + CELL.0 / 2.0, y + CELL.1 / 2.0);
    if let Some(eighths) = "▏▎▍▌▋▊▉█".chars().position(|block| block == c) {
        let width = width * (eighths + 1) as f32 / 8.0;
        return Some(format!(
            r#"<rect x="{x}" y="{}" width="{width}" height="{}" fill="{ink}"/>"#,
            y + 2.0,
            height - 4.0
        ));
    }
    let right = x + width;
    let bottom = y + height;
    let path = match c {
        '─' => format!("M{x} {middle}H{right}"),
        '│' => format!("M{half} {y}V{bottom}"),
        '╭' => format!("M{half} {bottom}V{middle}H{right}"),
        '╮' => format!("M{half} {bottom}V{middle}H{x}"),
        '╰' => format!("M{half} {y}V{middle}H{right}"),
        '╯' => format!("M{half} {y}V{middle}H{x}"),
        _ => return None,
    };
    // With crisp edges, a thin line vanishes when the picture is shown small.
    Some(format!(
        r#"<path d="{path}" stroke="{ink}" shape-rendering="auto"/>"#
    ))
}

fn look(cell: &Cell) -> (String, String, bool) {
    let ink = colour(cell.fgcolor(), 218);
    let paper = colour(cell.bgcolor(), 28);
    if cell.inverse() {
        (paper, ink, cell.bold())
    } else {
        (ink, paper, cell.bold())
    }
}

fn frame(screen: &Screen) -> Frame {
    let ground = look(screen.cell(1, 0).unwrap()).1;
    let mut rows = Vec::new();
    for row in 0..SIZE.1 {
        let mut svg = String::new();
        let cells: Vec<(u16, &Cell)> = (0..SIZE.0)
            .map(|column| (column, screen.cell(row, column).unwrap()))
            .collect();
        let left = |column: u16| MARGIN + f32::from(column) * CELL.0;
        let y = MARGIN + f32::from(row) * CELL.1;
        for run in cells.chunk_by(|(_, a), (_, b)| look(a) == look(b)) {
            let (ink, paper, bold) = look(run[0].1);
            let x = left(run[0].0);
            if paper != ground {
                _ = write!(
                    svg,
                    r#"<rect x="{x}" y="{y}" width="{}" height="{}" fill="{paper}"/>"#,
                    run.len() as f32 * CELL.0,
                    CELL.1
                );
            }
            // Each word is placed by itself, so that a font of another width cannot drift along the
            // line.
            let mut words: Vec<(Range<u16>, String)> = Vec::new();
            for (column, c) in run
                .iter()
                .filter_map(|(column, cell)| Some((*column, cell.contents().chars().next()?)))
            {
                match (shape(c, (left(column), y), &ink), words.last_mut()) {
                    (Some(shape), _) => svg += &shape,
                    _ if c == ' ' => {}
                    (None, Some((columns, word))) if columns.end == column => {
                        columns.end += 1;
                        word.push(c);
                    }
                    _ => words.push((column..column + 1, c.into())),
                }
            }
            let weight = if bold { r#" font-weight="bold""# } else { "" };
            for (columns, word) in words {
                let x = left(columns.start);
                let word = word.replace('&', "&amp;").replace('<', "&lt;");
                _ = write!(
                    svg,
                    r#"<text x="{x}" y="{}" fill="{ink}"{weight}>{word}</text>"#,
                    y + 14.0
                );
            }
        }
        rows.push(svg);
    }
    Frame { ground, rows }
}

fn document(height: f32, ground: &str, body: &str) -> String {
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}"
 width="{WIDTH}" height="{height}" font-size="15" fill="none" shape-rendering="crispEdges"
 font-family="ui-monospace,Menlo,'DejaVu Sans Mono',Consolas,monospace">
<rect width="{WIDTH}" height="{height}" fill="{ground}"/>
{body}
</svg>
"#
    )
}

fn picture(frame: &Frame) -> String {
    document(HEIGHT, &frame.ground, &frame.rows.join("\n"))
}

/// The frames lie side by side, and CSS slides each into view in turn, since a README may run no
/// script. A viewer that animates nothing shows the first.
fn recording(frames: &[(Frame, u32, &str)]) -> String {
    let total: u32 = frames.iter().map(|(_, seconds, _)| seconds).sum();
    // Most rows stay from one frame to the next, so each is written once.
    let mut rows: Vec<&str> = Vec::new();
    let mut keyframes = String::new();
    let mut film = String::new();
    let mut elapsed = 0;
    for (nth, (frame, seconds, caption)) in frames.iter().enumerate() {
        let left = nth as f32 * WIDTH;
        let percent = 100.0 * elapsed as f32 / total as f32;
        elapsed += seconds;
        _ = write!(
            keyframes,
            "{percent:.2}%{{transform:translateX(-{left}px)}}"
        );
        _ = write!(film, r#"<g transform="translate({left})">"#);
        for row in &frame.rows {
            let id = rows
                .iter()
                .position(|known| known == row)
                .unwrap_or_else(|| {
                    rows.push(row);
                    rows.len() - 1
                });
            _ = write!(film, r##"<use href="#r{id}"/>"##);
        }
        _ = writeln!(
            film,
            r#"<text x="{}" y="{}" class="caption">{caption}</text></g>"#,
            WIDTH / 2.0,
            HEIGHT + 25.0
        );
    }
    let mut definitions = String::new();
    for (id, row) in rows.iter().enumerate() {
        _ = writeln!(definitions, r#"<g id="r{id}">{row}</g>"#);
    }
    let body = format!(
        r##"<style>
@keyframes play{{{keyframes}}}
.film{{animation:play {total}s step-end infinite}}
.caption{{fill:#ffffff;font:17px system-ui,sans-serif;text-anchor:middle}}
@media (prefers-reduced-motion:reduce){{.film{{animation:none}}}}
</style>
<defs>
{definitions}</defs>
<rect y="{HEIGHT}" width="{WIDTH}" height="{CAPTION_HEIGHT}" fill="#3a3a3a"/>
<g class="film">
{film}</g>"##
    );
    document(HEIGHT + CAPTION_HEIGHT, &frames[0].0.ground, &body)
}

/// A job offers Esc while it runs, but so does a question.
fn is_working(screen: &str) -> bool {
    let is_asking = screen.contains("enter choose") || screen.contains("y yes");
    screen.contains("esc cancel") && !is_asking
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, binary, folder] = &std::env::args().collect::<Vec<String>>()[..] else {
        return Err("usage: pictures BINARY FOLDER".into());
    };
    let pty = native_pty_system().openpty(PtySize {
        cols: SIZE.0,
        rows: SIZE.1,
        ..PtySize::default()
    })?;
    let home = tempfile::TempDir::with_prefix_in("demo", "/tmp")?;
    let mut command = CommandBuilder::new(binary);
    command.args(["demo", "--theme", "dark", "--dir"]);
    command.arg(home.path());
    command.env("HOME", home.path());
    command.env(
        "PATH",
        format!(
            "{}:{}",
            std::path::Path::new(binary)
                .parent()
                .ok_or("no folder")?
                .display(),
            std::env::var("PATH")?
        ),
    );
    // The ledger records who loaded, and a picture should name nobody.
    command.env("USER", "oncall");
    command.env_remove("NO_COLOR");
    let mut console = pty.slave.spawn_command(command)?;
    let cells = |count: u16| NonZero::new(count).ok_or("no size");
    let parser = Arc::new(Mutex::new(Parser::new(cells(SIZE.1)?, cells(SIZE.0)?, 0)));
    let mut output = pty.master.try_clone_reader()?;
    let mut keys = pty.master.take_writer()?;
    let sink = parser.clone();
    std::thread::spawn(move || {
        let mut buffer = [0; 1 << 16];
        while let Ok(length @ 1..) = output.read(&mut buffer) {
            sink.lock().unwrap().process(&buffer[..length]);
        }
    });
    let mut recorded = Vec::new();
    for stop in TOUR {
        keys.write_all(stop.keys.as_bytes())?;
        let awaited = stop.awaited;
        let started = Instant::now();
        let text = || parser.lock().unwrap().screen().contents();
        while !text().contains(awaited) || is_working(&text()) {
            if started.elapsed() > Duration::from_secs(120) {
                return Err(format!("the screen never showed {awaited}:\n{}", text()).into());
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        // A frame can arrive in pieces.
        std::thread::sleep(Duration::from_millis(300));
        let frame = frame(parser.lock().unwrap().screen());
        if let Some(name) = stop.still {
            std::fs::write(format!("{folder}/{name}.svg"), picture(&frame))?;
        }
        if let Some((seconds, caption)) = stop.recorded {
            recorded.push((frame, seconds, caption));
        }
    }
    std::fs::write(format!("{folder}/demo.svg"), recording(&recorded))?;
    Ok(console.wait().map(drop)?)
}
