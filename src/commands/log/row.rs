//! The table of `wt log`.

use std::io::IsTerminal;

use console::Style;

use crate::git::Oid;
use crate::os::time::Time;
use crate::state::Owner;
use crate::text::{ago, show};
use crate::ui::table::{Cell, Table};

pub const DAMAGED: &str = "store damaged";

pub struct Row<'p> {
    /// None for a step that no snapshot stands for.
    pub id: Option<Oid>,
    pub owner: &'p Owner,
    pub time: Time,
    pub changes: String,
    pub label: Cell,
}

pub fn label(text: &str) -> Cell {
    Cell::styled(show(text), Style::new().cyan())
}

pub fn print_table(rows: &[Row]) {
    let Some(first) = rows.first() else {
        return;
    };
    // A terminal has better use for the room than one name twenty times.
    let is_one_tree = rows.iter().all(|row| row.owner.id() == first.owner.id());
    let hides_tree = is_one_tree
        && !is_removed(first.owner)
        && first.owner.elsewhere().is_none()
        && std::io::stdout().is_terminal();
    let cells = |row: &Row| {
        [
            Cell::styled(
                row.id.map_or("-".into(), |id| id.short()),
                Style::new().yellow(),
            ),
            if hides_tree {
                Cell::default()
            } else {
                tree(row.owner).into()
            },
            age(row.time).into(),
            row.changes.clone().into(),
            row.label.clone(),
        ]
    };
    Table::new(rows.iter().map(cells))
        .headed(["ID", "TREE", "WHEN", "CHANGES", "LABEL"])
        .print();
}

pub fn is_removed(owner: &Owner) -> bool {
    owner
        .record()
        .is_none_or(|record| record.removal().is_some())
}

pub fn tree(owner: &Owner) -> String {
    if let Some(pulled) = owner.elsewhere() {
        return format!("{} (from {})", show(owner.name()), pulled.machine);
    }
    let state = match is_removed(owner) {
        true if owner.is_a_dropped_stash() => " (dropped)",
        true => " (removed)",
        false => "",
    };
    format!("{}{state}", show(owner.name()))
}

pub fn age(time: Time) -> String {
    ago(time.age())
}
