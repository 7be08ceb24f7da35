//! Aligned columns that fit the terminal.

use console::{Style, Term, measure_text_width};

use super::terminal;

const GAP: usize = 2;
/// No column is cut to less than this; the last ones are left out instead.
const NARROWEST: usize = 14;

/// Text that is already safe for a terminal.
#[derive(Clone, Default)]
pub struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub fn styled(text: impl Into<String>, style: Style) -> Self {
        Self {
            text: text.into(),
            style,
        }
    }

    pub fn dim(text: impl Into<String>) -> Self {
        Self::styled(text, Style::new().dim())
    }
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::styled(text, Style::new())
    }
}

/// The most important columns come first. One that is empty in every row is left out.
pub struct Table<const COLUMNS: usize> {
    headings: Option<[Cell; COLUMNS]>,
    rows: Vec<[Cell; COLUMNS]>,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn new(rows: impl IntoIterator<Item = [Cell; COLUMNS]>) -> Self {
        Self {
            headings: None,
            rows: rows.into_iter().collect(),
        }
    }

    pub fn headed(self, headings: [&str; COLUMNS]) -> Self {
        Self {
            headings: Some(headings.map(Cell::dim)),
            ..self
        }
    }

    /// Only a terminal limits the width: a pipe gets every character.
    pub fn print(&self) {
        let room = Term::stdout()
            .size_checked()
            .map_or(usize::MAX, |(_, columns)| columns.into());
        terminal::print(
            self.lines(room)
                .into_iter()
                .map(|line| line + "\n")
                .collect::<String>(),
        );
    }

    pub fn lines(&self, room: usize) -> Vec<String> {
        let widths = self.widths(room);
        let line = |row: &[Cell; COLUMNS]| {
            let mut line = String::new();
            let mut padding = 0;
            for (cell, &width) in row.iter().zip(&widths).filter(|(_, width)| **width > 0) {
                let text = console::truncate_str(&cell.text, width, "…");
                if !text.is_empty() {
                    line += &format!("{:padding$}{}", "", cell.style.apply_to(&text));
                    padding = 0;
                }
                padding += width.saturating_sub(measure_text_width(&text)) + GAP;
            }
            line
        };
        self.headings.iter().chain(&self.rows).map(line).collect()
    }

    fn widths(&self, room: usize) -> [usize; COLUMNS] {
        let mut widths = std::array::from_fn(|column| {
            let width = |row: &[Cell; COLUMNS]| measure_text_width(&row[column].text);
            let widest = self.rows.iter().map(width).max().unwrap_or(0);
            if widest == 0 {
                0
            } else {
                widest.max(self.headings.as_ref().map_or(0, width))
            }
        });
        // The first column tells the rows apart, so it may always have half of the room.
        let cut = |widths: &[usize; COLUMNS], limit: usize| -> [usize; COLUMNS] {
            std::array::from_fn(|column| {
                widths[column].min(if column == 0 {
                    limit.max(room / 2)
                } else {
                    limit
                })
            })
        };
        let total = |widths: &[usize; COLUMNS], limit: usize| {
            let shown = cut(widths, limit).into_iter().filter(|width| *width > 0);
            shown
                .map(|width| width + GAP)
                .sum::<usize>()
                .saturating_sub(GAP)
        };
        for column in (1..COLUMNS).rev() {
            if total(&widths, NARROWEST) > room {
                widths[column] = 0;
            }
        }
        let widest = widths.into_iter().max().unwrap_or(0);
        let limit = (1..=widest)
            .rev()
            .find(|limit| total(&widths, *limit) <= room)
            .unwrap_or(1);
        cut(&widths, limit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(room: usize) -> Vec<String> {
        let rows = [
            ["日本語", "", "clean", ""],
            ["a-name-that-goes-on-and-on", "", "3 unsaved", "zsh"],
        ];
        let table = Table::new(rows.map(|row| row.map(Cell::from)))
            .headed(["TREE", "BRANCH", "WORK", "WHO"]);
        table
            .lines(room)
            .iter()
            .map(|line| console::strip_ansi_codes(line).into())
            .collect()
    }

    #[test]
    fn columns_align_and_an_empty_one_is_left_out() {
        let expected = [
            "TREE                        WORK       WHO",
            "日本語                      clean",
            "a-name-that-goes-on-and-on  3 unsaved  zsh",
        ];
        assert_eq!(lines(80), expected);
    }

    #[test]
    fn long_names_outlast_the_other_columns() {
        let row = [
            "feature/JIRA-121-longer-name",
            "3 unsaved changes",
            "a subject that goes on and on",
            "zsh, node",
        ];
        assert!(Table::new([row.map(Cell::from)]).lines(60)[0].starts_with(row[0]));
    }

    #[test]
    fn a_narrow_terminal_cuts_the_widest_column_and_then_drops_the_last() {
        assert_eq!(lines(32)[2], "a-name-that-goe…  3 unsaved  zsh");
        assert_eq!(lines(26)[2], "a-name-that-go…  3 unsaved");
    }
}
