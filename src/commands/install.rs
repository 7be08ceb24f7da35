//! `wt install`: have the user's shell load wt.

use std::path::PathBuf;

use anyhow::Result;
use bstr::{BString, ByteSlice};
use clap::ValueEnum;

use super::init;
use crate::error::failure;
use crate::os::{path, program};
use crate::setup::receipt::Receipt;
use crate::setup::start_up::{self, StartUp};
use crate::text::{show, show_path};
use crate::ui::shell_function::Shell;
use crate::ui::terminal::{print_line, warn};

/// Have your shell load wt, by adding two lines to its start-up file
///
/// For after `cargo install`; `install.sh` does it by itself. For bash, the profile of login shells
/// gets them too, unless that reads .bashrc. Running it again changes nothing.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wt install\n  wt install fish")]
pub struct Args {
    /// [default: $SHELL]
    shell: Option<Shell>,
    /// Call the shell function NAME [default: the program's own name]
    #[arg(long, value_name = "NAME", value_parser = init::function_name)]
    cmd: Option<String>,
    /// Only print the lines
    #[arg(long)]
    print: bool,
}

fn login_shell() -> Result<Shell> {
    let named = PathBuf::from(std::env::var_os("SHELL").unwrap_or_default());
    let name = show(path::file_name(&named));
    let cause = format!(
        "wt does not support your shell ({})",
        if name.is_empty() { "unknown" } else { &name }
    );
    Shell::from_str(&name, false)
        .map_err(|_| failure(cause, "name zsh, bash or fish: wt install zsh"))
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let shell = self.shell.map_or_else(login_shell, Ok)?;
        let program = program::own_lasting()?;
        if path::bytes(&program).find_byteset(b":\n\r").is_some() {
            let cause = format!(
                "{} cannot go on PATH, since it holds a colon or a line break",
                show_path(&program)
            );
            return Err(failure(cause, "move the program to another folder"));
        }
        let own_name = init::function_name(&path::file_name(&program).to_str_lossy()).ok();
        let command = self.cmd.clone().or(own_name).unwrap_or("wt".into());
        let lines = start_up::lines_for(shell, &program, &command);
        let mut status = self.add(&StartUp::of(shell)?, shell, &command, &lines)?;
        if let (Shell::Bash, Some(profile)) = (shell, StartUp::of_bash_login()?) {
            // The user's own line, with its flags, is the one that should count.
            if StartUp::of(shell)?.mentions(&format!("{command} init bash"))?
                && !profile.mentions(&format!("{command} init bash"))?
            {
                warn(format!(
                    "login shells (ssh, tmux, macOS) get no wt until {} has the line: . ~/.bashrc",
                    show_path(&profile.file)
                ));
            } else {
                let lines = lines.each_ref().map(start_up::only_for_an_interactive_bash);
                status = status.max(self.add(&profile, shell, &command, &lines)?);
            }
        }
        if status == 0 && !self.print {
            print_line(format!(
                "Open a new terminal, go to a repository, and try: {command} new"
            ));
        }
        Ok(status)
    }

    /// Returns the exit status.
    fn add(
        &self,
        start_up: &StartUp,
        shell: Shell,
        command: &str,
        lines: &[BString],
    ) -> Result<u8> {
        let file = show_path(&start_up.file);
        if start_up.has_alias(command).unwrap_or(false) {
            warn(format!(
                "{file} has an alias {command} too; take that out, or pick a name: wt install --cmd wtree"
            ));
        }
        if !self.print && start_up.mentions(&format!("{command} init {}", shell.name()))? {
            print_line(format!("{file} loads {command} already, and is unchanged."));
            if program::programs_in(&program::path_folders(), command)
                .next()
                .is_none()
            {
                warn(format!(
                    "{command} is not on your PATH, which that line may need"
                ));
            }
            return Ok(0);
        }
        if !self.print {
            match start_up.add(&Receipt::find()?, lines) {
                Ok(()) => {
                    print_line(format!("{file} now loads {command}."));
                    return Ok(0);
                }
                Err(error) => warn(format!("{error:#}")),
            }
        }
        print_line(format!("To finish, add this to {file}:"));
        lines.iter().for_each(|line| print_line(show(line)));
        Ok(u8::from(!self.print))
    }
}
