//! Running, measuring and ending the processes that a benchmark starts, detached ones too.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use super::{machine, wait_for};

/// The unit of the times in `/proc`.
const TICK: Duration = Duration::from_millis(10);

/// For `wait4`: leaves the children of other threads to them. Orphans are the main thread's.
#[cfg(target_os = "linux")]
const THIS_THREAD: i32 = libc::__WNOTHREAD;
#[cfg(not(target_os = "linux"))]
const THIS_THREAD: i32 = 0;

/// The cost of a process and of the children that it waited for.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub wall: Duration,
    pub cpu: Duration,
    /// The peak resident size of the largest of them, in bytes.
    pub memory: u64,
    /// Bytes that were not in the page cache.
    pub disk_reads: u64,
}

/// Makes detached processes, the keeper above all, our children: ours to wait for and to end.
pub fn adopt_orphans() -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the benchmarks need Linux");
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    Ok(())
}

/// Runs a command that must succeed, and returns its cost and its output.
pub fn measure(command: &mut Command) -> Result<(Cost, String)> {
    // Files, not pipes: nothing has to be read while the clock runs.
    let (out, err) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdout(out.try_clone()?).stderr(err.try_clone()?);
    // A child's peak memory starts from its parent's, so lower ours to what we now use.
    let _ = fs::write("/proc/self/clear_refs", "5");

    let start = Instant::now();
    let child = command.spawn().with_context(|| show(command))?;
    let (status, cost) = reap(child.id() as i32, 0)?.context("a child got away")?;
    let wall = start.elapsed();

    ensure!(
        status.success(),
        "{}: {status}\n{}",
        show(command),
        text(err)?
    );
    Ok((Cost { wall, ..cost }, text(out)?))
}

/// Waits for all background work to end, and returns its cost. For the main thread, with no terminal open.
pub fn settle() -> Result<Cost> {
    let (start, mut total) = (Instant::now(), Cost::default());
    loop {
        match reap(-1, libc::WNOHANG | THIS_THREAD) {
            Ok(Some((_, cost))) => {
                total.cpu += cost.cpu;
                total.memory = total.memory.max(cost.memory);
            }
            Ok(None) if start.elapsed() > Duration::from_secs(300) => {
                let left: Vec<String> = descendants().iter().map(Process::command_line).collect();
                bail!("still running after five minutes: {left:?}");
            }
            Ok(None) => sleep(Duration::from_millis(1)),
            Err(error) if error.raw_os_error() == Some(libc::ECHILD) => break,
            Err(error) => return Err(error.into()),
        }
    }
    total.wall = start.elapsed();
    Ok(total)
}

/// Does init's job for the detached processes that have ended. Other children are left alone.
pub fn bury_orphans() {
    let Some(us) = Process::read(std::process::id() as i32) else {
        return;
    };
    for process in descendants() {
        if process.ended && process.parent == us.pid && process.session != us.session {
            let _ = waitpid(Pid::from_raw(process.pid), WaitOptions::NOHANG);
        }
    }
}

/// Ends everything that we started, as a power cut would: nothing sees the rest go.
pub fn kill_descendants() -> Result<()> {
    wait_for("a process survived SIGKILL", || {
        let alive: Vec<Process> = descendants().into_iter().filter(|p| !p.ended).collect();
        for signal in [Signal::STOP, Signal::KILL] {
            alive.iter().for_each(|process| send(process.pid, signal));
        }
        Ok(alive.is_empty())
    })?;
    settle().map(drop)
}

pub fn send(pid: i32, signal: Signal) {
    if let Some(pid) = Pid::from_raw(pid) {
        // It may have just ended by itself.
        let _ = kill_process(pid, signal);
    }
}

pub struct Process {
    pub pid: i32,
    pub ended: bool,
    parent: i32,
    session: i32,
    /// The page faults of the children that it waited for. Any child causes some.
    pub child_faults: u64,
    child_ticks: u64,
}

impl Process {
    pub fn read(pid: i32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        // Numbered as in proc_pid_stat(5).
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        Some(Self {
            pid,
            ended: fields.first() == Some(&"Z"),
            parent: field(4)? as i32,
            session: field(6)? as i32,
            child_faults: field(11)?,
            child_ticks: field(16)? + field(17)?,
        })
    }

    pub fn has_children(&self) -> bool {
        descendants().iter().any(|other| other.parent == self.pid)
    }

    fn command_line(&self) -> String {
        let bytes = fs::read(format!("/proc/{}/cmdline", self.pid)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).replace('\0', " ")
    }
}

pub struct Keeper(pub i32);

impl Keeper {
    pub fn all() -> Vec<Self> {
        let all = descendants().into_iter();
        all.filter(|process| process.command_line().contains(" __keeper "))
            .map(|process| Self(process.pid))
            .collect()
    }

    /// The one keeper, once it has finished starting.
    pub fn at_rest() -> Result<Self> {
        wait_for("there is not exactly one keeper", || {
            Ok(Self::all().len() == 1)
        })?;
        let keeper = Self::all().pop().context("the keeper has gone")?;
        // Longer than its delay after a write, in case a snapshot is pending.
        keeper.wait_until_quiet(Duration::from_secs(3))?;
        Ok(keeper)
    }

    /// Waits for a stretch in which it has no child and uses under 1% of a core.
    pub fn wait_until_quiet(&self, stretch: Duration) -> Result<()> {
        wait_for("the keeper never came to rest", || {
            let before = self.cpu()?;
            sleep(stretch);
            Ok(self.cpu()? - before < stretch / 100 && !self.process()?.has_children())
        })
    }

    /// Its CPU time so far, exactly, plus that of its finished children, in clock ticks.
    pub fn cpu(&self) -> Result<Duration> {
        Ok(own_cpu(self.0)? + TICK * self.process()?.child_ticks as u32)
    }

    pub fn memory(&self) -> Option<u64> {
        machine::bytes(&format!("/proc/{}/status", self.0), "VmRSS")
    }

    pub fn peak_memory(&self) -> Option<u64> {
        machine::bytes(&format!("/proc/{}/status", self.0), "VmHWM")
    }

    fn process(&self) -> Result<Process> {
        let alive = Process::read(self.0).filter(|process| !process.ended);
        alive.context("the keeper has gone")
    }
}

fn descendants() -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut others: Vec<Process> = entries
        .filter_map(|entry| Process::read(entry.file_name().to_str()?.parse().ok()?))
        .collect();
    let (mut found, mut parents) = (Vec::new(), vec![std::process::id() as i32]);
    while let Some(parent) = parents.pop() {
        for child in others.extract_if(.., |process| process.parent == parent) {
            parents.push(child.pid);
            found.push(child);
        }
    }
    found
}

fn reap(pid: i32, flags: i32) -> io::Result<Option<(ExitStatus, Cost)>> {
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, for which zero is valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals of the right types.
    match unsafe { libc::wait4(pid, &mut status, flags, &mut usage) } {
        -1 => return Err(io::Error::last_os_error()),
        0 => return Ok(None),
        _ => {}
    }
    let duration =
        |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    let cost = Cost {
        wall: Duration::ZERO,
        cpu: duration(usage.ru_utime) + duration(usage.ru_stime),
        memory: usage.ru_maxrss as u64 * 1024,
        disk_reads: usage.ru_inblock as u64 * 512,
    };
    Ok(Some((ExitStatus::from_raw(status), cost)))
}

#[cfg(target_os = "linux")]
fn own_cpu(pid: i32) -> Result<Duration> {
    let mut clock = 0;
    // SAFETY: `timespec` holds only integers, and both pointers are to live locals.
    unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        let read = libc::clock_getcpuclockid(pid, &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0;
        ensure!(read, "cannot read the CPU clock of process {pid}");
        Ok(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }
}

#[cfg(not(target_os = "linux"))]
fn own_cpu(_: i32) -> Result<Duration> {
    bail!("the benchmarks need Linux")
}

fn show(command: &Command) -> String {
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
    format!("`{}`", words.join(" "))
}

fn text(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim_end().to_owned())
}
