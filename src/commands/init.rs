//! `wt init`: the shell integration.

use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::{BString, ByteVec};

use super::completions;
use crate::guard;
use crate::os::program;
use crate::session::shells;
use crate::state::user;
use crate::text::show;
use crate::ui::shell_function::Shell;
use crate::ui::terminal;

/// Print the shell integration, which makes each terminal a session
///
/// With it, work in a tree is saved when the terminal closes and resumed when you come back, `wt`
/// can change the shell's folder, and a guard on PATH saves a tree before git removes it.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    shell: Shell,
    /// Call the shell function NAME, if `wt` is taken
    #[arg(long, value_name = "NAME", default_value = "wt", value_parser = function_name)]
    cmd: String,
    /// Do not put the guard on PATH
    #[arg(long)]
    no_guard: bool,
}

const EXAMPLES: &str = "\
Examples:
  eval \"$(wt init zsh)\"    In ~/.zshrc
  eval \"$(wt init bash)\"   In ~/.bashrc
  wt init fish | source    In ~/.config/fish/config.fish";

pub fn function_name(name: &str) -> Result<String, &'static str> {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    is_plain
        .then(|| name.into())
        .ok_or("use a letter, and then letters, digits, - or _")
}

impl Args {
    pub fn run(self) -> Result<u8> {
        // A shell must start even if nothing can be written, and in silence. Its first prompt has the warning.
        let mut warning = shells::folder()
            .err()
            .map(|error| format!("wt cannot change this shell's folder: {error:#}"));
        let guard = (!self.no_guard)
            .then(guard::install)
            .transpose()
            .unwrap_or_else(|error| {
                warning = Some(format!("this shell has no guard: {error:#}"));
                None
            });
        let warning = PathBuf::from(
            warning
                .map(|cause| format!("warning: {}", show(cause)))
                .unwrap_or_default(),
        );
        let program = program::own_lasting()?;
        let mut script = BString::default();
        for (name, value) in [
            ("program", &program),
            ("state", &user::location()?),
            ("guard", &guard.unwrap_or_default()),
            ("warning", &warning),
        ] {
            script.push_str(match self.shell {
                Shell::Zsh => format!("\\builtin typeset -g __wt_{name}="),
                Shell::Bash => format!("__wt_{name}="),
                Shell::Fish => format!("set -g __wt_{name} "),
            });
            script.push_str(self.shell.quote(value));
            script.push(b'\n');
        }
        script.push_str(match self.shell {
            Shell::Zsh => include_str!("../../shell/wt.zsh"),
            Shell::Bash => include_str!("../../shell/wt.bash"),
            Shell::Fish => include_str!("../../shell/wt.fish"),
        });
        script.push_str(self.function(&program));
        script.push_str(completions::script(self.shell, &self.cmd));
        terminal::print(script);
        Ok(0)
    }

    fn function(&self, program: &Path) -> Vec<u8> {
        let name = &self.cmd;
        if self.shell == Shell::Fish {
            return format!("\nfunction {name}\n    __wt_run $argv\nend\n\n").into();
        }
        // Coding agents copy the user's functions into shells that have none of wt's variables.
        let start = format!(
            "\nfunction {name} {{\n    if [[ -n ${{__wt_program-}} ]]; then __wt_run \"$@\"; else "
        );
        [
            start.as_bytes(),
            &self.shell.quote(program),
            b" \"$@\"; fi\n}\n\n",
        ]
        .concat()
    }
}
