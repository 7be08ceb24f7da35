//! The files that processes can write to without a file event: those that are mapped, or open and may be mapped.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use super::system::{self, Mounts};

/// Reading what a process holds is slow, and most processes sleep. One that has not run has written nothing.
#[derive(Default)]
pub struct Writers(HashMap<u32, Writer>);

struct Writer {
    /// From just before its files were read.
    cpu_time: Option<Duration>,
    files: Vec<PathBuf>,
}

impl Writers {
    /// Looks again at each process that has run since the last time.
    pub fn update(&mut self) {
        let mut earlier = std::mem::take(&mut self.0);
        let mut mounts = Mounts::read();
        for pid in system::pids() {
            let cpu_time = system::cpu_time(pid);
            let has_slept = |known: &Writer| cpu_time.is_some() && known.cpu_time == cpu_time;
            let writer = earlier.remove(&pid).filter(has_slept).unwrap_or_else(|| {
                // In this order, since a file is mapped before it is closed.
                let mut files = system::files_open_for_writing(pid);
                files.extend(system::mapped_files(pid));
                mounts.translate(pid, [&mut files]);
                Writer { cpu_time, files }
            });
            self.0.insert(pid, writer);
        }
    }

    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.values().flat_map(|writer| &writer.files)
    }
}
