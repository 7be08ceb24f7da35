//! As many processes as a desktop has, since wt looks at what they have open.

use std::fs::File;
use std::process::Child;

use anyhow::Result;

use crate::support::sandbox::Sandbox;

pub const PROCESSES: usize = 500;
/// These wake twenty times a second. The others sleep.
const RESTLESS: usize = 25;

pub struct Desktop(Vec<Child>);

impl Desktop {
    /// Each process has a log open for writing.
    pub fn start(sandbox: &Sandbox) -> Result<Self> {
        let log = File::create(sandbox.root().join("desktop.log"))?;
        let follow_us = format!("--pid={}", std::process::id());
        let mut desktop = Self(Vec::new());
        for number in 0..PROCESSES {
            let mut command = if number < RESTLESS {
                let args = ["-f", "-s", "0.05", &follow_us, "desktop.log"];
                sandbox.command(sandbox.root(), "tail", &args)?
            } else {
                sandbox.command(sandbox.root(), "sleep", &["86400"])?
            };
            command.stdout(log.try_clone()?).stderr(log.try_clone()?);
            desktop.0.push(command.spawn()?);
        }
        Ok(desktop)
    }
}

impl Drop for Desktop {
    fn drop(&mut self) {
        for child in &mut self.0 {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
