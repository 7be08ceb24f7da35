//! Who owns a change. This reads nothing but its arguments.
//!
//! [`Authors::of_change`] decides. The first of these that fits is the owner:
//!
//! 1. an undo or a redo that was writing;
//! 2. a turn whose edit tool was running, and named the file;
//! 3. a turn whose command was running;
//! 4. a guarded git command;
//! 5. a turn that is still running, and changed the same file earlier;
//! 6. the user.
//!
//! A state is the checkout as wt saw it at one moment, and a place is an index into a list. A step
//! is whole while all the snapshots that tell its changes from those of others are kept.

use anyhow::Result;

use super::list::{self, Log};
use super::step::{Author, Span, Step, ToolCall};
use super::undone::Undone;
use crate::os::path;

/// An interval leads from one state to the next, and has the place of the second.
pub struct Authors {
    pub intervals: Vec<Span>,
    /// Oldest first.
    pub steps: Vec<Step>,
    /// For each interval, the places of the steps that reach over it, newest first.
    candidates: Vec<Vec<usize>>,
    /// For each interval, the place of the newest step that reaches into it and is not whole.
    blurred: Vec<Option<usize>>,
    undone: Undone,
}

impl Authors {
    pub fn of(log: &Log) -> Self {
        let places = 0..log.states.len();
        let mut authors = Self {
            intervals: places.map(|place| log.interval(place)).collect(),
            steps: list::steps(log),
            candidates: vec![Vec::new(); log.states.len()],
            blurred: vec![None; log.states.len()],
            undone: Undone::of(log.labels),
        };
        for place in (0..authors.steps.len()).rev() {
            for interval in authors.intervals_of(&authors.steps[place]) {
                authors.candidates[interval].push(place);
            }
            if !authors.steps[place].is_whole {
                for interval in authors.reach_of(&authors.steps[place]) {
                    authors.blurred[interval].get_or_insert(place);
                }
            }
            let step = &mut authors.steps[place];
            step.is_undone = authors.undone.has(step.key, step.span.upto);
        }
        authors
    }

    pub fn intervals_of(&self, step: &Step) -> std::ops::Range<usize> {
        let all = &self.intervals;
        let start = all.partition_point(|it| it.after < step.span.after);
        start..start.max(all.partition_point(|it| it.upto <= step.span.upto))
    }

    /// The same, and for a step that is not whole also the interval in which it began.
    pub fn reach_of(&self, step: &Step) -> std::ops::Range<usize> {
        let within = self.intervals_of(step);
        if step.is_whole {
            return within;
        }
        let all = &self.intervals;
        let start = all.partition_point(|it| it.upto <= step.span.after);
        start..start.max(all.partition_point(|it| it.upto <= step.span.upto))
    }

    /// Without some of its snapshots, the changes of such a step would pass for the user's.
    pub fn blurred_in(&self, interval: usize) -> Option<&Step> {
        self.blurred[interval].map(|place| &self.steps[place])
    }

    pub fn is_undone(&self, step: &Step, interval: usize) -> bool {
        self.undone.has(step.key, self.intervals[interval].upto)
    }

    /// The steps that own the change of a file or folder in an interval, or with no `path` that of git's state.
    /// There are several if agents' commands ran at once. `has_changed` tells whether the same path changed
    /// in an earlier interval.
    pub fn of_change(
        &self,
        interval: usize,
        path: Option<&[u8]>,
        has_changed: impl Fn(usize) -> Result<bool>,
    ) -> Result<Vec<&Step>> {
        let direct = self.directly(interval, path);
        if !direct.is_empty() {
            return Ok(direct);
        }
        if path.is_some()
            && let Some(turn) = self.turn_that_changed_it(interval, path, has_changed)?
        {
            return Ok(vec![turn]);
        }
        Ok(self.those(interval, |step| step.author == Author::You))
    }

    fn those(&self, interval: usize, fits: impl Fn(&Step) -> bool) -> Vec<&Step> {
        let candidates = self.candidates[interval].iter();
        let steps = candidates.map(|place| &self.steps[*place]);
        steps.filter(|step| fits(step)).collect()
    }

    /// The first rule that fits any step decides.
    fn directly(&self, interval: usize, path: Option<&[u8]>) -> Vec<&Step> {
        let is_during = |call: &&ToolCall| call.states.holds(self.intervals[interval]);
        let names_it = |call: &ToolCall| {
            let mut named = call.files.iter().flatten();
            path.is_some_and(|path| named.any(|file| path::is_within(path, file)))
        };
        let rules: [&dyn Fn(&Step) -> bool; 4] = [
            &Step::is_wts_own,
            &|step| step.calls.iter().filter(is_during).any(names_it),
            &|step| {
                step.calls
                    .iter()
                    .filter(is_during)
                    .any(|call| call.files.is_none())
            },
            &|step| matches!(step.author, Author::Command(_)),
        ];
        let mut found = rules.iter().map(|rule| self.those(interval, rule));
        found.find(|steps| !steps.is_empty()).unwrap_or_default()
    }

    /// A formatter or a watcher rewrites what a turn has written.
    fn turn_that_changed_it(
        &self,
        interval: usize,
        path: Option<&[u8]>,
        has_changed: impl Fn(usize) -> Result<bool>,
    ) -> Result<Option<&Step>> {
        let span = self.intervals[interval];
        let running = self.those(interval, |step| {
            step.running.iter().any(|it| it.holds(span))
        });
        let first = running
            .iter()
            .map(|turn| self.intervals_of(turn).start)
            .min();
        // What follows an undo is no sequel of what that took back. What came before it still is.
        let mut follows_an_undo = false;
        for earlier in (first.unwrap_or(interval)..interval).rev() {
            let direct = self.directly(earlier, path);
            follows_an_undo |= direct.iter().any(|step| step.is_wts_own());
            let is_running = |step: &&Step| running.iter().any(|turn| turn.key == step.key);
            let mut authors = direct.into_iter().filter(is_running);
            if let Some(turn) =
                authors.find(|turn| !follows_an_undo || !self.is_undone(turn, earlier))
                && has_changed(earlier)?
            {
                return Ok(Some(turn));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::Ties;
    use crate::name::RepoPath;
    use crate::state::{Stamp, StepKey, TurnId};
    use crate::vault::calls::{CallSide, Skimmer, ToolHook};
    use crate::vault::labels::TurnLabel;
    use crate::vault::{About, Label};

    /// Plays a day. Its words:
    /// - `f`: the file f changes, and a snapshot is taken. Any lower-case letter is a file.
    /// - `A<`, `A>`: the turn A starts and ends. `A{` starts it under hooks that report no calls.
    /// - `A(`, `A)`: before and after a command. `A(f`, `A)f`: the same for an edit of f. `A(2`: by a subagent.
    /// - `git<`, `git>`: a guarded command. `undo:A` takes back A, `back:2` goes to state 2, and `redo`.
    #[derive(Default)]
    struct Day {
        changes: Vec<Vec<u8>>,
        labels: Vec<Label>,
        hooks: Vec<ToolHook>,
        open: Vec<Label>,
    }

    impl Day {
        fn play(words: &str) -> Self {
            let mut day = Self::default();
            day.changes.push(Vec::new());
            for (tick, word) in words.split(' ').enumerate() {
                day.add(word, Stamp(1000 + tick as u64));
            }
            day.labels.append(&mut day.open);
            day
        }

        fn now(&self) -> Stamp {
            Stamp(self.changes.len() as u64)
        }

        fn begin(&mut self, about: About) {
            let after = self.now();
            let upto = Stamp::NEVER;
            self.open.push(Label { after, upto, about });
        }

        fn end(&mut self, place: usize, time: Stamp) {
            let mut label = self.open.remove(place);
            label.upto = self.now();
            if let About::Turn(turn) = &mut label.about {
                turn.ended = time;
            }
            self.labels.push(label);
        }

        fn write(&mut self, about: About) {
            self.begin(about);
            self.changes.push(b"u".into());
            self.end(self.open.len() - 1, Stamp(0));
        }

        fn add(&mut self, word: &str, time: Stamp) {
            let undo = |to, step| About::Undo {
                to,
                step,
                moves: Vec::new(),
                stashes: Vec::new(),
                ignored: None,
            };
            let id = |name: &u8| TurnId(u64::from(*name));
            match word.as_bytes() {
                [file] => self.changes.push(vec![*file]),
                b"git<" => self.begin(About::Git("git".into())),
                b"git>" => self.end(self.open.len() - 1, time),
                b"redo" => self.write(About::Redo {
                    to: Stamp(0),
                    moves: Vec::new(),
                    ignored: None,
                }),
                [b'u', .., b':', name] => self.write(undo(Stamp(0), Some(StepKey::Turn(id(name))))),
                [b'b', .., b':', state] => self.write(undo(Stamp(u64::from(state - b'0')), None)),
                [name, start @ (b'<' | b'{')] => self.begin(About::Turn(TurnLabel {
                    agent: char::from(*name).into(),
                    id: id(name),
                    reports_calls: *start == b'<',
                    ..TurnLabel::default()
                })),
                [name, b'>'] => {
                    let is_it =
                        |it: &Label| matches!(&it.about, About::Turn(it) if it.id == id(name));
                    self.end(self.open.iter().position(is_it).unwrap(), time);
                }
                [name, side, rest @ ..] => self.hooks.push(ToolHook {
                    stamp: self.now(),
                    time,
                    turn: id(name),
                    side: if *side == b'(' {
                        CallSide::Before
                    } else {
                        CallSide::After
                    },
                    session: String::new(),
                    subagent: (rest == b"2").then(|| "2".into()),
                    call: None,
                    files: (rest != b"" && rest != b"2").then(|| vec![RepoPath::of(rest)]),
                }),
                [] => {}
            }
        }

        fn owners(&self) -> Authors {
            Authors::of(&Log {
                states: (1..=self.now().0).map(Stamp).collect(),
                labels: &self.labels,
                hooks: &self.hooks,
                deleted: &[],
                cut: None,
            })
        }

        /// Of each change in turn. Those that are undone are in brackets.
        fn authors(&self) -> String {
            let owners = self.owners();
            let mut words = Vec::new();
            for (interval, file) in self.changes.iter().enumerate().skip(1) {
                let has_changed = |earlier: usize| Ok(self.changes[earlier] == *file);
                let steps = owners.of_change(interval, Some(file), has_changed).unwrap();
                let name = |step: &&Step| match &step.author {
                    _ if step.is_wts_own() => "wt".into(),
                    author if owners.is_undone(step, interval) => format!("[{}]", name_of(author)),
                    author => name_of(author),
                };
                let mut names: Vec<String> = steps.iter().map(name).collect();
                names.sort();
                words.push(names.concat());
            }
            words.join(" ")
        }
    }

    fn name_of(author: &Author) -> String {
        match author {
            Author::Turn { agent, .. } => agent.clone(),
            Author::Command(command) => command.clone(),
            _ => "you".into(),
        }
    }

    #[test]
    fn each_change_has_its_author() {
        let table = [
            ("f", "you"),
            ("A< A( f g A) A> f", "A A you"),
            ("A< A(f f g A)f A>", "A you"),
            ("A< f A( g A) h A>", "you A you"),
            // A formatter.
            ("A< A(f f A)f f g A> f", "A A you you"),
            ("A< B< A(f f A)f B(f f B)f f A> B>", "A B B"),
            // Two agents.
            ("A< B< A( f B( g A) h B) A> B>", "A AB B"),
            ("A< B< A( B(f f g B)f A) A> B>", "B A"),
            // A call that reports no end.
            ("A< A( f A(g g h A)g A>", "A A you"),
            ("A< A( f A> g", "A you"),
            ("A< A( f A) A( g", "A you"),
            ("A< A( f A(g A)g h A) A>", "A A"),
            ("A< A( A(2 A)2 f A>", "A"),
            // Subagents and notifications.
            ("A< A(2 f A> g A< A)2 A>", "A A"),
            ("A< A(2 f A)2 A> B< B(2 g B)2 B( h B) B>", "A A B"),
            ("A< A( f A) A> g A< A( h A) A>", "A you A"),
            // Guarded commands.
            ("git< f git> g", "git you"),
            ("A< A( git< f git> A) git< f git> A>", "A git"),
            // Hooks that report no calls.
            ("A{ f git< g git> A> h", "A A you"),
            ("A{ f g", "A A"),
            // Undos.
            ("A< A( f A) A> g undo:A", "[A] you wt"),
            ("A< A( f A) f A> undo:A", "[A] [A] wt"),
            ("A< A( f A) A> undo:A redo", "A wt wt"),
            ("A< A( f A) undo:A f A( g A) A>", "[A] wt you A"),
            ("f g h back:2 f", "you [you] [you] wt you"),
            ("f g back:1 h redo", "you you wt you wt"),
            ("A< A( f A) A> undo:A g back:2", "A wt [you] wt"),
        ];
        for (day, expected) in table {
            assert_eq!(Day::play(day).authors(), expected, "{day}");
        }
    }

    fn random_day(random: &mut fastrand::Rng) -> String {
        let mut words = vec!["f".to_owned()];
        let mut open: Vec<char> = Vec::new();
        let mut oldest = b'A';
        for _ in 0..40 {
            oldest += u8::from(random.u8(..8) == 0 && oldest < b'X');
            let name = random.choice(open.clone()).filter(|_| random.u8(..8) > 0);
            let name = name.unwrap_or(char::from(oldest + random.u8(..2)));
            let is_open = open.contains(&name);
            words.push(match random.u8(..12) {
                0..=3 => ["f", "g"][random.usize(..2)].into(),
                4 => ["git< f git>", "redo", "back:3"][random.usize(..3)].into(),
                5 => format!("undo:{name}"),
                6..=7 if is_open => {
                    open.retain(|other| *other != name);
                    format!("{name}>")
                }
                6..=7 => {
                    open.push(name);
                    format!("{name}{}", ["<", "<", "{"][random.usize(..3)])
                }
                _ => {
                    let hooks = ["(", ")", "(", ")", "(f", ")f", "(2", ")2"];
                    format!("{name}{}", hooks[random.usize(..hooks.len())])
                }
            });
        }
        words.join(" ")
    }

    #[test]
    fn the_steps_after_a_cut_are_those_of_the_whole_history() {
        let mut cuts = 0;
        for seed in 0..1000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let words = random_day(&mut random);
            let day = Day::play(&words);
            let mut ties = Ties::default();
            day.labels.iter().for_each(|label| ties.add_label(label));
            for hook in &day.hooks {
                let line = serde_json::to_vec(hook).unwrap();
                ties.add_hook(&Skimmer::default().outline(&line).unwrap());
            }
            let unthinned = (1..=day.now().0).filter(|_| random.u8(..10) > 0);
            let states: Vec<Stamp> = unthinned.map(Stamp).collect();

            let describe = |cut: Option<Stamp>, since: Stamp| {
                let is_read = |stamp: Stamp| Some(stamp) >= cut;
                let mut hooks = day.hooks.clone();
                hooks.retain(|hook| is_read(hook.stamp));
                let owners = Authors::of(&Log {
                    states: states.iter().copied().filter(|it| is_read(*it)).collect(),
                    labels: &day.labels,
                    hooks: &hooks,
                    deleted: &[],
                    cut,
                });
                let mut steps = owners.steps.clone();
                steps.retain(|step| cut.is_some() || step.span.upto > since);
                let mut text = format!("{steps:?}");
                let file = |place: usize| &day.changes[owners.intervals[place].upto.0 as usize - 1];
                let places = 0..owners.intervals.len();
                for place in places.filter(|place| owners.intervals[*place].upto > since) {
                    let has_changed = |earlier| Ok(file(earlier) == file(place));
                    let authors = owners.of_change(place, Some(file(place)), has_changed);
                    text += &format!("{:?}{:?}", authors.unwrap(), owners.blurred_in(place));
                }
                text
            };
            for state in states.iter().skip(1) {
                if let Some(cut) = ties.first_cut([*state].into_iter()) {
                    cuts += 1;
                    let is_the_same = describe(Some(cut), cut) == describe(None, cut);
                    assert!(is_the_same, "seed {seed}, {cut:?} of {states:?}: {words}");
                }
            }
        }
        assert!(cuts > 1000, "only {cuts} cuts");
    }

    #[test]
    fn steps_are_in_the_order_of_their_ends() {
        let owners = Day::play("A< B< B( f B) A( g A) h A> B>").owners();
        let order = owners.steps.iter().map(|step| name_of(&step.author));
        assert_eq!(order.skip(3).collect::<Vec<_>>(), ["you", "A", "B"]);
    }

    #[test]
    fn a_turn_is_not_whole_without_the_ends_of_its_calls() {
        let day = Day::play("A< A( f g A) h A>");
        let is_whole_without = |gone: u64| {
            let states = (1..=4).filter(|state| *state != gone).map(Stamp);
            let owners = Authors::of(&Log {
                states: states.collect(),
                labels: &day.labels,
                hooks: &day.hooks,
                deleted: &[],
                cut: None,
            });
            owners.steps.iter().all(|step| step.is_whole)
        };
        assert_eq!([1, 2, 3].map(is_whole_without), [false, true, false]);
    }
}
