//! Why work cannot go to a vault, or be read from it.

use std::path::PathBuf;

use crate::text::show_path;

#[derive(Debug, thiserror::Error)]
pub enum VaultError {
    #[error("the drive with the vault {} is not mounted", show_path(.vault))]
    NotMounted { vault: PathBuf, pointer: PathBuf },
    #[error("{} is inside the repository", show_path(.0))]
    InsideTheRepository(PathBuf),
    #[error("wt.vault is {}, and the folder above that is missing", show_path(.0))]
    NoFolderAbove(PathBuf),
    #[error("the vault {} was written by a newer wt", show_path(.0))]
    NewerFormat(PathBuf),
    #[error("the vault {} is gone, so wt has started another", show_path(.0))]
    Lost(PathBuf),
    #[error("the disk with the vault {} is full", show_path(.0))]
    DiskFull(PathBuf),
    #[error("{0:#}, so work is saved inside the repository for now")]
    SavingInside(anyhow::Error),
}
