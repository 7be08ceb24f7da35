//! A year of work on a faked clock, beside a twin repository that does the same with plain git.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};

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

/// `$step` is new each time. Each build has new names and another size, as bundlers make them.
const WORK: &str = r#"
    echo "version $step" > notes.md; echo "$step" >> "$file"; echo "KEY=$step" > .env
    rm -rf dist; mkdir -p dist coverage; head -c $((size - step % 7 * 1000)) /dev/urandom | split -n r/10 - dist/$step-
    seq $step $((step + 119)) | split -l 1 - coverage/
    seq 500 >> server.log; head -c $((size / 2)) /dev/urandom > dev.db"#;
/// The ways in which wt takes a snapshot unasked, apart from autosave, which would need real seconds.
const SNAPSHOTS: [&str; 3] = [
    "echo {} | wt __hook turn-end",
    "wt guard -- git checkout -- .gitignore",
    r#"bash -c 'eval "$(wt init bash)"'"#,
];
const LAND: &str = r#"git commit -qam "$name"; cd ../..; git merge -q --squash "$name" > /dev/null; git commit -qm "$name"; git push -q"#;

/// Without semaphores, libfaketime shares no state between processes. It leaks them, and then fails at random.
const PRELOAD: &str = r#"echo 'void *sem_open() { return 0; }' | cc -shared -xc - -o no-sem.so
    library=$(faketime -f +0 printenv LD_PRELOAD); echo "$PWD/no-sem.so:$library""#;

struct Year<'a> {
    sandbox: &'a Sandbox,
    ours: PathBuf,
    twin: PathBuf,
    /// The library that fakes the clock.
    preload: String,
    /// Seconds since the year began. It ends now.
    time: u64,
    /// When each step was made.
    steps: Vec<u64>,
}

pub fn measure_rows(plan: &Plan, sandbox: &Sandbox) -> Result<()> {
    if !plan.wants(Row::Year) {
        return Ok(());
    }
    let (mut year, trees, mut peak) = (Year::new(sandbox)?, plan.size(500), 0);
    for number in 0..trees {
        year.time = YEAR * number as u64 / trees as u64;
        year.play_one_tree(number)?;
        peak = peak.max(year.room()?.history);
    }
    let what = format!("after a year of {trees} trees");
    print_fact(
        &format!("{what}: wt's history, at its peak"),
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
    year.compare_with_the_twin()?;
    year.sandbox
        .git(&year.ours, &["fsck", "--full", "--no-dangling"])?;
    print_fact("`git fsck`", "clean", "clean", true);
    let trash = size_of(sandbox, &year.ours.join(".git/wt-state/trash"))?;
    println!("| the trash | {} | | | | | | |", megabytes(trash));
    println!(
        "| each tree's last state, with its output and commits | {} | | | | | | |",
        megabytes(year.room()?.last_states)
    );
    year.sandbox.sh(
        &year.ours,
        "wt restore tree-0; cd .worktrees/tree-0; grep KEY=2 .env; ls dist/2-aa",
    )?;
    settle().map(drop)
}

/// What the vault takes.
struct Room {
    /// Outside the budget.
    last_states: u64,
    history: u64,
}

fn size_of(sandbox: &Sandbox, folder: &Path) -> Result<u64> {
    let sizes = sandbox.sh(folder, r"find . -type f -printf '%s\n'")?;
    sizes.lines().map(|size| Ok(size.parse::<u64>()?)).sum()
}

impl<'a> Year<'a> {
    fn new(sandbox: &'a Sandbox) -> Result<Self> {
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
            time: 0,
            steps: Vec::new(),
        };
        let settings = format!(
            "git config wt.autosaveBudget {BUDGET}; git config wt.mode snapshot; git config wt.autosave false"
        );
        year.run(&year.ours, &format!("{settings}; wt new lasting"))?;
        year.run(&year.twin, "git worktree add -q .worktrees/lasting")?;
        Ok(year)
    }

    fn run(&self, folder: &Path, script: &str) -> Result<()> {
        let mut command = self.sandbox.command(folder, "sh", &["-ec", script])?;
        command
            .env("LD_PRELOAD", &self.preload)
            .env("FAKETIME", format!("-{}", YEAR - self.time));
        // The kernel times a wait by the real monotonic clock, so a deadline from a faked one never comes.
        measure(command.env("DONT_FAKE_MONOTONIC", "1"))?;
        settle().map(drop)
    }

    /// A small tree is made, worked in, merged and pruned, while a large one is never finished.
    fn play_one_tree(&mut self, number: usize) -> Result<()> {
        let name = format!("tree-{number}");
        self.run(&self.ours, &format!("wt new {name}"))?;
        self.run(
            &self.twin,
            &format!("git fetch -q; git worktree add -q -b {name} .worktrees/{name}"),
        )?;
        for (tree, size) in [
            (&*name, 200_000),
            (&name, 200_000),
            (&name, 200_000),
            ("lasting", 4_000_000),
        ] {
            let (step, file) = (self.steps.len(), file_name(number % FILES));
            let work = format!("cd .worktrees/{tree}; step={step} size={size} file={file}; {WORK}");
            self.run(
                &self.ours,
                &format!("{work}\n{}", SNAPSHOTS[step % SNAPSHOTS.len()]),
            )?;
            self.run(&self.twin, &work)?;
            self.steps.push(self.time);
            self.time += 1200;
        }
        let land = format!("name={name}; cd .worktrees/$name; git add notes.md; {LAND}");
        self.run(
            &self.ours,
            &format!("{land}; wt prune; test ! -e .worktrees/$name"),
        )?;
        self.run(
            &self.twin,
            &format!("{land}; git worktree remove --force .worktrees/$name; git branch -qD $name"),
        )?;
        self.date_new_objects()
    }

    /// The kernel dates a file by the real clock, by which no object would ever grow old enough to be deleted.
    fn date_new_objects(&self) -> Result<()> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs() - (YEAR - self.time);
        let script =
            format!("find .git/objects -type f -newermt @{now} -exec touch -d @{now} {{}} +");
        [&self.ours, &self.twin]
            .into_iter()
            .try_for_each(|repository| self.sandbox.sh(repository, &script).map(drop))
    }

    fn vault(&self) -> Vault {
        Vault::of(self.sandbox.root(), &self.ours)
    }

    fn room(&self) -> Result<Room> {
        let vault = self.vault();
        let mut lists: Vec<String> = Vec::new();
        for snapshot in vault.newest(1) {
            let named =
                ["files", "index", "manifest", "output"].map(|list| snapshot[list].as_str());
            lists.extend(named.into_iter().flatten().map(String::from));
        }
        let mut keys = HashSet::new();
        while let Some(list) = lists.pop() {
            for record in vault
                .list(&list)?
                .into_iter()
                .filter(|record| record.key != "-")
            {
                if record.kind == "output" {
                    lists.push(record.key);
                } else {
                    keys.insert(record.key);
                }
            }
            keys.insert(list);
        }
        let sizes = keys
            .iter()
            .filter_map(|key| fs::metadata(vault.file(key)).ok());
        let files: u64 = sizes.map(|file| file.len()).sum();
        let store = size_of(self.sandbox, &vault.0.join("store"))?;
        Ok(Room {
            last_states: size_of(self.sandbox, &vault.0)? - store + files,
            history: store - files,
        })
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
        let promised: Vec<usize> = (0..self.steps.len())
            .filter(|step| self.steps[*step] + 30 * DAY > YEAR)
            .collect();
        Ok((
            promised.len(),
            promised
                .iter()
                .filter(|step| !found.contains(format!("version {step}").as_str()))
                .count(),
        ))
    }

    fn compare_with_the_twin(&self) -> Result<()> {
        let news = r#"cd "$PWD.git"; git update-ref HEAD "$(git commit-tree -p HEAD -m news 'HEAD^{tree}')""#;
        for (command, case, rounds, before) in [
            ("status", "", 200, None),
            ("fetch", " with nothing new", 200, None),
            ("fetch", " of one commit", 60, Some(news)),
            ("gc", "", 30, None),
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
            let [ours, twin] =
                alternate(rounds, [&mut || time(&self.ours), &mut || time(&self.twin)])?;
            print_ratio(
                (&format!("`git {command}`{case}"), &ours),
                ("a twin without wt", &twin),
                Some(1.2),
            );
        }
        ensure!(
            !self.ours.join(".git/gc.log").exists(),
            "git gc has left a warning"
        );
        Ok(())
    }
}
