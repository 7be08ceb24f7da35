//! The git hooks that wt has.

#[derive(Clone, Copy, Debug)]
pub enum GitHook {
    PrePush,
    PostCheckout,
    PrepareCommitMsg,
    PostCommit,
}

impl GitHook {
    pub(super) const ALL: [Self; 4] = [
        Self::PrePush,
        Self::PostCheckout,
        Self::PrepareCommitMsg,
        Self::PostCommit,
    ];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::PrePush => "pre-push",
            Self::PostCheckout => "post-checkout",
            Self::PrepareCommitMsg => "prepare-commit-msg",
            Self::PostCommit => "post-commit",
        }
    }

    /// The hook as a file.
    pub(super) fn script(self) -> &'static str {
        match self {
            Self::PrePush => include_str!("../../hooks/pre-push"),
            Self::PostCheckout => include_str!("../../hooks/post-checkout"),
            Self::PrepareCommitMsg => include_str!("../../hooks/prepare-commit-msg"),
            Self::PostCommit => include_str!("../../hooks/post-commit"),
        }
    }

    pub(super) fn config_name(self) -> String {
        format!("wt-{}", self.name())
    }

    /// The hook as a line of config, to which git appends the arguments. It names no path, so the
    /// repository can be moved.
    pub(super) fn command(self) -> String {
        let asking_git = "hook=$(git rev-parse --git-common-dir)/wt-state/wt-hook";
        let find = match self {
            Self::PrePush => asking_git.into(),
            Self::PostCheckout => format!("case $1 in *[!0]*) exit 0;; esac; {asking_git}"),
            // These run at every commit, which starting another git would slow down.
            Self::PrepareCommitMsg | Self::PostCommit => String::from(concat!(
                r#"state=${GIT_DIR:-.git}; test ! -e "$state/commondir" || state=$state/../..; state=$state/wt-state; "#,
                r#"test ! -e "$state/none-parked" || exit 0; hook=$state/wt-hook"#
            )),
        };
        format!(r#"{find}; test ! -x "$hook" || "$hook" {}"#, self.name())
    }
}
