//! What wt knows of git's commands, from git 2.39 to 2.56.

use super::flags::Grammar;

pub const BRANCH: Grammar = Grammar(
    "v|verbose q|quiet t|track? set-upstream u|set-upstream-to= unset-upstream color? r|remotes contains? with? \
     without? abbrev? a|all d|delete D| m|move M| omit-empty c|copy C| l|list show-current create-reflog \
     edit-description f|force merged? column? sort= points-at= i|ignore-case recurse-submodules format=",
);

pub const CHECKOUT: Grammar = Grammar(
    "b|= B|= l| guess overlay auto-advance q|quiet recurse-submodules? progress m|merge conflict= d|detach t|track? \
     f|force orphan= overwrite-ignore ignore-other-worktrees 2|ours 3|theirs p|patch U|unified= inter-hunk-context= \
     ignore-skip-worktree-bits pathspec-from-file= pathspec-file-nul",
);

pub const CLEAN: Grammar = Grammar("q|quiet n|dry-run f|force i|interactive d| e|exclude= x| X|");

pub const PUSH: Grammar = Grammar(
    "v|verbose q|quiet repo= all branches mirror d|delete tags n|dry-run porcelain f|force force-with-lease? \
     force-if-includes recurse-submodules= thin receive-pack= exec= u|set-upstream progress prune no-verify \
     follow-tags signed? atomic o|push-option= 4|ipv4 6|ipv6",
);

pub const RESET: Grammar = Grammar(
    "q|quiet refresh mixed soft hard merge keep recurse-submodules? p|patch auto-advance U|unified= \
     inter-hunk-context= N|intent-to-add pathspec-from-file= pathspec-file-nul",
);

pub const RESTORE: Grammar = Grammar(
    "s|source= S|staged W|worktree ignore-unmerged overlay q|quiet recurse-submodules? progress m|merge conflict= \
     2|ours 3|theirs p|patch U|unified= inter-hunk-context= ignore-skip-worktree-bits pathspec-from-file= \
     pathspec-file-nul",
);

pub const SWITCH: Grammar = Grammar(
    "c|create= C|force-create= guess discard-changes q|quiet recurse-submodules? progress m|merge conflict= d|detach \
     t|track? f|force orphan= overwrite-ignore ignore-other-worktrees",
);

pub const WORKTREE_REMOVE: Grammar = Grammar("f|force");

// Of the rest, wt knows only the flags that it asks about, and those that may take the next word.

pub const COMMIT: Grammar = Grammar(
    "amend dry-run short porcelain long m|message= F|file= c|reedit-message= C|reuse-message= fixup= squash= author= \
     date= cleanup= t|template= trailer= pathspec-from-file= S|gpg-sign? u|untracked-files?",
);

/// `merge` and `pull`.
pub const HISTORY: Grammar = Grammar(
    "abort quit continue dry-run m|message= F|file= into-name= cleanup= s|strategy= X|strategy-option= upload-pack= \
     depth= S|gpg-sign?",
);

pub const REBASE: Grammar = Grammar(
    "abort quit continue skip edit-todo show-current-patch? onto= s|strategy= X|strategy-option= x|exec= empty= \
     S|gpg-sign? root C|= whitespace= r|rebase-merges?",
);

/// `revert` and `am` too.
pub const CHERRY_PICK: Grammar = Grammar(
    "abort quit continue skip m|mainline= cleanup= empty= strategy= X|strategy-option= S|gpg-sign?",
);

/// `add`, `stage`, `apply`, `clean`, `mv` and `rm`.
pub const FILES: Grammar = Grammar("n|dry-run check stat numstat summary");

pub const MV: Grammar = Grammar("n|dry-run f|force");

pub const READ_TREE: Grammar = Grammar("n|dry-run u| prefix= index-output= exclude-per-directory=");

pub const SPARSE_CHECKOUT: Grammar = Grammar("n|dry-run");

pub const SUBMODULE: Grammar = Grammar("f|force reference= ref-format= depth= j|jobs= filter=");

pub const RM: Grammar = Grammar("n|dry-run cached pathspec-from-file=");

pub const WORKTREE_ADD: Grammar = Grammar("b|= B|= d|detach orphan reason=");
