//! A folder of the lab, and the commands that a user runs there.

use std::fmt;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use assert_cmd::assert::Assert;
use serde_json::Value;

#[derive(Clone)]
pub struct Folder {
    pub path: PathBuf,
    pub(super) env: Arc<Mutex<Vec<(String, String)>>>,
}

impl Folder {
    pub fn at(&self, path: impl AsRef<Path>) -> Self {
        Self {
            path: self.path.join(path),
            env: self.env.clone(),
        }
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    pub fn has(&self, file: &str) -> bool {
        self.path.join(file).symlink_metadata().is_ok()
    }

    #[track_caller]
    pub fn read(&self, file: &str) -> String {
        match fs::read_to_string(self.path.join(file)) {
            Ok(content) => content,
            Err(error) => panic!("cannot read {self}/{file}: {error}"),
        }
    }

    /// Writes a file and makes its folders. A child does it: a descriptor of ours could linger in
    /// another test's fork, where wt would see a writer, and the kernel a "text file busy".
    #[track_caller]
    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        let path = self.path.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut cat = self.command("sh");
        cat.args(["-c", r#"exec cat > "$0""#]).arg(path);
        finish(cat, content.as_ref()).success();
    }

    /// Writes an executable `sh` script.
    #[track_caller]
    pub fn write_script(&self, file: &str, body: &str) {
        use std::os::unix::fs::PermissionsExt;
        self.write(file, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path.join(file), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// A command that starts here, in the lab's environment, with no terminal.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.path)
            .env_clear()
            .envs(self.env.lock().unwrap().clone());
        // SAFETY: the function makes only system calls that are safe after a fork.
        unsafe { command.pre_exec(become_an_ordinary_process) };
        command
    }

    /// Runs `wt`. The arguments are split as a shell would split them, and nothing is expanded.
    pub fn wt(&self, arguments: &str) -> Assert {
        self.run("wt", arguments)
    }

    /// Runs git, which must succeed, and returns its output.
    #[track_caller]
    pub fn git(&self, arguments: &str) -> String {
        self.run("git", arguments).success().out()
    }

    pub fn run(&self, program: &str, arguments: &str) -> Assert {
        let mut command = self.command(program);
        command.args(shell_words::split(arguments).unwrap());
        self.finish_all(command, b"")
    }

    /// Runs a bash script, in which every command must succeed, and returns its output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.try_sh(script).success().out()
    }

    pub fn try_sh(&self, script: &str) -> Assert {
        self.pipe("", script)
    }

    /// Runs a bash script with `input` as its standard input.
    pub fn pipe(&self, input: impl AsRef<[u8]>, script: &str) -> Assert {
        let mut command = self.command("bash");
        command.args(["-ec", script]);
        self.finish_all(command, input.as_ref())
    }

    /// The output of a script that only reads, and so leaves the keeper nothing to finish.
    fn look(&self, script: &str) -> String {
        let mut command = self.command("bash");
        command.args(["-ec", script]);
        finish(command, b"").out()
    }

    /// A command that names wt is over once the keeper has finished too. So a test races with the
    /// keeper only on purpose: within one script, in a terminal, or from a thread that it starts.
    fn finish_all(&self, command: Command, input: &[u8]) -> Assert {
        let line = line_of(&command);
        let names_wt = line
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| word == "wt");
        let outcome = finish(command, input);
        if names_wt && std::thread::current().name().is_some() {
            self.let_the_keeper_finish();
        }
        outcome
    }

    /// Runs a bash script with the guard on its PATH.
    pub fn guarded(&self, script: &str) -> Assert {
        self.wt(&format!("guard -- bash -ec {}", shell_words::quote(script)))
    }

    /// `git status --porcelain`, which leaves the index as it is.
    #[track_caller]
    pub fn status(&self) -> String {
        self.git("--no-optional-locks status --porcelain -uall")
    }

    #[track_caller]
    pub fn show(&self, object: &str) -> String {
        self.git(&format!("show {object}"))
    }

    #[track_caller]
    pub fn rev(&self, revision: &str) -> String {
        self.git(&format!("rev-parse --verify {revision}"))
    }

    pub fn has_branch(&self, branch: &str) -> bool {
        self.run("git", &format!("show-ref -q --verify refs/heads/{branch}"))
            .succeeded()
    }

    /// The subjects of these commits, newest first.
    #[track_caller]
    pub fn subjects(&self, revisions: &str) -> Vec<String> {
        self.git(&format!("log --format=%s {revisions} --"))
            .lines()
            .map(String::from)
            .collect()
    }

    pub fn has_committed(&self, revision: &str, file: &str) -> bool {
        self.run("git", &format!("cat-file -e {revision}:{file}"))
            .succeeded()
    }

    pub fn has_wip(&self, branch: &str) -> bool {
        self.run("git", &format!("log -1 --format=%s {branch} --"))
            .out()
            .starts_with("wip:")
    }

    /// Whether a ref, the reflog of one, or a vault has a file with exactly this content.
    #[track_caller]
    pub fn holds(&self, content: &str) -> bool {
        self.git_holds(content) || self.has_stored(content) || self.has_packed(content)
    }

    /// Whether one of a vault's packs of commits has it.
    fn has_packed(&self, content: &str) -> bool {
        let blob = self
            .pipe(content, "git hash-object --stdin")
            .success()
            .out();
        self.in_vaults("commits/*.pack").iter().any(|pack| {
let list = format!("index=$(mktemp -u -p $LAB).idx; git index-pack -o $index '{}'; git show-index < $index", pack.display());
self.try_sh(&list).out().contains(&blob)
})
    }

    /// Whether a ref, or the reflog of one, reaches a file with exactly this content.
    #[track_caller]
    pub fn git_holds(&self, content: &str) -> bool {
        let blob = self
            .pipe(content, "git hash-object --stdin")
            .success()
            .out();
        let objects = "rev-list --objects --missing=allow-any --glob=refs/* --reflog";
        self.run("git", objects).out().contains(&blob)
    }

    /// Whether a vault's store has a file with exactly this content.
    pub fn has_stored(&self, content: &str) -> bool {
        let key = self.pipe(content, "sha256sum").success().out();
        !self.in_vaults(&format!("store/{}", &key[..64])).is_empty()
    }

    /// The files of any vault that match a pattern, such as `logs/*.log`.
    pub fn in_vaults(&self, pattern: &str) -> Vec<std::path::PathBuf> {
        let find = format!(
            r#"find "$HOME/.local/share/wt" "$(git rev-parse --path-format=absolute --git-common-dir)/wt-state/vault" -type f -path '*/{pattern}'"#
        );
        self.look(&find).lines().map(Into::into).collect()
    }

    pub fn has_snapshots(&self) -> bool {
        !self.in_vaults("logs/*.log").is_empty()
    }

    /// Git's lock files in the repository, one a line.
    pub fn locks(&self) -> String {
        let find = r#"find "$(git rev-parse --git-common-dir)" -name wt-state -prune -o -name '*.lock' -print"#;
        self.look(find)
    }

    /// The rows of `wt log TREE --json`, newest first.
    #[track_caller]
    pub fn snapshots(&self, tree: &str) -> Vec<Value> {
        self.wt(&format!("log {tree} --json")).success().rows()
    }

    /// A file as a snapshot has it.
    #[track_caller]
    pub fn saved_file(&self, snapshot: &str, file: &str) -> String {
        self.sh(&format!(
            "to=$(mktemp -d -p $LAB); wt restore {snapshot} --to $to >&2; cat $to/{file}"
        ))
    }

    /// The id of a tree's newest snapshot.
    #[track_caller]
    pub fn last_snapshot(&self, tree: &str) -> String {
        self.snapshots(tree).first().expect("there is no snapshot")["id"]
            .as_str()
            .unwrap()
            .into()
    }

    /// The id of the newest snapshot that was taken before a guarded command.
    #[track_caller]
    pub fn snapshot_before_git(&self, tree: &str) -> String {
        let rows = self.snapshots(tree);
        let row = rows.iter().find(|row| row["reason"] == "guard");
        row.expect("the guard took no snapshot")["id"]
            .as_str()
            .unwrap()
            .into()
    }

    /// What `wt check --json` finds in this tree, each as "kind path" or "kind".
    #[track_caller]
    pub fn findings(&self) -> Vec<String> {
        let check = self.wt("check --json");
        let verdict = check.json();
        let findings = verdict["findings"].as_array().unwrap();
        assert_eq!(verdict["clean"], findings.is_empty(), "{verdict}");
        check.code(i32::from(!findings.is_empty()));
        let describe = |finding: &Value| {
            let words = [&finding["kind"], &finding["path"]].map(Value::as_str);
            words.into_iter().flatten().collect::<Vec<_>>().join(" ")
        };
        findings.iter().map(describe).collect()
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.path.display().fmt(f)
    }
}

/// What a finished command said.
pub trait Outcome {
    fn succeeded(&self) -> bool;
    /// Standard output, without its final line ends.
    fn out(&self) -> String;
    fn err(&self) -> String;

    /// The command in the hint that starts with `lead`.
    #[track_caller]
    fn hinted(&self, lead: &str) -> String {
        let said = self.err();
        let (_, rest) = said
            .split_once(lead)
            .unwrap_or_else(|| panic!("no hint {lead:?} in:\n{said}"));
        rest.lines()
            .next()
            .unwrap()
            .split_once(": ")
            .unwrap()
            .1
            .into()
    }

    #[track_caller]
    fn json(&self) -> Value {
        match serde_json::from_str(&self.out()) {
            Ok(json) => json,
            Err(error) => panic!("no JSON ({error}):\n{}\n{}", self.out(), self.err()),
        }
    }

    #[track_caller]
    fn rows(&self) -> Vec<Value> {
        self.json()
            .as_array()
            .expect("the JSON is no array")
            .clone()
    }
}

impl Outcome for Assert {
    fn succeeded(&self) -> bool {
        self.get_output().status.success()
    }

    fn out(&self) -> String {
        String::from_utf8_lossy(&self.get_output().stdout)
            .trim_end_matches('\n')
            .into()
    }

    fn err(&self) -> String {
        String::from_utf8_lossy(&self.get_output().stderr).into()
    }
}

fn line_of(command: &Command) -> String {
    shell_words::join(
        [command.get_program()]
            .into_iter()
            .chain(command.get_args())
            .map(|word| word.to_string_lossy()),
    )
}

fn finish(command: Command, input: &[u8]) -> Assert {
    let line = line_of(&command);
    let mut command = assert_cmd::Command::from_std(command);
    if !input.is_empty() {
        command.write_stdin(input);
    }
    let output = command.timeout(super::patience() * 10).output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {line}: {error}"));
    Assert::new(output).append_context("command", line)
}

/// Leaves behind what the test run itself inherited: a terminal, ignored signals (`nohup`), and
/// root's right to read and write any file.
fn become_an_ordinary_process() -> std::io::Result<()> {
    // SAFETY: plain system calls without pointers.
    unsafe {
        libc::setsid();
        for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
            libc::signal(signal, libc::SIG_DFL);
        }
        #[cfg(target_os = "linux")]
        {
            const CAP_DAC_OVERRIDE: libc::c_ulong = 1;
            const CAP_DAC_READ_SEARCH: libc::c_ulong = 2;
            libc::prctl(libc::PR_CAPBSET_DROP, CAP_DAC_OVERRIDE);
            libc::prctl(libc::PR_CAPBSET_DROP, CAP_DAC_READ_SEARCH);
        }
    }
    Ok(())
}
