//! Taking over the terminal, and giving it back whatever happens.

use std::io::{self, Stdout, stdout};
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::style::Print;
use crossterm::terminal::{
    EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use crossterm::{cursor, execute};
use ratatui::Frame;
use ratatui::backend::CrosstermBackend;

use crate::formats::is_contained as is_contained_panic;

// Buttons and the wheel only. The library would ask for every movement too.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1000l";

static TAKEN: AtomicBool = AtomicBool::new(false);

/// The terminal, for as long as the console has it.
pub struct Terminal(ratatui::Terminal<CrosstermBackend<Stdout>>);

fn take() -> io::Result<()> {
    TAKEN.store(true, Ordering::SeqCst);
    enable_raw_mode()?;
    // Bracketed, so that pasted text can never act as keys and confirm something.
    execute!(stdout(), EnterAlternateScreen, EnableBracketedPaste)
}

/// Returns whether there was anything to give back.
fn give_back() -> bool {
    let taken = TAKEN.swap(false, Ordering::SeqCst);
    if taken {
        _ = disable_raw_mode();
        _ = execute!(
            stdout(),
            Print(MOUSE_OFF),
            DisableBracketedPaste,
            LeaveAlternateScreen,
            cursor::Show
        );
    }
    taken
}

impl Terminal {
    pub fn enter() -> io::Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            let fatal = !is_contained_panic() && give_back();
            report(panic);
            // The panic may be a job's. The loop must not go on drawing over its message, and an
            // open transaction is rolled back when the process ends.
            if fatal {
                std::process::exit(101);
            }
        }));
        let terminal = Self(ratatui::Terminal::new(CrosstermBackend::new(stdout()))?);
        take()?;
        Ok(terminal)
    }

    /// Gives the terminal to the shell, and returns once the shell has handed it back.
    pub fn suspend(&mut self) -> io::Result<()> {
        give_back();
        rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::TSTP)?;
        // Another thread may take the signal, and this one must not get ahead of it.
        std::thread::sleep(std::time::Duration::from_millis(50));
        take()?;
        self.forget_frame()
    }

    /// Has the next frame drawn whole.
    pub fn forget_frame(&mut self) -> io::Result<()> {
        let area = self.0.size()?.into();
        self.0.resize(area)
    }

    pub fn draw(&mut self, paint: impl FnOnce(&mut Frame)) -> io::Result<()> {
        self.0.draw(paint).map(drop)
    }

    pub fn take_mouse(&mut self, taken: bool) -> io::Result<()> {
        execute!(stdout(), Print(if taken { MOUSE_ON } else { MOUSE_OFF }))
    }

    /// By OSC 52, so that it works over SSH.
    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        execute!(stdout(), CopyToClipboard::to_clipboard_from(text))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        give_back();
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    use super::*;

    const CHILD: &str = "DUNNAGE_TEST_PANICKING_CHILD";

    /// The test runs itself again in a pseudo-terminal, where it plays the console that panics.
    #[test]
    fn a_panic_on_any_thread_restores_the_terminal() {
        if std::env::var_os(CHILD).is_some() {
            let _terminal = Terminal::enter().unwrap();
            _ = std::thread::spawn(|| panic!("first line\nsecond line")).join();
            unreachable!("the hook ends the process");
        }
        let pty = native_pty_system()
            .openpty(PtySize {
                rows: 200,
                cols: 120,
                ..PtySize::default()
            })
            .unwrap();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args([
            "--exact",
            "--nocapture",
            "tui::terminal::tests::a_panic_on_any_thread_restores_the_terminal",
        ]);
        command.env(CHILD, "1");
        command.env("RUST_BACKTRACE", "0");
        let mut child = pty.slave.spawn_command(command).unwrap();
        drop(pty.slave);
        let mut written = Vec::new();
        _ = pty
            .master
            .try_clone_reader()
            .unwrap()
            .read_to_end(&mut written);
        let mut terminal = vt100::Parser::new(200.try_into().unwrap(), 120.try_into().unwrap(), 0);
        terminal.process(&written);

        assert_eq!(child.wait().unwrap().exit_code(), 101);
        assert!(
            String::from_utf8_lossy(&written).contains("\x1b[?1049h"),
            "the console was never entered"
        );
        assert!(!terminal.screen().alternate_screen() && !terminal.screen().hide_cursor());
        // In raw mode the second line would not start at the margin.
        assert!(
            terminal
                .screen()
                .contents()
                .contains("first line\nsecond line"),
            "{}",
            terminal.screen().contents()
        );
    }
}
