//! One line of a patch, as a terminal may be given it.

use bstr::ByteSlice;
use console::{Style, StyledObject};

use crate::text::show;

pub struct PatchLine {
    pub text: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Heading,
    Place,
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
                Kind::Heading
            }
            [b'+', ..] => Kind::Added,
            [b'-', ..] => Kind::Deleted,
            [b'@', ..] => Kind::Place,
            [b' ' | b'\\', ..] | [] => Kind::Same,
            _ => Kind::Heading,
        };
        Self {
            text: show(line.replace("\t", "    ")),
            kind,
        }
    }

    pub fn coloured(self) -> StyledObject<String> {
        let style = match self.kind {
            Kind::Heading => Style::new().bold(),
            Kind::Place => Style::new().cyan(),
            Kind::Added => Style::new().green(),
            Kind::Deleted => Style::new().red(),
            Kind::Same => Style::new(),
        };
        style.apply_to(self.text)
    }
}
