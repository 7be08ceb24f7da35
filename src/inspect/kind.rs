//! What kind an ignored file is. Settings and names decide that, and size never does.
//!
//! `cache.rs` has picked out the caches before.

use bstr::ByteSlice;

use crate::os::path;
use crate::state::FileKind;

const OUTPUT_NAMES: &str = "dist build out coverage htmlcov .nyc_output test-results playwright-report \
    storybook-static _site log logs .coverage coverage.xml coverage.out lcov.info a.out nohup.out";
/// Not `obj`, which is also a 3D model.
const OUTPUT_ENDINGS: &str =
    "log pid o a lo so dylib pyc pyo class tsbuildinfo gcda gcno gcov lcov profraw profdata";

/// All that the kind depends on.
pub struct IgnoredPath<'a> {
    pub path: &'a [u8],
    pub is_a_file: bool,
    /// Whether `wt.precious` names it, or a folder above it.
    pub is_named_precious: bool,
    /// Whether `wt.output` makes it output, or with `!` data.
    pub own_setting: Option<bool>,
    /// The same for the nearest folder above it of which `wt.output` speaks.
    pub folders_setting: Option<bool>,
    /// What the name of its topmost ignored file or folder says.
    pub kind_of_top: &'a dyn Fn() -> FileKind,
}

/// The first rule that fits decides.
pub fn of_ignored(ignored: &IgnoredPath) -> FileKind {
    let as_set = |is_output| {
        if is_output {
            FileKind::Output
        } else {
            FileKind::Data
        }
    };
    if ignored.is_named_precious {
        FileKind::Source
    } else if let Some(is_output) = ignored.own_setting {
        as_set(is_output)
    } else if ignored.is_a_file && is_editor_state(ignored.path) {
        FileKind::Output
    } else if ignored.is_a_file && is_precious(ignored.path) {
        FileKind::Source
    } else if let Some(is_output) = ignored.folders_setting {
        as_set(is_output)
    } else {
        (ignored.kind_of_top)()
    }
}

fn is_among(words: &str, word: &[u8]) -> bool {
    words.split(' ').any(|it| it.as_bytes() == word)
}

fn ending_of(name: &[u8]) -> &[u8] {
    name.rsplit_once_str(".").map_or(b"", |(_, ending)| ending)
}

/// The kind of a topmost ignored file or folder that no setting names.
pub fn by_name(path: &[u8]) -> FileKind {
    let name = path::last_part(path);
    let is_a_rotated_log = name
        .split_once_str(".log.")
        .is_some_and(|(_, rest)| rest == b"gz" || rest.first().is_some_and(u8::is_ascii_digit));
    if is_among(OUTPUT_NAMES, name)
        || is_among(OUTPUT_ENDINGS, ending_of(name))
        || is_a_rotated_log
        || name.starts_with(b".coverage.")
    {
        FileKind::Output
    } else {
        FileKind::Data
    }
}

/// Whether an editor keeps its own state in this file. That is no work of anybody's.
pub fn is_editor_state(path: &[u8]) -> bool {
    let name = path::last_part(path);
    let is_in = |folder: &[u8]| path::last_part(path::parent(path)) == folder;
    is_swap_or_lock_file(path)
        || is_in(b".idea") && is_among("workspace.xml tasks.xml usage.statistics.xml", name)
        || is_among(".netrwhist .suo UserInterfaceState.xcuserstate", name)
}

/// Those of Vim, Kate, Emacs, LibreOffice and Microsoft Office. They are output even where git does not ignore them.
pub fn is_swap_or_lock_file(path: &[u8]) -> bool {
    let name = path::last_part(path);
    name.starts_with(b".") && is_among("swp swo swn swm swx kate-swp", ending_of(name))
        || name.starts_with(b".#")
        || name.len() > 2 && name.starts_with(b"#") && name.ends_with(b"#")
        || name.starts_with(b".~lock.") && name.ends_with(b"#")
        || name.starts_with(b"~$") && is_among("doc docx xls xlsx xlsm ppt pptx", ending_of(name))
}

/// Whether it is source although git ignores it, with no setting needed.
pub fn is_precious(path: &[u8]) -> bool {
    path::last_part(path).starts_with(b".env") && !is_editor_state(path)
}

/// Whether programs write such a file or folder by themselves, so that it is no sign of anybody at work.
pub fn is_log(path: &[u8]) -> bool {
    let mut endings = path::last_part(path).split_str(".").skip(1);
    endings.any(|ending| is_among("log out pid", ending))
        || path.split_str("/").any(|part| is_among("log logs", part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_files_own_setting_beats_its_name_which_beats_its_folder() {
        use FileKind::{Data, Output, Source};
        let table = [
            ("dist/a", false, None, None, Output),
            ("dist/a", false, None, Some(false), Data),
            ("dist/.env", false, None, Some(true), Source),
            ("dist/.a.swp", false, None, Some(false), Output),
            ("dist/.env", false, Some(true), None, Output),
            ("dist/.a.swp", true, Some(true), None, Source),
        ];
        for (path, is_named_precious, own_setting, folders_setting, kind) in table {
            let ignored = IgnoredPath {
                path: path.as_bytes(),
                is_a_file: true,
                is_named_precious,
                own_setting,
                folders_setting,
                kind_of_top: &|| Output,
            };
            assert_eq!(of_ignored(&ignored), kind, "{path}");
        }
    }

    #[test]
    fn only_a_name_that_means_nothing_else_is_output() {
        for output in [
            "dist",
            "a/b.log",
            "app.log.2.gz",
            "main.o",
            "x.pyc",
            ".coverage",
        ] {
            assert_eq!(by_name(output.as_bytes()), FileKind::Output, "{output}");
        }
        for data in [
            "dist/app.js",
            "dev.db",
            "app.log.db",
            "teapot.obj",
            "run.out",
            "a",
        ] {
            assert_eq!(by_name(data.as_bytes()), FileKind::Data, "{data}");
        }
    }

    #[test]
    fn an_editors_state_is_told_from_the_users_files() {
        for state in [
            "src/.a.rs.swp",
            ".env.swp",
            ".#a",
            "#a#",
            "~$a.docx",
            "x/.idea/workspace.xml",
        ] {
            assert!(is_editor_state(state.as_bytes()), "{state}");
        }
        for own in [
            "a.swp",
            ".a.swf",
            "#",
            "#1.md",
            "workspace.xml",
            ".idea/misc.xml",
        ] {
            assert!(!is_editor_state(own.as_bytes()), "{own}");
        }
    }
}
