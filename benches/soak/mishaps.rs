//! All that happens to the repository besides writing, one thing at a time.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fastrand::Rng;
use rustix::process::Signal;

use crate::ledger::{Kind, LARGE_FILE, read_stamp, stamp};
use crate::support::process::{Keeper, send};
use crate::support::terminal::{SHELLS, Terminal};
use crate::turns::Turn;
use crate::writers::DATABASE_TREE;
use crate::{DATABASE_SIZE, MAIN, Soak, TREES};

const TERMINALS: usize = 4;
/// Shells enter the trees from here on. Git is used in the others, where only autosave runs,
/// since a session's end may rightly hold the index while it makes its `wip:` commit.
const FIRST_ENTERED: usize = TREES / 2;

pub struct Mishaps<'a> {
    soak: &'a Soak<'a>,
    random: Rng,
    terminals: Vec<Terminal>,
    database_since: Instant,
    pub counts: BTreeMap<&'static str, usize>,
    pub faults: Vec<String>,
}

impl<'a> Mishaps<'a> {
    pub fn start(soak: &'a Soak<'a>, seed: u64) -> Result<Self> {
        let random = Rng::with_seed(!seed);
        let mut this = Self {
            soak,
            random,
            terminals: Vec::new(),
            database_since: Instant::now(),
            counts: BTreeMap::new(),
            faults: Vec::new(),
        };
        this.fill_terminals()?;
        Keeper::at_rest()?;
        Ok(this)
    }

    pub fn run(&mut self, until: Instant) -> Result<()> {
        // Dealt like cards, so that a short run meets them all. A round takes a minute and a half.
        type Mishap<'a> = fn(&mut Mishaps<'a>) -> Result<()>;
        let mut deck: Vec<Mishap> = [
            vec![Self::commit as Mishap; 16],
            vec![Self::collect_garbage; 1],
            vec![Self::replace_terminal; 5],
            vec![Self::kill_keeper; 1],
            vec![Self::destroy_one; 3],
            vec![Self::wipe_main; 1],
            vec![Self::undo_a_turn; 2],
            vec![Self::undo_an_earlier_turn; 2],
        ]
        .concat();
        // Early enough for the rest of the run to show that autosave goes on.
        let mut disaster = Some(until - until.saturating_duration_since(Instant::now()) / 4);
        loop {
            self.random.shuffle(&mut deck);
            for mishap in &deck {
                sleep(Duration::from_millis(self.random.u64(500..3500)));
                if disaster.take_if(|due| *due < Instant::now()).is_some() {
                    self.destroy_the_repository()?;
                }
                if Instant::now() > until || self.soak.is_over() {
                    return Ok(());
                }
                mishap(self)?;
            }
        }
    }

    fn commit(&mut self) -> Result<()> {
        let tree = self.random.usize(..FIRST_ENTERED);
        // Git itself may trip over a file that changes while it is read.
        let writing = self.soak.trees[tree].writing.lock();
        self.git(
            "commits",
            tree,
            &["commit", "-qam", "Work", "--allow-empty"],
        );
        drop(writing);
        self.soak.ledger().record_activity(tree);
        Ok(())
    }

    fn collect_garbage(&mut self) -> Result<()> {
        self.git("runs of `git gc`", 0, &["gc", "-q"]);
        Ok(())
    }

    fn git(&mut self, what: &'static str, tree: usize, args: &[&str]) {
        self.count(what);
        let folder = &self.soak.trees[tree].path;
        self.note_fault(self.soak.repo.sandbox.git(folder, args));
    }

    fn note_fault<T>(&mut self, result: Result<T>) {
        self.faults
            .extend(result.err().map(|error| format!("{error:#}")));
    }

    fn play_a_turn(&mut self, tree: usize, topic: &str) -> Result<Turn<'a>> {
        self.count("agents' turns");
        Turn::play(self.soak, tree, topic)
    }

    fn undo_a_turn(&mut self) -> Result<()> {
        let tree = self.random.usize(..TREES);
        let turn = self.play_a_turn(tree, "login")?;
        self.count("turns taken back by `wt undo --turn`");
        self.note_fault(turn.undo_as_the_last());
        Ok(())
    }

    fn undo_an_earlier_turn(&mut self) -> Result<()> {
        let tree = self.random.usize(..TREES);
        let earlier = self.play_a_turn(tree, "search")?;
        let later = self.play_a_turn(tree, "login")?;
        self.count("turns taken back by `wt undo --only`");
        self.note_fault(earlier.undo_from_under(&later));
        Ok(())
    }

    fn fill_terminals(&mut self) -> Result<()> {
        (self.terminals.len()..TERMINALS).try_for_each(|_| self.open_terminal())
    }

    fn open_terminal(&mut self) -> Result<()> {
        let shell = SHELLS[self.random.usize(..SHELLS.len())];
        let tree = self.random.usize(FIRST_ENTERED..TREES);
        let mut terminal = Terminal::open(self.soak.repo.sandbox, shell, &self.soak.repo.path)?;
        terminal.run(&format!("cd .worktrees/{}", self.soak.trees[tree].name))?;
        self.soak.ledger().record_activity(tree);
        self.terminals.push(terminal);
        Ok(())
    }

    fn replace_terminal(&mut self) -> Result<()> {
        let terminal = self
            .terminals
            .remove(self.random.usize(..self.terminals.len()));
        if self.random.bool() {
            self.count("shells ended by `kill -9`");
            terminal.kill()?;
        } else {
            self.count("windows closed");
            terminal.hang_up()?;
        }
        self.fill_terminals()
    }

    fn kill_keeper(&mut self) -> Result<()> {
        let (killed, keepers) = (Instant::now(), Keeper::all());
        if keepers.is_empty() {
            self.faults
                .push("sessions were open, and no keeper was running".into());
        }
        self.count("keepers ended by `kill -9`");
        keepers
            .iter()
            .for_each(|keeper| send(keeper.0, Signal::KILL));
        sleep(Duration::from_millis(self.random.u64(500..5000)));

        // Each of the three things that are said to bring it back, alone.
        match self.random.u8(..3) {
            0 => drop(self.soak.repo.wt(&["list"])?),
            1 => self.open_terminal()?,
            _ => self.terminals.pop().map_or(Ok(()), Terminal::hang_up)?,
        }
        self.soak.ledger().record_outage(killed..Instant::now());
        sleep(Duration::from_secs(1));
        if Keeper::all().is_empty() {
            self.faults.push("a killed keeper was not replaced".into());
        }
        self.fill_terminals()
    }

    fn destroy_one(&mut self) -> Result<()> {
        // Any sooner, and a database that was never saved would be within its window.
        if self.database_since.elapsed() > LARGE_FILE + Duration::from_secs(30) {
            self.database_since = Instant::now();
            return self.destroy(&[DATABASE_TREE]);
        }
        let tree = self.random.usize(MAIN + 1..TREES);
        self.destroy(&[tree])
    }

    fn wipe_main(&mut self) -> Result<()> {
        self.destroy(&[MAIN])
    }

    /// `rm -rf`, then `wt restore`. What comes back shows what was safe, ignored files included.
    pub fn destroy(&mut self, trees: &[usize]) -> Result<()> {
        let soak = self.soak;
        let _writing: Vec<_> = trees
            .iter()
            .map(|&tree| soak.trees[tree].writing.lock())
            .collect();
        let deleted = Instant::now();
        for &tree in trees {
            if tree == MAIN {
                self.count("main checkouts emptied, and undone");
                soak.repo
                    .sandbox
                    .sh(&soak.repo.path, "rm -rf * .env .gitignore")?;
            } else {
                self.count("trees deleted by `rm -rf` and restored");
                fs::remove_dir_all(&soak.trees[tree].path)?;
            }
        }
        for &tree in trees {
            soak.repo.wt(&[
                if tree == MAIN { "undo" } else { "restore" },
                &soak.trees[tree].name,
            ])?;
            self.inspect(tree, deleted)?;
            soak.ledger().record_activity(tree);
        }
        Ok(())
    }

    /// Under the feet of the shells and the keeper. There is no remote, so the vault alone brings it back.
    fn destroy_the_repository(&mut self) -> Result<()> {
        let soak = self.soak;
        let sandbox = soak.repo.sandbox;
        let _writing: Vec<_> = soak.trees.iter().map(|tree| tree.writing.lock()).collect();
        let _looking = soak.looking.lock();
        self.count("repositories deleted by `rm -rf` and restored");
        let deleted = Instant::now();
        self.database_since = deleted;
        let path = soak.repo.path.display();
        // A save that is under way may put a file in the way of the first.
        sandbox.sh(
            sandbox.root(),
            &format!("rm -rf '{path}' || rm -rf '{path}'"),
        )?;
        sandbox.wt(sandbox.root(), &["restore", &path.to_string()])?;
        for (index, tree) in soak.trees.iter().enumerate() {
            if index != MAIN {
                soak.repo.wt(&["restore", &tree.name])?;
            }
            self.inspect(index, deleted)?;
        }
        self.terminals.drain(..).try_for_each(Terminal::hang_up)?;
        self.fill_terminals()?;
        soak.ledger().record_outage(deleted..Instant::now());
        Ok(())
    }

    fn inspect(&mut self, index: usize, deleted: Instant) -> Result<()> {
        let tree = &self.soak.trees[index];
        let args = [
            "--no-optional-locks",
            "diff",
            "--name-only",
            "--diff-filter=D",
            "main",
        ];
        let missing = self.soak.repo.sandbox.git(&tree.path, &args)?;
        ensure!(
            missing.is_empty(),
            "{} came back without {} files",
            tree.name,
            missing.lines().count()
        );

        for kind in Kind::ALL {
            let mut start = Vec::new();
            if let Ok(file) = File::open(tree.path.join(kind.file())) {
                let whole = kind != Kind::Database || file.metadata()?.len() == DATABASE_SIZE;
                // A copy taken while the file was first being filled has no stamp yet.
                file.take(stamp(0).len() as u64).read_to_end(&mut start)?;
                if !whole && start.starts_with(b"write") {
                    self.faults
                        .push(format!("{} came back cut short", kind.file()));
                }
            }
            let number = read_stamp(&String::from_utf8_lossy(&start));
            self.soak
                .ledger()
                .record_restored(index, kind, number, deleted);
        }
        Ok(())
    }

    fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }
}
