//! The processes that a lab started. Its private HOME in their environment tells them from all others.

use super::{Folder, Lab, wait_until};

impl Folder {
    /// Those of the whole lab.
    pub(super) fn processes(&self) -> Vec<u32> {
        let env = self.env.lock().unwrap().clone();
        let (_, home) = env.iter().find(|(name, _)| name == "HOME").unwrap();
        with_variable(&format!("HOME={home}"))
    }
}

impl Lab {
    pub fn keepers(&self) -> Vec<u32> {
        let mut found = self.processes();
        found.retain(|pid| ps("args", *pid).contains("__keeper"));
        // A keeper's child looks like it until its exec, and may be gone by now.
        let is_no_child = |pid: &u32| {
            let parent = ps("ppid", *pid).trim().parse();
            parent.is_ok_and(|parent| !found.contains(&parent))
        };
        found.iter().copied().filter(is_no_child).collect()
    }

    /// Waits until every process has ended: the shells, the keeper and its reaping.
    #[track_caller]
    pub fn wait_until_idle(&self) {
        // One look may miss both a process that ends and the child that it has just started.
        wait_until("every process has ended", || {
            (0..3).all(|_| self.processes().is_empty())
        });
    }

    /// A power cut: no process gets to see another one die.
    pub fn kill_everything(&self) {
        loop {
            let found = self.processes();
            if found.is_empty() {
                return;
            }
            for sign in [libc::SIGSTOP, libc::SIGKILL] {
                found.iter().for_each(|&pid| signal(pid, sign));
            }
        }
    }
}

pub fn signal(pid: u32, signal: i32) {
    // SAFETY: a plain system call without pointers.
    unsafe { libc::kill(pid.try_into().unwrap(), signal) };
}

pub fn is_alive(pid: u32) -> bool {
    !matches!(ps("stat", pid).trim().chars().next(), None | Some('Z'))
}

fn ps(column: &str, pid: u32) -> String {
    run_ps(&["-ww", "-o", &format!("{column}="), "-p", &pid.to_string()])
}

fn run_ps(arguments: &[&str]) -> String {
    let output = std::process::Command::new("ps")
        .args(arguments)
        .output()
        .expect("ps is missing");
    String::from_utf8_lossy(&output.stdout).into()
}

#[cfg(target_os = "linux")]
fn with_variable(variable: &str) -> Vec<u32> {
    let has_it = |pid: &u32| {
        environment_of(*pid)
            .split(|&byte| byte == 0)
            .any(|entry| entry == variable.as_bytes())
    };
    let entries = std::fs::read_dir("/proc").unwrap().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(has_it)
        .collect()
}

/// In the middle of an exec a process has a program, but no arguments or environment yet.
#[cfg(target_os = "linux")]
fn environment_of(pid: u32) -> Vec<u8> {
    let read = |file: &str| std::fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let has_a_program = || std::fs::read_link(format!("/proc/{pid}/exe")).is_ok();
    let environment = read("environ");
    if !environment.is_empty() || !has_a_program() {
        return environment;
    }
    for _ in 0..1000 {
        if !read("cmdline").is_empty() || !has_a_program() {
            break;
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    read("environ")
}

#[cfg(not(target_os = "linux"))]
fn with_variable(variable: &str) -> Vec<u32> {
    run_ps(&["-axwwE", "-o", "pid=,command="])
        .lines()
        .filter(|line| line.split(' ').any(|word| word == variable))
        .filter_map(|line| line.split_whitespace().next()?.parse().ok())
        .collect()
}
