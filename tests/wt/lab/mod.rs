//! A throwaway home, repository and remote, sealed off from the machine's own settings.
//!
//! ```text
//! $LAB/bin/wt      the binary under test, first on PATH
//! $LAB/home        HOME
//! $LAB/origin.git  the remote
//! $LAB/repo        the main checkout: a.txt, b.txt, c.txt, src/lib.txt and a .gitignore
//! ```

mod agent;
mod checkpoint;
#[cfg(target_os = "linux")]
mod crash;
mod folder;
#[cfg(target_os = "linux")]
mod namespace;
mod processes;
mod random;
mod rest;
mod state;
mod terminal;
#[cfg(target_os = "linux")]
mod tracer;
mod transcript;

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use assert_fs::TempDir;

pub use agent::StandIn;
pub use folder::{Folder, Outcome};
pub use predicates::prelude::PredicateBooleanExt;
pub use predicates::str::{contains, is_empty};
pub use processes::{is_alive, signal};
pub use random::for_random;
pub use state::State;
pub use terminal::{Shell, Terminal};
pub use transcript::{Transcript, without_ids_and_ages};
#[cfg(target_os = "linux")]
pub use {namespace::runs_as_root, namespace::small_disk, tracer::kill_after_step};

/// Makes one test of each row: `cases!(story { row: (arguments), … })` runs `story(arguments)`.
macro_rules! cases {
    ($story:ident { $($row:ident: ($($argument:expr),* $(,)?)),+ $(,)? }) => {
        mod $story {
            use super::*;
            $(#[test] fn $row() { $story($($argument),*) })+
        }
    };
}

/// Makes one test for each shell of a function that takes a [`Shell`].
macro_rules! in_every_shell {
    ($story:ident) => {
        cases!($story {
            zsh: (Shell::Zsh),
            bash: (Shell::Bash),
            fish: (Shell::Fish)
        });
    };
}

/// An afternoon's work: a file staged and edited again, an edit, a deletion and a new file.
pub const WORK: &str = "
    echo staged >> a.txt; git add a.txt; echo unstaged >> a.txt
    echo edited >> b.txt; rm c.txt
    mkdir -p docs; echo 'half done' > docs/notes.md
";

/// The content of the new file in [`WORK`].
pub const NOTES: &str = "half done\n";

/// Adds the submodule `lib` and pushes that, so that the tree is left with no work of its own.
pub const SUBMODULE: &str = "
    git init -q ~/lib; (cd ~/lib; echo lib > lib.txt; git add .; git commit -qm lib)
    git submodule -q add ~/lib lib; git commit -qm 'add lib'; git push -q origin HEAD:main
";

/// Leaves a commit on the branch `side` and one on the current branch that disagree about a.txt.
pub const RIVALS: &str = "
    git checkout -qb side; echo theirs > a.txt; git commit -qam theirs
    git checkout -q -; echo ours > a.txt; git commit -qam ours
";

/// Commits the index on top of HEAD in a way that neither the guard nor a hook sees.
pub const COMMIT_UNSEEN: &str =
    "git update-ref HEAD $(git commit-tree -p HEAD -m 'on top' $(git write-tree))";

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(180);

const GIT_CONFIG: &str = "\
[user]\nname = Lab\nemail = lab@example.invalid
[init]\ndefaultBranch = main
[protocol \"file\"]\nallow = always
[maintenance]\nauto = false
";

/// Stands for its main checkout too: `lab.git("status")` runs there.
pub struct Lab {
    pub root: Folder,
    pub home: Folder,
    main: Folder,
    _temp: TempDir,
}

impl Lab {
    /// A repository with one commit, pushed to its remote.
    pub fn new() -> Self {
        Self::empty().with_the_usual_repository()
    }

    /// As `new`, on a file system in memory if there is one: for tests that make hundreds.
    pub fn in_memory() -> Self {
        let memory = Path::new("/dev/shm");
        let lab = if memory.is_dir() {
            Self::empty_in(memory)
        } else {
            Self::empty()
        };
        lab.with_the_usual_repository()
    }

    /// A home and an empty `repo` folder.
    pub fn empty() -> Self {
        Self::empty_in(&env::temp_dir())
    }

    pub fn empty_in(parent: &Path) -> Self {
        let temp = TempDir::new_in(parent).unwrap();
        let path = temp.canonicalize().unwrap();
        // Without its last folder, fish starts a background job that indexes every man page.
        for folder in [
            "bin",
            "repo",
            "home/.local/share/fish/generated_completions",
        ] {
            fs::create_dir_all(path.join(folder)).unwrap();
        }
        fs::write(path.join("home/.gitconfig"), GIT_CONFIG).unwrap();
        std::os::unix::fs::symlink(binary(), path.join("bin/wt")).unwrap();
        let root = Folder {
            env: Arc::new(sealed_environment(&path).into()),
            path,
        };
        Self {
            home: root.at("home"),
            main: root.at("repo"),
            root,
            _temp: temp,
        }
    }

    /// Unpacks a repository and remote that were made once, which is quicker than making them.
    pub fn with_the_usual_repository(self) -> Self {
        static ARCHIVE: LazyLock<Vec<u8>> = LazyLock::new(|| {
            let lab = Lab::empty().with_repository("");
            lab.sh("rm .git/hooks/*.sample; git config remote.origin.url to-be-set");
            let tar = lab.root.run("tar", "-c repo origin.git").success();
            tar.get_output().stdout.clone()
        });
        let unpack = r#"tar -xm -C "$LAB"
            git config remote.origin.url "$LAB/origin.git"; exec git update-index --refresh"#;
        self.pipe(&*ARCHIVE, unpack).success();
        self
    }

    /// Makes the repository and its remote, passing `flags` to `git init`.
    pub fn with_repository(self, flags: &str) -> Self {
        self.sh(&format!(
            r#"
            git init -q --bare --template= {flags} ../origin.git; git init -q {flags}
            mkdir src; for f in a.txt b.txt c.txt src/lib.txt; do echo "first $f" > $f; done
            printf '%s\n' .env '*.db' node_modules/ target/ > .gitignore
            git add -A; git commit -qm first
            git remote add origin "$LAB/origin.git"; git push -qu origin main
            git remote set-head origin main
            "#
        ));
        self
    }

    /// Sets a variable for every command and terminal started from now on.
    pub fn set_env(&self, name: &str, value: &str) {
        self.env.lock().unwrap().push((name.into(), value.into()));
    }

    /// Replaces the link to the binary with a copy, which the test may delete or replace.
    pub fn install_a_copy_of_wt(&self) {
        self.root.sh("cp bin/wt bin/copy; mv -f bin/copy bin/wt");
    }

    pub fn new_tree(&self, name: &str) -> Folder {
        self.at(self.wt(&format!("new {name}")).success().out())
    }

    /// A new tree with [`WORK`] in it, and its state.
    pub fn tree_with_work(&self, name: &str) -> (Folder, State) {
        let tree = self.new_tree(name);
        tree.sh(WORK);
        let state = tree.state();
        (tree, state)
    }

    /// Does `script` in a terminal in the tree, closes its window, and lets wt finish.
    pub fn work_and_close(&self, tree: &Folder, script: &str) {
        let terminal = self.terminal(Shell::Bash).enter(tree);
        tree.sh(script);
        terminal.hang_up();
        self.wait_until_idle();
    }

    /// An interactive shell in the main checkout, with the integration loaded.
    pub fn terminal(&self, shell: Shell) -> Terminal {
        self.terminal_with(shell, &shell.init_line(""))
    }

    /// An interactive shell in the main checkout, with `rc` as its whole start-up file.
    pub fn terminal_with(&self, shell: Shell, rc: &str) -> Terminal {
        self.home.write(shell.rc_file(), rc);
        let terminal = Terminal::open(self, shell);
        self.let_the_keeper_finish();
        terminal
    }

    /// Commits what `script` does to the remote's main, from another clone. Returns the commit.
    pub fn colleague_pushes(&self, script: &str) -> String {
        self.root.sh(&format!(
            "rm -rf colleague; git clone -q origin.git colleague; cd colleague\n{{ {script}\n}} >&2
            git add -A; git commit -q --allow-empty -m theirs; git push -q; git rev-parse HEAD"
        ))
    }

    /// Another machine of the same user: it has the backup key, and a fresh clone of this one's remote.
    pub fn second_machine(&self) -> Self {
        let other = Self::empty_in(self.root.path.parent().unwrap());
        let root = &self.root;
        other.sh(&format!(
            "git clone -q --no-local {root}/origin.git .; mkdir -p ~/.config; cp -Rp {root}/home/.config/wt ~/.config"
        ));
        other
    }

    pub fn collect_garbage(&self) {
        self.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
    }

    /// Removes the tree, lets the reaper and `git gc` do their worst, and expects it back.
    #[track_caller]
    pub fn assert_survives_removal(&self, tree: &Folder) {
        let before = tree.state();
        self.wt(&format!("rm '{tree}'")).success();
        assert!(!tree.exists(), "{tree} is still there");
        self.wait_until_idle();
        self.collect_garbage();
        self.assert_restores(tree, &before);
    }

    /// Restores the tree by its folder's name, and expects it to be as it was before.
    #[track_caller]
    pub fn assert_restores(&self, tree: &Folder, before: &State) {
        let name = tree.path.file_name().unwrap().display();
        self.wt(&format!("restore '{name}'")).success();
        tree.assert_is(before);
    }

    /// Whether a file in the repository's git folder or in the home holds this text uncompressed.
    pub fn has_on_disk(&self, text: &str) -> bool {
        let search = r#"grep -rlF -D skip -f - "$(git rev-parse --git-common-dir)" ~"#;
        !self.pipe(text, search).out().is_empty()
    }

    /// Waits until the branch ends in a `wip:` commit and wt has let go of its tree's index.
    #[track_caller]
    pub fn wait_for_wip(&self, branch: &str) {
        wait_until(&format!("{branch} ends in a wip: commit"), || {
            self.has_wip(branch)
        });
        wait_until("no index is locked", || {
            !self
                .locks()
                .lines()
                .any(|lock| lock.ends_with("/index.lock"))
        });
        self.let_the_keeper_finish();
    }

    /// Waits until a ref reaches a file with this content.
    #[track_caller]
    pub fn wait_until_saved(&self, content: &str) {
        wait_until(&format!("a ref holds {content:?}"), || self.holds(content));
        // A file is in the store before its snapshot is in the log.
        self.let_the_keeper_finish();
    }
}

impl Deref for Lab {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.main
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        self.kill_everything();
        if thread::panicking() && env::var_os("WT_TEST_KEEP").is_some() {
            let kept = self.root.path.with_extension("failed");
            eprintln!(
                "kept {}: {:?}",
                kept.display(),
                fs::rename(&self.root.path, &kept)
            );
        }
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < patience(), "gave up waiting until {what}");
        thread::sleep(
            (start.elapsed() / 4).clamp(Duration::from_millis(2), Duration::from_millis(250)),
        );
    }
}

fn patience() -> Duration {
    setting("WT_TEST_PATIENCE").map_or(PATIENCE, Duration::from_secs)
}

/// A number from the environment of the test run.
pub fn setting(name: &str) -> Option<u64> {
    let value = env::var(name).ok()?;
    Some(
        value
            .parse()
            .unwrap_or_else(|_| panic!("{name} must be a number, not {value:?}")),
    )
}

/// Prints past the test runner's capture, so that it is seen when the test passes too.
pub fn say(message: &str) {
    use std::io::Write;
    std::io::stderr()
        .write_all(format!("note: {message}\n").as_bytes())
        .unwrap();
}

fn binary() -> PathBuf {
    env::var_os("WT_TEST_BINARY").map_or(env!("CARGO_BIN_EXE_wt").into(), |path| {
        fs::canonicalize(path).unwrap()
    })
}

fn sealed_environment(root: &Path) -> Vec<(String, String)> {
    let root = root.display();
    // Whoever runs the tests may well have wt, and so its guard, on their own PATH.
    let path = env::var("WT_TEST_GIT_FOLDER").map_or(String::new(), |folder| folder + ":")
        + &env::var("PATH").unwrap();
    let path: Vec<_> = path
        .split(':')
        .filter(|folder| !folder.ends_with("wt/guard"))
        .collect();
    [
        ("LAB", root.to_string()),
        ("HOME", format!("{root}/home")),
        ("PATH", format!("{root}/bin:{}", path.join(":"))),
        ("LANG", "C.UTF-8".into()),
        ("TERM", "dumb".into()),
        ("GIT_CONFIG_NOSYSTEM", "1".into()),
        ("GIT_CEILING_DIRECTORIES", root.to_string()),
        ("GIT_EDITOR", "true".into()),
        ("WT_TEST_HASTE", "5".into()),
    ]
    .map(|(name, value)| (name.into(), value))
    .into()
}
