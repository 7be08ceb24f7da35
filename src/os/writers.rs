//! The files that processes can write to without a file event: those that are mapped, or open and may be mapped.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use super::system::{self, Mounts};

/// Reading what a process holds is slow, and its mappings most of all. One that has not run has opened nothing,
/// and only a page fault lets a write through a mapping change a file's times.
#[derive(Default)]
pub struct Writers(HashMap<u32, Writer>);

#[derive(Default)]
struct Writer {
    /// These two are from just before its files were read.
    cpu_time: Option<Duration>,
    page_faults: Option<(u64, u64)>,
    open: Vec<PathBuf>,
    mapped: Vec<PathBuf>,
}

impl Writers {
    /// Looks again at each process that may have written since the last time.
    pub fn update(&mut self) {
        let mut earlier = std::mem::take(&mut self.0);
        let mut mounts = Mounts::read();
        for pid in system::pids() {
            let mut writer = earlier.remove(&pid).unwrap_or_default();
            // In this order, since a file is mapped before it is closed.
            if has_changed(&mut writer.cpu_time, system::cpu_time(pid)) {
                writer.open = system::files_open_for_writing(pid);
                mounts.translate(pid, [&mut writer.open]);
                if has_changed(&mut writer.page_faults, page_faults(pid)) {
                    writer.mapped = system::mapped_files(pid);
                    mounts.translate(pid, [&mut writer.mapped]);
                }
            }
            self.0.insert(pid, writer);
        }
    }

    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.0
            .values()
            .flat_map(|it| it.open.iter().chain(&it.mapped))
    }
}

/// With the process's start, since its pid may be used again. A sandbox's kernel may not count them.
fn page_faults(pid: u32) -> Option<(u64, u64)> {
    let status = system::status(pid)?;
    (status.page_faults > 0).then_some((status.started, status.page_faults))
}

/// Notes the new count. One that cannot be read may have changed.
fn has_changed<T: Copy + PartialEq>(known: &mut Option<T>, now: Option<T>) -> bool {
    std::mem::replace(known, now) != now || now.is_none()
}
