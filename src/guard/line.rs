//! Git's command line, split into global options, the command and its arguments.

use bstr::{BString, ByteSlice};

/// Global options whose value may be the next word.
const WITH_VALUE: &str = "-C -c --git-dir --work-tree --namespace --config-env --attr-source --super-prefix \
    --shallow-file";
const WITHOUT_VALUE: &str = "--bare --no-replace-objects --no-lazy-fetch --no-optional-locks --no-advice \
    --literal-pathspecs --no-literal-pathspecs --glob-pathspecs --noglob-pathspecs --icase-pathspecs";
const ABOUT_THE_PAGER: &str = "-p --paginate -P --no-pager";
/// With one of these, git prints something and runs no command.
const ONLY_PRINTING: &str = "-h --help -v --version --exec-path --html-path --man-path --info-path";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line {
    /// The global options that say where and how git works.
    pub globals: Vec<BString>,
    /// Each `-C`, in order.
    pub folders: Vec<BString>,
    /// Empty if git will run none. A global option that wt does not know stands here too.
    pub command: BString,
    pub args: Vec<BString>,
}

/// Whether a list with spaces between its words has this one.
pub fn is_among(list: &str, word: &[u8]) -> bool {
    list.split(' ').any(|listed| listed.as_bytes() == word)
}

impl Line {
    pub fn read(words: Vec<BString>) -> Self {
        let (mut line, mut words) = (Self::default(), words.into_iter());
        while let Some(word) = words.next() {
            let name_before_value = word.split_once_str("=").map(|(name, _)| name).filter(|name| name.len() > 2);
            if is_among(WITH_VALUE, &word) {
                let Some(value) = words.next() else { break };
                line.folders.extend((word == "-C").then(|| value.clone()));
                line.globals.extend([word, value]);
            } else if is_among(WITHOUT_VALUE, &word)
                || name_before_value.is_some_and(|name| is_among(WITH_VALUE, name) || name == b"--exec-path")
            {
                line.globals.push(word);
            } else if is_among(ONLY_PRINTING, &word) || word.starts_with(b"--list-cmds=") {
                break;
            } else if !is_among(ABOUT_THE_PAGER, &word) {
                return Self { command: word, args: words.collect(), ..line };
            }
        }
        line
    }

    /// The line with an alias's words in place of the command. They may begin with global options.
    pub fn expanded(&self, alias: Vec<BString>) -> Self {
        Self::read([self.globals.clone(), alias, self.args.clone()].concat())
    }
}
