//! Kills a command, and all that it started, right after its Nth change to the file system.
//!
//! strace's fault injection counts each process and each system call apart, so it cannot name
//! "the Nth write of wt and its gits together". Hence this small tracer.

use std::collections::BTreeSet;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, io, mem, thread};

use libc::{c_long, pid_t};

use super::signal;

const OPENS: c_long = libc::SYS_openat;
/// Their first argument is a descriptor, which must be a file for the call to count.
const WRITES: &[c_long] = &[
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_pwrite64,
    libc::SYS_sendfile,
    libc::SYS_ftruncate,
    libc::SYS_fallocate,
];
const CHANGES: &[c_long] = &[
    libc::SYS_renameat,
    libc::SYS_renameat2,
    libc::SYS_linkat,
    libc::SYS_symlinkat,
    libc::SYS_unlinkat,
    libc::SYS_mkdirat,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    libc::SYS_utimensat,
    libc::SYS_copy_file_range,
];
#[cfg(target_arch = "x86_64")]
const OLDER: &[c_long] = &[
    libc::SYS_open,
    libc::SYS_rename,
    libc::SYS_link,
    libc::SYS_symlink,
    libc::SYS_unlink,
    libc::SYS_mkdir,
    libc::SYS_rmdir,
    libc::SYS_chmod,
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER: &[c_long] = &[];

/// The step after which everything was killed.
#[derive(Debug)]
pub struct Cut {
    /// The command line of the process that made it.
    pub process: String,
}

/// Returns `None` if the command and all its descendants ended in fewer steps.
pub fn kill_after_step(mut command: Command, step: usize) -> Option<Cut> {
    let filter = stop_at_writes();
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    // SAFETY: only system calls, whose pointers are to memory that the closure owns.
    unsafe {
        command.pre_exec(move || {
            let program = libc::sock_fprog {
                len: filter.len() as u16,
                filter: filter.as_ptr().cast_mut(),
            };
            let failed = libc::ptrace(libc::PTRACE_TRACEME, 0, 0usize, 0usize) != 0
                || libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize) != 0
                || libc::prctl(
                    libc::PR_SET_SECCOMP,
                    libc::SECCOMP_MODE_FILTER as usize,
                    &program,
                ) != 0;
            if failed {
                Err(io::Error::last_os_error())
            } else {
                Ok(())
            }
        })
    };
    // On a thread of its own, waiting for any child cannot take another test's.
    let trace = move || {
        follow(
            command.spawn().expect("this test needs ptrace").id() as pid_t,
            step,
        )
    };
    thread::spawn(trace).join().unwrap()
}

fn follow(first: pid_t, mut steps_left: usize) -> Option<Cut> {
    let options = libc::PTRACE_O_TRACESECCOMP
        | libc::PTRACE_O_TRACESYSGOOD
        | libc::PTRACE_O_EXITKILL
        | libc::PTRACE_O_TRACEFORK
        | libc::PTRACE_O_TRACEVFORK
        | libc::PTRACE_O_TRACECLONE
        | libc::PTRACE_O_TRACEEXEC;
    let (mut alive, mut cut) = (BTreeSet::new(), None);
    while let Some((pid, status)) = next_event() {
        if !libc::WIFSTOPPED(status) {
            alive.remove(&pid);
            continue;
        }
        let (is_new, stop) = (alive.insert(pid), libc::WSTOPSIG(status));
        if is_new && pid == first {
            request(libc::PTRACE_SETOPTIONS as _, pid, 0, options as usize);
        }
        let (mut resume, mut deliver) = (libc::PTRACE_CONT, 0);
        if status >> 16 == libc::PTRACE_EVENT_SECCOMP {
            if would_write(pid) {
                resume = libc::PTRACE_SYSCALL;
            }
        } else if stop == libc::SIGTRAP | 0x80 {
            if cut.is_none() && succeeded(pid) {
                steps_left -= 1;
                cut = (steps_left == 0).then(|| Cut {
                    process: command_line(pid),
                });
            }
        } else if !is_new && stop != libc::SIGTRAP {
            deliver = stop;
        }
        if cut.is_some() {
            alive
                .iter()
                .for_each(|&pid| signal(pid as u32, libc::SIGKILL));
        } else {
            request(resume as _, pid, 0, deliver as usize);
        }
    }
    cut
}

fn next_event() -> Option<(pid_t, i32)> {
    let mut status = 0;
    loop {
        // SAFETY: `status` outlives the call.
        match unsafe { libc::waitpid(-1, &mut status, libc::__WALL | libc::__WNOTHREAD) } {
            -1 if io::Error::last_os_error().kind() == io::ErrorKind::Interrupted => {}
            -1 => return None,
            pid => return Some((pid, status)),
        }
    }
}

fn would_write(pid: pid_t) -> bool {
    // SAFETY: at a seccomp stop, the kernel fills in this member of the union.
    let call = unsafe { system_call(pid).u.seccomp };
    let creates = |flags: u64| flags as i32 & (libc::O_CREAT | libc::O_TRUNC) != 0;
    match call.nr as c_long {
        OPENS => creates(call.args[2]),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_open => creates(call.args[1]),
        number if WRITES.contains(&number) => {
            let descriptor = format!("/proc/{pid}/fd/{}", call.args[0]);
            fs::metadata(&descriptor).is_ok_and(|file| file.is_file())
                && !fs::read_link(&descriptor).is_ok_and(|file| is_a_draft(&file))
        }
        _ => true,
    }
}

/// Nothing reads such a file until it is renamed, so a kill in the middle of it leaves the same as
/// one just after it was made.
fn is_a_draft(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(".wt-") || name.starts_with("tmp_") || name.ends_with(".lock")
}

fn succeeded(pid: pid_t) -> bool {
    // SAFETY: at the end of a system call, the kernel fills in this member of the union.
    unsafe { system_call(pid).u.exit.is_error == 0 }
}

fn system_call(pid: pid_t) -> libc::ptrace_syscall_info {
    // SAFETY: the structure holds only numbers.
    let mut info: libc::ptrace_syscall_info = unsafe { mem::zeroed() };
    request(
        libc::PTRACE_GET_SYSCALL_INFO as _,
        pid,
        size_of_val(&info),
        &raw mut info as usize,
    );
    info
}

fn request(request: u32, pid: pid_t, address: usize, data: usize) {
    // SAFETY: the one request that takes a pointer is given its size too.
    unsafe { libc::ptrace(request as _, pid, address, data) };
}

fn command_line(pid: pid_t) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default())
        .replace('\0', " ")
}

/// A seccomp filter, so that all other system calls run at full speed.
fn stop_at_writes() -> Vec<libc::sock_filter> {
    let instruction = |code: u32, k: u32, jf: u8| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    };
    let mut filter = vec![instruction(
        libc::BPF_LD | libc::BPF_W | libc::BPF_ABS,
        0,
        0,
    )];
    for number in [&[OPENS], WRITES, CHANGES, OLDER].concat() {
        filter.push(instruction(
            libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K,
            number as u32,
            1,
        ));
        filter.push(instruction(
            libc::BPF_RET | libc::BPF_K,
            libc::SECCOMP_RET_TRACE,
            0,
        ));
    }
    filter.push(instruction(
        libc::BPF_RET | libc::BPF_K,
        libc::SECCOMP_RET_ALLOW,
        0,
    ));
    filter
}
