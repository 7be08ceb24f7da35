//! What the shell function and the program tell each other.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use bstr::ByteSlice;

use super::terminal;
use crate::os::path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Shell {
    Zsh,
    Bash,
    Fish,
}

impl Shell {
    pub fn name(self) -> &'static str {
        match self {
            Self::Zsh => "zsh",
            Self::Bash => "bash",
            Self::Fish => "fish",
        }
    }

    pub fn quote(self, value: &Path) -> Vec<u8> {
        let escaped = match self {
            Self::Fish => path::bytes(value).replace("\\", r"\\").replace("'", r"\'"),
            Self::Zsh | Self::Bash => path::bytes(value).replace("'", r#"'"'"'"#),
        };
        [b"'", escaped.as_slice(), b"'"].concat()
    }
}

/// The state of the integration in the calling shell.
pub struct Integration {
    pub shell: String,
    pub has_traps: bool,
    pub wants_guard: bool,
    /// False in a shell that only runs one command.
    pub is_a_session: bool,
}

impl Integration {
    /// From `SHELL,traps=ok|lost,guard=on|off,session=yes|no`.
    fn parse(text: &str) -> Self {
        let says = |word| text.split(',').any(|field| field == word);
        let shell = text.split(',').next().unwrap_or_default().into();
        Self {
            shell,
            has_traps: !says("traps=lost"),
            wants_guard: !says("guard=off"),
            is_a_session: !says("session=no"),
        }
    }
}

static CD_FILE: OnceLock<PathBuf> = OnceLock::new();
static INTEGRATION: OnceLock<Integration> = OnceLock::new();

/// Reads and unsets the shell function's variables: a wt that a hook or an agent runs must not move the shell.
pub fn take_variables() {
    let take = |name| {
        let value = std::env::var_os(name).filter(|value| !value.is_empty());
        // SAFETY: this is the start of the program, and there is no other thread yet.
        unsafe { std::env::remove_var(name) };
        value
    };
    if let Some(file) = take("WT_CD_FILE") {
        CD_FILE.get_or_init(|| file.into());
    }
    if let Some(text) = take("WT_INTEGRATION") {
        INTEGRATION.get_or_init(|| Integration::parse(&text.to_string_lossy()));
    }
}

/// None unless wt was called through the shell function.
pub fn integration() -> Option<&'static Integration> {
    INTEGRATION.get()
}

/// Asks the calling shell to move once wt has ended. Returns whether there is one to ask.
pub fn change_directory(folder: &Path) -> bool {
    CD_FILE
        .get()
        .is_some_and(|file| std::fs::write(file, path::bytes(folder)).is_ok())
}

/// The line that loads the integration, and the file that it belongs in, for the user's login shell.
pub fn how_to_load() -> &'static str {
    match std::env::var_os("SHELL")
        .map(PathBuf::from)
        .as_deref()
        .and_then(Path::file_name)
    {
        Some(name) if name == "fish" => "add to ~/.config/fish/config.fish: wt init fish | source",
        Some(name) if name == "bash" => r#"add to ~/.bashrc: eval "$(wt init bash)""#,
        _ => r#"add to ~/.zshrc: eval "$(wt init zsh)""#,
    }
}

/// For when wt could not move the shell.
pub fn explain_staying() {
    if std::io::stdout().is_terminal() && integration().is_none() {
        terminal::say(format!(
            "To have the shell follow, and save when it closes, {}",
            how_to_load()
        ));
    }
}
