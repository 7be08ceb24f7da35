//! Which processes live, and which of them are in a folder.

use std::collections::HashSet;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use rayon::prelude::*;
use rustix::process::Pid;
use serde::{Deserialize, Serialize};

pub use super::system::Process;
use super::system::{self, Mounts, Status};
use super::{path, program};
use crate::text::show;

/// Programs that keep a working directory for days and write nothing there.
const BYSTANDERS: &[&str] = &[
    "tmux",
    "screen",
    "SCREEN",
    "zellij",
    "abduco",
    "dtach",
    "gitstatusd",
    "watchman",
];
/// The same, where the rest of the name is a role, a platform, or cut off by the system.
const BYSTANDER_PREFIXES: &[&str] = &["tmux: ", "wezterm-mux-ser", "gitstatusd-"];
const CHANGING_COMMANDS: &str = "add am apply bisect checkout cherry-pick clean commit merge mv pull rebase reset restore revert rm stash switch";
const SHELLS_AND_WRAPPERS: &[&str] = &[
    "sh", "bash", "zsh", "fish", "dash", "ksh", "env", "time", "timeout", "nice", "sudo", "xargs",
    "strace", "wt-hook",
];

/// The host, boot and pid namespace within which a pid is valid.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PidSpace {
    pub host: String,
    pub boot: String,
    pub namespace: String,
}

impl PidSpace {
    pub fn here() -> &'static Self {
        static HERE: LazyLock<PidSpace> = LazyLock::new(|| PidSpace {
            host: system::host(),
            boot: system::boot_id(),
            namespace: system::pid_namespace(),
        });
        &HERE
    }
}

/// One process, told apart from any other that has had its pid.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub pid: u32,
    pub started: u64,
    #[serde(flatten)]
    pub place: PidSpace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Alive,
    Dead,
    /// On another host or in another container, where wt cannot look.
    Elsewhere,
}

impl Identity {
    pub fn of(pid: u32) -> Option<Self> {
        Some(Self {
            pid,
            started: system::status(pid)?.started,
            place: PidSpace::here().clone(),
        })
    }

    pub fn life(&self) -> Liveness {
        let here = PidSpace::here();
        if self.place.boot != here.boot {
            // A host's name can change while it runs, so it only counts between boots.
            if self.place.host == here.host {
                Liveness::Dead
            } else {
                Liveness::Elsewhere
            }
        } else if self.place.namespace != here.namespace {
            Liveness::Elsewhere
        } else if system::status(self.pid).is_some_and(|status| status.started == self.started) {
            Liveness::Alive
        } else {
            Liveness::Dead
        }
    }

    /// Blocks until the process has ended.
    pub fn wait(&self) {
        if !super::polling_is_forced() {
            system::wait_for_exit(self.pid, || self.life() == Liveness::Alive);
        }
        while self.life() == Liveness::Alive {
            std::thread::sleep(Duration::from_millis(500));
        }
    }

    pub fn terminate(&self) {
        if let (Liveness::Alive, Some(pid)) = (self.life(), Pid::from_raw(self.pid as i32)) {
            let _ = rustix::process::kill_process(pid, rustix::process::Signal::TERM);
        }
    }
}

impl Process {
    pub fn is_in(&self, root: &Path) -> bool {
        self.folders
            .iter()
            .chain(&self.writing)
            .any(|path| path.starts_with(root))
    }

    fn is_bystander(&self) -> bool {
        BYSTANDERS.contains(&self.name.as_str())
            || BYSTANDER_PREFIXES
                .iter()
                .any(|start| self.name.starts_with(start))
            || self.name == "git" && system::command_line(self.pid).contains("fsmonitor--daemon")
            || self.is_an_agents_daemon()
            || self.is_a_git_call_of_wt()
    }

    /// Codex leaves a daemon in the folder where it was first started. The daemon's children still count as workers.
    fn is_an_agents_daemon(&self) -> bool {
        if !self.name.starts_with("codex") && self.name != "node" {
            return false;
        }
        let words = self.arguments();
        words.iter().any(|word| word == "app-server")
            && words.iter().any(|word| word.ends_with("daemon"))
    }

    /// Without the program's name. Linux separates them with NUL bytes, and macOS with spaces.
    fn arguments(&self) -> Vec<String> {
        let line = system::command_line(self.pid);
        line.trim_end()
            .split(if line.contains('\0') { '\0' } else { ' ' })
            .skip(1)
            .map(String::from)
            .collect()
    }

    /// Its first argument that is no option, nor the value of one of git's.
    fn command(&self) -> String {
        let mut words = self.arguments().into_iter();
        while let Some(word) = words.next() {
            if ["-C", "-c", "--git-dir", "--work-tree"].contains(&word.as_str()) {
                words.next();
            } else if !word.starts_with('-') {
                return word;
            }
        }
        String::new()
    }

    /// With its command, which tells one wt or git from another.
    pub fn in_full(&self) -> String {
        format!(
            "`{} {}` (pid {})",
            show(&self.name),
            show(self.command()),
            self.pid
        )
    }

    pub fn is_wt(&self) -> bool {
        is_own_name(&self.name)
    }

    /// Such a call only reads, or else its wt holds the tree's lock. It has a process group of its
    /// own, unlike a git that wt runs for the user, and it has wt's name until git has started.
    fn is_a_git_call_of_wt(&self) -> bool {
        let parent = || system::status(system::status(self.pid)?.parent);
        (self.name == "git" || self.is_wt())
            && Pid::from_raw(self.pid as i32)
                .is_some_and(|pid| rustix::process::getpgid(Some(pid)) == Ok(pid))
            && parent().is_some_and(|parent| is_own_name(&parent.name))
    }
}

impl Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (pid {})", show(&self.name), self.pid)
    }
}

fn is_own_name(name: &str) -> bool {
    static OWN: LazyLock<Option<String>> = LazyLock::new(|| {
        program::own()
            .ok()
            .map(|program| show(path::file_name(&program)))
    });
    OWN.as_deref() == Some(name)
}

/// With their paths as this process sees them.
fn others() -> impl Iterator<Item = Process> {
    described(system::pids())
}

/// Far quicker than to describe all. Their names are `git`, or begin with `git-`.
fn gits() -> impl Iterator<Item = Process> {
    let is_a_git = |pid: &u32| {
        system::name(*pid).is_some_and(|name| name == "git" || name.starts_with("git-"))
    };
    let pids = system::pids().into_par_iter().with_min_len(50);
    described(pids.filter(is_a_git).collect())
}

fn described(pids: Vec<u32>) -> impl Iterator<Item = Process> {
    let mut mounts = Mounts::read();
    pids.into_iter()
        .filter(|pid| *pid != std::process::id())
        .filter_map(system::describe)
        .map(move |mut process| {
            let lists = [
                &mut process.folders,
                &mut process.writing,
                &mut process.reading,
            ];
            mounts.translate(process.pid, lists);
            process
        })
}

/// Every other process that could be at work somewhere.
pub fn workers() -> Vec<Process> {
    others().filter(|process| !process.is_bystander()).collect()
}

pub fn inside(root: &Path) -> Vec<Process> {
    others()
        .filter(|process| process.is_in(root) && !process.is_bystander())
        .collect()
}

/// The files under `root` that another process has open for writing.
pub fn written_under(root: &Path) -> HashSet<PathBuf> {
    let mut pids = system::pids();
    pids.retain(|pid| *pid != std::process::id());
    let open: Vec<(u32, Vec<PathBuf>)> = pids
        .par_iter()
        .with_min_len(50)
        .map(|pid| (*pid, system::files_open_for_writing(*pid)))
        .collect();
    let mut mounts = Mounts::read();
    let mut written = HashSet::new();
    for (pid, mut files) in open {
        mounts.translate(pid, [&mut files]);
        written.extend(files.into_iter().filter(|file| file.starts_with(root)));
    }
    written
}

pub fn with_open(file: &Path) -> Vec<Process> {
    let file = path::resolve(file);
    others()
        .filter(|process| process.writing.contains(&file))
        .collect()
}

/// The gits in any of these places, without those that only wait for questions.
pub fn gits_in(places: &[PathBuf]) -> Vec<Identity> {
    let is_idle = |line: String| line.contains("fsmonitor--daemon") || line.contains("cat-file");
    gits()
        .filter(|git| {
            places.iter().any(|place| git.is_in(place)) && !is_idle(system::command_line(git.pid))
        })
        .filter_map(|git| Identity::of(git.pid))
        .collect()
}

/// The gits in a folder that are changing files, the index or HEAD, apart from any that has started this process.
pub fn gits_at_work_in(root: &Path) -> Vec<Process> {
    let gits = gits()
        .filter(|process| process.name == "git" && process.is_in(root) && !process.is_bystander());
    gits.filter(|git| {
        CHANGING_COMMANDS
            .split(' ')
            .any(|command| command == git.command())
            && !descends_from(git.pid)
    })
    .collect()
}

/// Files under `root` that any process has open or mapped, and folders that one stands in.
pub fn paths_in_use(root: &Path) -> HashSet<PathBuf> {
    let mut mounts = Mounts::read();
    others()
        .flat_map(|mut process| {
            // Until it has started its program, a child holds what our other threads were reading.
            let is_our_child = || {
                system::status(process.pid)
                    .is_some_and(|status| status.parent == std::process::id())
            };
            process
                .reading
                .retain(|path| path.starts_with(root) && !is_our_child());
            let mut mapped = system::mapped_files(process.pid);
            mounts.translate(process.pid, [&mut mapped]);
            [process.folders, process.writing, process.reading, mapped]
        })
        .flatten()
        .filter(|path| path.starts_with(root))
        .collect()
}

fn ancestors() -> impl Iterator<Item = (u32, Status)> {
    let with_status = |pid: u32| Some((pid, system::status(pid)?));
    std::iter::successors(
        with_status(std::os::unix::process::parent_id()),
        move |(_, status)| with_status(status.parent),
    )
}

/// None if that cannot be seen from here.
pub fn working_folder_of(process: &Identity) -> Option<PathBuf> {
    (process.life() == Liveness::Alive).then(|| system::describe(process.pid)?.folders.pop())?
}

pub fn descends_from(pid: u32) -> bool {
    ancestors().any(|(ancestor, _)| ancestor == pid)
}

/// The program that has started this process, past any shell between them.
pub fn caller() -> Option<Identity> {
    Identity::of(
        ancestors()
            .find(|(_, status)| !SHELLS_AND_WRAPPERS.contains(&status.name.as_str()))?
            .0,
    )
}

/// Whether a process is only part of the command line that ran wt: its shell, or its pipeline.
pub fn is_part_of_this_command(pid: u32) -> bool {
    ancestors()
        .take_while(|(_, status)| SHELLS_AND_WRAPPERS.contains(&status.name.as_str()))
        .any(|(shell, _)| shell == pid)
        || system::reads_our_output(pid)
}
