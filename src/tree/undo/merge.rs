//! Taking one change out of a file that has changed again since.

use std::path::Path;

use anyhow::Result;
use bstr::BString;

use crate::git::objects::merge_file::merge_lines;
use crate::name::RepoPath;
use crate::os::files::{self, Stat};
use crate::os::path;
use crate::vault::StoreKey;

/// A larger file is not read into memory.
const LARGEST_TEXT: u64 = 64 << 20;

#[derive(Clone, Debug, PartialEq)]
pub enum FileContent {
    Text { content: Vec<u8>, permissions: u32 },
    Binary(StoreKey),
    Link(BString),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ConflictKind {
    SameLines,
    NoText,
    /// The step changed it, and now it is not there.
    Gone,
}

#[derive(Debug)]
pub struct FileConflict {
    pub path: RepoPath,
    pub kind: ConflictKind,
}

impl FileContent {
    pub fn read(root: &Path, relative: &[u8]) -> Result<Option<Self>> {
        let file = path::under(root, relative);
        if !files::is_inside(root, relative) {
            return Ok(None);
        }
        let Some(stat) = Stat::of(&file)?.filter(Stat::has_content) else {
            return Ok(None);
        };
        if stat.is_link() {
            return Ok(Some(Self::Link(files::link_target(&file)?)));
        }
        if stat.size > LARGEST_TEXT {
            return Ok(Some(Self::Binary(StoreKey::of_file(&file)?)));
        }
        Ok(files::read(&file)?.map(|content| {
            if content.contains(&0) {
                return Self::Binary(StoreKey::of(&content));
            }
            let permissions = stat.permissions();
            Self::Text {
                content,
                permissions,
            }
        }))
    }
}

/// What the file is to be without the change from `before` to `after`.
pub fn take_back(
    before: Option<FileContent>,
    after: Option<FileContent>,
    now: Option<FileContent>,
) -> Result<Result<Option<FileContent>, ConflictKind>> {
    if now == before {
        return Ok(Ok(now));
    }
    let text = |file: &Option<FileContent>| match file {
        Some(FileContent::Text {
            content,
            permissions,
        }) => Ok((content.clone(), *permissions)),
        Some(_) => Err(ConflictKind::NoText),
        None => Err(ConflictKind::SameLines),
    };
    if now.is_none() {
        return Ok(Err(ConflictKind::Gone));
    }
    let texts = || Ok([text(&now)?, text(&after)?, text(&before)?]);
    let [now, after, before] = match texts() {
        Ok(texts) => texts,
        Err(conflict) => return Ok(Err(conflict)),
    };
    let permissions = if after.1 == before.1 || now.1 != after.1 {
        now.1
    } else {
        before.1
    };
    let merged = merge_lines(&after.0, &now.0, &before.0)?;
    let file = merged.map(|content| {
        Some(FileContent::Text {
            content,
            permissions,
        })
    });
    Ok(file.ok_or(ConflictKind::SameLines))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One letter a line. `-` is no file, and `*` a binary one.
    fn file(lines: &str) -> Option<FileContent> {
        let content = lines.bytes().flat_map(|letter| [letter, b'\n']).collect();
        match lines {
            "-" => None,
            "*" => Some(FileContent::Binary(StoreKey::of(b""))),
            _ => Some(FileContent::Text {
                content,
                permissions: 0o644,
            }),
        }
    }

    #[test]
    fn only_the_steps_lines_go_back() {
        let table = [
            (["abcd", "Xbcd", "XbcY"], Ok("abcY")),
            (["abcd", "acd", "acdY"], Ok("abcdY")),
            (["abcd", "Xbcd", "abcd"], Ok("abcd")),
            (["-", "X", "-"], Ok("-")),
            (["abcd", "Xbcd", "Ybcd"], Err(ConflictKind::SameLines)),
            (["-", "X", "XY"], Err(ConflictKind::SameLines)),
            (["a", "-", "Y"], Err(ConflictKind::SameLines)),
            (["a", "X", "-"], Err(ConflictKind::Gone)),
            (["a", "X", "*"], Err(ConflictKind::NoText)),
        ];
        for (states, expected) in table {
            let [before, after, now] = states.map(file);
            assert_eq!(
                take_back(before, after, now).unwrap(),
                expected.map(file),
                "{states:?}"
            );
        }
    }
}
