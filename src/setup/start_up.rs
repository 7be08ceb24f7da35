//! wt's lines in a shell's start-up files. All else in such a file stays, byte for byte.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use bstr::{BString, ByteSlice};
use rustix::fs::Access;

use super::receipt::{Receipt, xdg_folder};
use crate::os::{durable, files, path};
use crate::text::show_path;
use crate::ui::shell_function::Shell;

/// Ends each of the lines.
pub const MARK: &str = "# from wt's install.sh";

pub struct StartUp {
    pub file: PathBuf,
}

fn home() -> Result<PathBuf> {
    std::env::home_dir().context("HOME is not set")
}

/// ZDOTDIR is often set in `.zshenv` and not exported, so only zsh knows it.
fn zsh_folder() -> Result<PathBuf> {
    let asked = Command::new("zsh")
        .args(["-c", r#"print -rn -- $'\n'"$ZDOTDIR""#])
        .stdin(Stdio::null())
        .output();
    let named = match &asked {
        Ok(answer) => answer
            .stdout
            .rsplit_str("\n")
            .next()
            .map(|folder| path::os(folder).to_owned()),
        Err(_) => std::env::var_os("ZDOTDIR"),
    };
    named
        .filter(|folder| !folder.is_empty())
        .map_or_else(home, |folder| Ok(folder.into()))
}

fn is_ours(line: &[u8]) -> bool {
    line.contains_str(MARK)
}

impl StartUp {
    /// The one that an interactive shell reads.
    pub fn of(shell: Shell) -> Result<Self> {
        let file = match shell {
            Shell::Zsh => zsh_folder()?.join(".zshrc"),
            Shell::Bash => home()?.join(".bashrc"),
            Shell::Fish => xdg_folder("XDG_CONFIG_HOME", ".config")?.join("fish/config.fish"),
        };
        Ok(Self { file })
    }

    /// The one that bash reads instead as a login shell, as over ssh and in every terminal of a Mac. None if that
    /// leads to `.bashrc`.
    pub fn of_bash_login() -> Result<Option<Self>> {
        let home = home()?;
        let [first, second, last] = [".bash_profile", ".bash_login", ".profile"].map(|name| Self {
            file: home.join(name),
        });
        let last_reads_it = last.mentions(".bashrc")?;
        let own = [first, second]
            .into_iter()
            .find(|profile| profile.file.exists())
            .unwrap_or(last);
        let reads_it = own.mentions(".bashrc")? || own.mentions("/.profile")? && last_reads_it;
        Ok(if reads_it { None } else { Some(own) })
    }

    /// In a line of the user's own, outside a comment or an alias.
    pub fn mentions(&self, text: &str) -> Result<bool> {
        let content = files::read(&self.file)?.unwrap_or_default();
        let mut code = content
            .lines()
            .filter(|line| !is_ours(line) && !line.trim_start().starts_with(b"alias "))
            .filter_map(|line| line.split_str("#").next());
        Ok(code.any(|line| line.replace("\"", "").replace("'", "").contains_str(text)))
    }

    pub fn has_alias(&self, name: &str) -> Result<bool> {
        let content = files::read(&self.file)?.unwrap_or_default();
        let mut aliases = content
            .lines()
            .filter_map(|line| line.trim_start().strip_prefix(b"alias "));
        Ok(aliases.any(|alias| {
            alias.trim_start().split(|byte| b"= ".contains(byte)).next() == Some(name.as_bytes())
        }))
    }

    /// In place of any that it has.
    pub fn add(&self, receipt: &Receipt, lines: &[BString]) -> Result<()> {
        let wanted: Vec<u8> = lines
            .iter()
            .flat_map(|line| [line.as_slice(), b"  ", MARK.as_bytes(), b"\n"].concat())
            .collect();
        if !files::exists(&self.file) {
            receipt.make_folders_above(&self.file)?;
            std::fs::write(&self.file, "").with_context(|| files::cannot_write(&self.file))?;
            receipt.add("new-file", &self.file)?;
        }
        let content = files::read(&self.file)?.unwrap_or_default();
        let (ours, theirs): (Vec<&[u8]>, Vec<&[u8]>) = content
            .lines_with_terminator()
            .partition(|line| is_ours(line));
        if ours.concat() != wanted {
            self.ensure_writable()?;
            ensure!(
                !content.contains(&0),
                "{} has NUL bytes, as UTF-16 does, so no shell can read it",
                show_path(&self.file)
            );
            let mut new = theirs.concat();
            let is_unfinished =
                |line: &[u8]| line.ends_with(b"\\") && !line.trim_start().starts_with(b"#");
            ensure!(
                !new.lines().next_back().is_some_and(is_unfinished),
                "{} ends in a backslash, which would join its last line to wt's",
                show_path(&self.file)
            );
            if !new.is_empty() && !new.ends_with(b"\n") {
                receipt.add("no-newline", &self.file)?;
                new.push(b'\n');
            }
            durable::rewrite(&path::resolve(&self.file), &[new, wanted].concat())?;
        }
        receipt.add("start-up", &self.file)
    }

    /// Whether it had any.
    pub fn remove(&self, receipt: &Receipt) -> Result<bool> {
        let content = files::read(&self.file)?.unwrap_or_default();
        let has_ours = is_ours(&content);
        if has_ours {
            self.ensure_writable()?;
            let mut rest: Vec<u8> = content
                .lines_with_terminator()
                .filter(|line| !is_ours(line))
                .flatten()
                .copied()
                .collect();
            if content.lines().next_back().is_some_and(is_ours)
                && receipt.has("no-newline", &self.file)?
            {
                rest.pop();
            }
            if rest.is_empty() && !self.file.is_symlink() && receipt.has("new-file", &self.file)? {
                files::remove_file(&self.file)?;
            } else {
                durable::rewrite(&path::resolve(&self.file), &rest)?;
            }
        }
        receipt.strike(&self.file).map(|()| has_ours)
    }

    /// A rename would replace a read-only file too, and part a hard-linked one from its other name.
    fn ensure_writable(&self) -> Result<()> {
        let has_another_name = self.file.metadata().is_ok_and(|file| file.nlink() > 1);
        ensure!(
            !has_another_name,
            "{} is a hard link, which an edit by wt would break",
            show_path(&self.file)
        );
        rustix::fs::access(&self.file, Access::WRITE_OK)
            .with_context(|| files::cannot_write(&self.file))
    }
}

/// They add the program's folder to the end of PATH, so that no other program is hidden, and load it by its full path.
pub fn lines_for(shell: Shell, program: &Path, command: &str) -> [BString; 2] {
    let folder = quoted(shell, program.parent().unwrap_or(program));
    let program = quoted(shell, program);
    let init = format!(
        " init {}{}",
        shell.name(),
        if command == "wt" {
            String::new()
        } else {
            format!(" --cmd {command}")
        }
    );
    let folder = folder.as_slice();
    let program = program.as_slice();
    let init = init.as_bytes();
    let lines: [&[&[u8]]; 2] = match shell {
        Shell::Fish => [
            &[
                b"contains -- ",
                folder,
                b" $PATH; or set -gx PATH $PATH ",
                folder,
            ],
            &[
                b"if test -x ",
                program,
                b"; ",
                program,
                init,
                b" | source; end",
            ],
        ],
        Shell::Zsh | Shell::Bash => [
            &[
                b"case :$PATH: in *:",
                folder,
                b":*) ;; *) export PATH=\"$PATH\":",
                folder,
                b" ;; esac",
            ],
            &[
                b"if [ -x ",
                program,
                b" ]; then eval \"$(",
                program,
                init,
                b")\"; fi",
            ],
        ],
    };
    lines.map(|parts| parts.concat().into())
}

/// Other shells read a profile too, and so do login managers.
pub fn only_for_an_interactive_bash(line: &BString) -> BString {
    [
        b"case ${BASH_VERSION:+bash}$- in bash*i*) ",
        line.as_slice(),
        b" ;; esac",
    ]
    .concat()
    .into()
}

/// Below $HOME where it can be, since start-up files travel between machines.
fn quoted(shell: Shell, full: &Path) -> Vec<u8> {
    let homes = home()
        .into_iter()
        .flat_map(|home| [path::resolve(&home), home]);
    let (start, rest) = match homes.filter_map(|home| full.strip_prefix(home).ok()).next() {
        Some(below) => (&b"\"$HOME\""[..], Path::new("/").join(below)),
        None => (&b""[..], full.to_owned()),
    };
    let is_plain = path::bytes(&rest)
        .iter()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_./-".contains(byte));
    [
        start,
        &if is_plain {
            path::bytes(&rest).to_vec()
        } else {
            shell.quote(&rest)
        },
    ]
    .concat()
}
