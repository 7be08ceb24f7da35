//! Where the end of a session takes a snapshot alone, and what never goes into a commit.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::lab::*;

fn assert_snapshot_alone(lab: &Lab, why: &str) {
    assert_eq!(lab.rev("task"), lab.rev("main"));
    assert_eq!(lab.git("stash list"), "");
    assert!(lab.holds(NOTES));
    lab.terminal(Shell::Zsh).wait_for(why);
}

fn an_editors_terminal_parks_nothing(variable: &str, value: &str) {
    let lab = Lab::new();
    let tree = lab.new_tree("task");
    lab.set_env(variable, value);

    lab.work_and_close(&tree, WORK);

    assert_snapshot_alone(&lab, "an editor's terminal");
}
cases!(an_editors_terminal_parks_nothing {
    vs_code: ("TERM_PROGRAM", "vscode"),
    zed: ("TERM_PROGRAM", "zed"),
    jetbrains: ("TERMINAL_EMULATOR", "JetBrains-JediTerm"),
    neovim: ("NVIM", "/run/nvim.sock"),
    emacs: ("INSIDE_EMACS", "vterm"),
});

fn a_writer_outside_the_tree_is_left_alone(end: fn(Terminal), mode: &str) {
    let lab = Lab::new();
    // On a busy machine the writer may pause for longer than a hastened wt watches.
    lab.set_env("WT_TEST_HASTE", "1");
    lab.git(&format!("config wt.mode {mode}"));
    let (tree, _) = lab.tree_with_work("task");
    let (terminal, is_done) = (
        lab.terminal(Shell::Zsh).enter(&tree),
        AtomicBool::new(false),
    );
    let file = tree.path.join("b.txt");

    std::thread::scope(|scope| {
        scope.spawn(|| {
            for turn in (0..3000).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                lab.write(&file.to_string_lossy(), format!("{turn}\n"));
                // The pace of the writer, and no wait for anything.
                std::thread::sleep(Duration::from_millis(100));
            }
        });
        end(terminal);
        wait_until("the user is told", || {
            lab.home
                .try_sh("grep -q written .local/state/wt/notices")
                .succeeded()
        });
        is_done.store(true, Ordering::Relaxed);
    });

    lab.wait_until_idle();
    assert_snapshot_alone(&lab, "still being written");
}
cases!(a_writer_outside_the_tree_is_left_alone {
    closed: (Terminal::hang_up, "commit"),
    killed: (Terminal::kill, "commit"),
    exited: (Terminal::exit, "stash"),
});

#[test]
fn an_ignored_file_that_is_being_written_holds_nothing_up() {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("task");
    let terminal = lab.terminal(Shell::Zsh).enter(&tree);

    terminal.hang_up();

    wait_until("the tree is parked", || {
        lab.sh("date +%N > .worktrees/task/.env");
        lab.has_wip("task")
    });
}

#[test]
fn a_tree_that_is_mostly_deleted_is_not_parked() {
    let lab = Lab::new();
    let tree = lab.new_tree("task");

    lab.work_and_close(&tree, &format!("{WORK} rm -r b.txt src"));

    assert_snapshot_alone(&lab, "most of its files are gone");
}

fn a_shell_that_runs_one_command_is_no_session(command: &str) {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("task");
    for shell in [Shell::Zsh, Shell::Bash, Shell::Fish] {
        lab.home.write(shell.rc_file(), shell.init_line(""));
    }
    lab.sh(r#"echo "PATH=$PATH; . ~/.bashrc" > ~/.bash_profile; echo 'sh -c "command -v git"' > ~/script"#);

    let git = tree.sh(command);
    lab.wait_until_idle();

    tree.assert_is(&before);
    assert!(git.ends_with("wt/guard/git"), "{git}");
}
cases!(a_shell_that_runs_one_command_is_no_session {
    bash_login: (r#"bash -lc 'cd src; . ~/script'"#),
    bash_interactive: (r#"bash -ic '. ~/script'"#),
    bash_script: ("BASH_ENV=~/.bashrc bash ~/script"),
    zsh_interactive: (r#"zsh -ic 'cd src; . ~/script'"#),
    zsh_script: ("mv ~/.zshrc ~/.zshenv; zsh ~/script"),
    fish_interactive: (r#"fish -ic 'cd src; source ~/script'"#),
});

fn a_shell_that_loads_wt_itself_is_a_session(command: &str) {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("task");

    tree.sh(command);

    assert!(lab.has_wip("task"));
}
cases!(a_shell_that_loads_wt_itself_is_a_session {
    bash_command: (r#"bash -c 'load() { eval "$(wt init bash)"; }; load'"#),
    bash_script: (r#"wt init bash > ~/init; echo '. ~/init' > ~/script; bash ~/script"#),
    zsh_command: (r#"zsh -c 'eval "$(wt init zsh)"'"#),
    zsh_script: (r#"wt init zsh > ~/init; echo '. ~/init' > ~/script; zsh ~/script"#),
});

fn only_an_agents_daemon_leaves_a_tree_free(arguments: &str, is_parked: bool) {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("task");
    tree.sh("ln -s $(command -v bash) $LAB/codex; mkfifo ~/never; echo 'touch ~/up; read < ~/never' > app-server");
    let mut daemon = tree
        .command(&lab.root.at("codex").to_string())
        .args(arguments.split(' '))
        .spawn()
        .unwrap();
    wait_until("the daemon is up", || lab.home.has("up"));

    tree.sh(r#"bash -c 'eval "$(wt init bash)"'"#);

    assert_eq!(lab.has_wip("task"), is_parked);
    daemon.kill().and_then(|()| daemon.wait()).unwrap();
}
cases!(only_an_agents_daemon_leaves_a_tree_free {
    the_daemon: ("app-server --listen unix:// --managed-daemon", true),
    an_editors_server: ("app-server", false),
});

fn a_secret_goes_to_the_store_alone(script: &str) {
    let lab = Lab::new();
    lab.root.sh("chmod 755 .");
    let (tree, _) = lab.tree_with_work("task");
    tree.sh(script);
    let before = tree.state();

    lab.wt("save task").success();

    assert!(lab.has_wip("task") && !lab.git_holds("password\n"));
    lab.sh("rm -rf .worktrees/task; git worktree prune");
    lab.assert_restores(&tree, &before);
}
cases!(a_secret_goes_to_the_store_alone {
    a_private_file: ("umask 077; echo password > id_deploy"),
    a_private_folder: ("mkdir -m 700 keys; echo password > keys/deploy"),
    a_file_that_was_ignored: ("echo password > .env; wt save --mode snapshot; echo > .gitignore"),
    a_folder_that_was_ignored: ("mkdir node_modules; touch node_modules/x; wt save --mode snapshot; rm .gitignore; echo password > node_modules/key"),
});

fn a_private_file_is_committed(script: &str) {
    let lab = Lab::new();
    let tree = lab.new_tree("task");

    tree.sh(&format!(
        "(umask 077; echo password > id_deploy); {script}; wt save"
    ));

    assert!(lab.has_committed("task", "id_deploy"));
}
cases!(a_private_file_is_committed {
    where_nobody_else_can_read_git: ("chmod 700 $LAB"),
    once_it_is_added: ("chmod 755 $LAB; git add id_deploy"),
});

fn the_keeper_heeds_the_shells_ignore_rules(shell: Shell) {
    let lab = Lab::new();
    let tree = lab.new_tree("task");
    lab.home.write("cfg/git/ignore", ".envrc\n");
    let terminal = lab.terminal(shell).enter(&tree);
    terminal.run("export XDG_CONFIG_HOME=$HOME/cfg");
    tree.sh(&format!("echo password > .envrc; {WORK}"));

    terminal.kill();
    lab.wait_for_wip("task");

    assert!(!lab.git_holds("password\n") && lab.has_on_disk("password"));
}
in_every_shell!(the_keeper_heeds_the_shells_ignore_rules);
