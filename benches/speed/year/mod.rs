//! A year of work on a faked clock, beside a twin repository that does the same with plain git.

mod room;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow, ensure};

use self::room::Room;
use crate::pair::{alternate, print_fact, print_ratio};
use crate::support::megabytes;
use crate::support::process::{measure, settle};
use crate::support::repo::{Repo, file_name};
use crate::support::sandbox::Sandbox;
use crate::support::vault::Vault;
use crate::{Plan, Row};

const DAY: u64 = 24 * 3600;
const YEAR: u64 = 365 * DAY;
const BUDGET: u64 = 20 << 20;
const FILES: usize = 1000;
/// Seconds from one step to the next.
const PACE: u64 = 1200;

/// `$step` is new each time.
const EDIT: &str = r#"echo "version $step" > notes.md; echo "$step" >> "$file""#;
/// The twin is spared this, since git ignores it all. Each build has new names and another size, as bundlers make them.
const BUILD: &str = r#"
    echo "KEY=$step" > .env
    rm -rf dist; mkdir -p dist coverage; head -c $((size - step % 7 * 1000)) /dev/urandom | split -n r/10 - dist/$step-
    seq $step $((step + 119)) | split -l 1 - coverage/
    seq 500 >> server.log; head -c $((size / 2)) /dev/urandom > dev.db"#;
/// The ways in which wt takes a snapshot unasked, apart from autosave, which would need real seconds.
const SNAPSHOTS: [&str; 3] = [
    "echo {} | wt __hook turn-end",
    "wt guard -- git checkout -- .gitignore",
    r#"bash -c 'eval "$(wt init bash)"'"#,
];
/// With one message, the two commits would be the same whenever they fall into one second.
const LAND: &str = r#"cd .worktrees/$name; git add notes.md; git commit -qam "$name"; cd ../..; git merge -q --squash "$name" > /dev/null; git commit -qm "Merge $name"; git push -q"#;

/// Without semaphores, libfaketime shares no state between processes. It leaks them, and then fails at random.
const PRELOAD: &str = r#"echo 'void *sem_open() { return 0; }' | cc -shared -xc - -o no-sem.so
    library=$(faketime -f +0 printenv LD_PRELOAD); echo "$PWD/no-sem.so:$library""#;

struct Year<'a> {
    sandbox: &'a Sandbox,
    ours: PathBuf,
    twin: PathBuf,
    /// The library that fakes the clock.
    preload: String,
    trees: usize,
}

/// An edit and a build in one tree.
struct Step {
    number: usize,
    /// Seconds since the year began. It ends now.
    time: u64,
    /// Enters the tree, sets the variables and makes the edit.
    edit: String,
}

pub fn measure_rows(plan: &Plan, sandbox: &Sandbox) -> Result<()> {
    if !plan.wants(Row::Year) {
        return Ok(());
    }
    let year = Year::new(sandbox, plan.size(500))?;
    // Nothing is timed yet, so the two can live side by side.
    let (peak, last) = thread::scope(|scope| {
        let twin = scope.spawn(|| (0..year.trees).try_for_each(|tree| year.play_in_the_twin(tree)));
        let history = year.play_with_wt();
        twin.join().map_err(|_| anyhow!("the twin panicked"))??;
        history
    })?;
    print_fact(
        &format!(
            "after a year of {} trees: wt's history, at its peak",
            year.trees
        ),
        &megabytes(peak),
        &megabytes(BUDGET),
        peak <= BUDGET,
    );
    let (promised, missing) = year.promised_versions()?;
    print_fact(
        "versions of source from the last 30 days that are missing",
        &format!("{missing} of {promised}"),
        "0",
        missing == 0,
    );
    let extra = year.more_than_the_twin()?;
    print_fact(
        "refs and objects that the twin lacks",
        &extra.to_string(),
        "0",
        extra == 0,
    );
    year.compare_with_the_twin(plan)?;
    sandbox.git(&year.ours, &["fsck", "--full", "--no-dangling"])?;
    print_fact("`git fsck`", "clean", "clean", true);
    let trash = size_of(sandbox, &year.ours.join(".git/wt-state/trash"))?;
    println!("| the trash | {} | | | | | | |", megabytes(trash));
    println!(
        "| each tree's last state, with its output and commits | {} | | | | | | |",
        megabytes(size_of(sandbox, &year.vault().0)? - last)
    );
    sandbox.sh(
        &year.ours,
        "wt restore tree-0; cd .worktrees/tree-0; grep KEY=2 .env; ls dist/2-aa",
    )?;
    settle().map(drop)
}

fn size_of(sandbox: &Sandbox, folder: &Path) -> Result<u64> {
    let sizes = sandbox.sh(folder, r"find . -type f -printf '%s\n'")?;
    sizes.lines().map(|size| Ok(size.parse::<u64>()?)).sum()
}

impl<'a> Year<'a> {
    fn new(sandbox: &'a Sandbox, trees: usize) -> Result<Self> {
        let preload = sandbox
            .sh(sandbox.root(), PRELOAD)
            .context("this needs faketime and a C compiler")?;
        let (origin, root) = (Repo::bare(sandbox, FILES, 10_000)?.path, sandbox.root());
        for name in ["ours", "twin"] {
            let set_up = format!(
                "cp -a '{}' {name}.git; git clone -q --no-local {name}.git {name}; cd {name}
                git config gc.auto 6700; git config gc.autoDetach false; git config maintenance.auto true
                printf '%s\\n' dist/ coverage/ '*.log' .worktrees/ >> .git/info/exclude",
                origin.display()
            );
            sandbox.sh(root, &set_up)?;
        }
        let (ours, twin) = (root.join("ours"), root.join("twin"));
        let year = Self {
            sandbox,
            ours,
            twin,
            preload: preload.trim().into(),
            trees,
        };
        let settings = format!(
            "git config wt.autosaveBudget {BUDGET}; git config wt.mode snapshot; git config wt.autosave false"
        );
        year.run_with_wt(0, &format!("{settings}; wt new lasting"))?;
        year.run(&year.twin, 0, "git worktree add -q .worktrees/lasting")?;
        Ok(year)
    }

    fn run(&self, folder: &Path, time: u64, script: &str) -> Result<()> {
        let mut command = self.sandbox.command(folder, "sh", &["-ec", script])?;
        command.env("LD_PRELOAD", &self.preload);
        command.env("FAKETIME", format!("-{}", YEAR - time));
        // The kernel times a wait by the real monotonic clock, so a deadline from a faked one never comes.
        command.env("DONT_FAKE_MONOTONIC", "1");
        measure(&mut command).map(drop)
    }

    fn run_with_wt(&self, time: u64, script: &str) -> Result<()> {
        self.run(&self.ours, time, script)?;
        settle().map(drop)
    }

    fn start_of(&self, tree: usize) -> u64 {
        YEAR * tree as u64 / self.trees as u64
    }

    fn end_of(&self, tree: usize) -> u64 {
        self.start_of(tree) + 4 * PACE
    }

    /// Three in a small tree, and then one in the large one that is never finished.
    fn steps_of(&self, tree: usize) -> [Step; 4] {
        [0, 1, 2, 3].map(|place| {
            let number = tree * 4 + place;
            let (name, size) = match place {
                3 => ("lasting".into(), 4_000_000),
                _ => (format!("tree-{tree}"), 200_000),
            };
            let file = file_name(tree % FILES);
            Step {
                number,
                time: self.start_of(tree) + place as u64 * PACE,
                edit: format!(
                    "cd .worktrees/{name}; step={number} size={size} file={file}; {EDIT}"
                ),
            }
        })
    }

    /// Each small tree is made, worked in, merged and pruned. Returns the history's room at its peak and at the end.
    fn play_with_wt(&self) -> Result<(u64, u64)> {
        let mut room = Room::default();
        let mut peak = 0;
        let mut last = 0;
        for tree in 0..self.trees {
            self.run_with_wt(self.start_of(tree), &format!("wt new tree-{tree}"))?;
            for step in self.steps_of(tree) {
                let snapshot = SNAPSHOTS[step.number % SNAPSHOTS.len()];
                self.run_with_wt(step.time, &format!("{}{BUILD}\n{snapshot}", step.edit))?;
            }
            let end = format!("name=tree-{tree}; {LAND}; wt prune; test ! -e .worktrees/$name");
            self.run_with_wt(self.end_of(tree), &end)?;
            self.date_new_objects(&self.ours, self.end_of(tree))?;
            last = room.of_history(&self.vault(), &["ours", "lasting"])?;
            peak = peak.max(last);
        }
        Ok((peak, last))
    }

    fn play_in_the_twin(&self, tree: usize) -> Result<()> {
        let start =
            format!("git fetch -q; git worktree add -q -b tree-{tree} .worktrees/tree-{tree}");
        self.run(&self.twin, self.start_of(tree), &start)?;
        for step in self.steps_of(tree) {
            self.run(&self.twin, step.time, &step.edit)?;
        }
        let end = format!(
            "name=tree-{tree}; {LAND}; git worktree remove --force .worktrees/$name; git branch -qD $name"
        );
        self.run(&self.twin, self.end_of(tree), &end)?;
        self.date_new_objects(&self.twin, self.end_of(tree))
    }

    /// The kernel dates a file by the real clock, by which no object would ever grow old enough to be deleted.
    fn date_new_objects(&self, repository: &Path, time: u64) -> Result<()> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs() - (YEAR - time);
        let script =
            format!("find .git/objects -type f -newermt @{now} -exec touch -d @{now} {{}} +");
        self.sandbox.sh(repository, &script).map(drop)
    }

    fn vault(&self) -> Vault {
        Vault::of(self.sandbox.root(), &self.ours)
    }

    /// The mode is `snapshot`, so there is no `wip:` commit to leave out. Commits differ in their times, and are counted.
    fn more_than_the_twin(&self) -> Result<usize> {
        let script = "git for-each-ref --format='%(refname)'
            git cat-file --batch-all-objects --batch-check='%(objecttype) %(objectname)' | awk '$1 == \"commit\" { $2 = ++n } 1'";
        let ours = self.sandbox.sh(&self.ours, script)?;
        let twin = self.sandbox.sh(&self.twin, script)?;
        let twin: HashSet<&str> = twin.lines().collect();
        Ok(ours.lines().filter(|line| !twin.contains(line)).count())
    }

    /// How many versions the rules promise, and how many of those no snapshot has.
    fn promised_versions(&self) -> Result<(usize, usize)> {
        let vault = self.vault();
        let mut found = HashSet::new();
        for snapshot in vault.newest(usize::MAX) {
            if let Some(notes) = vault.changed_files(&snapshot)?.get("notes.md") {
                found.insert(fs::read_to_string(notes)?.trim().to_owned());
            }
        }
        let promised: Vec<usize> = (0..self.trees)
            .flat_map(|tree| self.steps_of(tree))
            .filter(|step| step.time + 30 * DAY > YEAR)
            .map(|step| step.number)
            .collect();
        Ok((
            promised.len(),
            promised
                .iter()
                .filter(|step| !found.contains(format!("version {step}").as_str()))
                .count(),
        ))
    }

    fn compare_with_the_twin(&self, plan: &Plan) -> Result<()> {
        // Or the year's last writes would go to the disk under the first rounds.
        rustix::fs::sync();
        let news = r#"cd "$PWD.git"; git update-ref HEAD "$(git commit-tree -p HEAD -m news 'HEAD^{tree}')""#;
        for (command, case, rounds, before) in [
            ("status", "", 1000, None),
            ("fetch", " with nothing new", 600, None),
            ("fetch", " of one commit", 300, Some(news)),
            ("gc", "", 40, None),
        ] {
            let time = |repository: &Path| -> Result<Duration> {
                if let Some(script) = before {
                    self.sandbox.sh(repository, script)?;
                }
                Ok(
                    measure(&mut self.sandbox.command(repository, "git", &[command])?)?
                        .0
                        .wall,
                )
            };
            let [ours, twin] = alternate(
                plan.size(rounds),
                [&mut || time(&self.ours), &mut || time(&self.twin)],
            )?;
            print_ratio(
                (&format!("`git {command}`{case}"), &ours),
                ("a twin without wt", &twin),
                Some(1.05),
            );
        }
        ensure!(
            !self.ours.join(".git/gc.log").exists(),
            "git gc has left a warning"
        );
        Ok(())
    }
}
