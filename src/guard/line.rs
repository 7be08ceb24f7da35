//! Git's command line, split into global options, the command and its arguments.

use bstr::BString;

use super::shim::words::Global;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CommandLine {
    /// The global options that say where and how git works.
    pub globals: Vec<BString>,
    /// Each `-C`, in order.
    pub folders: Vec<BString>,
    /// Empty if git will run none. A global option that wt does not know stands here too.
    pub command: BString,
    pub args: Vec<BString>,
}

impl CommandLine {
    pub fn read(words: Vec<BString>) -> Self {
        let mut line = Self::default();
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            match Global::of(&word) {
                Some(Global::BeforeValue) => {
                    let Some(value) = words.next() else { break };
                    if word == "-C" {
                        line.folders.push(value.clone());
                    }
                    line.globals.extend([word, value]);
                }
                Some(Global::Whole) => line.globals.push(word),
                Some(Global::Pager) => {}
                Some(Global::OnlyPrints) => break,
                None => {
                    return Self {
                        command: word,
                        args: words.collect(),
                        ..line
                    };
                }
            }
        }
        line
    }

    /// The line with an alias's words in place of the command. They may begin with global options.
    pub fn expanded(&self, alias: Vec<BString>) -> Self {
        Self::read([self.globals.clone(), alias, self.args.clone()].concat())
    }
}
