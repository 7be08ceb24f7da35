//! Whether a tracked file really differs from its entry, and whether git would show that.

use anyhow::Result;
use bstr::BStr;
use rayon::prelude::*;

use super::{Class, Collected, Item, Options, WorkKind};
use crate::git::files::convert::{Converter, Rule};
use crate::git::index::{Index, Tracked};
use crate::git::objects::pack::Writes;
use crate::git::objects::trees::{self, LINK};
use crate::git::{Checkout, Oid};
use crate::os::files::Stat;
use crate::state::Settings;

/// A file that is there, and may differ.
#[derive(Clone, Copy)]
struct Suspect<'i> {
    tracked: Tracked<'i>,
    stat: Stat,
}

struct TrackedSorter<'a> {
    checkout: &'a Checkout<'a>,
    settings: &'a Settings,
    found: &'a mut Collected,
    /// On some file systems every file has a run bit.
    are_run_bits_real: bool,
    runs_no_filter: bool,
}

pub fn classify(
    checkout: &Checkout,
    settings: &Settings,
    options: &Options,
    index: &Index,
    walked: Vec<(Tracked, Option<Stat>)>,
    found: &mut Collected,
) -> Result<()> {
    let is_marked_unreliable = checkout.config.flag("core.filemode") == Some(false);
    let are_run_bits_real = !(is_marked_unreliable
        && Stat::of(&checkout.file(b".git"))?
            .is_some_and(|stat| stat.is_file() && stat.is_executable()));
    let mut judge = TrackedSorter {
        checkout,
        settings,
        found,
        are_run_bits_real,
        runs_no_filter: options.runs_no_filter,
    };
    let mut suspects = Vec::new();
    for (tracked, stat) in walked {
        match stat {
            _ if tracked.stage() > 0 => judge.report(tracked, stat, WorkKind::Conflict),
            Some(_) if tracked.is_intent_to_add() => {
                judge.report(tracked, stat, WorkKind::Untracked)
            }
            None if tracked.skips_worktree() => {
                judge
                    .found
                    .items
                    .push(Item::new(tracked.path(), None, Class::Sparse))
            }
            Some(stat) if judge.has_same_type(tracked, &stat) => {
                suspects.push(Suspect { tracked, stat })
            }
            _ => judge.report(tracked, stat, WorkKind::Modified),
        }
    }
    let algorithm = checkout.repo.algorithm;
    let equals_its_blob = |Suspect { tracked, stat }: &Suspect| -> Result<bool> {
        let is_surely_changed =
            tracked.has_other_size_than(stat) && stat.size > settings.max_file_size;
        Ok(!is_surely_changed
            && Oid::of_file(algorithm, &checkout.file(tracked.path()), stat)? == tracked.entry().id)
    };
    let verdicts: Vec<Result<bool>> = suspects.par_iter().map(equals_its_blob).collect();
    let mut equal = Vec::new();
    let mut unequal = Vec::new();
    for (suspect, verdict) in suspects.into_iter().zip(verdicts) {
        match judge.found.problems.or_note(verdict) {
            Some(true) => equal.push(suspect),
            Some(false) if suspect.tracked.entry().mode == LINK => {
                judge.report(suspect.tracked, Some(suspect.stat), WorkKind::Modified)
            }
            Some(false) => unequal.push(suspect),
            None => {}
        }
    }
    if equal.is_empty() && unequal.is_empty() {
        return Ok(());
    }
    let attribute_files = index.attribute_files();
    let may_convert = checkout.may_convert(&attribute_files);
    let converter = Converter::new(checkout, attribute_files);
    equal.retain(|suspect| judge.compare_run_bit(*suspect));
    if may_convert {
        judge.note_unconverted(&converter, equal)?;
    }
    judge.compare_converted(&converter, unequal)
}

impl TrackedSorter<'_> {
    fn has_same_type(&self, tracked: Tracked, stat: &Stat) -> bool {
        match tracked.entry() {
            entry if entry.mode == LINK => {
                stat.is_link() || self.checkout.config.flag("core.symlinks") == Some(false)
            }
            entry => entry.is_file() && stat.is_file(),
        }
    }

    fn report(&mut self, tracked: Tracked, stat: Option<Stat>, kind: WorkKind) {
        let kind = match kind {
            WorkKind::Modified if tracked.is_assumed_unchanged() || tracked.skips_worktree() => {
                WorkKind::Hidden
            }
            _ if stat.is_some_and(|stat| stat.size > self.settings.max_file_size) => {
                WorkKind::Large
            }
            kind => kind,
        };
        self.found
            .items
            .push(Item::new(tracked.path(), stat, Class::Work(kind)));
    }

    /// Reports a file whose executable bit differs from its entry's. Returns true if it is the same.
    fn compare_run_bit(&mut self, Suspect { tracked, stat }: Suspect) -> bool {
        let differs = tracked.entry().is_file()
            && tracked.entry().mode != trees::mode_of(&stat)
            && self.are_run_bits_real;
        if differs {
            let is_shown = self.checkout.config.flag("core.filemode") != Some(false);
            self.report(
                tracked,
                Some(stat),
                if is_shown {
                    WorkKind::Modified
                } else {
                    WorkKind::Hidden
                },
            );
        }
        !differs
    }

    /// Nothing of these would be lost, but a checkout would give them other line endings.
    fn note_unconverted(&mut self, converter: &Converter, mut equal: Vec<Suspect>) -> Result<()> {
        equal.retain(|suspect| suspect.tracked.entry().is_file());
        let rules = converter.rules(
            &equal
                .iter()
                .map(|suspect| suspect.tracked.path())
                .collect::<Vec<&BStr>>(),
        )?;
        let converted = equal
            .into_iter()
            .zip(rules)
            .filter(|(_, rule)| rule.changes_checkout() && rule.filter.is_none());
        let (suspects, wanted): (Vec<_>, Vec<_>) = converted
            .map(|(suspect, rule)| {
                (
                    suspect,
                    (suspect.tracked.path().into(), suspect.tracked.entry(), rule),
                )
            })
            .unzip();
        for (Suspect { tracked, stat }, _) in suspects
            .into_iter()
            .zip(converter.reproduces(&wanted))
            .filter(|(_, is_same)| !is_same)
        {
            self.found
                .items
                .push(Item::new(tracked.path(), Some(stat), Class::Unconverted));
        }
        Ok(())
    }

    /// A file that is not its blob is unchanged if a checkout gives it, and hidden if it only
    /// cleans to its blob.
    fn compare_converted(&mut self, converter: &Converter, suspects: Vec<Suspect>) -> Result<()> {
        let rules = converter.rules(
            &suspects
                .iter()
                .map(|suspect| suspect.tracked.path())
                .collect::<Vec<&BStr>>(),
        )?;
        let (filtered, others): (Vec<(Suspect, Rule)>, Vec<_>) = suspects
            .into_iter()
            .zip(rules)
            .partition(|(_, rule)| self.runs_no_filter && rule.filter.is_some() && !rule.is_lfs());
        for (Suspect { tracked, stat }, _) in filtered {
            if tracked.has_the_times_of(&stat) {
                self.found
                    .items
                    .push(Item::new(tracked.path(), Some(stat), Class::Unconverted));
            } else {
                self.report(tracked, Some(stat), WorkKind::Modified);
            }
        }
        let (checked_out, mut changed): (Vec<_>, Vec<_>) = others
            .into_iter()
            .partition(|(_, rule)| rule.changes_checkout());
        let wanted: Vec<_> = checked_out
            .iter()
            .map(|(suspect, rule)| {
                (
                    suspect.tracked.path().into(),
                    suspect.tracked.entry(),
                    rule.clone(),
                )
            })
            .collect();
        for ((suspect, rule), is_same) in checked_out.into_iter().zip(converter.reproduces(&wanted))
        {
            if is_same {
                self.compare_run_bit(suspect);
            } else {
                changed.push((suspect, rule));
            }
        }
        let mut to_clean = Vec::new();
        for (suspect, rule) in changed {
            let is_worth_cleaning = converter.may_run(&rule)
                && !(self.runs_no_filter && rule.filter.is_some())
                && suspect.stat.size <= self.settings.max_file_size;
            if is_worth_cleaning
                && rule
                    .changes(&self.checkout.file(suspect.tracked.path()))
                    .unwrap_or(false)
            {
                to_clean.push(suspect);
            } else {
                self.report(suspect.tracked, Some(suspect.stat), WorkKind::Modified);
            }
        }
        let files: Vec<_> = to_clean
            .iter()
            .map(|suspect| (suspect.tracked.path().into(), Some(suspect.tracked.entry())))
            .collect();
        for (Suspect { tracked, stat }, cleaned) in to_clean
            .into_iter()
            .zip(converter.clean(&files, Writes::Nothing))
        {
            let is_swallowed = self.found.problems.or_note(cleaned) == Some(tracked.entry().id)
                && tracked.entry().mode == trees::mode_of(&stat);
            self.report(
                tracked,
                Some(stat),
                if is_swallowed {
                    WorkKind::Hidden
                } else {
                    WorkKind::Modified
                },
            );
        }
        Ok(())
    }
}
