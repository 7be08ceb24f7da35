//! Going back to an earlier state of a lab, which is many times quicker than setting a scene again.

use super::Lab;

/// All that a test can change in a lab.
const FOLDERS: &str = "repo home origin.git";

impl Lab {
    pub fn checkpoint(&self) {
        self.wait_until_idle();
        self.root.sh(&format!(
            "rm -rf checkpoint; mkdir checkpoint; cp -a {FOLDERS} checkpoint"
        ));
    }

    pub fn roll_back(&self) {
        self.kill_everything();
        self.root
            .sh(&format!("rm -rf {FOLDERS}; exec cp -a checkpoint/. ."));
    }
}
