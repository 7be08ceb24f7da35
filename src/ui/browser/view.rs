//! What `wt log -i` shows, and the keys that move around in it.

use ratatui::Frame;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, List, ListState, Paragraph};

use super::listing::{ListedFile, ListedStep, Listing};
use crate::history::Point;
use crate::name::RepoPath;
use crate::snapshot::Snapshot;
use crate::snapshot::compare::ChangeSite;
use crate::text::show;
use crate::ui::patch_line::{LineKind, PatchLine};
use crate::ui::screen::{in_colour, key_line};

const MOVING_KEYS: [(&str, &str); 5] = [
    ("↑↓", "step"),
    ("←→", "file"),
    ("space b", "scroll"),
    ("/", "search"),
    ("q", "quit"),
];
const ACTING_KEYS: [(&str, &str); 3] = [
    ("u", "go back to before it"),
    ("o", "take back only this step"),
    ("r", "put back this file"),
];

/// What the user is asked to confirm.
pub enum Wish {
    GoBack(Point),
    UndoStep(Box<Snapshot>),
    RestoreFile {
        from: Point,
        file: RepoPath,
        drops_a_later_change: bool,
    },
}

#[derive(Default)]
pub enum InputMode {
    #[default]
    Browsing,
    Searching(String),
    Asking(Wish),
    Telling(&'static str),
}

#[derive(Default)]
pub struct View {
    pub mode: InputMode,
    steps: ListState,
    files: ListState,
    /// The patch, and the step and file that it is of.
    patch: Vec<PatchLine>,
    shown: Option<(usize, usize)>,
    scrolled: usize,
}

impl View {
    pub fn step(&self) -> usize {
        self.steps.selected().unwrap_or(0)
    }

    fn file(&self) -> usize {
        self.files.selected().unwrap_or(0)
    }

    fn current<'s>(&self, steps: &'s Listing) -> (Option<&'s ListedStep>, Option<&'s ListedFile>) {
        let step = steps.loaded.get(self.step());
        (step, step.and_then(|step| step.files.get(self.file())))
    }

    pub fn press(&mut self, key: KeyCode, steps: &Listing, height: usize) {
        let (step, file) = self.current(steps);
        let page = height.saturating_sub(4).max(1);
        match key {
            KeyCode::Down | KeyCode::Char('j') => self.steps.select_next(),
            KeyCode::Up | KeyCode::Char('k') => self.steps.select_previous(),
            KeyCode::Home | KeyCode::Char('g') => self.steps.select_first(),
            KeyCode::Right | KeyCode::Tab | KeyCode::Char('l') => self.files.select_next(),
            KeyCode::Left | KeyCode::BackTab | KeyCode::Char('h') => self.files.select_previous(),
            KeyCode::PageDown | KeyCode::Char(' ') if self.scrolled + page < self.patch.len() => {
                self.scrolled += page
            }
            KeyCode::PageUp | KeyCode::Char('b') => {
                self.scrolled = self.scrolled.saturating_sub(page)
            }
            KeyCode::Char('/') => self.mode = InputMode::Searching(String::new()),
            KeyCode::Char(key @ ('u' | 'o' | 'r')) => {
                if let Some(step) = step {
                    self.mode = wish(key, steps, step, file)
                        .map_or_else(InputMode::Telling, InputMode::Asking);
                }
            }
            _ => {}
        }
    }

    /// Keeps the cursors inside their lists, and reads the patch under them.
    pub fn update(&mut self, steps: &Listing) {
        self.steps
            .select(Some(self.step().min(steps.loaded.len().saturating_sub(1))));
        let files = steps
            .loaded
            .get(self.step())
            .map_or(0, |step| step.files.len());
        let is_the_same_step = self.shown.is_some_and(|(step, _)| step == self.step());
        self.files.select(Some(if is_the_same_step {
            self.file().min(files.saturating_sub(1))
        } else {
            0
        }));
        if self.shown == Some((self.step(), self.file())) {
            return;
        }
        let note = |text: String| {
            vec![PatchLine {
                text,
                kind: LineKind::Same,
            }]
        };
        self.patch = match self.current(steps) {
            (Some(step), Some(file)) => match steps.patch(step, file) {
                Ok(lines) if lines.is_empty() => {
                    note("It has no change that a patch can show.".into())
                }
                Ok(lines) => lines,
                Err(error) => note(show(format!("{error:#}"))),
            },
            (Some(step), None) => note(format!("No file changed: {}.", step.summary)),
            (None, _) => note("No step has that text. Esc shows all again.".into()),
        };
        self.shown = Some((self.step(), self.file()));
        self.scrolled = 0;
    }

    pub fn draw(&mut self, frame: &mut Frame, steps: &Listing) {
        let [body, footer] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(2)]).areas(frame.area());
        let width = Constraint::Length((body.width * 2 / 5).min(60));
        let [left, right] = Layout::horizontal([width, Constraint::Fill(1)]).areas(body);
        let [upper, lower] =
            Layout::vertical([Constraint::Fill(3), Constraint::Fill(2)]).areas(left);
        let (step, file) = self.current(steps);

        let title = steps
            .searched_text()
            .map_or(format!("Steps of {}", steps.name), |text| {
                format!("Steps with \"{text}\"")
            });
        let row = |step: &ListedStep| {
            Line::from(vec![
                format!("{:>3} ", step.age).dim(),
                step.title.clone().into(),
            ])
        };
        frame.render_stateful_widget(
            list(title, steps.loaded.iter().map(row)),
            upper,
            &mut self.steps,
        );

        let files = step.iter().flat_map(|step| &step.files).map(file_row);
        let id = step.and_then(|step| Some(step.snapshot.as_ref()?.id));
        let title = id.map_or("Files".into(), |id| format!("Files of {}", id.short()));
        frame.render_stateful_widget(list(title, files), lower, &mut self.files);

        self.draw_patch(
            frame,
            right,
            file.map(|file| show(&file.change.path)).unwrap_or_default(),
        );
        frame.render_widget(Paragraph::new(self.footer()), footer);
    }

    fn draw_patch(&self, frame: &mut Frame, area: Rect, mut title: String) {
        if self.patch.len() >= area.height.into() {
            title += &format!(" (line {} of {})", self.scrolled + 1, self.patch.len());
        }
        let line = |line: &PatchLine| {
            let style = match line.kind {
                LineKind::Heading => Style::new().dim(),
                LineKind::Hunk => in_colour(Color::Cyan),
                LineKind::Added => in_colour(Color::Green),
                LineKind::Deleted => in_colour(Color::Red),
                LineKind::Same => Style::new(),
            };
            // Long lines are cut and not wrapped, so that a page is as many lines as it has rows.
            Line::styled(
                line.text
                    .chars()
                    .take(area.width.into())
                    .collect::<String>(),
                style,
            )
        };
        let lines: Vec<Line> = self
            .patch
            .iter()
            .skip(self.scrolled)
            .take(area.height.into())
            .map(line)
            .collect();
        frame.render_widget(
            Paragraph::new(lines).block(
                Block::new()
                    .borders(Borders::TOP | Borders::LEFT)
                    .title(title.bold()),
            ),
            area,
        );
    }

    fn footer(&self) -> Vec<Line<'static>> {
        let asking = |question: String| {
            vec![
                question.bold().into(),
                key_line(&[("y", "yes"), ("n", "no")]),
            ]
        };
        match &self.mode {
            InputMode::Browsing => vec![key_line(&ACTING_KEYS), key_line(&MOVING_KEYS)],
            InputMode::Telling(text) => vec![text.bold().into(), key_line(&MOVING_KEYS)],
            InputMode::Searching(text) => {
                vec![
                    format!("Text, file or label: {}_", show(text)).into(),
                    key_line(&[("enter", "search"), ("esc", "cancel")]),
                ]
            }
            InputMode::Asking(Wish::GoBack(_)) => {
                asking("Take back this step and all after it? The present is saved first.".into())
            }
            InputMode::Asking(Wish::UndoStep(_)) => {
                asking("Take back only this step, and keep what came after it?".into())
            }
            InputMode::Asking(Wish::RestoreFile {
                file,
                drops_a_later_change,
                ..
            }) => {
                let mut lines = asking(format!(
                    "Put back {} as it was before this step?",
                    show(file)
                ));
                if *drops_a_later_change {
                    let warning = "That drops a later change of it, which o would keep.  ";
                    lines[1]
                        .spans
                        .insert(0, Span::styled(warning, in_colour(Color::Yellow)));
                }
                lines
            }
        }
    }
}

/// What a key asks for, or why that cannot be.
fn wish(
    key: char,
    steps: &Listing,
    step: &ListedStep,
    file: Option<&ListedFile>,
) -> Result<Wish, &'static str> {
    let start = step
        .start
        .as_ref()
        .ok_or("wt knows no state before this step.")?;
    if key == 'u' {
        return Ok(Wish::GoBack(start.clone()));
    }
    if key == 'o' {
        let snapshot = step.snapshot.clone();
        let snapshot = snapshot
            .ok_or("This step has no id. `wt undo` takes it back once it is the newest.")?;
        return Ok(Wish::UndoStep(snapshot.into()));
    }
    let was_there =
        |file: &&ListedFile| file.change.before.is_some() || file.change.after.is_none();
    let file = file
        .filter(was_there)
        .ok_or("Before this step there was no such file.")?;
    Ok(Wish::RestoreFile {
        from: step.before(file).unwrap_or(start).clone(),
        file: file.change.path.clone(),
        drops_a_later_change: steps.has_changed_since(step, file).unwrap_or(true),
    })
}

fn list<'a>(title: String, rows: impl Iterator<Item = Line<'a>>) -> List<'a> {
    List::new(rows)
        .block(Block::new().borders(Borders::TOP).title(title.bold()))
        .highlight_style(Style::new().reversed())
}

fn file_row(file: &ListedFile) -> Line<'static> {
    let file = &file.change;
    let mark = match (file.before, file.after) {
        (None, Some(_)) => Span::styled("new  ", in_colour(Color::Green)),
        (Some(_), None) => Span::styled("gone ", in_colour(Color::Red)),
        (None, None) if file.place == ChangeSite::Plain => Span::raw("data "),
        _ => Span::styled("edit ", in_colour(Color::Yellow)),
    };
    Line::from(vec![mark, show(&file.path).into()])
}
