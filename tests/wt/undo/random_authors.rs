//! Three agents and a user work in one checkout. Taking back any one step gives what the same day gives
//! without it, and a redo gives the day again.

use std::collections::BTreeMap;
use std::fs;

use proptest::collection::vec;
use proptest::prelude::{Strategy, any};
use proptest::sample::select;

use crate::lab::*;

const LONGEST_DAY: usize = 12;
/// The authors before this one are the agents.
const USER: usize = 3;

#[derive(Clone, Copy, Debug)]
enum Deed {
    ChangesALine,
    AddsALine,
    DeletesALine,
    MakesAFile,
    DeletesAFile,
}

/// The Nth of a day has the Nth line of any file to itself.
#[derive(Clone, Debug)]
struct Edit {
    author: usize,
    deed: Deed,
    /// None for the author's own file.
    shared_file: Option<&'static str>,
    is_by_a_command: bool,
    ends_the_turn: bool,
}

impl Edit {
    fn file(&self, place: usize) -> String {
        match (self.deed, self.shared_file) {
            (Deed::MakesAFile, _) => format!("new-{place}"),
            (Deed::DeletesAFile, _) => format!("old-{place}"),
            (_, Some(shared)) => shared.into(),
            (_, None) => format!("own-{}", self.author),
        }
    }
}

fn edits() -> impl Strategy<Value = Edit> {
    use Deed::*;
    let deeds = vec![
        ChangesALine,
        ChangesALine,
        AddsALine,
        DeletesALine,
        MakesAFile,
        DeletesAFile,
    ];
    let files = vec![Some("shared-1"), Some("shared-1"), Some("shared-2"), None];
    let fields = (0..=USER, select(deeds), select(files), any::<bool>(), 0..3);
    fields.prop_map(|(author, deed, shared_file, is_by_a_command, die)| Edit {
        author,
        deed,
        shared_file,
        is_by_a_command,
        ends_the_turn: die == 0,
    })
}

/// The files after those edits of a day that `counts` accepts.
fn files_after(day: &[Edit], counts: impl Fn(usize) -> bool) -> BTreeMap<String, String> {
    let lines = (0..LONGEST_DAY).map(|n| format!("above {n}\nline {n}\nbelow {n}\n"));
    let text: String = lines.collect();
    let mut files = BTreeMap::new();
    for name in ["shared-1", "shared-2", "own-0", "own-1", "own-2", "own-3"] {
        files.insert(name.to_string(), text.clone());
    }
    files.extend((0..day.len()).map(|n| (format!("old-{n}"), format!("old {n}\n"))));

    for (n, edit) in day.iter().enumerate().filter(|(n, _)| counts(*n)) {
        let file = edit.file(n);
        let text = files.remove(&file).unwrap_or_default();
        let line = format!("line {n}\n");
        let text = match edit.deed {
            Deed::ChangesALine => text.replace(&line, &format!("changed {n}\n")),
            Deed::AddsALine => text.replace(&line, &format!("{line}added {n}\n")),
            Deed::DeletesALine => text.replace(&line, ""),
            Deed::MakesAFile => line,
            Deed::DeletesAFile => continue,
        };
        files.insert(file, text);
    }
    files
}

fn files_in(folder: &Folder) -> BTreeMap<String, String> {
    let entries = fs::read_dir(&folder.path).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names
        .map(|name| (name.clone(), folder.read(&name)))
        .collect()
}

/// Plays the day, and returns the step of each edit, as the id of that step's first snapshot.
fn play(lab: &Lab, day: &[Edit]) -> Vec<String> {
    let agents: [StandIn; USER] = ["0", "1", "2"].map(|session| lab.agent(session));
    let mut running: [Option<String>; USER] = Default::default();
    let mut steps: Vec<String> = Vec::new();
    for (place, edit) in day.iter().enumerate() {
        let file = edit.file(place);
        let path = format!("day/{file}");
        let make_it = || match files_after(day, |n| n <= place).get(&file) {
            Some(text) => fs::write(lab.path.join(&path), text).unwrap(),
            None => fs::remove_file(lab.path.join(&path)).unwrap(),
        };
        if edit.author == USER {
            make_it();
            lab.wt("save").success();
            // wt cannot tell this from a formatter, if a running turn has changed the file.
            let is_running = |n: &usize| running.contains(&Some(steps[*n].clone()));
            let same_file = (0..place).filter(|n| day[*n].file(*n) == file);
            let turn = same_file
                .filter(|n| day[*n].author != USER)
                .rfind(is_running);
            steps.push(turn.map_or_else(|| lab.last_snapshot(""), |n| steps[n].clone()));
            continue;
        }

        let agent = &agents[edit.author];
        let turn = &mut running[edit.author];
        if turn.is_none() {
            agent.prompt(&format!("Turn {place}"));
        }
        let call = if edit.is_by_a_command {
            agent.begin_command()
        } else {
            agent.begin_edit(&path)
        };
        make_it();
        call.end();
        steps.push(turn.get_or_insert_with(|| lab.last_snapshot("")).clone());
        if edit.ends_the_turn {
            agent.stop();
            *turn = None;
        }
    }
    agents.iter().for_each(StandIn::stop);
    steps
}

#[test]
fn any_one_step_is_taken_back_as_if_it_had_never_been() {
    for_random("steps", 3, vec(edits(), 4..=LONGEST_DAY), |day| {
        let lab = Lab::in_memory();
        let folder = lab.at("day");
        fs::create_dir(&folder.path).unwrap();
        for (file, text) in files_after(&day, |_| false) {
            fs::write(folder.path.join(file), text).unwrap();
        }
        lab.sh(
            "git config wt.autosave false; git add day; git commit -qm morning; wt save -m morning",
        );
        let steps = play(&lab, &day);
        let evening = lab.state();

        let mut ids = steps.clone();
        ids.sort_by_key(|id| steps.iter().position(|it| it == id));
        ids.dedup();
        for id in ids {
            let said = lab.wt(&format!("undo --only {id}")).success().err();
            let without_it = files_after(&day, |n| steps[n] != id);
            assert_eq!(files_in(&folder), without_it, "{said}");

            let said = lab.wt("redo").success().err();
            assert_eq!(files_in(&folder), files_after(&day, |_| true), "{said}");
        }
        lab.assert_is(&evening);
    });
}
