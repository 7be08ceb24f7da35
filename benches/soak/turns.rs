//! Agents' turns among the other writers, and taking them back.

use std::fs::{self, File};
use std::io::Read;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::Soak;
use crate::ledger::Kind;
use crate::support::agent::Agent;
use crate::support::repo::unique;

/// Long enough for a busy writer to write in the middle of the turn.
const THINKING: Duration = Duration::from_millis(900);

/// One that has ended.
pub struct Turn<'a> {
    soak: &'a Soak<'a>,
    tree: usize,
    prompt: String,
    /// Each that it wrote, with what it held before.
    files: [(String, Option<Vec<u8>>); 2],
}

impl<'a> Turn<'a> {
    /// It writes one file with an edit tool and one with a command. Both are named after `topic`.
    pub fn play(soak: &'a Soak<'a>, tree: usize, topic: &str) -> Result<Self> {
        let folder = &soak.trees[tree].path;
        let files = ["edited", "generated"].map(|how| {
            let file = format!("{topic}-{how}.txt");
            let before = fs::read(folder.join(&file)).ok();
            (file, before)
        });
        let [(edited, _), (generated, _)] = &files;
        let prompt = unique("prompt");
        let agent = Agent::start(soak.repo.sandbox, folder)?;
        agent.prompt(&prompt)?;
        agent.write(edited, &prompt)?;
        soak.ledger().record_activity(tree);
        sleep(THINKING);
        // Whatever changes while a command runs is rightly the turn's.
        let writing = soak.trees[tree].writing.lock();
        agent.shell(&format!("echo {prompt} > {generated}"))?;
        soak.ledger().record_activity(tree);
        drop(writing);
        agent.stop()?;
        sleep(THINKING);
        Ok(Self {
            soak,
            tree,
            prompt,
            files,
        })
    }

    pub fn undo_as_the_last(&self) -> Result<()> {
        self.undo(&["undo", "--turn"], &[])
    }

    pub fn undo_from_under(&self, later: &Self) -> Result<()> {
        let rows: Vec<Value> = serde_json::from_str(&self.wt(&["log", "--json"])?)?;
        let step = rows
            .iter()
            .filter(|row| row["label"].to_string().contains(&self.prompt))
            .filter(|row| row["author"] != "you")
            .find_map(|row| row["step"].as_str())
            .with_context(|| format!("`wt log` lacks the turn of {}", self.prompt))?;
        let theirs = later.files.each_ref().map(|(file, _)| file.as_str());
        self.undo(&["undo", "--only", step], &theirs)
    }

    /// Its own files must go back, and those of the writers and the `others` must stay.
    fn undo(&self, args: &[&str], others: &[&str]) -> Result<()> {
        let tree = &self.soak.trees[self.tree];
        let _writing = tree.writing.lock();
        let staying = Kind::ALL.map(Kind::file).into_iter();
        let staying = staying.chain(others.iter().copied());
        let mut expected = self.files.to_vec();
        expected.extend(staying.map(|file| (file.to_owned(), self.start_of(file))));
        let undone = self.wt(args);
        self.soak.ledger().record_activity(self.tree);
        undone?;
        for (file, content) in expected {
            ensure!(
                self.start_of(&file) == content,
                "after `wt {}` of {}, {file} in {} is not as it should be",
                args.join(" "),
                self.prompt,
                tree.name
            );
        }
        Ok(())
    }

    /// Enough to tell any two versions apart.
    fn start_of(&self, file: &str) -> Option<Vec<u8>> {
        let file = File::open(self.soak.trees[self.tree].path.join(file)).ok()?;
        let mut start = Vec::new();
        file.take(100).read_to_end(&mut start).ok()?;
        Some(start)
    }

    fn wt(&self, args: &[&str]) -> Result<String> {
        let folder = &self.soak.trees[self.tree].path;
        self.soak.repo.sandbox.wt(folder, args)
    }
}
