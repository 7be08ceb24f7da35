//! Bare repositories that wt makes for itself: a temporary one beside the user's, and one in a backup folder.

use std::ops::Deref;
use std::path::Path;

use anyhow::Result;
use tempfile::TempDir;

use crate::git::objects::prune;
use crate::git::{Algorithm, Git, Oid, Repo};
use crate::os::{durable, files, path};

/// Marks a repository in which wt may delete objects.
const MADE_BY_WT: &str = "wt-backup";

/// It sees the user's objects and has none of the user's refs or settings. It goes when this is dropped.
pub struct SideRepo {
    repo: Repo,
    _folder: TempDir,
}

impl Deref for SideRepo {
    type Target = Repo;

    fn deref(&self) -> &Repo {
        &self.repo
    }
}

/// The least that git takes for a repository. Its objects are ciphertext, which does not compress.
fn lay_out(
    folder: &Path,
    algorithm: Algorithm,
    write: fn(&Path, &[u8]) -> Result<()>,
) -> Result<()> {
    let format = match algorithm {
        Algorithm::Sha256 => "repositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256",
        _ => "repositoryFormatVersion = 0",
    };
    let config = format!(
        "[core]\nbare = true\nlooseCompression = 0\nbigFileThreshold = 8m\nfsync = committed,reference\n{format}\n\
         [receive]\nunpackLimit = 1000000\nautogc = false\n"
    );
    for name in ["objects/info", "objects/pack", "refs"] {
        files::make_folders(&folder.join(name))?;
    }
    write(&folder.join("config"), config.as_bytes())?;
    write(&folder.join("HEAD"), b"ref: refs/heads/main\n")
}

/// `parent` should be on a disk: the system's temporary folder may be memory.
pub fn side_repo_in(repo: &Repo, parent: &Path) -> Result<SideRepo> {
    let folder = files::temporary_folder_in(parent, "tmp-")?;
    lay_out(folder.path(), repo.algorithm, durable::write_unsynced)?;
    let objects = repo.common.join("objects");
    let alternates = folder.path().join("objects/info/alternates");
    durable::write_unsynced(
        &alternates,
        path::bytes(&path::relative(&folder.path().join("objects"), &objects)),
    )?;
    if let Some(cut_off) = files::read(&repo.common.join("shallow"))? {
        durable::write_unsynced(&folder.path().join("shallow"), &cut_off)?;
    }
    let git = Git::new(folder.path()).with_overrides(vec![("core.fsync".into(), "none".into())]);
    Ok(SideRepo {
        repo: Repo::of_its_own(&git, repo.algorithm),
        _folder: folder,
    })
}

/// Makes an empty repository that can take this one's backups. It can be cut off and run again.
pub fn make_backup_repo(repo: &Repo, folder: &Path) -> Result<()> {
    durable::private_folder(folder)?;
    durable::write(
        &folder.join(MADE_BY_WT),
        b"Encrypted backups. To read them: wt backup pull\n",
    )?;
    lay_out(folder, repo.algorithm, durable::write)
}

/// Deletes the objects of a backup that no ref leads to any longer, if wt made that repository. No two
/// backups share an object, and `git gc` could take those of a push that is under way.
pub fn clear_out_backup_repo(repo: &Repo, folder: &Path, old_tip: Oid) -> Result<()> {
    if !files::exists(&folder.join(MADE_BY_WT)) {
        return Ok(());
    }
    let other = Repo::of_its_own(&Git::new(folder).offline(), repo.algorithm);
    let call = other.git.call([
        "rev-list",
        "--objects",
        "--no-object-names",
        "--missing=allow-any",
    ]);
    let objects = call.args([&old_tip.to_string(), "--not", "--all"]).ids()?;
    objects
        .into_iter()
        .try_for_each(|id| files::remove_file(&prune::loose_file(&other, id)))
}
