//! Which ref at the destination is this clone's. It never takes one that holds what another wrote.

use anyhow::Result;
use bstr::BString;

use super::connection::Connection;
use super::error::{BackupError, is_a_newer_format};
use super::sealed;
use crate::error::Explained;
use crate::git::Oid;

pub struct OwnRef {
    pub name: BString,
    /// Where it is now.
    pub tip: Option<Oid>,
}

impl Connection<'_> {
    fn named_after_the_clone(&self) -> BString {
        [self.ref_prefix().as_slice(), self.sender.id.as_bytes()]
            .concat()
            .into()
    }

    /// `refs` is what the destination has just listed.
    pub fn own_ref(&mut self, refs: &[(BString, Oid)]) -> Result<OwnRef> {
        let at = |name: BString| OwnRef {
            tip: refs
                .iter()
                .find(|(listed, _)| *listed == name)
                .map(|(_, id)| *id),
            name,
        };
        let named = at(self.named_after_the_clone());
        if let (Some(shared), None) = (self.shared_ref().map(at), named.tip) {
            return Ok(if self.may_take_branch(&shared)? {
                shared
            } else {
                named
            });
        }
        if let Some(tip) = named.tip.filter(|tip| !self.sender.tips.contains(tip))
            && self.may_be_a_twins(&named.name, tip)?
        {
            self.sender.become_another();
            return Ok(at(self.named_after_the_clone()));
        }
        Ok(named)
    }

    /// A disk that was cloned whole has this clone's id too. A backup that was only damaged or set back is replaced.
    fn may_be_a_twins(&self, name: &[u8], tip: Oid) -> Result<bool> {
        if self.fetch(name).is_err() {
            return Ok(true);
        }
        match sealed::index_at(&self.key, &self.side, tip) {
            Ok(index) => Ok(index.clone == self.sender.id && index.stamp > self.sender.stamp),
            Err(error) if is_a_newer_format(&error) => {
                let destination = self.destination.name();
                Err(BackupError::TooNewToReplace { destination }.failed())
            }
            Err(_) => Ok(false),
        }
    }

    fn may_take_branch(&self, branch: &OwnRef) -> Result<bool> {
        let Some(tip) = branch.tip.filter(|tip| !self.sender.tips.contains(tip)) else {
            return Ok(true);
        };
        self.fetch(&branch.name)?;
        if !sealed::is_a_backup(&self.side.commit(tip)?) {
            let error = BackupError::BranchInUse {
                branch: branch.name.clone(),
                destination: self.destination.name(),
            };
            return Err(error.failed());
        }
        Ok(false)
    }
}
