//! One line of a patch, as a terminal may be given it.

use bstr::ByteSlice;
use console::{Style, StyledObject};

use crate::text::show;

pub struct PatchLine {
    pub text: String,
    pub kind: LineKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LineKind {
    Heading,
    Hunk,
    Added,
    Deleted,
    Same,
}

impl PatchLine {
    pub fn of(line: &[u8]) -> Self {
        let kind = match line {
            _ if [
                "+++ b/",
                "+++ \"b/",
                "+++ /dev/null",
                "--- a/",
                "--- \"a/",
                "--- /dev/null",
            ]
            .iter()
            .any(|start| line.starts_with_str(start)) =>
            {
                LineKind::Heading
            }
            [b'+', ..] => LineKind::Added,
            [b'-', ..] => LineKind::Deleted,
            [b'@', ..] => LineKind::Hunk,
            [b' ' | b'\\', ..] | [] => LineKind::Same,
            _ => LineKind::Heading,
        };
        Self {
            text: show(line.replace("\t", "    ")),
            kind,
        }
    }

    pub fn coloured(self) -> StyledObject<String> {
        let style = match self.kind {
            LineKind::Heading => Style::new().bold(),
            LineKind::Hunk => Style::new().cyan(),
            LineKind::Added => Style::new().green(),
            LineKind::Deleted => Style::new().red(),
            LineKind::Same => Style::new(),
        };
        style.apply_to(self.text)
    }
}
