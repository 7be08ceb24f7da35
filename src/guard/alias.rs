//! Commands that are not built into git: aliases, other programs, and typos that git corrects.

use std::collections::HashMap;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::risk::DESTRUCTIVE;
use super::shim::words::is_among;
use super::{CommandLine, NextGit, Query, Risk};

/// The settings that give a word its meaning. The last value of a key counts.
struct Meanings(HashMap<BString, BString>);

/// The line that git will really run, as far as that can be known, and its risk.
pub fn see_through(git: &NextGit, mut line: CommandLine) -> Result<(CommandLine, Risk)> {
    let mut aliases: Vec<BString> = Vec::new();
    loop {
        let query = Query::new(git, &line);
        let risk = match Risk::of(&line) {
            // Git refuses an alias that leads back to itself.
            Risk::NotBuiltIn if aliases.contains(&line.command) => Risk::None,
            Risk::NotBuiltIn => {
                let meanings = Meanings::read(&query)?;
                match meanings.alias(&line.command) {
                    Some(script) if script.starts_with(b"!") => {
                        Risk::guess(&line, meanings.words_behind(&line))
                    }
                    Some(alias) => {
                        aliases.push(line.command.clone());
                        line = line.expanded(split(alias));
                        continue;
                    }
                    None if meanings.corrects_typos()
                        && !is_a_program(&query, &[line.command.clone()])? =>
                    {
                        meanings.risk_of_typo(&line)
                    }
                    None => Risk::None,
                }
            }
            // wt does a removal itself, so it must be sure: git prefers a program to an alias.
            Risk::RemoveTree { .. } if !aliases.is_empty() && is_a_program(&query, &aliases)? => {
                Risk::None
            }
            _ if line.command.starts_with(b"-") => {
                Risk::guess(&line, Meanings::read(&query)?.words_behind(&line))
            }
            risk => risk,
        };
        return Ok((line, risk));
    }
}

fn is_a_program(query: &Query, names: &[BString]) -> Result<bool> {
    let programs = query.ask(["--list-cmds=main,others"])?.unwrap_or_default();
    Ok(programs
        .lines()
        .any(|program| names.iter().any(|name| name == program)))
}

impl Meanings {
    fn read(query: &Query) -> Result<Self> {
        let listing = query
            .ask([
                "config",
                "-z",
                "--get-regexp",
                r"^(alias\.|help\.autocorrect$)",
            ])?
            .unwrap_or_default();
        let settings = listing
            .split_str("\0")
            .map(|setting| setting.split_once_str("\n").unwrap_or((setting, b"")));
        Ok(Self(
            settings
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
        ))
    }

    fn alias(&self, name: &[u8]) -> Option<&BString> {
        let keys = [
            [b"alias.", name, b".command"].concat(),
            [b"alias.", name].concat().to_ascii_lowercase(),
        ];
        keys.iter().find_map(|key| self.0.get(key.as_bstr()))
    }

    fn corrects_typos(&self) -> bool {
        let value = self.0.get(b"help.autocorrect".as_bstr());
        value.is_some_and(|value| !is_among("0 false off no never show", value))
    }

    /// Every word of every alias that the line names, and of those that they name.
    fn words_behind(&self, line: &CommandLine) -> Vec<BString> {
        let mut words = [line.args.as_slice(), std::slice::from_ref(&line.command)].concat();
        let mut next = 0;
        while let Some(word) = words.get(next) {
            let text = self.alias(word).map_or(&[][..], |alias| alias);
            for word in
                text.split(|byte| byte.is_ascii_whitespace() || b"!\"'`;&|(){}=\\".contains(byte))
            {
                if !words.iter().any(|known| known == word) {
                    words.push(word.into());
                }
            }
            next += 1;
        }
        words
    }

    /// As if the line named every command and alias that git might take the typo for.
    fn risk_of_typo(&self, line: &CommandLine) -> Risk {
        const FARTHEST: usize = 3;
        let typo = line.command.to_str_lossy();
        let aliases = self
            .0
            .keys()
            .filter_map(|key| key.to_str().ok()?.strip_prefix("alias."));
        let near = DESTRUCTIVE
            .split(' ')
            .chain(aliases)
            .filter(|name| strsim::osa_distance(name, &typo) <= FARTHEST);
        let widened = CommandLine {
            args: near
                .map(BString::from)
                .chain(line.args.iter().cloned())
                .collect(),
            ..line.clone()
        };
        Risk::guess(line, self.words_behind(&widened))
    }
}

/// An alias's words by git's rules, which are not a shell's. One empty word if git would refuse it.
fn split(alias: &[u8]) -> Vec<BString> {
    let mut words = Vec::new();
    let mut word = BString::default();
    let mut quote = None;
    let mut bytes = alias.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match byte {
            _ if quote.is_none() && byte.is_ascii_whitespace() => {
                while bytes.next_if(u8::is_ascii_whitespace).is_some() {}
                words.push(std::mem::take(&mut word));
            }
            b'"' | b'\'' if quote.is_none() => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            b'\\' if quote != Some(b'\'') => match bytes.next() {
                Some(escaped) => word.push(escaped),
                None => return vec![BString::default()],
            },
            _ => word.push(byte),
        }
    }
    words.push(word);
    if quote.is_some() {
        vec![BString::default()]
    } else {
        words
    }
}
