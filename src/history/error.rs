//! Why a tree's history cannot give what is asked of it.

use crate::git::Oid;
use crate::text::show;
use bstr::BString;

#[derive(Debug, thiserror::Error)]
pub enum HistoryError {
    #[error("nothing was saved of {} since it was made", show(.0))]
    NothingSaved(BString),
    /// Files cannot be taken out of a snapshot that cannot be read.
    #[error("{cause:#}")]
    Unsearchable { cause: anyhow::Error, snapshot: Oid },
}
