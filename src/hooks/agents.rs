//! What wt knows of each coding agent: where its hooks go, and what it calls each event.

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Agent {
    /// Claude Code
    Claude,
    /// Codex CLI
    Codex,
    /// Gemini CLI
    Gemini,
    /// GitHub Copilot CLI
    Copilot,
    /// opencode
    Opencode,
    /// Hermes Agent
    Hermes,
}

pub struct Descriptor {
    /// The value of `--agent`, and the name of its program.
    pub name: &'static str,
    pub title: &'static str,
    /// What its turns are labelled with.
    pub short_title: &'static str,
    /// Its folder of settings, in the home folder.
    pub(super) folder: &'static str,
    /// The variable that moves that folder, and what is added to its value.
    pub(super) variable: (&'static str, &'static str),
    pub(super) file: &'static str,
    pub(super) layout: Layout,
    pub(super) hooks: &'static [Hook],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    /// Groups of hooks in the user's JSON settings. A timeout has this many units to the second.
    Groups { units: u32 },
    /// Hooks in the user's YAML settings.
    Yaml,
    /// A JSON file of wt's own.
    OwnJson,
    /// A plugin of wt's own, which knows the events itself.
    Plugin,
}

pub(super) struct Hook {
    /// The agent's name for the event, and wt's.
    pub event: &'static str,
    pub action: &'static str,
    /// The tool that it is for.
    pub matcher: Option<&'static str>,
    pub seconds: u32,
}

const fn on(event: &'static str, action: &'static str) -> Hook {
    Hook {
        event,
        action,
        matcher: None,
        seconds: 60,
    }
}

const fn before(event: &'static str, shell_tool: &'static str) -> Hook {
    Hook {
        matcher: Some(shell_tool),
        ..on(event, "before-command")
    }
}

const CLAUDE: Descriptor = Descriptor {
    name: "claude",
    title: "Claude Code",
    short_title: "Claude",
    folder: ".claude",
    variable: ("CLAUDE_CONFIG_DIR", ""),
    file: "settings.json",
    layout: Layout::Groups { units: 1 },
    hooks: &[
        on("SessionStart", "session-start"),
        on("UserPromptSubmit", "turn-start"),
        before("PreToolUse", "Bash"),
        on("Stop", "turn-end"),
        on("SubagentStop", "subagent-end"),
        on("SessionEnd", "session-end"),
        Hook {
            seconds: 600,
            ..on("WorktreeCreate", "tree-create")
        },
        Hook {
            seconds: 600,
            ..on("WorktreeRemove", "tree-remove")
        },
    ],
};

const CODEX: Descriptor = Descriptor {
    name: "codex",
    title: "Codex",
    short_title: "Codex",
    folder: ".codex",
    variable: ("CODEX_HOME", ""),
    file: "hooks.json",
    layout: Layout::Groups { units: 1 },
    hooks: &[
        on("SessionStart", "session-start"),
        on("UserPromptSubmit", "turn-start"),
        before("PreToolUse", "Bash"),
        on("Stop", "turn-end"),
        // The longest timeout that Codex allows for these two.
        Hook {
            seconds: 3,
            ..on("Interrupt", "turn-end")
        },
        Hook {
            seconds: 3,
            ..on("SessionEnd", "session-end")
        },
    ],
};

const GEMINI: Descriptor = Descriptor {
    name: "gemini",
    title: "Gemini CLI",
    short_title: "Gemini",
    folder: ".gemini",
    variable: ("GEMINI_CLI_HOME", ".gemini"),
    file: "settings.json",
    layout: Layout::Groups { units: 1000 },
    hooks: &[
        on("SessionStart", "session-start"),
        on("BeforeAgent", "turn-start"),
        before("BeforeTool", "run_shell_command"),
        on("AfterAgent", "turn-end"),
        on("SessionEnd", "session-end"),
    ],
};

const COPILOT: Descriptor = Descriptor {
    name: "copilot",
    title: "Copilot CLI",
    short_title: "Copilot",
    folder: ".copilot",
    variable: ("COPILOT_HOME", ""),
    file: "hooks/wt.json",
    layout: Layout::OwnJson,
    hooks: &[
        on("sessionStart", "session-start"),
        on("userPromptSubmitted", "turn-start"),
        before("preToolUse", "bash"),
        on("agentStop", "turn-end"),
        on("sessionEnd", "session-end"),
    ],
};

const OPENCODE: Descriptor = Descriptor {
    name: "opencode",
    title: "opencode",
    short_title: "opencode",
    folder: ".config/opencode",
    variable: ("XDG_CONFIG_HOME", "opencode"),
    file: "plugins/wt.js",
    layout: Layout::Plugin,
    hooks: &[],
};

const HERMES: Descriptor = Descriptor {
    name: "hermes",
    title: "Hermes",
    short_title: "Hermes",
    folder: ".hermes",
    variable: ("HERMES_HOME", ""),
    file: "config.yaml",
    layout: Layout::Yaml,
    hooks: &[
        on("on_session_start", "session-start"),
        on("pre_llm_call", "turn-start"),
        before("pre_tool_call", "terminal"),
        // Despite its name, it follows every turn.
        on("on_session_end", "turn-end"),
        Hook {
            seconds: 300,
            ..on("on_session_finalize", "session-end")
        },
    ],
};

impl Agent {
    pub fn descriptor(self) -> &'static Descriptor {
        match self {
            Self::Claude => &CLAUDE,
            Self::Codex => &CODEX,
            Self::Gemini => &GEMINI,
            Self::Copilot => &COPILOT,
            Self::Opencode => &OPENCODE,
            Self::Hermes => &HERMES,
        }
    }
}
