//! Random days of ordinary git use end the same whether or not closed terminals park their work.

use std::cell::Cell;
use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::lab::*;

const TREES: [&str; 2] = ["login", "api"];

/// `N` is a number that no other step has, and `OTHER` another checkout's branch.
const EDITS: [&str; 8] = [
    "echo N > $(basename $PWD).txt",
    "echo N >> a.txt",
    "echo N > secret-N",
    "mkdir -p docs; echo N > docs/secret-N",
    "echo N > new-N; git add new-N",
    "echo N > b.txt; git add b.txt; echo again >> b.txt",
    "rm -f src/lib.txt",
    "echo N > own-N; git add own-N; git commit -qm 'commit N'",
];
const COMMANDS: [&str; 17] = [
    "git commit -qm 'commit N'",
    "git commit -qam 'commit N'",
    "echo N > own-N; git add own-N; git commit -qm 'commit N'",
    "git add -u",
    "git merge -q --no-edit OTHER || ! git merge --abort",
    "git merge -q --autostash --no-ff --no-edit OTHER || ! git merge --abort",
    "git merge -q --squash OTHER && git commit -qm 'squash N' || ! git reset -q --merge",
    "git rebase -q OTHER || ! git rebase --abort",
    "git rebase -q --autostash OTHER || ! git rebase --abort",
    "git pull -q --no-rebase --no-edit origin main || ! git merge --abort",
    "git pull -q --rebase --autostash origin main || ! git rebase --abort",
    "git cherry-pick OTHER || ! git cherry-pick --abort",
    "git branch branch-N OTHER",
    "git checkout -q -- a.txt",
    "git push -qf origin HEAD",
    "git push -qf origin OTHER",
    "git push -qf --all",
];

/// What an editor does besides. Under the guard, these see a `wip:` commit as it is.
const REWRITES: [&str; 6] = [
    "git commit -q --allow-empty --amend -m 'amend N'",
    "git commit -qa --allow-empty --amend -m 'amend N'",
    "git reset -q --soft HEAD~",
    "git reset -q --soft HEAD~ && git commit -qm 'again N'",
    "git reset -q --soft origin/main && git commit -qm 'squash N'",
    "GIT_SEQUENCE_EDITOR='sed -i.bak 2,\\$s/^pick/fixup/' git rebase -qi --autostash origin/main || ! git rebase --abort",
];

#[derive(Clone, Debug)]
enum Step {
    /// Edits in the checkout's terminal, which opens if need be.
    Type(Vec<&'static str>),
    Close,
    TypeAndClose(Vec<&'static str>),
    EditFromOutside(&'static str),
    Guarded(&'static str),
    Unguarded(&'static str),
    ColleaguePushes,
}

/// Where it happens, the other checkout, and what.
type Move = (usize, usize, Step);

fn day(unguarded_weight: u32) -> impl Strategy<Value = Vec<Move>> {
    let edits = || vec(select(&EDITS[..]), 1..4);
    let step = prop_oneof![
            1 => edits().prop_map(Step::Type),
            1 => Just(Step::Close),
            5 => edits().prop_map(Step::TypeAndClose),
            2 => select(&EDITS[..4]).prop_map(Step::EditFromOutside),
            9 - unguarded_weight => select(&COMMANDS[..]).prop_map(Step::Guarded),
            unguarded_weight => select(&COMMANDS[..]).prop_map(Step::Unguarded),
            unguarded_weight => select(&REWRITES[..]).prop_map(Step::Unguarded),
    1 => Just(Step::ColleaguePushes),
        ];
    vec((0..3usize, 1..3usize, step), 4..16)
}

struct Day {
    lab: Lab,
    terminals: BTreeMap<usize, Terminal>,
    /// Whether each git command succeeded.
    answers: Vec<bool>,
    /// How many of them ran while some work was parked.
    beside_parked_work: usize,
}

impl Day {
    /// `setting` is a key and a value for git's config.
    fn play(setting: &str, moves: &[Move]) -> Self {
        let lab = Lab::in_memory();
        lab.sh(&format!("git config {setting}; git config wt.sync false"));
        // A branch that has nothing but a `wip:` commit is merged with it on purpose.
        for name in TREES {
            lab.new_tree(name).sh(&format!(
                "touch {name}.txt; git add .; git commit -qm {name}"
            ));
        }
        let mut day = Self {
            lab,
            terminals: BTreeMap::new(),
            answers: Vec::new(),
            beside_parked_work: 0,
        };
        for (number, (place, other, step)) in moves.iter().enumerate() {
            let other = ["login", "api", "main"][(place + other) % 3];
            // Otherwise a pick within the same second would be the very commit that it copies.
            day.lab
                .set_env("GIT_COMMITTER_NAME", &format!("step {number}"));
            day.take(*place, step, &|script| {
                script
                    .replace("N'", &format!("{number}'"))
                    .replace(" N", &format!(" {number}"))
                    .replace("-N", &format!("-{number}"))
                    .replace("OTHER", other)
            });
        }
        day
    }

    fn checkout(&self, place: usize) -> Folder {
        TREES
            .get(place)
            .map_or(self.lab.at(""), |name| self.lab.at(".worktrees").at(name))
    }

    fn take(&mut self, place: usize, step: &Step, fill_in: &dyn Fn(&str) -> String) {
        let checkout = self.checkout(place);
        match step {
            Step::Type(edits) | Step::TypeAndClose(edits) => {
                self.open(place);
                edits
                    .iter()
                    .for_each(|edit| drop(checkout.guarded(&fill_in(edit))));
                if matches!(step, Step::TypeAndClose(_)) {
                    self.close(place);
                }
            }
            Step::Close => self.close(place),
            Step::EditFromOutside(edit) => drop(checkout.sh(&fill_in(edit))),
            Step::Guarded(command) | Step::Unguarded(command) => {
                let is_parked = self.lab.git("log --branches --format=%s").contains("wip:")
                    || self.lab.git("stash list").contains("wt:");
                self.beside_parked_work += usize::from(is_parked);
                let run = if matches!(step, Step::Guarded(_)) {
                    Folder::guarded
                } else {
                    Folder::try_sh
                };
                self.answers
                    .push(run(&checkout, &fill_in(command)).succeeded());
            }
            Step::ColleaguePushes => drop(self.lab.colleague_pushes(&fill_in("echo N > theirs-N"))),
        }
    }

    fn open(&mut self, place: usize) {
        if !self.terminals.contains_key(&place) {
            self.terminals.insert(
                place,
                self.lab.terminal(Shell::Bash).enter(&self.checkout(place)),
            );
        }
    }

    fn close(&mut self, place: usize) {
        let Some(terminal) = self.terminals.remove(&place) else {
            return;
        };
        let session = format!("{}-", terminal.pid());
        terminal.hang_up();
        let names = |folder: &str| {
            self.lab
                .path
                .join(".git/wt-state")
                .join(folder)
                .read_dir()
                .unwrap()
                .flatten()
        };
        wait_until("the session has ended", || {
            names("sessions").all(|file| !file.file_name().to_string_lossy().starts_with(&session))
                && names("pending").next().is_none()
        });
    }

    /// All that the user finds on coming back to each checkout. Commits are known by their files.
    fn outcome(mut self) -> Vec<String> {
        let mut facts = vec![format!("{:?}", self.answers)];
        for place in 0..3 {
            self.open(place);
            let checkout = self.checkout(place);
            let mut files = checkout.files();
            files.retain(|path, _| !path.starts_with(".worktrees/"));
            facts.extend([format!("{files:#?}"), checkout.git("ls-files --stage")]);
        }
        let history = "for branch in $(git for-each-ref --format='%(refname)' refs/heads); do
            echo $branch; git log --format='%T %<(14,trunc)%s' $branch | sort; done";
        facts.extend([
            self.lab.sh(history),
            self.lab.root.at("origin.git").sh(history),
        ]);
        facts
    }
}

#[test]
fn parking_changes_nothing_that_guarded_git_ends_with() {
    let beside_parked_work = Cell::new(0);

    let days = for_random(
        "parked days",
        6,
        (select(vec!["commit", "commit", "stash"]), day(0)),
        |(mode, mut moves)| {
            // A stash has taken the files away, so an editor would change another version of them.
            if mode == "stash" {
                moves.retain(|(.., step)| !matches!(step, Step::EditFromOutside(edit) if !edit.contains("secret")));
            }
            let parked = Day::play(&format!("wt.mode {mode}"), &moves);
            beside_parked_work.set(beside_parked_work.get() + parked.beside_parked_work);
            for (found, expected) in parked
                .outcome()
                .iter()
                .zip(Day::play("wt.mode snapshot", &moves).outcome())
            {
                assert!(
                    *found == expected,
                    "under {mode}:\n{found}\nunder snapshot:\n{expected}"
                );
            }
        },
    );

    say(&format!(
        "{days} random days ended the same, with {} git commands beside parked work",
        beside_parked_work.get()
    ));
    assert!(
        beside_parked_work.get() >= days as usize / 2,
        "too little was parked to prove anything"
    );
}

#[test]
fn no_file_that_nobody_added_reaches_the_remote_by_unguarded_git() {
    let beside_parked_work = Cell::new(0);

    let settings = vec!["wt.hooks true", "wt.hooks true", "core.hooksPath .husky/_"];
    let days = for_random(
        "unguarded days",
        9,
        (select(settings), day(7)),
        |(setting, moves)| {
            let day = Day::play(setting, &moves);
            beside_parked_work.set(beside_parked_work.get() + day.beside_parked_work);
            day.lab.sh(
            "for branch in $(git branch --format='%(refname:short)'); do git push -qf origin $branch || true; done",
        );
            let published = day
                .lab
                .root
                .at("origin.git")
                .git("rev-list --objects --all");
            assert!(!published.contains("secret"), "{published}");
        },
    );

    say(&format!(
        "{days} random days published nothing, with {} git commands beside parked work",
        beside_parked_work.get()
    ));
    assert!(
        beside_parked_work.get() >= days as usize / 2,
        "too little was parked to prove anything"
    );
}
