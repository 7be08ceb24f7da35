//! Autosave does not end in silence.

use crate::lab::*;

/// The pid of the keeper, once it has named itself in its lock and is the only one.
fn keeper(lab: &Lab) -> u32 {
    let mut keepers = Vec::new();
    wait_until("one keeper has the lock", || {
        keepers = lab.keepers();
        let lock = lab.sh("cat .git/wt-state/locks/keeper-*");
        keepers.len() == 1 && lock.contains(&format!("\"pid\":{},", keepers[0]))
    });
    keepers[0]
}

fn end_keeper(lab: &Lab, by: i32) {
    let pid = keeper(lab);
    signal(pid, by);
    wait_until("the keeper has gone", || !is_alive(pid));
}

fn the_prompt_replaces_a_keeper_that_is_gone(shell: Shell) {
    let lab = Lab::new();
    let terminal = lab.terminal(shell);

    for by in [libc::SIGKILL, libc::SIGTERM] {
        end_keeper(&lab, by);
        terminal.run("true");

        let work = format!("after signal {by}\n");
        lab.write("a.txt", &work);
        lab.wait_until_saved(&work);
    }
}
in_every_shell!(the_prompt_replaces_a_keeper_that_is_gone);

fn a_keeper_that_keeps_dying_is_given_up_with_one_word(shell: Shell) {
    let lab = Lab::new();
    let terminal = lab.terminal(shell);
    terminal.start("until test -e ~/go; do sleep 0.05; done");
    end_keeper(&lab, libc::SIGKILL);
    // As if many had died before it, and it had only just started, however slow this test is.
    let lock = lab.sh("ls .git/wt-state/locks/keeper-*");
    let mut holder: serde_json::Value = serde_json::from_str(&lab.read(&lock)).unwrap();
    holder["early_deaths"] = 9.into();
    holder["since"] = (lab.sh("date +%s").parse::<u64>().unwrap() + 50).into();
    lab.write(&lock, holder.to_string());
    lab.home.write("go", "");

    terminal.run("true");
    terminal.run("true");

    assert_eq!(terminal.screen().matches("keeps dying").count(), 1);
    assert_eq!(lab.keepers(), [0; 0]);
}
in_every_shell!(a_keeper_that_keeps_dying_is_given_up_with_one_word);

fn the_prompt_names_what_the_keeper_may_not_read(folder: &str) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    let terminal = lab.terminal(Shell::Bash);
    tree.write("a.txt", "before\n");
    lab.wait_until_saved("before\n");

    lab.sh(&format!("chmod 0 {folder}"));
    wait_until("a prompt has said so", || {
        terminal.run("true");
        terminal.screen().contains("may not read")
    });
    lab.sh(&format!("chmod 755 {folder}"));

    tree.write("a.txt", "after\n");
    lab.wait_until_saved("after\n");
    assert!(!terminal.screen().contains("wt restore"));
}
cases!(the_prompt_names_what_the_keeper_may_not_read {
    a_tree: (".worktrees/login"),
    the_git_folder: (".git"),
});
