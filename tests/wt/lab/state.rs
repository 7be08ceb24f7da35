//! Everything about a tree that its user would notice had changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::{Folder, Outcome};

const CACHES: [&str; 2] = ["node_modules", "target"];

/// Each line of its output is one fact. Intent-to-add shows only in `diff-files`.
const ASK_GIT: &str = "
    git rev-parse HEAD --symbolic-full-name HEAD
    git ls-files --stage -v
    git diff-files --name-status --diff-filter=A
    git rev-parse -q --verify MERGE_HEAD || true
";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// The bytes and run bit of each file, and the target of each link, by escaped path.
    pub files: BTreeMap<String, String>,
    /// HEAD, the branch and each index entry with its flags, of nested repositories too.
    pub git: BTreeSet<String>,
}

impl State {
    /// What only one of the two has, one fact a line.
    pub fn differences(&self, other: &Self) -> String {
        let facts = |state: &Self| -> BTreeSet<String> {
            let files = state
                .files
                .iter()
                .map(|(path, content)| format!("{path}: {content}"));
            files.chain(state.git.iter().cloned()).collect()
        };
        let (ours, theirs) = (facts(self), facts(other));
        let lost = ours.difference(&theirs).map(|fact| format!("- {fact}\n"));
        lost.chain(theirs.difference(&ours).map(|fact| format!("+ {fact}\n")))
            .collect()
    }
}

impl Folder {
    #[track_caller]
    pub fn state(&self) -> State {
        assert!(self.has(".git"), "there is no tree at {self}");
        let mut state = State::default();
        self.walk(Path::new(""), &mut state);
        state
    }

    /// The files alone, of a folder that need not be a tree.
    pub fn files(&self) -> BTreeMap<String, String> {
        let mut state = State::default();
        self.walk(Path::new(""), &mut state);
        state.files
    }

    #[track_caller]
    pub fn assert_is(&self, before: &State) {
        let differences = before.differences(&self.state());
        assert!(
            differences.is_empty(),
            "{self} is not as it was left:\n{differences}"
        );
    }

    fn walk(&self, folder: &Path, state: &mut State) {
        for entry in fs::read_dir(self.path.join(folder))
            .unwrap()
            .map(Result::unwrap)
        {
            let (name, metadata) = (entry.file_name(), entry.metadata().unwrap());
            let path = folder.join(&name);
            let key = path.as_os_str().as_bytes().escape_ascii().to_string();
            if name == ".git" {
                // A nested repository may have no commit yet, so an error is a fact like any other.
                let answer = self.at(folder).try_sh(&format!("set +e{ASK_GIT}")).out();
                state
                    .git
                    .extend(answer.lines().map(|line| format!("{key}: {line}")));
            } else if metadata.is_symlink() {
                state.files.insert(
                    key,
                    format!("-> {:?}", fs::read_link(entry.path()).unwrap()),
                );
            } else if metadata.is_file() {
                state
                    .files
                    .insert(key, describe_file(&entry.path(), &metadata));
            } else if metadata.is_dir() && !CACHES.iter().any(|cache| name == *cache) {
                self.walk(&path, state);
            }
        }
    }
}

fn describe_file(path: &Path, metadata: &fs::Metadata) -> String {
    let run_bit = if metadata.permissions().mode() & 0o100 == 0 {
        ""
    } else {
        " (executable)"
    };
    if metadata.len() < 200 {
        return format!("\"{}\"{run_bit}", fs::read(path).unwrap().escape_ascii());
    }
    let (mut file, mut hasher, mut chunk) = (
        fs::File::open(path).unwrap(),
        Sha256::new(),
        vec![0; 1 << 16],
    );
    while let length @ 1.. = file.read(&mut chunk).unwrap() {
        hasher.update(&chunk[..length]);
    }
    format!(
        "{} bytes, hash {:x?}{run_bit}",
        metadata.len(),
        &hasher.finalize()[..8]
    )
}
