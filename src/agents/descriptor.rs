//! What wt knows of each coding agent: where its hooks go, and what it calls each event, tool and field.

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
    pub folder: &'static str,
    /// The variable that moves that folder, and what is added to its value.
    pub variable: (&'static str, &'static str),
    pub file: &'static str,
    pub layout: Layout,
    pub hooks: &'static [Hook],
    pub tools: Tools,
    pub fields: Fields,
    /// How the prompts start that the agent writes itself, in the course of a turn.
    pub own_prompts: &'static [&'static str],
}

/// Any other tool counts as a command, which may write anywhere. Names are separated by spaces.
pub struct Tools {
    /// They write no file of the user's. One that sends off a subagent is among them: that has hooks of its own.
    pub harmless: &'static str,
    /// They write only the files that they name.
    pub editing: &'static str,
    /// Whether a hook's matcher can say "all but these" by `(?!…)`.
    pub can_be_excepted: bool,
}

/// Where a message has each thing. Each is a list of JSON pointers, of which the first with a text counts.
pub struct Fields {
    pub session: Names,
    pub prompt: Names,
    /// For a subagent that shares its parent's session.
    pub subagent: Names,
    /// For a subagent with a session of its own: that of its parent.
    pub parent: Names,
    /// The session of the subagent that is about to start.
    pub child: Names,
    pub tool: Names,
    pub call: Names,
    /// Where a command runs, if not in the agent's folder.
    pub workdir: Names,
    pub file: Names,
    /// A text with lines such as `*** Update File: PATH`.
    pub patch: Names,
}

pub type Names = &'static [&'static str];

impl Fields {
    pub fn all(&self) -> impl Iterator<Item = &'static str> {
        let lists = [
            self.session,
            self.prompt,
            self.subagent,
            self.parent,
            self.child,
            self.tool,
            self.call,
            self.workdir,
            self.file,
            self.patch,
        ];
        lists.into_iter().flatten().copied()
    }
}

/// Claude Code's names, which most of the others have taken over.
const USUAL_FIELDS: Fields = Fields {
    session: &["/session_id", "/conversation_id"],
    prompt: &["/prompt"],
    subagent: &["/agent_id"],
    parent: &[],
    child: &[],
    tool: &["/tool_name"],
    call: &["/tool_use_id"],
    workdir: &[],
    file: &["/tool_input/file_path", "/tool_input/notebook_path"],
    patch: &[],
};

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// Groups of hooks in the user's JSON settings. A timeout has this many units to the second.
    Groups { units: u32 },
    /// Hooks in the user's YAML settings.
    Yaml,
    /// A JSON file of wt's own.
    OwnJson,
    /// A plugin of wt's own, which knows the events itself.
    Plugin,
}

pub struct Hook {
    /// The agent's name for the event, and wt's.
    pub event: &'static str,
    pub action: &'static str,

    pub seconds: u32,
}

const fn on(event: &'static str, action: &'static str) -> Hook {
    Hook {
        event,
        action,

        seconds: 60,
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
        on("UserPromptSubmit", "prompt"),
        on("PreToolUse", "before-tool"),
        on("PostToolUse", "after-tool"),
        on("PostToolUseFailure", "after-tool"),
        on("PermissionDenied", "after-tool"),
        on("Stop", "turn-end"),
        on("StopFailure", "turn-end"),
        on("Interrupt", "turn-end"),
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
    tools: Tools {
        harmless: "Read Glob Grep LSP WebFetch WebSearch ToolSearch ListMcpResourcesTool \
            ReadMcpResourceTool AskUserQuestion EnterPlanMode ExitPlanMode TodoWrite \
            TaskCreate TaskGet TaskList TaskUpdate Agent Task SendMessage",
        editing: "Write Edit MultiEdit NotebookEdit",
        can_be_excepted: true,
    },
    fields: USUAL_FIELDS,
    own_prompts: &["<task-notification>"],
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
        on("UserPromptSubmit", "prompt"),
        on("PreToolUse", "before-tool"),
        on("PostToolUse", "after-tool"),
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
    tools: Tools {
        harmless: "view_image update_plan request_user_input list_mcp_resources \
            list_mcp_resource_templates read_mcp_resource spawn_agent wait_agent \
            collaborationspawn_agent collaborationwait_agent collaborationlist_agents \
            collaborationsend_message collaborationfollowup_task",
        editing: "apply_patch",
        can_be_excepted: false,
    },
    fields: Fields {
        patch: &["/tool_input/command"],
        ..USUAL_FIELDS
    },
    own_prompts: &[],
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
        on("BeforeAgent", "prompt"),
        on("BeforeTool", "before-tool"),
        on("AfterTool", "after-tool"),
        on("AfterAgent", "turn-end"),
        on("SessionEnd", "session-end"),
    ],
    tools: Tools {
        harmless: "read_file read_many_files list_directory glob grep_search web_fetch \
            google_web_search get_internal_docs list_mcp_resources read_mcp_resource \
            ask_user enter_plan_mode exit_plan_mode write_todos update_topic \
            activate_skill invoke_agent complete_task",
        editing: "write_file replace",
        can_be_excepted: true,
    },
    fields: Fields {
        workdir: &["/tool_input/dir_path"],
        ..USUAL_FIELDS
    },
    own_prompts: &[],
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
        on("userPromptSubmitted", "prompt"),
        on("preToolUse", "before-tool"),
        on("postToolUse", "after-tool"),
        on("postToolUseFailure", "after-tool"),
        on("subagentStart", "subagent-start"),
        on("agentStop", "turn-end"),
        // If it tries again, its next tool takes the turn up again.
        on("errorOccurred", "turn-end"),
        on("sessionEnd", "session-end"),
    ],
    tools: Tools {
        harmless: "view grep rg glob web_fetch fetch_copilot_cli_documentation ask_user \
            report_intent skill list_bash task read_agent list_agents write_agent",
        editing: "create edit str_replace_editor apply_patch",
        can_be_excepted: false,
    },
    fields: Fields {
        session: &["/sessionId", "/session_id"],
        parent: &["/parentAgentId"],
        child: &["/agentId"],
        tool: &["/toolName"],
        file: &["/toolArgs/path"],
        patch: &["/toolArgs", "/toolArgs/input", "/toolArgs/patch"],
        ..USUAL_FIELDS
    },
    own_prompts: &["<system_notification>"],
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
    tools: Tools {
        harmless: "read list glob grep lsp webfetch websearch codesearch question skill \
            todoread todowrite task",
        editing: "write edit multiedit apply_patch patch",
        can_be_excepted: false,
    },
    fields: Fields {
        workdir: &["/tool_input/workdir"],
        file: &["/tool_input/filePath"],
        patch: &["/tool_input/patchText"],
        ..USUAL_FIELDS
    },
    own_prompts: &[],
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
        on("pre_llm_call", "prompt"),
        on("pre_tool_call", "before-tool"),
        on("post_tool_call", "after-tool"),
        on("subagent_start", "subagent-start"),
        // Despite its name, it follows every turn that no error ends.
        on("on_session_end", "turn-end"),
        // If it tries again, its next tool takes the turn up again.
        on("api_request_error", "turn-end"),
        Hook {
            seconds: 300,
            ..on("on_session_finalize", "session-end")
        },
    ],
    tools: Tools {
        harmless: "read_file search_files session_search web_search web_extract vision_analyze \
            skills_list skill_view clarify todo delegate_task",
        editing: "write_file patch",
        can_be_excepted: true,
    },
    fields: Fields {
        prompt: &["/extra/user_message"],
        child: &["/extra/child_session_id"],
        call: &["/extra/tool_call_id"],
        workdir: &["/tool_input/workdir"],
        file: &["/tool_input/path"],
        patch: &["/tool_input/patch"],
        ..USUAL_FIELDS
    },
    own_prompts: &["[ASYNC DELEGATION ", "[IMPORTANT: Background process "],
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
