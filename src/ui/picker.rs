//! A list to pick from by typing a few letters, with a preview of the entry under the cursor.

use std::collections::HashMap;

use anyhow::Result;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders, List, ListState, Paragraph};

use super::screen::{self, Key, Screen};

const KEYS: [(&str, &str); 4] = [
    ("type", "to narrow"),
    ("↑↓", "move"),
    ("enter", "go"),
    ("esc", "leave"),
];

/// Each of `lines` starts with its name. Returns the place of the one that is picked, if any is.
pub fn pick(
    prompt: &str,
    names: &[String],
    lines: &[String],
    preview: impl Fn(usize) -> Vec<String>,
) -> Result<Option<usize>> {
    let mut screen = Screen::take()?;
    let mut previews = HashMap::new();
    let mut typed = String::new();
    let mut cursor = ListState::default().with_selected(Some(0));
    loop {
        let matches = matching(names, &typed);
        cursor.select(Some(
            cursor
                .selected()
                .unwrap_or(0)
                .min(matches.len().saturating_sub(1)),
        ));
        let current = cursor
            .selected()
            .and_then(|place| matches.get(place).copied());
        let details: &[String] = current.map_or(&[], |entry| {
            previews.entry(entry).or_insert_with(|| preview(entry))
        });
        let details = if matches.is_empty() {
            "No name has those letters.".into()
        } else {
            details.join("\n")
        };
        screen.draw(|frame| {
            let rows = [
                Constraint::Length(1),
                Constraint::Fill(3),
                Constraint::Fill(2),
                Constraint::Length(1),
            ];
            let [input, list, below, keys] = Layout::vertical(rows).areas(frame.area());
            let question = Line::from(vec![prompt.bold(), " ".into(), typed.as_str().into()]);
            frame.set_cursor_position((
                input.x + (question.width() as u16).min(input.width.saturating_sub(1)),
                input.y,
            ));
            frame.render_widget(question, input);
            let entries = List::new(matches.iter().map(|entry| lines[*entry].as_str()));
            frame.render_stateful_widget(
                entries
                    .highlight_symbol("> ")
                    .highlight_style(Style::new().reversed()),
                list,
                &mut cursor,
            );
            frame.render_widget(
                Paragraph::new(details.as_str()).block(Block::new().borders(Borders::TOP)),
                below,
            );
            frame.render_widget(screen::key_line(&KEYS), keys);
        })?;
        match screen.next_key()? {
            Key::Interrupt | Key::Plain(KeyCode::Esc) => return Ok(None),
            Key::Plain(KeyCode::Enter) if current.is_some() => return Ok(current),
            Key::Plain(KeyCode::Down | KeyCode::Tab) | Key::Control('n') => cursor.select_next(),
            Key::Plain(KeyCode::Up | KeyCode::BackTab) | Key::Control('p') => {
                cursor.select_previous()
            }
            Key::Plain(KeyCode::Backspace) => drop(typed.pop()),
            Key::Control('u') => typed.clear(),
            Key::Plain(KeyCode::Char(letter)) => {
                typed.push(letter);
                cursor.select_first();
            }
            _ => {}
        }
    }
}

/// The names that have these letters in this order. Those that have them in one piece come first.
fn matching(names: &[String], typed: &str) -> Vec<usize> {
    let typed = typed.to_lowercase();
    let rank = |name: &String| {
        let name = name.to_lowercase();
        let mut letters = name.chars();
        let has_all = typed
            .chars()
            .all(|wanted| letters.any(|letter| letter == wanted));
        has_all.then(|| {
            (
                name != typed,
                !name.starts_with(&typed),
                !name.contains(&typed),
            )
        })
    };
    let mut ranked: Vec<_> = names
        .iter()
        .enumerate()
        .filter_map(|(place, name)| Some((rank(name)?, place)))
        .collect();
    ranked.sort();
    ranked.into_iter().map(|(_, place)| place).collect()
}
