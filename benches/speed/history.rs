//! Reading a long history.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::pair::{alone, alternate, print_ratio, timed_after_a_pause};
use crate::support::repo::{Repo, file_name};
use crate::support::sandbox::Sandbox;
use crate::{Plan, Row};

/// A turn has nine calls that change a file and one that only reads. A change of the user's follows it.
const SNAPSHOTS_IN_A_ROUND: usize = 10;
/// The made-up turns change the files before this one, and one turn changes only this.
const LONE_FILE: usize = 20;

pub fn measure_rows(plan: &Plan, sandbox: &Sandbox) -> Result<()> {
    if !plan.wants(Row::Log) {
        return Ok(());
    }
    searches(plan, sandbox)?;
    newest_steps(plan, sandbox)
}

/// The snapshots of a tree go through the same states as the commits of main.
fn searches(plan: &Plan, sandbox: &Sandbox) -> Result<()> {
    let count = plan.size(10_000);
    let repo = Repo::new(sandbox, plan.size(500), count)?;
    // Each commit's changes, as `:MODE MODE ID ID STATUS<tab>PATH`.
    let log = repo.git(&[
        "log",
        "--reverse",
        "--raw",
        "--no-abbrev",
        "--format=tformat:@",
    ])?;
    let changes: Vec<&str> = log.split("@\n").skip(1).collect();
    let name = repo.new_trees(1)?.remove(0);
    repo.edit(&name, 1)?;
    repo.wt(&["save", &name, "--mode", "snapshot"])?;
    let mut state = BTreeMap::new();
    let committed = repo.git(&["ls-tree", "-r", "HEAD"])?;
    let committed: HashSet<&str> = committed.lines().collect();
    multiply_snapshot(&repo, count, |number| {
        let done = if number == 1 {
            &changes[..2]
        } else {
            &changes[number..=number]
        };
        for line in done.iter().flat_map(|commit| commit.lines()) {
            if let Some((ids, file)) = line.split_once('\t') {
                let blob = ids.split(' ').nth(3).context("git names no blob")?;
                if committed.contains(format!("100644 blob {blob}\t{file}").as_str()) {
                    state.remove(file);
                } else {
                    state.insert(file.to_owned(), blob.to_owned());
                }
            }
        }
        Ok(state.clone())
    })?;
    add_turns(&repo, &name)?;

    let (file, text) = (file_name(repo.files / 2), format!("// {}\n", count / 2));
    for (option, args, target) in [
        ("-- PATH", ["log", "--", &file], 1.0),
        ("-S TEXT", ["log", "-S", &text], 1.5),
    ] {
        let run = |program: &str| alone(&mut sandbox.command(&repo.tree(&name), program, &args)?);
        let commits = run("git")?
            .output
            .lines()
            .filter(|line| line.starts_with("commit "))
            .count();
        let rows = run("wt")?.output.lines().skip(1).count();
        ensure!(
            rows == commits && rows > 0,
            "`wt log {option}` finds {rows} changes, and git {commits}"
        );
        let [ours, theirs] = alternate(
            9,
            [&mut || Ok(run("wt")?.cost.wall), &mut || {
                Ok(run("git")?.cost.wall)
            }],
        )?;
        let (work, beside) = (
            format!("`wt log {option}`, {count} snapshots"),
            format!("`git log {option}`, as many commits"),
        );
        print_ratio((&work, &ours), (&beside, &theirs), Some(target));
    }
    Ok(())
}

fn newest_steps(plan: &Plan, sandbox: &Sandbox) -> Result<()> {
    let counts = [plan.size(10_000).max(200), 100];
    let mut trees = Vec::new();
    for count in counts {
        let repo = Repo::new(sandbox, 500, 1)?;
        let name = repo.new_trees(1)?.remove(0);
        make_history(&repo, &name, count, None)?;
        trees.push(repo.tree(&name));
    }
    for (args, mark, marks) in [
        (&["log", "-n", "20"][..], "Claude: Task", 10),
        (&["show"], "\n+version", SNAPSHOTS_IN_A_ROUND - 1),
    ] {
        let run = |tree: &PathBuf| {
            let run = alone(&mut sandbox.command(tree, "wt", args)?)?;
            ensure!(
                run.output.matches(mark).count() == marks,
                "`wt {}` lacks the newest work:\n{}",
                args[0],
                run.output
            );
            Ok(run.cost.wall)
        };
        let [long, short] = alternate(20, [&mut || run(&trees[0]), &mut || run(&trees[1])])?;
        let work = format!("`wt {}`, {} snapshots", args.join(" "), counts[0]);
        print_ratio((&work, &long), ("the same, 100", &short), Some(1.5));
    }
    Ok(())
}

/// For a clean tree with a session. It replaces the tree's history, and leaves some files changed.
pub fn undo_far_back(repo: &Repo, name: &str) -> Result<()> {
    const COUNT: usize = 10_000;
    const BACK: usize = 1000;
    let tree = repo.tree(name);
    let read = |number: usize| fs::read(tree.join(file_name(number)));
    let committed = read(LONE_FILE)?;
    make_history(repo, name, COUNT, Some(COUNT - BACK))?;
    let id = id_of(COUNT - BACK);
    let time = |program: &str, args: &[&str]| {
        timed_after_a_pause(&mut repo.sandbox.command(&tree, program, args)?)
    };
    let [far, last, status] = alternate(
        20,
        [
            &mut || {
                ensure!(read(LONE_FILE)? != committed, "the turn's change is gone");
                let time = time("wt", &["undo", "--only", &id[..8]])?;
                ensure!(read(LONE_FILE)? == committed, "the turn is not taken back");
                repo.sandbox.wt(&tree, &["redo"])?;
                Ok(time)
            },
            &mut || {
                let before = read(0)?;
                repo.edit(name, 1)?;
                let time = time("wt", &["undo"])?;
                ensure!(read(0)? == before, "the edit is not taken back");
                Ok(time)
            },
            &mut || time("git", &["--no-optional-locks", "status"]),
        ],
    )?;
    let beside = ("`git status`", &status[..]);
    let work = format!("`wt undo` of one file there, after {COUNT} snapshots");
    print_ratio((&work, &last), beside, Some(0.5));
    let work = format!("`wt undo --only` of a turn {BACK} snapshots back");
    print_ratio((&work, &far), beside, Some(1.0));
    Ok(())
}

/// Gives a clean tree a history of turns in which each snapshot changes one file. The turn that ends
/// with the snapshot `lone_turn` changes a file that no other does.
fn make_history(repo: &Repo, name: &str, count: usize, lone_turn: Option<usize>) -> Result<()> {
    let change = |number: usize| {
        let before_the_end = lone_turn.and_then(|end| end.checked_sub(number));
        let file = match before_the_end {
            Some(distance) if distance < SNAPSHOTS_IN_A_ROUND - 1 => LONE_FILE,
            _ => number % LONE_FILE,
        };
        (file_name(file), format!("version {number}\n"))
    };
    for (file, content) in BTreeMap::from_iter((1..=count).map(change)) {
        fs::write(repo.tree(name).join(file), content)?;
    }
    repo.wt(&["save", name, "--mode", "snapshot"])?;
    let git = git2::Repository::open(&repo.path)?;
    let objects = git.odb()?;
    let _in_memory = objects.add_new_mempack_backend(1000)?;
    let mut state = BTreeMap::new();
    multiply(repo, &git, log_of(repo, name)?, count, |number| {
        let (file, content) = change(number);
        state.insert(file, git.blob(content.as_bytes())?.to_string());
        Ok(state.clone())
    })?;
    add_turns(repo, name)
}

fn log_of(repo: &Repo, name: &str) -> Result<PathBuf> {
    let field = format!("\"name\":\"{name}\"");
    let is_its = |log: &PathBuf| fs::read_to_string(log).is_ok_and(|it| it.contains(&field));
    let mut logs = repo.vault().logs().into_iter();
    logs.find(is_its).context("the tree has no log")
}

/// Makes a tree's snapshots the work of an agent's commands, with a label for each turn and two hooks for each call.
fn add_turns(repo: &Repo, name: &str) -> Result<()> {
    let log = log_of(repo, name)?;
    let mut stamps = Vec::new();
    for line in fs::read_to_string(&log)?.lines() {
        let stamp = serde_json::from_str::<Value>(line)?["stamp"].as_u64();
        stamps.push(stamp.context("a snapshot has no stamp")?);
    }
    let mut labels = String::new();
    let mut hooks = String::new();
    for (number, states) in stamps.chunks_exact(SNAPSHOTS_IN_A_ROUND).enumerate() {
        let id = (1 << 52) + number as u64;
        let [after, upto] = [states[0], states[states.len() - 1]];
        let turn = json!({
            "agent": "Claude", "prompt": format!("Task {number}: make the next few tests pass"),
            "id": id, "reports_calls": true, "began": after, "ended": upto + 3,
        });
        labels += &json!({"after": after, "upto": upto, "about": {"turn": turn}}).to_string();
        labels.push('\n');
        for (call, start) in states.iter().enumerate() {
            let end = states.get(call + 1).unwrap_or(start);
            for (side, stamp) in [("before", start), ("after", end)] {
                let hook = json!({
                    "stamp": stamp, "time": stamp + 1, "turn": id, "side": side,
                    "session": "5d1f0c2e-7b3a-4c59-9e84-1a6f2b8d3c70",
                    "call": format!("toolu_{number:020}{call:04}"),
                });
                hooks += &format!("{hook}\n");
            }
        }
    }
    fs::write(log.with_extension("labels"), labels)?;
    Ok(fs::write(log.with_extension("calls"), hooks)?)
}

/// Gives the one real snapshot a past of autosaves like it, a minute apart, and returns the oldest.
/// Taking ten thousand real ones would outlast the rest of the benchmark.
/// `changed` gives each one's changed files, with the ids of blobs that git has.
pub fn multiply_snapshot(
    repo: &Repo,
    count: usize,
    changed: impl FnMut(usize) -> Result<BTreeMap<String, String>>,
) -> Result<String> {
    let log = repo.vault().logs().pop().context("there is no log")?;
    multiply(
        repo,
        &git2::Repository::open(&repo.path)?,
        log,
        count,
        changed,
    )?;
    Ok(id_of(1))
}

fn multiply(
    repo: &Repo,
    git: &git2::Repository,
    log: PathBuf,
    count: usize,
    mut changed: impl FnMut(usize) -> Result<BTreeMap<String, String>>,
) -> Result<()> {
    let vault = repo.vault();
    let real = fs::read_to_string(&log)?;
    let real = real.lines().last().context("there is no snapshot")?;
    let model: Value = serde_json::from_str(real)?;
    let store = |content: &[u8]| -> Result<String> {
        let key = hash(content);
        if !vault.file(&key).exists() {
            fs::write(vault.file(&key), content)?;
        }
        Ok(key)
    };
    let first = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs() as usize - (count + 1) * 60;
    let mut known: HashMap<(String, String), Record> = HashMap::new();
    let mut lines = String::new();
    for number in 1..count {
        let mut records = Vec::new();
        for version in changed(number)? {
            records.push(match known.entry(version) {
                Entry::Occupied(known) => known.get().clone(),
                Entry::Vacant(new) => {
                    let (file, blob) = new.key();
                    let key = store(git.find_blob(blob.parse()?)?.content())?;
                    let record = Record::new(format!("changed 100644 {key},{blob} {file}\0"));
                    new.insert(record).clone()
                }
            });
        }
        let mut entry = model.clone();
        entry["reason"] = "autosave".into();
        entry["time"] = ((first + number * 60) * 1000).into();
        entry["stamp"] = entry["time"].clone();
        entry["files"] = write_list(records, &store)?.into();
        lines += &line_of(&id_of(number), entry);
    }
    Ok(fs::write(log, lines + real + "\n")?)
}

#[derive(Clone)]
struct Record {
    text: String,
    ends_a_part: bool,
}

impl Record {
    fn new(text: String) -> Self {
        let ends_a_part = Sha256::digest(&text)[0] < 2;
        Self { text, ends_a_part }
    }
}

/// In parts, cut where `src/snapshot/lists.rs` cuts them.
fn write_list(mut records: Vec<Record>, store: &dyn Fn(&[u8]) -> Result<String>) -> Result<String> {
    let add = |records: &[Record]| {
        let text: String = records.iter().map(|record| &record.text[..]).collect();
        store(text.as_bytes())
    };
    while records.len() > 256 {
        let parts = records.split_inclusive(|record| record.ends_a_part);
        let parts = parts.map(|part| Ok(Record::new(format!("part 0 {} -\0", add(part)?))));
        records = parts.collect::<Result<_>>()?;
    }
    add(&records)
}

fn id_of(number: usize) -> String {
    hash(&number.to_le_bytes())[..40].to_owned()
}

/// The id comes first in a line of the log.
fn line_of(id: &str, mut entry: Value) -> String {
    if let Some(fields) = entry.as_object_mut() {
        fields.remove("id");
    }
    format!("{{\"id\":\"{id}\",{}\n", &entry.to_string()[1..])
}

fn hash(content: &[u8]) -> String {
    Sha256::digest(content)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}
