//! The processes that a lab started. Its private HOME in their environment tells them from all others.

use super::{Lab, wait_until};

impl Lab {
    pub fn processes(&self) -> Vec<u32> {
        with_variable(&format!("HOME={}", self.home))
    }

    pub fn keepers(&self) -> Vec<u32> {
        let is_keeper = |pid: &u32| ps("args", *pid).contains("__keeper");
        self.processes().into_iter().filter(is_keeper).collect()
    }

    /// Waits until every process has ended: the shells, the keeper and its reaping.
    #[track_caller]
    pub fn wait_until_idle(&self) {
        // A process shows no environment in the middle of an exec, so one look is not enough.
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
        let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment
            .split(|&byte| byte == 0)
            .any(|entry| entry == variable.as_bytes())
    };
    let entries = std::fs::read_dir("/proc").unwrap().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(has_it)
        .collect()
}

#[cfg(not(target_os = "linux"))]
fn with_variable(variable: &str) -> Vec<u32> {
    run_ps(&["-axwwE", "-o", "pid=,command="])
        .lines()
        .filter(|line| line.split(' ').any(|word| word == variable))
        .filter_map(|line| line.split_whitespace().next()?.parse().ok())
        .collect()
}
