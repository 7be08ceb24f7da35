//! File events on Linux.

use std::collections::HashMap;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::FileEvent;
use super::share::Share;
use crate::os::path;

struct Watches {
    folders: HashMap<i32, Box<Path>>,
    share: Share,
}

struct Instance {
    inotify: OwnedFd,
    watches: Mutex<Watches>,
}

impl Instance {
    fn watches(&self) -> MutexGuard<'_, Watches> {
        self.watches
            .lock()
            .unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    fn relay(&self, report: impl Fn(FileEvent)) {
        let mut buffer = vec![MaybeUninit::uninit(); 32 << 10];
        let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
        loop {
            match reader.next() {
                Err(Errno::INTR) => {}
                Err(_) => return report(FileEvent::Overflow),
                Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => {
                    report(FileEvent::Overflow)
                }
                Ok(event) if event.events().contains(ReadFlags::IGNORED) => {
                    let Watches { folders, share } = &mut *self.watches();
                    folders.remove(&event.wd());
                    share.shrink_to(folders.len() + 1);
                }
                Ok(event) => {
                    let name = event.file_name().map_or(&b""[..], |name| name.to_bytes());
                    let changed = self
                        .watches()
                        .folders
                        .get(&event.wd())
                        .map(|folder| path::under(folder, name));
                    if let Some(changed) = changed {
                        report(FileEvent::Changed(changed));
                    }
                }
            }
        }
    }
}

/// One watch a folder, so that caches cost none. Events come in the order of their causes.
pub struct Watcher(Arc<Instance>);

impl Watcher {
    /// In `shares`, all of the user's keepers note how many watches they have.
    pub fn new(shares: &Path, report: impl Fn(FileEvent) + Send + 'static) -> io::Result<Self> {
        let watches = Watches {
            folders: HashMap::new(),
            share: Share::take(shares).ok_or(Errno::MFILE)?,
        };
        let instance = Arc::new(Instance {
            inotify: inotify::init(CreateFlags::CLOEXEC)?,
            watches: watches.into(),
        });
        let shared = Arc::clone(&instance);
        std::thread::Builder::new().spawn(move || shared.relay(report))?;
        Ok(Self(instance))
    }

    pub fn watch(&self, folder: &Path) -> io::Result<()> {
        let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let contents = WatchFlags::MODIFY | WatchFlags::ATTRIB | WatchFlags::CLOSE_WRITE;
        let itself = WatchFlags::DELETE_SELF
            | WatchFlags::MOVE_SELF
            | WatchFlags::ONLYDIR
            | WatchFlags::DONT_FOLLOW;
        let Watches { folders, share } = &mut *self.0.watches();
        let watch = inotify::add_watch(
            &self.0.inotify,
            folder,
            names | contents | itself | WatchFlags::EXCL_UNLINK,
        )?;
        // Only the answer tells whether the folder had a watch already. The share has room for this one trial.
        if !folders.contains_key(&watch) && !share.grow_to(folders.len() + 2) {
            inotify::remove_watch(&self.0.inotify, watch)?;
            return Err(Errno::NOSPC.into());
        }
        folders.insert(watch, folder.into());
        Ok(())
    }

    pub fn unwatch_all_under(&self, root: &Path) {
        let Watches { folders, share } = &mut *self.0.watches();
        for (watch, _) in folders.extract_if(|_, folder| folder.starts_with(root)) {
            let _ = inotify::remove_watch(&self.0.inotify, watch);
        }
        share.shrink_to(folders.len() + 1);
    }
}
