//! `wt doctor`: check the set-up, and look for unsaved work.

mod disk;
mod left_out;
mod repository;
mod setup;

use anyhow::Result;
use console::style;
use serde::Serialize;

use super::print_json;
use crate::error::hint_of;
use crate::session;
use crate::state::{Access, Project};
use crate::text::show;
use crate::ui::{Progress, terminal};

/// Check the set-up, and report unsaved work, leftovers and where the room goes
///
/// Each problem comes with its fix. It exits 1 if work is at risk: a tree holds something that no
/// snapshot has, cannot be read, or has lost its link to git.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wt doctor")]
pub struct Args {
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Level {
    Ok,
    Warning,
    AtRisk,
}

#[derive(Serialize)]
struct Check {
    topic: &'static str,
    level: Level,
    message: String,
    fix: Option<String>,
}

impl Check {
    fn ok(topic: &'static str, message: impl Into<String>) -> Self {
        Self {
            topic,
            level: Level::Ok,
            message: message.into(),
            fix: None,
        }
    }

    fn warning(topic: &'static str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            topic,
            level: Level::Warning,
            message: message.into(),
            fix: Some(fix.into()),
        }
    }

    fn at_risk(topic: &'static str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            level: Level::AtRisk,
            ..Self::warning(topic, message, fix)
        }
    }

    fn failed(topic: &'static str, error: &anyhow::Error) -> Self {
        Self::warning(
            topic,
            format!("{error:#}"),
            hint_of(error).unwrap_or("mend that, then run `wt doctor` again"),
        )
    }

    fn print(&self) {
        let label = match self.level {
            Level::Ok => style("ok").green(),
            Level::Warning => style("warning").yellow(),
            Level::AtRisk => style("at risk").red().bold(),
        };
        terminal::print_line(format!("{label:7}  {}", show(&self.message)));
        if let Some(fix) = &self.fix {
            let lead = if self.level == Level::Ok {
                "to free it:"
            } else {
                "fix:"
            };
            terminal::print_line(format!("{:7}  {} {}", "", style(lead).cyan(), show(fix)));
        }
    }
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let progress = Progress::start("Checking");
        let mut checks = setup::checks();
        // Unlike other commands, it goes on past a bad setting, and works outside a repository.
        match Project::locate_history(None) {
            Ok(location) => match Project::open(&location, Access::Automatic) {
                Ok(project) if project.repo.is_plain() => {
                    checks.extend(repository::checks_of_a_plain_folder(&project))
                }
                Ok(project) => {
                    session::upgrade(&project);
                    checks.extend(repository::checks(&project));
                    session::wake_keeper(&project.repo.common);
                }
                Err(error) => checks.push(Check {
                    level: Level::AtRisk,
                    ..Check::failed("repository", &error)
                }),
            },
            Err(error) => checks.push(Check::warning(
                "repository",
                format!("no tree was checked: {error:#}"),
                "run `wt doctor` in a repository, or see them all: wt list --all",
            )),
        }
        drop(progress);
        let is_at_risk = checks.iter().any(|check| check.level == Level::AtRisk);
        if self.json {
            print_json(&serde_json::json!({"at_risk": is_at_risk, "checks": checks}))?;
        } else {
            checks.iter().for_each(Check::print);
        }
        Ok(is_at_risk.into())
    }
}
