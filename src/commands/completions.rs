//! `wt completions`: a few lines for each shell, which ask `wt __complete` what to offer.

use anyhow::Result;

use crate::os::program;
use crate::ui::shell_function::Shell;
use crate::ui::terminal;

/// Print completions for commands, trees, branches, snapshot ids and saved files
///
/// `wt init` loads them already. This is for a shell that does without the integration.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wt completions fish > ~/.config/fish/completions/wt.fish")]
pub struct Args {
    /// The shell to print them for
    shell: Shell,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        terminal::print(script(self.shell, "wt"));
        Ok(0)
    }
}

/// Completions for the command `name`, which must be a plain word. Every new shell waits for this.
pub fn script(shell: Shell, name: &str) -> String {
    let program = program::own()
        .ok()
        .and_then(|program| program.into_os_string().into_string().ok());
    let program = program.as_deref().unwrap_or(name);
    let (template, program) = match shell {
        Shell::Zsh => (
            include_str!("../../shell/completions.zsh"),
            program.replace('\'', r"'\''"),
        ),
        Shell::Bash => (
            include_str!("../../shell/completions.bash"),
            program.replace('\'', r"'\''"),
        ),
        Shell::Fish => (
            include_str!("../../shell/completions.fish"),
            program.replace('\\', r"\\").replace('\'', r"\'"),
        ),
    };
    template
        .replace("@NAME@", name)
        .replace("@PROGRAM@", &program)
}
