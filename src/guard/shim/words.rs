//! As much of git's command line as the shim must know: where the command is, and if it is harmless.

use std::ffi::OsString;

use super::parked::{may_be_in_use, may_have_parked_work};

/// Global options whose value may be the next word.
const WITH_VALUE: &str = "-C -c --git-dir --work-tree --namespace --config-env --attr-source --super-prefix \
    --shallow-file";
const WITHOUT_VALUE: &str = "--bare --no-replace-objects --no-lazy-fetch --no-optional-locks --no-advice \
    --literal-pathspecs --no-literal-pathspecs --glob-pathspecs --noglob-pathspecs --icase-pathspecs";
const ABOUT_THE_PAGER: &str = "-p --paginate -P --no-pager";
/// With one of these, git prints something and runs no command.
const ONLY_PRINTING: &str = "-h --help -v --version --exec-path --html-path --man-path --info-path";

/// Built into every git that wt supports, so that no alias can take their place. The commonest first.
pub const UNGUARDED: &str = "rev-parse status diff log config show add commit fetch ls-files for-each-ref \
    symbolic-ref rev-list cat-file remote describe stash am annotate apply archive blame bugreport bundle check-attr \
    check-ignore check-mailmap check-ref-format checkout-index cherry cherry-pick clone column commit-graph \
    commit-tree count-objects credential credential-cache credential-store diagnose diff-files diff-index diff-tree \
    difftool fast-export fast-import fetch-pack fmt-merge-msg for-each-repo format-patch fsck gc grep hash-object \
    help hook index-pack init interpret-trailers ls-remote ls-tree mailinfo mailsplit maintenance merge merge-base \
    merge-file merge-tree mktag mktree multi-pack-index mv name-rev notes pack-objects pack-refs patch-id prune \
    prune-packed pull range-diff read-tree rebase receive-pack reflog repack replace rerere revert rm send-pack \
    shortlog show-branch show-index show-ref sparse-checkout stage stripspace tag unpack-file unpack-objects \
    update-index update-ref update-server-info upload-archive upload-pack var verify-commit verify-pack verify-tag \
    version write-tree";

/// Those of them that wt must see where work is parked.
const BUILDING: &str = "add commit stash merge pull rebase cherry-pick revert am apply mv rm stage";

/// Whether a list with spaces between its words has this one.
pub fn is_among(list: &str, word: &[u8]) -> bool {
    list.split(' ').any(|listed| listed.as_bytes() == word)
}

/// An option that comes before the command.
pub enum Global {
    BeforeValue,
    Whole,
    Pager,
    OnlyPrints,
}

impl Global {
    pub fn of(word: &[u8]) -> Option<Self> {
        let name = word
            .iter()
            .position(|byte| *byte == b'=')
            .filter(|end| *end > 2)
            .map(|end| &word[..end]);
        match name {
            Some(b"--list-cmds") => Some(Self::OnlyPrints),
            Some(name) => {
                (is_among(WITH_VALUE, name) || name == b"--exec-path").then_some(Self::Whole)
            }
            None if is_among(WITH_VALUE, word) => Some(Self::BeforeValue),
            None if is_among(WITHOUT_VALUE, word) => Some(Self::Whole),
            None if is_among(ABOUT_THE_PAGER, word) => Some(Self::Pager),
            None => is_among(ONLY_PRINTING, word).then_some(Self::OnlyPrints),
        }
    }
}

pub fn is_harmless(args: &[OsString]) -> bool {
    let mut words = args.iter().map(|arg| arg.as_encoded_bytes()).enumerate();
    while let Some((place, word)) = words.next() {
        match Global::of(word) {
            Some(Global::BeforeValue) => _ = words.next(),
            Some(Global::Whole | Global::Pager) => {}
            Some(Global::OnlyPrints) => break,
            None => {
                let globals = || args[..place].iter().map(|arg| arg.as_encoded_bytes());
                let rest = words.map(|(_, arg)| arg);
                let must_be_seen = !is_among(UNGUARDED, word)
                    || is_among(BUILDING, word) && may_have_parked_work(globals())
                    || may_destroy(word, rest) && may_be_in_use(globals());
                return !must_be_seen;
            }
        }
    }
    true
}

/// The forms of unguarded commands that wt sees in a repository that is in use. `risk.rs` has the last word.
fn may_destroy<'a>(command: &[u8], mut args: impl Iterator<Item = &'a [u8]>) -> bool {
    let has_flag = |arg: &[u8], letter| arg.starts_with(b"-") && arg.contains(&letter);
    match command {
        b"rm" | b"merge" | b"pull" | b"rebase" | b"sparse-checkout" => true,
        b"cherry-pick" | b"revert" | b"am" => {
            args.any(|arg| arg.starts_with(b"--ab") || arg.starts_with(b"--sk"))
        }
        b"stash" => args.any(|arg| is_among("drop clear pop", arg)),
        b"mv" => args.any(|arg| has_flag(arg, b'f')),
        b"read-tree" => args.any(|arg| has_flag(arg, b'u')),
        _ => false,
    }
}
