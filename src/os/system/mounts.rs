//! The paths by which this process reaches what another one has open, in a container or through a bind mount.
//!
//! A mount table turns a path into a device and a place on it, which are the same for every process.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};

use crate::os::path;

#[derive(Clone)]
struct Mount {
    device: BString,
    /// The folder of the device that it shows.
    source: PathBuf,
    point: PathBuf,
}

#[derive(Default)]
struct MountTable {
    by_point: HashMap<PathBuf, Mount>,
    by_device: HashMap<BString, Vec<Mount>>,
}

/// The table writes a space, a tab, a line break and a backslash in octal.
fn unescape(field: &[u8]) -> PathBuf {
    let plain = field
        .replace(r"\040", " ")
        .replace(r"\011", "\t")
        .replace(r"\012", "\n")
        .replace(r"\134", r"\");
    path::os(&plain).into()
}

/// `path` with `to` in place of its start `from`.
fn moved(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    Some(path::under(to, path::bytes(path.strip_prefix(from).ok()?)))
}

impl MountTable {
    /// `root` is the process's root folder, from which its table counts.
    fn read(file: &str, root: &Path) -> Self {
        let mut table = Self::default();
        for line in fs::read(file).unwrap_or_default().lines() {
            let fields: Vec<&[u8]> = line.splitn_str(6, " ").collect();
            let [_, _, device, source, point, _] = fields[..] else {
                continue;
            };
            let mount = Mount {
                device: device.into(),
                source: unescape(source),
                point: moved(&unescape(point), Path::new("/"), root).unwrap_or_default(),
            };
            table.by_point.insert(mount.point.clone(), mount.clone());
            table
                .by_device
                .entry(device.into())
                .or_default()
                .push(mount);
        }
        table
    }

    fn locate(&self, path: &Path) -> Option<(&BString, PathBuf)> {
        let mount = path
            .ancestors()
            .find_map(|above| self.by_point.get(above))?;
        Some((&mount.device, moved(path, &mount.point, &mount.source)?))
    }

    fn paths_to(&self, device: &BString, place: &Path) -> impl Iterator<Item = PathBuf> {
        let mounts = self.by_device.get(device).into_iter().flatten();
        mounts.filter_map(move |mount| moved(place, &mount.source, &mount.point))
    }
}

/// For one look at all processes. It reads the table of each namespace once.
pub struct Mounts {
    own_namespace: Option<PathBuf>,
    own: MountTable,
    /// By namespace and root folder.
    others: HashMap<(PathBuf, PathBuf), MountTable>,
}

impl Mounts {
    pub fn read() -> Self {
        Self {
            own_namespace: fs::read_link("/proc/self/ns/mnt").ok(),
            own: MountTable::read("/proc/self/mountinfo", Path::new("/")),
            others: HashMap::new(),
        }
    }

    /// Replaces the paths that a process sees by all that lead to the same files from here.
    pub fn translate<const N: usize>(&mut self, pid: u32, lists: [&mut Vec<PathBuf>; N]) {
        if lists.iter().all(|list| list.is_empty()) {
            return;
        }
        let namespace = fs::read_link(format!("/proc/{pid}/ns/mnt")).ok();
        let theirs = match namespace.filter(|it| Some(it) != self.own_namespace.as_ref()) {
            None => &self.own,
            Some(namespace) => {
                let root = fs::read_link(format!("/proc/{pid}/root")).unwrap_or_default();
                let key = (namespace, root.clone());
                let table = self.others.entry(key).or_default();
                // The process that was asked before may have ended just then.
                if table.by_point.is_empty() {
                    *table = MountTable::read(&format!("/proc/{pid}/mountinfo"), &root);
                }
                &*table
            }
        };
        for list in lists {
            for seen in std::mem::take(list) {
                let located = theirs.locate(&seen);
                if let Some((device, place)) = &located {
                    list.extend(self.own.paths_to(device, place));
                }
                if located.is_none() || self.own.locate(&seen).is_none() {
                    list.push(seen);
                }
            }
        }
    }
}
