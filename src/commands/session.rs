//! The hidden commands that the shell integration calls, and the keeper.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::error::OrLog;
use crate::git::STATE_FOLDER;
use crate::git::locate::{Location, working_folder};
use crate::history;
use crate::os::process::{Identity, PidSpace};
use crate::os::{child, files, path};
use crate::session::{self, Listener, ShellKind, deferred, shells};
use crate::setup::git_hooks;
use crate::state::{Access, Project, notices};
use crate::ui::logging;
use crate::ui::terminal::{self, say_as_wt};
use crate::ui::words::{deleted_repository, last_turn};

#[derive(clap::Subcommand)]
pub enum Command {
    /// The shell has come to the working directory
    #[command(name = "__enter", hide = true)]
    Enter {
        shell: u32,
        /// Its start-up file is being read, so leave any message to the first prompt
        #[arg(long)]
        quiet: bool,
    },
    /// The shell is ending
    #[command(name = "__exit", hide = true)]
    Exit {
        shell: u32,
        #[arg(long)]
        interactive: bool,
    },
    /// End a session, out of the terminal's reach
    #[command(name = "__finish", hide = true)]
    Finish {
        #[arg(long)]
        has_a_terminal: bool,
        #[arg(long)]
        interactive: bool,
        shell: u32,
        started: u64,
        repositories: Vec<PathBuf>,
    },
    /// Show what is waiting for the next prompt
    #[command(name = "__notices", hide = true)]
    Notices,
    /// The checkout that the shell last left is no longer there
    #[command(name = "__gone", hide = true)]
    Gone { checkout: PathBuf },
    /// The keeper of the repository in which the shell stands has died
    #[command(name = "__revive", hide = true)]
    Revive { shell: u32 },
    /// Do one deferred job, or wait until each is due
    #[command(name = "__errands", hide = true)]
    Deferred { file: Option<PathBuf> },
    /// Keep a repository, given by its common git folder
    #[command(name = "__keeper", hide = true)]
    Keeper { common: PathBuf },
}

impl Command {
    pub fn run(self) -> Result<u8> {
        let identity = |shell: u32| Identity::of(shell).context("the shell is gone");
        match self {
            Self::Enter { shell, quiet } => {
                child::outlive_the_terminal();
                let here = std::env::current_dir().ok();
                let line = session::enter(&identity(shell)?, here.as_deref())
                    .unwrap_or_else(|error| Some(format!("{error:#}. To look into it: wt doctor")));
                match (line, here.and_then(|here| Location::around(&here).ok())) {
                    (Some(line), Some(location)) if quiet => notices::post(&location.common, line),
                    (Some(line), _) if !quiet => say_as_wt(&line),
                    _ => {}
                }
            }
            Self::Deferred { file } => {
                child::close_inherited_descriptors();
                logging::send_to_file();
                file.map_or_else(deferred::keep_time, |file| deferred::run(&file))
                    .or_log("an errand has failed");
            }
            Self::Exit { shell, interactive } => session::exit(
                &identity(shell)?,
                if interactive {
                    ShellKind::Interactive
                } else {
                    ShellKind::Script
                },
            )?,
            Self::Finish {
                has_a_terminal,
                interactive,
                shell,
                started,
                repositories,
            } => {
                child::close_inherited_descriptors();
                logging::send_to_file();
                let shell = Identity {
                    pid: shell,
                    started,
                    place: PidSpace::here().clone(),
                };
                let tell = &|line: &str| terminal::print_line(line);
                let listener = Listener {
                    tell,
                    waits_for_parking: !interactive,
                    has_a_terminal,
                };
                session::finish(&shell, &repositories, listener);
            }
            Self::Gone { checkout } => {
                let news = history::news_of_deletion(&path::resolve(&checkout));
                if let Some(Some(anchor)) = news.or_log("`wt list --all` shows what is deleted") {
                    say_as_wt(&deleted_repository::news(&anchor));
                }
            }
            Self::Revive { shell } => {
                if let Some(common) = shells::stands_in(&identity(shell)?)
                    && let Err(error) = session::replace_keeper(&common)
                {
                    say_as_wt(&nothing_is_autosaved(&error));
                }
            }
            Self::Notices => {
                let here = working_folder()
                    .and_then(|folder| Project::locate(&folder))
                    .ok();
                let here = here.as_ref().map(|here| here.common.as_path());
                let news_of_turn = |folder: &Path| {
                    last_turn::news(folder)
                        .or_log("that turn is not named")
                        .flatten()
                };
                notices::take(here, news_of_turn)?
                    .iter()
                    .for_each(|line| say_as_wt(line));
                deferred::run_all()?;
            }
            Self::Keeper { common } => {
                child::close_inherited_descriptors();
                logging::send_to_file();
                crate::os::allow_more_open_files();
                if let Some(project) = Project::at(&common, Access::Automatic)
                    .ok()
                    .filter(Project::is_trusted)
                {
                    git_hooks::upgrade(&project);
                }
                let witness = files::open(&common.join(STATE_FOLDER).join("format"));
                if let Err(error) = session::keep(&common)
                    && files::exists(&common)
                {
                    notices::post(&common, nothing_is_autosaved(&error));
                }
                if let Ok(witness) = witness {
                    session::post_if_deleted(&common, &witness).or_log("`wt list --all` shows it");
                }
            }
        }
        Ok(0)
    }
}

fn nothing_is_autosaved(error: &anyhow::Error) -> String {
    format!("Nothing is being autosaved: {error:#}. To look into it: wt doctor")
}
