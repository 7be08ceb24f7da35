//! An interactive shell on a real pty.

use std::ffi::CStr;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, ExitStatus};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use super::{Folder, Lab, wait_until};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shell {
    Zsh,
    Bash,
    Fish,
}

impl Shell {
    pub fn name(self) -> &'static str {
        match self {
            Self::Zsh => "zsh",
            Self::Bash => "bash",
            Self::Fish => "fish",
        }
    }

    pub fn rc_file(self) -> &'static str {
        match self {
            Self::Zsh => ".zshrc",
            Self::Bash => ".bashrc",
            Self::Fish => ".config/fish/config.fish",
        }
    }

    pub fn init_line(self, flags: &str) -> String {
        match self {
            Self::Fish => format!("wt init fish {flags} | source\n"),
            _ => format!("eval \"$(wt init {} {flags})\"\n", self.name()),
        }
    }

    /// How this shell spells the last command's exit status.
    pub fn last_status(self) -> &'static str {
        if self == Self::Fish { "$status" } else { "$?" }
    }
}

pub struct Terminal {
    shell: Shell,
    process: Child,
    scratch: Folder,
    window: Arc<Mutex<Window>>,
}

struct Window {
    pty: Option<File>,
    screen: Vec<u8>,
}

impl Terminal {
    pub(super) fn open(lab: &Lab, shell: Shell) -> Self {
        let (master, slave) = open_pty();
        let mut command = lab.command(shell.name());
        command
            .arg("-i")
            .stdin(slave.try_clone().unwrap())
            .stdout(slave.try_clone().unwrap());
        command.stderr(slave);
        // SAFETY: one system call, which makes the pty this new session's terminal.
        unsafe {
            command.pre_exec(|| match libc::ioctl(0, libc::TIOCSCTTY as _, 0) {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            })
        };
        let process = command
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {shell:?}: {error}"));
        let window = Arc::new(Mutex::new(Window {
            pty: Some(master),
            screen: Vec::new(),
        }));
        let shown = window.clone();
        thread::spawn(move || {
            while shown.lock().unwrap().refresh() {
                thread::sleep(Duration::from_millis(10));
            }
        });
        let terminal = Self {
            shell,
            process,
            scratch: lab.root.at("terminals"),
            window,
        };
        fs::create_dir_all(&terminal.scratch.path).unwrap();
        terminal.run("stty rows 50 cols 200");
        terminal
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// Sends keys, and waits for nothing.
    pub fn press(&self, keys: &str) {
        self.window
            .lock()
            .unwrap()
            .pty
            .as_ref()
            .unwrap()
            .write_all(keys.as_bytes())
            .unwrap();
    }

    /// Types a line, waits until the prompt after it has been drawn, and returns its exit status.
    #[track_caller]
    pub fn status_of(&self, line: &str) -> i32 {
        let status = self.answer(&format!("{line}; echo {} >", self.shell.last_status()));
        self.answer("echo >");
        status.trim().parse().unwrap()
    }

    /// Types a line, which must succeed.
    #[track_caller]
    pub fn run(&self, line: &str) {
        assert_eq!(self.status_of(line), 0, "`{line}` failed");
    }

    /// Types a line, and returns the standard output of its last command.
    #[track_caller]
    pub fn output(&self, line: &str) -> String {
        let file = scratch_name();
        self.status_of(&format!("{line} > $LAB/terminals/{file}"));
        self.scratch.read(&file).trim_end().into()
    }

    #[track_caller]
    pub fn enter(self, folder: &Folder) -> Self {
        self.run(&format!("cd {}", shell_words::quote(&folder.to_string())));
        folder.let_the_keeper_finish();
        self
    }

    /// Starts an `sh` script in the foreground, leaves it running, and returns its pid.
    #[track_caller]
    pub fn start(&self, script: &str) -> u32 {
        let file = scratch_name();
        self.scratch
            .write(&file, format!("echo $$ > \"$1\"\n{script}\n"));
        self.answer(&format!("sh $LAB/terminals/{file}"))
            .trim()
            .parse()
            .unwrap()
    }

    /// All that the terminal has been sent so far.
    pub fn screen(&self) -> String {
        let mut window = self.window.lock().unwrap();
        window.refresh();
        String::from_utf8_lossy(&window.screen).into()
    }

    pub fn clear_screen(&self) {
        let mut window = self.window.lock().unwrap();
        window.refresh();
        window.screen.clear();
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        wait_until(&format!("the screen shows {text:?}"), || {
            self.screen().contains(text)
        });
    }

    /// Closes the window.
    #[track_caller]
    pub fn hang_up(mut self) {
        self.window.lock().unwrap().pty = None;
        self.wait_for_the_end();
    }

    #[track_caller]
    pub fn exit(mut self) {
        self.end_with("exit\n");
    }

    /// Sends keys that end the shell, and returns how it ended.
    #[track_caller]
    pub fn end_with(&mut self, keys: &str) -> ExitStatus {
        self.press(keys);
        self.wait_for_the_end()
    }

    #[track_caller]
    pub fn kill(mut self) {
        self.process.kill().unwrap();
        self.wait_for_the_end();
    }

    #[track_caller]
    pub fn wait_for_the_end(&mut self) -> ExitStatus {
        wait_until("the shell has ended", || {
            self.process.try_wait().unwrap().is_some()
        });
        self.process.wait().unwrap()
    }

    /// Types `line` and the name of a new file, and waits until that file holds a line.
    #[track_caller]
    fn answer(&self, line: &str) -> String {
        let file = scratch_name();
        self.press(&format!("{line} $LAB/terminals/{file}\n"));
        let read = || fs::read_to_string(self.scratch.path.join(&file)).unwrap_or_default();
        wait_until(&format!("{:?} has run `{line}`", self.shell), || {
            read().ends_with('\n')
        });
        read()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!(
                "---- the {:?} terminal ----\n{}",
                self.shell,
                self.screen().replace('\r', "")
            );
        }
        self.window.lock().unwrap().pty = None;
    }
}

impl Window {
    /// Reads what is waiting, and says whether the window is still open.
    fn refresh(&mut self) -> bool {
        // The read always ends in an error: there is nothing more for now, or the shell has gone.
        self.pty
            .as_mut()
            .map(|pty| pty.read_to_end(&mut self.screen))
            .is_some()
    }
}

fn scratch_name() -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed).to_string()
}

/// Unlike `openpty`, leaks nothing to another test's child, which would keep the window open.
fn open_pty() -> (File, File) {
    static PTSNAME: Mutex<()> = Mutex::new(());
    let open = |path: &str, flags| {
        let flags = libc::O_NOCTTY | flags;
        OpenOptions::new()
            .read(true)
            .write(true)
            .custom_flags(flags)
            .open(path)
            .unwrap()
    };
    let master = open("/dev/ptmx", libc::O_NONBLOCK);
    let fd = master.as_raw_fd();
    let _only_caller = PTSNAME.lock().unwrap();
    // SAFETY: `fd` is an open pty, and the lock guards the buffer that `ptsname` returns.
    let name = unsafe {
        assert_eq!((libc::grantpt(fd), libc::unlockpt(fd)), (0, 0));
        CStr::from_ptr(libc::ptsname(fd))
    };
    (master, open(name.to_str().unwrap(), 0))
}
