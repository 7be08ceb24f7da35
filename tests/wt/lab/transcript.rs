//! What wt prints, without the parts that differ from run to run.

use assert_cmd::assert::Assert;
use regex::bytes::Regex;

use super::{Folder, Lab};

/// Commands, each with its standard output, standard error and exit status.
pub struct Transcript {
    root: String,
    text: String,
}

impl Transcript {
    pub fn of(lab: &Lab) -> Self {
        Self {
            root: lab.root.to_string(),
            text: String::new(),
        }
    }

    pub fn wt(&mut self, folder: &Folder, arguments: &str) {
        self.record(&format!("wt {arguments}"), &folder.wt(arguments));
    }

    /// The guard leaves most of its words for the next prompt.
    pub fn guarded(&mut self, folder: &Folder, script: &str) {
        self.record(script, &folder.guarded(script));
        self.record("# the next prompt", &folder.wt("__notices"));
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    fn record(&mut self, line: &str, outcome: &Assert) {
        let output = outcome.get_output();
        self.text += &format!("$ {}\n", self.steady(line));
        for (stream, bytes) in [("out", &output.stdout), ("err", &output.stderr)] {
            for line in self.steady(&String::from_utf8_lossy(bytes)).lines() {
                self.text += format!("{stream}| {line}").trim_end();
                self.text += "\n";
            }
        }
        self.text += &format!("exit {}\n\n", output.status.code().unwrap());
    }

    fn steady(&self, text: &str) -> String {
        let text = text.replace(&self.root, "[lab]");
        let text = replace(&text, "real git: .*", "real git: [git]");
        let text = replace(&text, r"\bpid [0-9]+", "pid [pid]");
        let text = replace(&text, r"\b[0-9.]+ (B|KB)\b", "[size]");
        without_ids_and_ages(&text)
    }
}

/// An age sets the width of its column, so a text with ages loses its padding too.
pub fn without_ids_and_ages(text: &str) -> String {
    let text = replace(text, r"\b[0-9a-f]{7,}\b", "[id]");
    let text = replace(&text, r"\bjust now\b|\b[0-9]+[smhd] ago\b", "[age]");
    let text = replace(&text, r"  (now|[0-9]+[smhd])  ", "  [age]  ");
    if text.contains("[age]") {
        return replace(&text, "   +", "  ");
    }
    text
}

fn replace(text: &str, pattern: &str, with: &str) -> String {
    let pattern = Regex::new(&format!("(?-u){pattern}")).unwrap();
    String::from_utf8_lossy(&pattern.replace_all(text.as_bytes(), with.as_bytes())).into()
}
