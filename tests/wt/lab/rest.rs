//! Letting the keeper finish what a command has left it, so that the test's next step meets no writer.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::Folder;

/// Longer than the keeper's pause between an event and its look at the repository.
const BETWEEN_LOOKS: Duration = Duration::from_millis(25);
/// A test may keep the keeper busy on purpose.
const LONGEST_WAIT: Duration = Duration::from_secs(20);
/// A job goes on after a timed pause, but a keeper that polls is always in one.
const MOST_LOOKS_AT_A_PAUSE: u32 = 40;

impl Folder {
    /// Waits until each keeper has left, or it and all its children wait for something outside
    /// them. An autosave that is not due yet may still come. Without `/proc` it does not wait.
    pub fn let_the_keeper_finish(&self) {
        let start = Instant::now();
        let mut last_look = None;
        let polls = self
            .env
            .lock()
            .unwrap()
            .iter()
            .any(|(name, _)| name == "WT_POLL");
        let mut looks_at_a_pause = if polls { 0 } else { MOST_LOOKS_AT_A_PAUSE };
        while cfg!(target_os = "linux") && start.elapsed() < LONGEST_WAIT {
            let family = keepers_and_their_children(self.processes());
            if family.is_empty() {
                return;
            }
            let look = switches_if_asleep(&family);
            if look.is_some() && look == last_look {
                if looks_at_a_pause == 0 || !family.iter().any(pauses) {
                    return;
                }
                looks_at_a_pause -= 1;
            }
            let pause = if look.is_some() {
                BETWEEN_LOOKS
            } else {
                (start.elapsed() / 4).clamp(BETWEEN_LOOKS / 5, BETWEEN_LOOKS * 4)
            };
            sleep(pause);
            last_look = look;
        }
    }
}

fn read(path: String) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into()
}

fn field<'a>(status: &'a str, name: &str) -> Option<&'a str> {
    let value = status.lines().find_map(|line| line.strip_prefix(name))?;
    value.split_whitespace().next()
}

fn is_a_keeper(pid: u32) -> bool {
    read(format!("/proc/{pid}/cmdline")).split('\0').nth(1) == Some("__keeper")
}

fn keepers_and_their_children(processes: Vec<u32>) -> Vec<u32> {
    let parent = |pid: &u32| {
        let status = read(format!("/proc/{pid}/status"));
        let parent = field(&status, "PPid:")?.parse().ok()?;
        processes.contains(&parent).then_some(parent)
    };
    let belongs = |pid: &u32| std::iter::successors(Some(*pid), parent).any(is_a_keeper);
    processes.iter().copied().filter(belongs).collect()
}

fn pauses(pid: &u32) -> bool {
    let threads = fs::read_dir(format!("/proc/{pid}/task"));
    let mut threads = threads.into_iter().flatten().flatten();
    let sleeps = |thread: fs::DirEntry| {
        read(format!("{}/wchan", thread.path().display())).contains("nanosleep")
    };
    is_a_keeper(*pid) && threads.any(sleeps)
}

/// How often each thread has left the processor. If two looks agree, none has run between them.
fn switches_if_asleep(family: &[u32]) -> Option<Vec<String>> {
    let mut switches = Vec::new();
    for &pid in family {
        for thread in fs::read_dir(format!("/proc/{pid}/task")).ok()? {
            let thread = thread.ok()?.path();
            let thread = thread.display();
            let status = read(format!("{thread}/status"));
            if !["S", "T"].contains(&field(&status, "State:")?) {
                return None;
            }
            let count = field(&status, "voluntary_ctxt_switches:")?;
            switches.push(format!("{thread} {count}"));
        }
    }
    Some(switches)
}
