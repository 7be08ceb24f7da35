//! The README's transcripts are what a shell really shows, ids and ages aside.

use crate::lab::*;

const README: &str = include_str!("../../../README.md");
const PROMPT_END: &str = " $ ";

/// The repository that the transcripts begin in, as `~/app`.
const APP: &str = r#"
    git init -q --bare ~/app.git; git init -q; git remote add origin ~/app.git
    mkdir src; echo 'mod auth;' > src/lib.rs; echo 'fn auth() {}' > src/auth.rs; echo .env > .gitignore
    git add -A; git commit -qm 'Start'; git push -qu origin main; git remote set-head origin main
"#;

/// Their dates settle the order of `wt list`.
const OTHER_TREES: &str = r#"
    wt new timer-fix
    export GIT_COMMITTER_DATE="@$(($(date +%s) - 7200)) +0000"
    (cd .worktrees/timer-fix; echo timer > src/timer.rs; git add -A; git commit -qm 'Fix the timer')
    git merge -q --ff-only timer-fix; git push -q; wt new docs
    export GIT_COMMITTER_DATE="@$(($(date +%s) - 360)) +0000"
    (cd .worktrees/docs; echo flags > flags.md; git add -A; git commit -qm 'Describe the flags')
"#;

/// A transcript that is added to the README needs a test here.
fn transcripts() -> [&'static str; 3] {
    let blocks = README.split("```console\n").skip(1);
    let blocks: Vec<_> = blocks
        .map(|rest| rest.split_once("```").unwrap().0)
        .collect();
    blocks.try_into().unwrap()
}

fn lab_with_app() -> (Lab, Folder) {
    let lab = Lab::empty();
    lab.home.sh("mkdir app");
    let app = lab.home.at("app");
    app.sh(APP);
    (lab, app)
}

fn open_window(lab: &Lab, app: &Folder) -> Terminal {
    let rc = format!("PS1='\\W{PROMPT_END}'\n{}", Shell::Bash.init_line(""));
    lab.terminal_with(Shell::Bash, &rc).enter(app)
}

/// The screen up to its last prompt, and that prompt.
fn wait_for_a_prompt(terminal: &Terminal) -> (String, String) {
    wait_until("the prompt is back", || {
        terminal.screen().ends_with(PROMPT_END)
    });
    let screen = terminal.screen().replace('\r', "");
    let (before, prompt) = screen.rsplit_once('\n').unwrap();
    (format!("{before}\n"), prompt.into())
}

/// Types the transcript's commands, and expects the screen to show the transcript.
#[track_caller]
fn replay(lab: &Lab, terminal: &Terminal, transcript: &str) {
    let mut shown = String::new();
    let (_, mut prompt) = wait_for_a_prompt(terminal);
    for (_, command) in transcript
        .lines()
        .filter_map(|line| line.split_once(PROMPT_END))
    {
        terminal.clear_screen();
        terminal.press(&format!("{command}\n"));
        let (screen, next_prompt) = wait_for_a_prompt(terminal);
        shown += &(prompt + &screen);
        prompt = next_prompt;
        lab.let_the_keeper_finish();
    }
    let shown = shown.replace(&lab.home.to_string(), "/home/me");
    assert!(
        without_ids_and_ages(&shown) == without_ids_and_ages(transcript),
        "the README has:\n{transcript}\nbut the shell showed:\n{shown}"
    );
}

#[test]
fn taking_back_a_bad_turn() {
    let [undo, ..] = transcripts();
    let (lab, app) = lab_with_app();
    app.sh("echo KEY=1 > .env; echo 'half done' > notes.md");
    app.agent("one").turn(
        "Tidy the auth module",
        "rm .env notes.md; echo > src/auth.rs; git commit -qam Tidy",
    );

    replay(&lab, &open_window(&lab, &app), undo);
}

#[test]
fn walking_away_from_a_tree() {
    let [_, leave, come_back] = transcripts();
    let (lab, app) = lab_with_app();
    app.sh(OTHER_TREES);

    let first = open_window(&lab, &app);
    replay(&lab, &first, leave);
    first.hang_up();
    lab.wait_until_idle();

    replay(&lab, &open_window(&lab, &app), come_back);
}
