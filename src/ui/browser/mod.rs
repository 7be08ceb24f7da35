//! The full screen of `wt log -i`.

mod listing;
mod view;

use anyhow::Result;
use ratatui::crossterm::event::KeyCode;

use super::screen::{Key, Screen};
pub use listing::{Filter, Listing};
pub use view::Wish;
use view::{InputMode, View};

/// Returns what the user has confirmed, if anything.
pub fn browse(steps: &mut Listing) -> Result<Option<Wish>> {
    let mut screen = Screen::take()?;
    let mut view = View::default();
    loop {
        steps.load(view.step() + screen.height())?;
        view.update(steps);
        screen.draw(|frame| view.draw(frame, steps))?;
        let key = match screen.next_key()? {
            Key::Interrupt => return Ok(None),
            Key::Plain(key) => key,
            Key::Control(_) | Key::None => continue,
        };
        match (std::mem::take(&mut view.mode), key) {
            (InputMode::Searching(text), KeyCode::Enter) => {
                steps.search(&text);
                view = View::default();
            }
            (InputMode::Searching(_), KeyCode::Esc) => {}
            (InputMode::Searching(mut text), key) => {
                match key {
                    KeyCode::Char(letter) => text.push(letter),
                    KeyCode::Backspace => drop(text.pop()),
                    _ => {}
                }
                view.mode = InputMode::Searching(text);
            }
            (InputMode::Asking(wish), KeyCode::Char('y')) => return Ok(Some(wish)),
            (InputMode::Asking(_), _) => {}
            (_, KeyCode::Esc) if steps.is_searching() => {
                steps.search("");
                view = View::default();
            }
            (_, KeyCode::Char('q') | KeyCode::Esc) => return Ok(None),
            (_, key) => view.press(key, steps, screen.height()),
        }
    }
}
