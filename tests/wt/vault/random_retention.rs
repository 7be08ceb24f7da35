//! Random days of work: all that was saved is still offered, unless a rule of `docs/what-is-kept.md` let it go.
//!
//! Every edit writes a line that no other edit writes, so a set of lines says which work is somewhere.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use proptest::collection::vec;
use proptest::sample::select;

use super::random_steps::{FILES, Step, step};
use crate::lab::*;

const NAMES: [&str; 2] = ["login", "api"];

type Work = BTreeSet<String>;

#[derive(Clone)]
struct Snapshot {
    name: String,
    /// The tree's id, which tells apart the trees of one name.
    tree: String,
    work: Work,
}

struct Day {
    lab: Lab,
    counter: Cell<u32>,
    snapshots: BTreeMap<String, Snapshot>,
    committed: Work,
    promised: Work,
    /// The least that a restore by each name must give.
    last_work: BTreeMap<String, Work>,
}

fn work_in(folder: &Folder) -> Work {
    let contents = FILES
        .iter()
        .filter_map(|file| fs::read_to_string(folder.path.join(file)).ok());
    contents
        .filter(|content| content.starts_with("edit"))
        .map(|content| content.trim().into())
        .collect()
}

impl Day {
    fn new() -> Self {
        let lab = Lab::in_memory();
        // With hooks, a keeper would autosave the trees that git makes, at times that no seed decides.
        lab.sh("git config wt.sync false; git config wt.hooks false");
        let (counter, snapshots, committed, promised, last_work) = Default::default();
        Self {
            lab,
            counter,
            snapshots,
            committed,
            promised,
            last_work,
        }
    }

    fn tree(&self, name: &str) -> Folder {
        self.lab.at(".worktrees").at(name)
    }

    fn id_of(&self, name: &str) -> Option<String> {
        let id = fs::read_to_string(self.lab.path.join(format!(".git/worktrees/{name}/wt-id")));
        id.ok().map(|id| id.trim().into())
    }

    fn uncommitted(&self, name: &str) -> Work {
        &work_in(&self.tree(name)) - &self.committed
    }

    fn next(&self) -> u32 {
        self.counter.replace(self.counter.get() + 1)
    }

    /// A script that edits these files, and the work that it writes.
    fn edit(&self, files: &[&str]) -> (String, Work) {
        let lines: Vec<_> = files
            .iter()
            .map(|file| format!("edit {} of {file}", self.next()))
            .collect();
        let script = files
            .iter()
            .zip(&lines)
            .map(|(file, line)| format!("echo {line} > {file}; "))
            .collect();
        (script, lines.into_iter().collect())
    }

    fn make_tree(&self, name: &str) {
        if self.lab.has_branch(name) {
            self.lab
                .run("git", &format!("worktree remove .worktrees/{name}"));
            self.lab
                .git(&format!("worktree add -q -B {name} .worktrees/{name} main"));
        } else {
            self.lab.new_tree(name);
        }
    }

    fn copy_of(&self, id: &str) -> Work {
        let copy = self.lab.root.at(format!("copy-{}", self.next()));
        self.lab.wt(&format!("restore {id} --to {copy}")).success();
        work_in(&copy)
    }

    /// Reads `wt log` again. Returns the names that have gained a snapshot, and the snapshots that went.
    fn look(&mut self) -> (BTreeSet<String>, BTreeMap<String, Snapshot>) {
        let (mut gained, mut went) = (BTreeSet::new(), std::mem::take(&mut self.snapshots));
        for row in self.lab.snapshots("") {
            let [id, name] = ["id", "tree"].map(|key| row[key].as_str().unwrap().to_owned());
            let snapshot = went.remove(&id).unwrap_or_else(|| {
                gained.insert(name.clone());
                let tree = self.lab.sh(&format!(
                    "basename $(grep -l {id} ~/.local/share/wt/*/logs/*.log) .log"
                ));
                Snapshot {
                    name,
                    tree,
                    work: self.copy_of(&id),
                }
            });
            self.snapshots.insert(id, snapshot);
        }
        (gained, went)
    }

    fn saved(&mut self, name: &str, work: Work) {
        self.promised.extend(work.clone());
        // A tree with no work, new or emptied, still leads to the earlier work, unless a deletion was meant.
        let had_work = |snapshot: &Snapshot| Some(&snapshot.tree) == self.id_of(name).as_ref();
        if !work.is_empty() || self.snapshots.values().any(had_work) {
            self.last_work.insert(name.into(), work);
        }
    }

    /// Ends the promise for what only these snapshots held.
    fn let_go(&mut self, dropped: Vec<Snapshot>) {
        let offered = self.offered();
        for snapshot in dropped {
            self.promised
                .retain(|line| offered.contains(line) || !snapshot.work.contains(line));
            self.last_work.remove(&snapshot.name);
        }
    }

    fn offered(&self) -> Work {
        self.snapshots
            .values()
            .flat_map(|snapshot| snapshot.work.clone())
            .collect()
    }

    fn take(&mut self, name: &str, step: Step) {
        let tree = self.tree(name);
        let is_new_to_run = matches!(step, Step::Run(..))
            && !self.lab.has_branch(name)
            && self
                .snapshots
                .values()
                .all(|snapshot| snapshot.name != name);
        let needs_a_tree = !matches!(
            step,
            Step::Prune(_) | Step::ForgetTree | Step::ForgetSnapshot(_) | Step::Restore
        );
        if needs_a_tree && !is_new_to_run && !tree.exists() {
            self.make_tree(name);
        }
        let before = self.uncommitted(name);
        match step {
            Step::Edit(files) => drop(tree.sh(&self.edit(files).0)),
            Step::Commit => {
                tree.sh("git add -A; git commit -q --allow-empty -m mine");
                self.committed
                    .extend(before.into_iter().filter(|line| !line.ends_with(".env")));
                // Saved work comes back under later commits, which may have replaced any of it.
                self.last_work.remove(name);
            }
            Step::Save(mode) => {
                tree.wt(&format!("save --mode {mode}")).success();
                self.saved(name, before);
            }
            Step::Discard(command) => {
                tree.guarded(command).success();
                if self.look().0.contains(name) || self.uncommitted(name) != before {
                    self.saved(name, before);
                    // The snapshot after git may be the last work.
                    self.last_work.insert(name.into(), self.uncommitted(name));
                }
            }
            Step::Run(files, then) => self.run(name, files, then),
            Step::Remove => {
                self.saved(name, before);
                self.lab.wt(&format!("rm {name}")).success();
                self.lab.wait_until_idle();
            }
            Step::Delete(then) => drop(self.lab.sh(&format!("rm -rf {tree}; {then}"))),
            Step::Prune(flags) => self.prune(flags),
            Step::ForgetTree => self.forget_tree(name),
            Step::ForgetSnapshot(n) => self.forget_snapshot(n),
            Step::Restore => self.restore(name),
        }
        self.look();
        let lost = &self.promised - &self.offered();
        assert!(
            lost.is_empty(),
            "after {step:?} in {name}, no snapshot has {lost:?}"
        );
    }

    fn run(&mut self, name: &str, files: &[&str], then: &str) {
        let (script, written) = self.edit(files);
        let run = self
            .lab
            .wt(&format!("run --name {name} -- sh -ec '{script}{then}'"));
        self.lab.wait_until_idle();
        if run.succeeded() {
            self.promised.extend(written);
            self.saved(name, self.uncommitted(name));
        } else {
            // It does not start in a tree whose stash cannot go back.
            run.code(1).stderr(contains("has newer work"));
        }
    }

    fn prune(&mut self, flags: &str) {
        let there = NAMES.into_iter().filter(|name| self.tree(name).exists());
        let there: Vec<_> = there
            .map(|name| (name, self.id_of(name), self.uncommitted(name)))
            .collect();
        self.lab
            .wt(&format!("prune --older-than 0s {flags}"))
            .success();
        self.lab.wait_until_idle();
        if flags == "--expire 0s" {
            let was_gone = |snapshot: &Snapshot| {
                there
                    .iter()
                    .all(|(_, id, _)| id.as_ref() != Some(&snapshot.tree))
            };
            let went = self.look().1;
            self.let_go(went.into_values().filter(was_gone).collect());
        }
        for (name, _, work) in there {
            if !self.tree(name).exists() {
                self.saved(name, work);
            }
        }
    }

    fn forget_tree(&mut self, name: &str) {
        let (was_there, id) = (self.tree(name).exists(), self.id_of(name));
        if self.lab.wt(&format!("forget {name} --yes")).succeeded() {
            let went: Vec<_> = self
                .look()
                .1
                .into_values()
                .filter(|snapshot| snapshot.name == name)
                .collect();
            // Of several trees that had the name and are gone, it may take any one.
            let meant = if was_there || id.is_some() {
                id
            } else {
                went.first().map(|first| first.tree.clone())
            };
            self.let_go(
                went.into_iter()
                    .filter(|snapshot| Some(&snapshot.tree) == meant.as_ref())
                    .collect(),
            );
        }
    }

    fn forget_snapshot(&mut self, n: usize) {
        let Some(row) = self.lab.snapshots("").into_iter().cycle().nth(n) else {
            return;
        };
        let id = row["id"].as_str().unwrap();
        if self.lab.wt(&format!("forget {id} --yes")).succeeded() {
            let dropped = self
                .look()
                .1
                .remove(id)
                .expect("the forgotten snapshot is still listed");
            self.let_go(vec![dropped]);
        }
    }

    fn restore(&mut self, name: &str) {
        let (was_there, before) = (self.tree(name).exists(), self.uncommitted(name));
        let said = self.lab.wt(&format!("restore {name}")).err();
        let now = work_in(&self.tree(name));
        assert!(
            before.is_subset(&now),
            "restoring {name} overwrote some of {before:?}: {said}"
        );
        if let (false, Some(last)) = (was_there, self.last_work.get(name)) {
            assert!(
                last.is_subset(&now),
                "{name} came back with {now:?}, and not {last:?}: {said}"
            );
        }
        if self.look().0.contains(name) && was_there {
            self.saved(name, now);
        }
    }

    /// Reads every snapshot afresh, as its stored files or objects may have gone with another's.
    fn end(mut self) -> usize {
        for name in NAMES {
            if !self.tree(name).exists() {
                self.take(name, Step::Restore);
            }
        }
        self.lab.git("gc -q --prune=now");
        for (id, snapshot) in &self.snapshots {
            assert_eq!(
                self.copy_of(id),
                snapshot.work,
                "snapshot {id} of {} has changed",
                snapshot.name
            );
        }
        self.promised.len()
    }
}

#[test]
fn all_that_was_saved_is_still_offered_unless_a_rule_let_it_go() {
    let kept = Cell::new(0);
    let name = select(vec![NAMES[0], NAMES[0], NAMES[1]]);

    let days = for_random("keep", 10, vec((name, step()), 1..30), |steps| {
        let mut day = Day::new();
        for (name, step) in steps {
            day.take(name, step);
        }
        kept.set(kept.get() + day.end());
    });

    say(&format!(
        "{} saved edits were still offered at the end of {days} random days",
        kept.get()
    ));
    assert!(
        kept.get() >= days as usize / 2,
        "too little was saved to prove anything"
    );
}
