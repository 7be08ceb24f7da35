//! The files that a patch names, in the format of `*** Begin Patch` that several agents use.

use std::collections::BTreeSet;

use bstr::{BString, ByteSlice};

/// Room for two paths of the greatest length.
const LONGEST_LINE: usize = 8300;
const MOST_FILES: usize = 10_000;

/// Takes the patch byte by byte, since it may be of any size.
#[derive(Default)]
pub struct PatchedFiles {
    line: Vec<u8>,
    names: BTreeSet<BString>,
}

impl PatchedFiles {
    pub fn push(&mut self, byte: u8) {
        if byte == b'\n' {
            self.end_line();
        } else if self.line.len() < LONGEST_LINE {
            self.line.push(byte);
        }
    }

    /// None if there are too many to keep.
    pub fn names(&self) -> Option<&BTreeSet<BString>> {
        (self.names.len() <= MOST_FILES).then_some(&self.names)
    }

    fn end_line(&mut self) {
        if self.names.len() <= MOST_FILES {
            let names = names_in(&self.line).into_iter().map(<[u8]>::trim_ascii);
            let names = names.filter(|name| !name.is_empty());
            self.names.extend(names.map(BString::from));
        }
        self.line.clear();
    }
}

fn names_in(line: &[u8]) -> Vec<&[u8]> {
    let header = line.trim_ascii_start().strip_prefix(b"***");
    let Some((verb, rest)) = header.and_then(|header| header.split_once_str(":")) else {
        return Vec::new();
    };
    match verb.fields().collect::<Vec<_>>()[..] {
        [b"Add" | b"Update" | b"Delete", b"File"] | [b"Move", b"to"] => vec![rest],
        [b"Move", b"File"] => rest.splitn_str(2, "->").collect(),
        _ => Vec::new(),
    }
}
