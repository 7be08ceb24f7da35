//! The integration is a good guest in the user's shell.

use crate::lab::*;

fn the_shell_follows_new_switch_and_rm(shell: Shell) {
    let lab = Lab::new();
    let terminal = lab.terminal(shell);

    for (line, place) in [
        ("wt new login", "/.worktrees/login"),
        ("wt new api --no-cd", "/.worktrees/login"),
        ("wt switch api", "/.worktrees/api"),
        ("wt switch -", "/.worktrees/login"),
        ("wt switch -", "/.worktrees/api"),
        ("wt switch main", ""),
        ("wt switch login; wt rm api", "/.worktrees/login"),
        ("cd src; wt rm login", ""),
    ] {
        terminal.run(line);
        assert_eq!(
            terminal.output("pwd"),
            format!("{}{place}", *lab),
            "after `{line}`"
        );
    }
    assert_eq!(terminal.status_of("wt switch nowhere"), 2);
    assert_eq!(terminal.output("wt list --json | head -c 1"), "[");
}
in_every_shell!(the_shell_follows_new_switch_and_rm);

fn the_function_can_have_another_name(shell: Shell) {
    let lab = Lab::new();
    let terminal = lab.terminal_with(shell, &shell.init_line("--cmd tree"));

    terminal.run("tree new login");
    terminal.run("wt new api");

    assert_eq!(terminal.output("pwd"), format!("{}/.worktrees/login", *lab));
}
in_every_shell!(the_function_can_have_another_name);

fn the_users_exit_trap_runs_once_with_the_status(shell: Shell, before: &str, after: &str) {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    let init = shell.init_line("");
    let mut terminal = lab
        .terminal_with(shell, &format!("{before}\n{init}{init}{after}\n"))
        .enter(&tree);

    assert_eq!(terminal.end_with("exit 7\n").code(), Some(7));

    assert_eq!(lab.home.read("trapped"), "it's 7\n");
    lab.wait_for_wip("login");
}
const TRAP: &str = r#"trap 'echo "it'\''s $?" >> ~/trapped' EXIT"#;
cases!(the_users_exit_trap_runs_once_with_the_status {
    bash: (Shell::Bash, TRAP, ""),
    bash_set_later: (Shell::Bash, "", TRAP),
    bash_that_exits: (
        Shell::Bash,
        r#"trap 'echo "it'\''s $?" >> ~/trapped; exit 7 # done' EXIT"#,
        ""
    ),
    zsh: (Shell::Zsh, TRAP, ""),
    zsh_function: (
        Shell::Zsh,
        r#"zshexit() { echo "it's $?" >> ~/trapped }"#,
        ""
    ),
    fish: (
        Shell::Fish,
        "function bye -e fish_exit; echo \"it's $status\" >> ~/trapped; end",
        ""
    ),
});

fn the_users_hangup_trap_still_runs(shell: Shell) {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    let rc = format!(
        "trap 'touch ~/trapped; trap - HUP; kill -HUP $$' HUP\n{}",
        shell.init_line("")
    );
    let mut terminal = lab.terminal_with(shell, &rc).enter(&tree);

    signal(terminal.pid(), libc::SIGHUP);
    // Bash may hold a trap back until its line editor returns.
    terminal.end_with("\n");

    assert!(lab.home.has("trapped"));
    lab.wait_for_wip("login");
}
cases!(the_users_hangup_trap_still_runs {
    bash: (Shell::Bash),
    zsh: (Shell::Zsh)
});

fn the_users_prompt_sees_the_last_status(shell: Shell, before: &str, after: &str) {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    let terminal = lab.terminal_with(
        shell,
        &format!("{before}\n{}{after}\n", shell.init_line("")),
    );

    terminal.press(&format!("cd {tree}; sh -c 'exit 42'\n"));
    terminal.wait_for("status=42");
    terminal.run("cd /");
    terminal.kill();

    lab.wait_for_wip("login");
}
cases!(the_users_prompt_sees_the_last_status {
    bash_prompt: (Shell::Bash, "PS1='status=$? '", ""),
    bash_hook: (Shell::Bash, "PROMPT_COMMAND='echo status=$?;'", ""),
    bash_array: (Shell::Bash, "PROMPT_COMMAND=('echo status=$?' true)", ""),
    bash_assigned_later: (Shell::Bash, "", "PROMPT_COMMAND='echo status=$?'"),
    zsh_prompt: (Shell::Zsh, "PS1='status=%? '", ""),
    zsh_hook: (Shell::Zsh, "precmd() { echo status=$? }", ""),
    fish: (
        Shell::Fish,
        "function fish_prompt; echo status=$status; end",
        ""
    ),
});

fn unusual_options_and_aliases_do_no_harm(shell: Shell, options: &str) {
    let lab = Lab::new();
    let terminal = lab.terminal_with(shell, &format!("{options}\n{}", shell.init_line("")));

    terminal.run("wt new login");
    terminal.run("echo work > new.txt; wt switch main; wt switch login");
    assert_eq!(terminal.output("pwd"), format!("{}/.worktrees/login", *lab));
    for complaint in [
        "unbound",
        "not set",
        "not found",
        "exists",
        "no matches",
        "created globally",
    ] {
        assert!(!terminal.screen().contains(complaint), "{complaint}");
    }
    terminal.exit();

    lab.wait_for_wip("login");
}
cases!(unusual_options_and_aliases_do_no_harm {
    bash: (
        Shell::Bash,
        "set -uC; shopt -s failglob; IFS=:; CDPATH=/; alias cd=false rm=false cat=false"
    ),
    zsh: (
        Shell::Zsh,
        "setopt nounset noclobber ksharrays shwordsplit warncreateglobal; alias cd=false rm=false cat=false"
    ),
});

fn a_subshell_or_a_child_shell_ends_nothing(shell: Shell, line: &str) {
    let lab = Lab::new();
    lab.git("config wt.autosave false");
    let (tree, before) = lab.tree_with_work("login");
    let terminal = lab.terminal(shell).enter(&tree);

    terminal.run(line);
    terminal.run("wt list");

    assert!(!lab.holds(NOTES));
    tree.assert_is(&before);
    terminal.exit();
    lab.wait_for_wip("login");
}
cases!(a_subshell_or_a_child_shell_ends_nothing {
    bash: (
        Shell::Bash,
        "(cd /; exit); x=$(exit); exit | cat; bash -c exit"
    ),
    zsh: (
        Shell::Zsh,
        "(cd /; exit); x=$(exit); exit | cat; zsh -c exit"
    ),
    fish: (Shell::Fish, "fish -c exit"),
});

fn reloading_or_replacing_the_shell_keeps_the_session(shell: Shell) {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    let terminal = lab.terminal(shell).enter(&tree).enter(&lab.home);

    terminal.run(&format!("source ~/{}", shell.rc_file()));
    lab.home.write(
        shell.rc_file(),
        format!("{}echo again\n", shell.init_line("")),
    );
    terminal.press(&format!("exec {} -i\n", shell.name()));
    terminal.wait_for("again");
    assert_eq!(
        terminal.output("printenv PATH").matches("wt/guard").count(),
        1
    );
    tree.assert_is(&before);
    terminal.exit();

    lab.wait_for_wip("login");
}
in_every_shell!(reloading_or_replacing_the_shell_keeps_the_session);

fn breakage_never_reaches_the_prompt_or_the_exit(shell: Shell) {
    for damage in [
        "rm $LAB/bin/wt",
        "echo '[broken' >> .git/config",
        "git config wt.mode nonsense",
        "echo garbage > .worktrees/login/.git",
        "mv .git ../gone",
        "mv ~/.local/state ~/gone; touch ~/.local/state",
    ] {
        let lab = Lab::new();
        lab.install_a_copy_of_wt();
        let (tree, _) = lab.tree_with_work("login");
        let terminal = lab.terminal(shell);
        lab.sh(damage);

        let mut terminal = terminal.enter(&tree);
        terminal.run("git version");

        assert_eq!(
            terminal.end_with("exit 3\n").code(),
            Some(3),
            "after `{damage}`"
        );
        assert!(!terminal.screen().contains("panicked"));
        assert_eq!(tree.read("docs/notes.md"), NOTES);
    }
}
in_every_shell!(breakage_never_reaches_the_prompt_or_the_exit);

fn completion_offers_trees_branches_and_snapshots(shell: Shell) {
    let lab = Lab::new();
    lab.tree_with_work("login-form")
        .0
        .sh("wt save; git branch hotfix-tls main");
    let id = lab.last_snapshot("login-form");
    let compinit = if shell == Shell::Zsh {
        "autoload -U compinit; compinit -uD\n"
    } else {
        ""
    };
    let terminal = lab.terminal_with(shell, &format!("{compinit}{}", shell.init_line("")));

    for (typed, offered) in [
        ("wt rest", "restore"),
        ("wt rm log", "login-form"),
        ("wt switch hot", "hotfix-tls"),
        (&format!("wt diff {}", &id[..4]), &id[..7]),
    ] {
        // The line is completed, and then turned into the arguments of an echo.
        terminal.press(&format!("{typed}\t\x01echo completed: \n"));
        let command = typed.rsplit_once(' ').unwrap().0;
        terminal.wait_for(&format!("completed: {command} {offered}"));
        terminal.run("true");
    }
}
in_every_shell!(completion_offers_trees_branches_and_snapshots);

#[test]
fn every_command_has_help_with_an_example() {
    let lab = Lab::empty();

    for command in
        "init new switch run guard list check save rm prune forget log show diff restore hooks doctor completions".split(' ')
    {
        lab.wt("--help").success().stdout(contains(format!("  {command} ")).and(contains("__").not()));
        lab.wt(&format!("{command} --help")).success().stdout(contains("Example"));
    }
}
