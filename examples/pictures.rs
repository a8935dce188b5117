//! Draws the README's pictures: it runs the real console on the demo in a pseudo-terminal, and
//! writes what is on the screen as SVG. `scripts/pictures` runs it.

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

/// Keys, what they lead to, and the picture to take then.
const TOUR: [(&str, &str, Option<&str>); 10] = [
    ("", "12 tables checked", Some("overview")),
    ("p", "limit 50", Some("lengths")),
    ("\x1b[27u\r", "Inspect stopped", None),
    ("f\r", "Next: Stage", None),
    ("\r", "Next: Trim", None),
    ("\r", "Next: Verify", Some("load")),
    ("\x1b[27u", "Backed out", None),
    ("1jjj\r", "3,000 replayable", Some("gaps")),
    ("c", "short", Some("calendar")),
    ("q", "has stopped", None),
];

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

fn picture(screen: &Screen) -> String {
    let width = f32::from(SIZE.0) * CELL.0 + 2.0 * MARGIN;
    let height = f32::from(SIZE.1) * CELL.1 + 2.0 * MARGIN;
    let ground = look(screen.cell(1, 0).unwrap()).1;
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}" font-family="ui-monospace,Menlo,'DejaVu Sans Mono',Consolas,monospace" font-size="15" fill="none" shape-rendering="crispEdges">
<rect width="{width}" height="{height}" fill="{ground}"/>
"#
    );
    for row in 0..SIZE.1 {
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
        svg.push('\n');
    }
    svg + "</svg>\n"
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
    for (pressed, awaited, name) in TOUR {
        keys.write_all(pressed.as_bytes())?;
        let started = Instant::now();
        let text = || parser.lock().unwrap().screen().contents();
        while !text().contains(awaited) || text().contains("esc cancel") {
            if started.elapsed() > Duration::from_secs(120) {
                return Err(format!("the screen never showed {awaited}:\n{}", text()).into());
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        // A frame can arrive in pieces.
        std::thread::sleep(Duration::from_millis(300));
        if let Some(name) = name {
            std::fs::write(
                format!("{folder}/{name}.svg"),
                picture(parser.lock().unwrap().screen()),
            )?;
        }
    }
    Ok(console.wait().map(drop)?)
}
