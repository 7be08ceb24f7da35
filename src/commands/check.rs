//! `wt check`: what removing a tree by force would destroy.

use std::ffi::OsString;

use anyhow::Result;
use bstr::ByteSlice;
use console::Style;
use serde_json::{Value, json};

use super::completions::{Offer, offering};
use super::{in_project, print_json, subject};
use crate::inspect::{self, Depth, Finding};
use crate::report::Progress;
use crate::report::terminal;
use crate::state::Access;
use crate::text::show;
use crate::tree;

/// List what removing a tree and its branch would destroy, and change nothing
///
/// It reads every file, so it also finds what `git status` does not show. It exits 0 only if
/// `git worktree remove --force` and `git branch -D` would lose nothing, and 1 if they would.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wt check login && git worktree remove --force .worktrees/login")]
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
            let findings =
                inspect::inspect(&project.repo.checkout(&tree)?, &project.settings, &options)?.complete()?.findings();
            drop(progress);
            if self.json {
                print_json(
                    &json!({"clean": findings.is_empty(), "findings": findings.iter().map(json).collect::<Vec<_>>()}),
                )?;
            } else if findings.is_empty() {
                terminal::say(format!("{name} is clean: it holds nothing that is not kept elsewhere."));
            } else {
                print(&findings);
                if !tree.is_main {
                    let argument = subject::argument_for(project, &tree);
                    terminal::say(format!("To save all of this and remove the tree: wt rm {argument}"));
                }
            }
            Ok(u8::from(!findings.is_empty()))
        })
    }
}

/// Not a table, since a path must never be cut short.
fn print(findings: &[Finding]) {
    let width = findings.iter().map(|finding| finding.kind.name().len()).max().unwrap_or(0);
    let line = |Finding { kind, path, detail }: &Finding| {
        let what = path.as_ref().map(show).or_else(|| detail.clone()).unwrap_or_default();
        format!("{:width$}  {what}\n", Style::new().yellow().apply_to(kind.name()))
    };
    terminal::print(findings.iter().map(line).collect::<String>());
}

fn json(finding: &Finding) -> Value {
    let mut value = json!({"kind": finding.kind.name()});
    if let Some(path) = &finding.path {
        value["path"] = path.to_str_lossy().into();
    }
    if let Some(detail) = &finding.detail {
        value["detail"] = detail.as_str().into();
    }
    value
}
