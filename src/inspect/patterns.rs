//! The patterns of `wt.cache`, `wt.output` and `wt.precious`, in gitignore syntax.

use bstr::{BString, ByteSlice};
use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;

use crate::os::path;

pub struct Patterns {
    search: Search,
    texts: Vec<BString>,
}

impl Patterns {
    pub fn new(patterns: impl IntoIterator<Item = BString>) -> Self {
        let texts: Vec<BString> = patterns.into_iter().collect();
        Self {
            search: Search::from_overrides(
                texts.iter().map(|text| path::os(text)),
                Default::default(),
            ),
            texts,
        }
    }

    /// What the last pattern that matches says: false if it begins with `!`.
    pub fn verdict(&self, path: &[u8], is_folder: bool) -> Option<bool> {
        let found = self.search.pattern_matching_relative_path(
            path.as_bstr(),
            Some(is_folder),
            Case::Sensitive,
        );
        found.map(|found| !found.pattern.is_negative())
    }

    pub fn matches(&self, path: &[u8], is_folder: bool) -> bool {
        self.verdict(path, is_folder) == Some(true)
    }

    /// Whether one of them spells out the way into this folder.
    pub fn lead_into(&self, folder: &[u8]) -> bool {
        let mut rests = self
            .texts
            .iter()
            .filter_map(|text| text.strip_prefix(b"/").unwrap_or(text).strip_prefix(folder));
        rests.any(|rest| rest.len() > 1 && rest.starts_with(b"/"))
    }
}
