//! Telling the next prompt that a keeper's repository was deleted.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::history;
use crate::os::files;
use crate::state::notices;
use crate::ui::words::deleted_repository::news;

/// For a keeper that has ended. `witness` is an open file of the repository, which tells a deletion from a move.
pub fn post_if_deleted(common: &Path, witness: &File) -> Result<()> {
    const PATIENCE: Duration = Duration::from_secs(2);
    if witness.metadata()?.nlink() > 0 {
        return Ok(());
    }
    // `rm -rf` may still be at work.
    let began = Instant::now();
    while files::exists(common) && began.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(50));
    }
    if let Some(anchor) = history::news_of_deletion(common)? {
        notices::post_of_deletion(common, news(&anchor));
    }
    Ok(())
}
