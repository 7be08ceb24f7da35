//! `wt __man`: the man pages and `docs/commands.md`, both made from the help.

use std::path::PathBuf;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use clap::{Command, CommandFactory};
use clap_mangen::Man;

use super::Cli;
use crate::os::files;

const EXAMPLES: &str = ".SH EXAMPLES\n.nf";

/// Write the man pages into a folder
#[derive(clap::Args)]
pub struct Args {
    dir: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        files::make_folders(&self.dir)?;
        let wt = built();
        for command in public_commands(&wt) {
            let page = Man::new(command.clone()).source(concat!("wt ", env!("CARGO_PKG_VERSION")));
            let mut roff = Vec::new();
            page.render(&mut roff)?;
            // `.nf` keeps the lines of the examples as they are.
            let roff = roff
                .replace(".SH EXTRA\nExamples:", EXAMPLES)
                .replace(".SH EXTRA\nExample:", EXAMPLES);
            let file = self.dir.join(page.get_filename());
            std::fs::write(&file, roff).with_context(|| files::cannot_write(&file))?;
        }
        Ok(0)
    }
}

fn built() -> Command {
    let mut wt = Cli::command().disable_help_subcommand(true);
    wt.build();
    wt
}

fn public_commands(wt: &Command) -> impl Iterator<Item = &Command> {
    [wt].into_iter().chain(
        wt.get_subcommands()
            .filter(|command| !command.is_hide_set()),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const PREFACE: &str = "# Commands\n\n\
        This page is the output of `wt help`. To make it anew: `WT_WRITE_DOCS=1 cargo test --lib manual`.\n";

    fn reference() -> String {
        let section = |command: &Command| {
            let help = command
                .clone()
                .term_width(100)
                .render_long_help()
                .to_string();
            let lines: Vec<&str> = help.lines().map(str::trim_end).collect();
            format!(
                "\n## {}\n\n```text\n{}\n```\n",
                command.get_bin_name().unwrap_or("wt"),
                lines.join("\n")
            )
        };
        PREFACE.to_owned() + &public_commands(&built()).map(section).collect::<String>()
    }

    #[test]
    fn the_command_reference_is_current() {
        let page = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
        if std::env::var_os("WT_WRITE_DOCS").is_some() {
            std::fs::write(page, reference()).unwrap();
        }
        let is_current = std::fs::read_to_string(page).unwrap() == reference();
        assert!(
            is_current,
            "docs/commands.md is out of date; run: WT_WRITE_DOCS=1 cargo test --lib manual"
        );
    }

    #[test]
    fn each_public_command_has_a_man_page() {
        let folder = tempfile::tempdir().unwrap();

        Args {
            dir: folder.path().into(),
        }
        .run()
        .unwrap();

        let pages = files::names_in(folder.path()).unwrap();
        assert!(
            pages.contains(&"wt.1".into()) && pages.iter().all(|page| !page.contains(&b'_')),
            "{pages:?}"
        );
        let page = std::fs::read_to_string(folder.path().join("wt-rm.1")).unwrap();
        assert!(
            page.contains("keep\\-branch") && page.contains(EXAMPLES),
            "{page}"
        );
    }
}
