//! The whole terminal, for as long as a list is being browsed. It is given back however that ends.

use std::io::{BufWriter, Stderr, stderr};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::crossterm::{cursor, execute, terminal};
use ratatui::layout::Rect;
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::{Frame, Terminal, TerminalOptions, Viewport};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// It draws on standard error, so that a result can go to a pipe.
pub struct Screen {
    terminal: Terminal<CrosstermBackend<BufWriter<Stderr>>>,
    area: Rect,
}

pub enum Key {
    /// Ctrl-C or Ctrl-D.
    Interrupt,
    Control(char),
    Plain(KeyCode),
    /// The window has another size.
    None,
}

impl Screen {
    pub fn take() -> Result<Self> {
        give_back_on_signals();
        let area = size();
        let backend = CrosstermBackend::new(BufWriter::new(stderr()));
        let screen = Self {
            terminal: Terminal::with_options(
                backend,
                TerminalOptions {
                    viewport: Viewport::Fixed(area),
                },
            )?,
            area,
        };
        IS_TAKEN.store(true, Ordering::SeqCst);
        terminal::enable_raw_mode().context("cannot take the terminal")?;
        execute!(
            stderr(),
            terminal::EnterAlternateScreen,
            terminal::Clear(terminal::ClearType::All)
        )?;
        Ok(screen)
    }

    pub fn draw(&mut self, paint: impl FnOnce(&mut Frame)) -> Result<()> {
        if size() != self.area {
            self.area = size();
            self.terminal.resize(self.area)?;
            execute!(stderr(), terminal::Clear(terminal::ClearType::All))?;
        }
        self.terminal.draw(paint)?;
        Ok(())
    }

    pub fn height(&self) -> usize {
        size().height.into()
    }

    pub fn next_key(&self) -> Result<Key> {
        Ok(match event::read().context("cannot read the keyboard")? {
            Event::Key(KeyEvent {
                code: KeyCode::Char(letter),
                modifiers: KeyModifiers::CONTROL,
                ..
            }) => {
                match letter {
                    'c' | 'd' => Key::Interrupt,
                    // An Enter that was typed before raw mode began arrives as Ctrl-J.
                    'j' => Key::Plain(KeyCode::Enter),
                    'h' => Key::Plain(KeyCode::Backspace),
                    letter => Key::Control(letter),
                }
            }
            Event::Key(key) => Key::Plain(key.code),
            _ => Key::None,
        })
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        give_back();
    }
}

/// By way of `console`, which has a default for terminals that report no size.
fn size() -> Rect {
    let (rows, columns) = console::Term::stderr().size();
    Rect::new(0, 0, columns, rows)
}

/// Returns whether it was taken.
fn give_back() -> bool {
    let was_taken = IS_TAKEN.swap(false, Ordering::SeqCst);
    if was_taken {
        // The window may be gone.
        let _ = execute!(stderr(), terminal::LeaveAlternateScreen, cursor::Show);
        let _ = terminal::disable_raw_mode();
    }
    was_taken
}

fn give_back_on_signals() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let Ok(mut signals) = Signals::new([SIGTERM, SIGINT, SIGQUIT, SIGHUP]) else {
            return;
        };
        let _ = std::thread::Builder::new().spawn(move || {
            for signal in signals.forever() {
                // What is done after the screen outlives a closed window, like any save.
                if give_back() || signal != SIGHUP {
                    let _ = signal_hook::low_level::emulate_default_handler(signal);
                }
            }
        });
    });
}

/// Plain under `NO_COLOR`.
pub fn in_colour(colour: Color) -> Style {
    if console::colors_enabled_stderr() {
        Style::new().fg(colour)
    } else {
        Style::new()
    }
}

/// Each key with what it does.
pub fn key_line(keys: &[(&'static str, &'static str)]) -> Line<'static> {
    keys.iter()
        .flat_map(|(key, action)| [key.bold(), Span::raw(format!(" {action}  ")).dim()])
        .collect()
}
