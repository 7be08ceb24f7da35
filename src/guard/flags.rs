//! A git command's flags, read as git reads them: abbreviated, clustered, negated, in any place.

use bstr::{BStr, BString, ByteSlice};

/// A command's flags, with spaces between them. Each is `long`, `s|long` or `s|`, then `=` if it
/// needs a value, or `?` if it takes one only in the same word.
#[derive(Clone, Copy)]
pub struct Grammar(pub &'static str);

#[derive(Clone, Copy, PartialEq)]
enum TakesValue {
    None,
    Optional,
    Needed,
}

#[derive(Clone, Copy)]
struct Flag {
    short: &'static str,
    long: &'static str,
    value: TakesValue,
}

/// Why a command line gave no [`Flags`].
#[derive(Debug, PartialEq, Eq)]
pub enum Unread {
    /// Git prints its help and does nothing.
    Help,
    /// Git refuses it too, unless it is of another version than the grammar.
    Unknown,
}

#[derive(Debug, Default)]
pub struct Flags {
    /// Those not taken back by a `--no-` form, by their long name if they have one.
    given: Vec<(&'static str, Option<BString>)>,
    pub operands: Vec<BString>,
    /// How many of the operands came before a `--`.
    pub before_dashes: Option<usize>,
}

impl Flag {
    fn name(self) -> &'static str {
        if self.long.is_empty() {
            self.short
        } else {
            self.long
        }
    }
}

impl Grammar {
    fn flags(self) -> impl Iterator<Item = Flag> {
        self.0.split_whitespace().map(|entry| {
            let value = match entry.as_bytes().last() {
                Some(b'=') => TakesValue::Needed,
                Some(b'?') => TakesValue::Optional,
                _ => TakesValue::None,
            };
            let names = entry.trim_end_matches(['=', '?']);
            let (short, long) = names.split_once('|').unwrap_or(("", names));
            Flag { short, long, value }
        })
    }

    /// The flag that a long name or its only completion stands for, and whether it is negated.
    fn long(self, typed: &[u8]) -> Option<(Flag, bool)> {
        let spellings = self
            .flags()
            .filter(|flag| !flag.long.is_empty())
            .flat_map(|flag| {
                let opposite = flag
                    .long
                    .strip_prefix("no-")
                    .map_or_else(|| format!("no-{}", flag.long), String::from);
                [(flag.long.to_owned(), flag, false), (opposite, flag, true)]
            });
        let matching: Vec<_> = spellings
            .filter(|(spelling, ..)| spelling.as_bytes().starts_with(typed))
            .collect();
        let exact = matching
            .iter()
            .find(|(spelling, ..)| spelling.len() == typed.len());
        let only = if matching.len() == 1 {
            matching.first()
        } else {
            None
        };
        exact
            .or(only)
            .map(|&(_, flag, is_negated)| (flag, is_negated))
    }

    pub fn read(self, args: &[BString]) -> Result<Flags, Unread> {
        self.read_or(args, || Err(Unread::Unknown))
    }

    /// For a grammar that has only the flags that matter, and those that need a value.
    pub fn read_skipping_unknown(self, args: &[BString]) -> Result<Flags, Unread> {
        self.read_or(args, || Ok(()))
    }

    fn read_or(
        self,
        args: &[BString],
        unknown: fn() -> Result<(), Unread>,
    ) -> Result<Flags, Unread> {
        let mut flags = Flags::default();
        let mut args = args.iter();
        while let Some(arg) = args.next() {
            match arg.as_slice() {
                b"--" => {
                    flags.before_dashes = Some(flags.operands.len());
                    flags.operands.extend(args.by_ref().cloned());
                }
                b"--end-of-options" => flags.operands.extend(args.by_ref().cloned()),
                b"-h" | b"--help" | b"--help-all" => return Err(Unread::Help),
                [b'-', b'-', long @ ..] => {
                    let (name, value) = long
                        .split_once_str("=")
                        .map_or((long, None), |(name, value)| (name, Some(value)));
                    match self.long(name) {
                        None => unknown()?,
                        Some((flag, is_negated))
                            if value.is_some()
                                && (is_negated || flag.value == TakesValue::None) =>
                        {
                            unknown()?
                        }
                        Some((flag, true)) => flags.given.retain(|(name, _)| *name != flag.name()),
                        Some((flag, false)) => flags.add(flag, value, &mut args)?,
                    }
                }
                [b'-', cluster @ ..] if !cluster.is_empty() => {
                    for (place, letter) in cluster.iter().enumerate() {
                        let Some(flag) =
                            self.flags().find(|flag| flag.short.as_bytes() == [*letter])
                        else {
                            unknown()?;
                            continue;
                        };
                        let value = Some(&cluster[place + 1..])
                            .filter(|rest| flag.value != TakesValue::None && !rest.is_empty());
                        flags.add(flag, value, &mut args)?;
                        if value.is_some() {
                            break;
                        }
                    }
                }
                _ => flags.operands.push(arg.clone()),
            }
        }
        Ok(flags)
    }
}

impl Flags {
    fn add(
        &mut self,
        flag: Flag,
        attached: Option<&[u8]>,
        rest: &mut std::slice::Iter<BString>,
    ) -> Result<(), Unread> {
        let value = match attached {
            None if flag.value == TakesValue::Needed => {
                Some(rest.next().ok_or(Unread::Unknown)?.clone())
            }
            attached => attached.map(BString::from),
        };
        self.given.push((flag.name(), value));
        Ok(())
    }

    pub fn count(&self, name: &str) -> usize {
        self.given
            .iter()
            .filter(|(given, _)| *given == name)
            .count()
    }

    /// Whether any of these flags, with spaces between them, is in force.
    pub fn any(&self, names: &str) -> bool {
        names.split(' ').any(|name| self.count(name) > 0)
    }

    pub fn values(&self, name: &str) -> impl Iterator<Item = &BStr> {
        self.given
            .iter()
            .filter(move |(given, _)| *given == name)
            .filter_map(|(_, value)| Some(value.as_ref()?.as_bstr()))
    }
}
