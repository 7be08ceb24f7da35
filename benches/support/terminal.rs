//! An interactive shell on a real pty, with `wt init` in its start-up file.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::process::Signal;

use super::process::{Process, send};
use super::repo::unique;
use super::sandbox::Sandbox;
use super::wait_for;

pub const SHELLS: [&str; 3] = ["zsh", "bash", "fish"];

const START_UP_FILES: [(&str, &str); 4] = [
    (".zshenv", "unsetopt global_rcs"),
    (".zshrc", "eval \"$(wt init zsh)\""),
    (".bashrc", "eval \"$(wt init bash)\""),
    // Fish's own prompt runs git.
    (
        ".config/fish/config.fish",
        "function fish_prompt; echo '> '; end; wt init fish | source",
    ),
];

pub struct Terminal {
    pub pid: i32,
    screen: File,
}

impl Terminal {
    pub fn open(sandbox: &Sandbox, shell: &str, folder: &Path) -> Result<Self> {
        let home = sandbox.home();
        fs::create_dir_all(home.join(".config/fish"))?;
        // Without this folder, fish indexes man pages in the background.
        fs::create_dir_all(home.join(".local/share/fish/generated_completions"))?;
        for (file, content) in START_UP_FILES {
            fs::write(home.join(file), content)?;
        }

        let mut terminal = Self::start(sandbox.command(folder, shell, &["-i"])?)?;
        terminal.run("true")?;
        Ok(terminal)
    }

    /// Of a zsh whose start-up file has this line, which must define a function `wt`.
    pub fn time_to_first_prompt(sandbox: &Sandbox, folder: &Path, line: &str) -> Result<Duration> {
        let files = tempfile::tempdir()?;
        fs::write(files.path().join(".zshenv"), "unsetopt global_rcs")?;
        fs::write(
            files.path().join(".zshrc"),
            format!("{line}\nPS1=ready$+functions[wt]"),
        )?;
        let mut command = sandbox.command(folder, "zsh", &["-i"])?;
        command.env("ZDOTDIR", files.path());

        let (began, mut shown) = (Instant::now(), Vec::new());
        let mut terminal = Self::start(command)?;
        while !String::from_utf8_lossy(&shown).contains("ready1") {
            ensure!(began.elapsed() < Duration::from_secs(60), "no prompt came");
            poll(
                &mut [PollFd::new(&terminal.screen, PollFlags::IN)],
                Some(&Timespec {
                    tv_sec: 1,
                    tv_nsec: 0,
                }),
            )?;
            // This ends in WouldBlock once all has been read.
            let _ = terminal.screen.read_to_end(&mut shown);
        }
        let time = began.elapsed();
        terminal.hang_up().map(|()| time)
    }

    fn start(mut command: Command) -> Result<Self> {
        let (screen, tty) = open_pty()?;
        command
            .stdin(tty.try_clone()?)
            .stdout(tty.try_clone()?)
            .stderr(tty);
        // SAFETY: two system calls, with no lock taken and nothing allocated.
        unsafe {
            command.pre_exec(|| {
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
            });
        }
        Ok(Self {
            pid: command.spawn()?.id() as i32,
            screen: screen.into(),
        })
    }

    /// Types a line, and waits until it and the prompt after it are over.
    pub fn run(&mut self, line: &str) -> Result<()> {
        self.type_and_wait(line)?;
        self.type_and_wait("true")
    }

    fn type_and_wait(&mut self, line: &str) -> Result<()> {
        // The quotes keep the echo of the typing from matching.
        let mark = unique("");
        writeln!(self.screen, "{line}; echo over''{mark}")?;
        let mut shown = Vec::new();
        let waited = wait_for("the shell did not answer", || {
            // This ends in WouldBlock once all has been read.
            let _ = self.screen.read_to_end(&mut shown);
            Ok(String::from_utf8_lossy(&shown).contains(&format!("over{mark}")))
        });
        waited.with_context(|| format!("`{line}` showed {:?}", String::from_utf8_lossy(&shown)))
    }

    /// Closes the window.
    pub fn hang_up(self) -> Result<()> {
        drop(self.screen);
        wait_for_end(self.pid)
    }

    pub fn kill(self) -> Result<()> {
        send(self.pid, Signal::KILL);
        wait_for_end(self.pid)
    }
}

fn wait_for_end(pid: i32) -> Result<()> {
    wait_for("a shell outlived its terminal", || {
        Ok(Process::read(pid).is_none_or(|shell| shell.ended))
    })
}

/// Unlike `openpty`, leaks nothing to other children, which would keep the window open.
fn open_pty() -> Result<(OwnedFd, OwnedFd)> {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let screen = rustix::fs::open("/dev/ptmx", flags | OFlags::NONBLOCK, Mode::empty())?;
    let fd = screen.as_raw_fd();
    // SAFETY: `fd` is an open pty, and only one thread opens terminals.
    let name = unsafe {
        let name = libc::ptsname(fd);
        ensure!(
            !name.is_null() && libc::grantpt(fd) == 0 && libc::unlockpt(fd) == 0,
            "cannot open a pty"
        );
        CStr::from_ptr(name)
    };
    Ok((screen, rustix::fs::open(name, flags, Mode::empty())?))
}
