//! The doctor's checks of the user's shell and PATH.

use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;

use super::Check;
use crate::agents::{Agent, AgentHooks};
use crate::git::as_user::porcelain;
use crate::git::run::program::{is_guard_folder, real_git};
use crate::os::path;
use crate::os::program::{self, path_folders, programs_in};
use crate::text::show_path;
use crate::ui::logging;
use crate::ui::shell_function::{self, Integration};

const OLDEST_GIT: [u32; 2] = [2, 39];

pub fn checks() -> Vec<Check> {
    let git = git().unwrap_or_else(|error| Check::failed("git", &error));
    let integration = shell_function::integration();
    [
        Some(git),
        Some(traps(integration)),
        guard(integration),
        namesake(),
        keeper_log(),
    ]
    .into_iter()
    .flatten()
    .chain(Agent::value_variants().iter().filter_map(|it| agent(*it)))
    .collect()
}

fn git() -> Result<Check> {
    let version = porcelain::version()?;
    let numbers: Vec<u32> = version
        .split('.')
        .map_while(|number| number.parse().ok())
        .collect();
    let message = format!("git {version} at {}", show_path(real_git()?));
    Ok(if numbers[..] >= OLDEST_GIT[..] {
        Check::ok("git", message)
    } else {
        Check::warning(
            "git",
            format!("{message} is too old"),
            "install git 2.39 or later",
        )
    })
}

/// None for an agent that is not on PATH.
fn agent(agent: Agent) -> Option<Check> {
    let hooks = AgentHooks::of(agent)
        .ok()
        .filter(AgentHooks::is_agent_installed)?;
    let title = agent.descriptor().title;
    Some(match hooks.obstacle() {
        Ok(None) => Check::ok("agents", format!("{title} runs wt's hooks")),
        Ok(Some(obstacle)) => Check::warning("agents", obstacle.sentence(agent), obstacle.fix),
        Err(error) => Check::failed("agents", &error),
    })
}

fn keeper_log() -> Option<Check> {
    Some(Check::ok(
        "log",
        format!("the keeper's log is {}", show_path(&logging::file().ok()?)),
    ))
}

fn traps(integration: Option<&Integration>) -> Check {
    match integration {
        None => Check::warning(
            "integration",
            "the shell integration is not loaded here, so closing this terminal saves nothing",
            shell_function::how_to_load(),
        ),
        Some(Integration {
            shell,
            is_a_session: false,
            ..
        }) => Check::ok(
            "integration",
            format!("this {shell} runs one command, so it is no session and parks nothing"),
        ),
        Some(Integration {
            shell,
            has_traps: false,
            ..
        }) => Check::warning(
            "integration",
            format!(
                "wt's exit trap in {shell} was replaced; the keeper still saves, but cannot tell you so"
            ),
            "run the `wt init` line again, and put it last in your start-up file",
        ),
        Some(Integration { shell, .. }) => Check::ok(
            "integration",
            format!("{shell} saves its trees when it ends"),
        ),
    }
}

fn guard(integration: Option<&Integration>) -> Option<Check> {
    let folders = path_folders();
    let is_guard = |git: &Path| git.parent().is_some_and(is_guard_folder);
    let first = programs_in(&folders, "git").next()?;
    let fix = "put the `wt init` line after all that sets PATH in your start-up file, and open a new terminal";
    Some(if is_guard(&first) {
        Check::ok("guard", "the guard is the first git on PATH")
    } else if programs_in(&folders, "git").any(|git| is_guard(&git)) {
        Check::warning(
            "guard",
            format!("{} comes before the guard on PATH", show_path(&first)),
            fix,
        )
    } else if integration?.wants_guard {
        Check::warning(
            "guard",
            "the guard is not on PATH, so a forced `git worktree remove` saves nothing",
            fix,
        )
    } else {
        Check::ok("guard", "the guard is off, as --no-guard asks")
    })
}

/// Only matters if this program is called `wt` too: scripts and agents do not see the shell function.
fn namesake() -> Option<Check> {
    let own = program::own().ok()?;
    let first = programs_in(&path_folders(), own.file_name()?.to_str()?).next()?;
    (path::resolve(&first) != own).then(|| {
        Check::warning(
            "path",
            format!(
                "{} comes first on PATH, so scripts get that program and not {}",
                show_path(&first),
                show_path(&own)
            ),
            "to keep both (worktrunk's command is `wt` too), install this one anew: ./install.sh --cmd wtree",
        )
    })
}
