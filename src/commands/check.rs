//! `wt check`: what removing a tree by force would destroy.

use std::ffi::OsString;

use anyhow::Result;
use bstr::{BStr, ByteSlice};
use console::Style;
use serde_json::{Value, json};

use super::{in_project, print_json};
use crate::inspect::{self, Class, Depth, Finding, Inspection, WorkKind};
use crate::state::{Access, FileKind};
use crate::text::{count, show, size, some_of};
use crate::tree;
use crate::ui::arguments::{Offer, offering, subject};
use crate::ui::{Progress, terminal};

/// List what removing a tree and its branch would destroy, and change nothing
///
/// It reads every file, so it also finds what `git status` does not show. It exits 0 only if
/// `git worktree remove --force` and `git branch -D` would lose nothing, and 1 if they would.
/// Output, such as a build or a log, takes one line. The caches that would go are named.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  wt check login && git worktree remove --force .worktrees/login"
)]
pub struct Args {
    /// A name, a branch or a path [default: the current tree]
    #[arg(add = offering(&[Offer::Trees]))]
    tree: Option<OsString>,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        in_project(Access::Reading, |project| {
            let tree = tree::find_live(project, subject::bytes(&self.tree))?;
            let name = show(tree::label(project, &tree));
            let progress = Progress::start(format!("Reading {name}"));
            let options = inspect::Options::at(Depth::Contents);
            let inspection =
                inspect::inspect(&project.repo.checkout(&tree)?, &project.settings, &options)?;
            let findings = inspection.complete()?.findings();
            let caches: Vec<_> = inspection.paths_of(Class::Cache).collect();
            drop(progress);
            if self.json {
                let rows: Vec<Value> = findings
                    .iter()
                    .map(|finding| json(&inspection, finding))
                    .collect();
                let caches: Vec<_> = caches.iter().map(|cache| cache.to_str_lossy()).collect();
                print_json(
                    &json!({"clean": findings.is_empty(), "findings": rows, "caches": caches}),
                )?;
                return Ok(u8::from(!findings.is_empty()));
            }
            print(&inspection, &findings);
            if !caches.is_empty() {
                terminal::say(format!(
                    "Caches would go, and are never saved: {}.",
                    some_of(caches.iter().map(show))
                ));
            }
            let has_ignored_files = inspection
                .items
                .iter()
                .any(|item| item.is_ignored() || item.class == Class::IgnoredRepository);
            if findings.is_empty() && tree.is_main && has_ignored_files {
                terminal::say(format!(
                    "{name} is clean, apart from its ignored files. To see whether those are saved: wt doctor"
                ));
            } else if findings.is_empty() {
                terminal::say(format!(
                    "{name} is clean: it holds nothing that is not kept elsewhere."
                ));
            } else if !tree.is_main {
                let argument = subject::argument_for(project, &tree);
                terminal::say(format!(
                    "To save all of this and remove the tree: wt rm {argument}"
                ));
            }
            Ok(u8::from(!findings.is_empty()))
        })
    }
}

/// Not a table, since a path must never be cut short.
fn print(inspection: &Inspection, findings: &[Finding]) {
    const MOST_LINES_OF_DATA: usize = 20;
    let mut pieces = inspection.outputs();
    pieces.retain(|_, items| {
        items.len() > MOST_LINES_OF_DATA || items.iter().all(|item| item.kind == FileKind::Output)
    });
    let is_summed_up = |finding: &Finding| {
        let item = finding.path.as_ref().and_then(|path| inspection.item(path));
        let root = item.and_then(|item| item.output_root());
        finding.kind == WorkKind::Ignored && root.is_some_and(|root| pieces.contains_key(root))
    };
    let mut lines: Vec<(&str, String)> = Vec::new();
    for finding in findings.iter().filter(|finding| !is_summed_up(finding)) {
        lines.push((
            finding.kind.name(),
            finding
                .path
                .as_ref()
                .map(show)
                .or(finding.detail.clone())
                .unwrap_or_default(),
        ));
    }
    for mut items in pieces.into_values() {
        items.retain(|item| item.class == Class::Work(WorkKind::Ignored));
        let Some(first) = items.first() else { continue };
        let bytes = size(
            items
                .iter()
                .filter_map(|item| item.stat)
                .map(|stat| stat.size)
                .sum(),
        );
        lines.push((
            if first.kind == FileKind::Output {
                "output"
            } else {
                "ignored"
            },
            format!(
                "{} ({}, {bytes})",
                show(first.name()),
                count(items.len(), "file")
            ),
        ));
    }
    let width = lines.iter().map(|(kind, _)| kind.len()).max().unwrap_or(0);
    let line = |(kind, what): &(&str, String)| {
        format!("{:width$}  {what}\n", Style::new().yellow().apply_to(kind))
    };
    terminal::print(lines.iter().map(line).collect::<String>());
}

fn output_of<'i>(inspection: &'i Inspection, finding: &Finding) -> Option<&'i BStr> {
    if finding.kind == WorkKind::Ignored {
        let item = inspection.item(finding.path.as_ref()?)?;
        item.output_root().filter(|_| item.kind == FileKind::Output)
    } else {
        None
    }
}

fn json(inspection: &Inspection, finding: &Finding) -> Value {
    let mut value = json!({"kind": finding.kind.name()});
    if let Some(path) = &finding.path {
        value["path"] = path.to_str_lossy().into();
    }
    if let Some(root) = output_of(inspection, finding) {
        value["output"] = root.to_str_lossy().into();
    }
    if let Some(detail) = &finding.detail {
        value["detail"] = detail.as_str().into();
    }
    value
}
