//! `install.sh`, given the binary under test in place of a release build.

use assert_cmd::assert::Assert;

use crate::lab::*;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/install.sh");

/// A user who has no wt on PATH. The build to install is in `$LAB/built`.
pub fn newcomer() -> Lab {
    let lab = Lab::new();
    lab.root.sh("mkdir built tmp; mv bin/wt built/");
    let path = lab.sh("echo \"$PATH\"");
    let folders = path.split(':').filter(|folder| !lab.at(folder).has("wt"));
    lab.set_env("PATH", &folders.collect::<Vec<_>>().join(":"));
    lab.set_env("TMPDIR", &lab.root.at("tmp").to_string());
    lab.set_env("SHELL", "/bin/zsh");
    lab.set_env("SCRIPT", SCRIPT);
    lab
}

fn install(lab: &Lab, flags: &str) -> Assert {
    lab.try_sh(&format!(
        r#""$SCRIPT" --binary "$LAB/built/wt" --no-demo {flags}"#
    ))
}

fn uninstall(lab: &Lab) -> Assert {
    lab.try_sh(r#""$SCRIPT" --uninstall"#)
}

/// Runs a line in a shell that has read its start-up files.
fn in_new_shell(lab: &Lab, shell: Shell, line: &str) -> String {
    lab.run(shell.name(), &format!("-ic {}", shell_words::quote(line)))
        .success()
        .out()
}

fn listing(lab: &Lab) -> String {
    lab.home
        .sh("find . -path ./.local/state -prune -o -print | sort")
}

in_every_shell!(a_new_terminal_has_wt_though_its_folder_was_not_on_path);
fn a_new_terminal_has_wt_though_its_folder_was_not_on_path(shell: Shell) {
    let lab = newcomer();
    lab.set_env("SHELL", &format!("/bin/{}", shell.name()));

    install(&lab, "").success();

    let terminal = lab.terminal_with(shell, &lab.home.read(shell.rc_file()));
    terminal.run("wt new login");
    terminal.run("sh -c 'wt --version'");
    terminal.run("echo 'half done' > notes.md");
    terminal.hang_up();
    lab.wait_for_wip("login");
    assert!(lab.home.read(".local/share/man/man1/wt.1").contains(".TH"));
}

in_every_shell!(an_odd_prefix_stays_text);
fn an_odd_prefix_stays_text(shell: Shell) {
    let lab = newcomer();
    let prefix = r#"it's \ "$(touch ran)" [a]*"#;
    lab.set_env("ODD", prefix);

    install(
        &lab,
        &format!(r#"--shell {} --prefix "$HOME/$ODD""#, shell.name()),
    )
    .success();

    let found = in_new_shell(
        &lab,
        shell,
        "wt new login >/dev/null; pwd; sh -c 'command -v wt'",
    );
    assert_eq!(
        found,
        format!(
            "{lab}/.worktrees/login\n{}/{prefix}/bin/wt",
            lab.home,
            lab = *lab
        )
    );
    assert!(!lab.has("ran"));
}

#[test]
fn the_trial_shows_the_main_job_and_leaves_nothing() {
    let lab = newcomer();
    lab.set_env("GIT_DIR", &lab.at(".git").to_string());

    let run = lab
        .try_sh(r#""$SCRIPT" --binary "$LAB/built/wt""#)
        .success();

    let mut rest = run.out();
    for step in [
        "$ wt new login",
        "$ kill -HUP",
        " wip:",
        "$ wt rm login",
        "$ wt restore login",
        "MM README.md",
    ] {
        let (_, after) = rest
            .split_once(step)
            .unwrap_or_else(|| panic!("no {step:?} in {}", run.out()));
        rest = after.into();
    }
    assert!(!run.out().contains("SIGHUP is ignored"));
    lab.wait_until_idle();
    assert_eq!(lab.root.sh("ls -A tmp"), "");
    assert!(!lab.home.has(".local/state") && !lab.has_branch("login"));
}

#[test]
fn a_trial_that_loses_work_fails_the_install() {
    let lab = newcomer();
    let faulty = r#"# Wt-Snapshot
        "$REAL" "$@" || exit
        [ "$1" != restore ] || echo other > .worktrees/login/notes.md"#;
    lab.root.write_script(
        "faulty",
        &faulty.replace("$REAL", &lab.root.at("built/wt").to_string()),
    );

    let run = lab.try_sh(r#""$SCRIPT" --binary "$LAB/faulty""#);

    run.code(2)
        .stdout(contains("$ wt restore login"))
        .stderr(contains("its trial failed"));
}

#[test]
fn a_linked_file_without_a_last_newline_gets_the_lines_once_and_is_given_back_exactly() {
    let lab = newcomer();
    lab.home.write("dotfiles/zshrc", "export MINE=1");
    lab.home
        .sh("chmod 640 dotfiles/zshrc; ln -s dotfiles/zshrc .zshrc");
    let before = listing(&lab);

    install(&lab, "").success();
    let once = lab.home.read("dotfiles/zshrc");
    install(&lab, "").success();

    assert!(
        once.starts_with("export MINE=1\n") && once.matches("init zsh").count() == 1,
        "{once}"
    );
    assert_eq!(lab.home.read("dotfiles/zshrc"), once);
    uninstall(&lab).success();
    assert_eq!(lab.home.read("dotfiles/zshrc"), "export MINE=1");
    assert_eq!(listing(&lab), before);
    lab.home
        .sh("test -L .zshrc; ls -lL .zshrc | grep -q '^-rw-r-----'");
}

#[test]
fn lines_added_later_outlive_an_uninstall() {
    let lab = newcomer();
    install(&lab, "").success();
    lab.home.sh("echo 'export LATER=1' >> .zshrc");

    uninstall(&lab).success();

    assert_eq!(lab.home.read(".zshrc"), "export LATER=1\n");
}

#[test]
fn zdotdir_is_followed_even_when_only_zshenv_sets_it() {
    let lab = newcomer();
    lab.home.write(".zshenv", "echo hello; ZDOTDIR=$HOME/zsh\n");

    install(&lab, "").success();

    assert!(lab.home.read("zsh/.zshrc").contains("init zsh"));
    assert!(!lab.home.has(".zshrc"));
}

cases!(the_start_up_file_is_left_alone {
    on_request: ("# mine\n", "644", "--no-init", "To finish, add this"),
    when_read_only: ("# mine\n", "444", "", "To finish, add this"),
    when_it_loads_wt_already: ("eval \"$(wt init zsh --no-guard)\"\n", "644", "", "already"),
});
fn the_start_up_file_is_left_alone(content: &str, mode: &str, flags: &str, message: &str) {
    let lab = newcomer();
    lab.home.write(".zshrc", content);
    lab.home.sh(&format!("chmod {mode} .zshrc"));

    install(&lab, flags).success().stdout(contains(message));

    assert_eq!(lab.home.read(".zshrc"), content);
    assert!(lab.home.has(".local/bin/wt"));
}

cases!(another_wt_keeps_its_name {
    on_path: ("bin/wt"),
    in_the_same_folder: ("home/.local/bin/wt")
});
fn another_wt_keeps_its_name(other: &str) {
    let lab = newcomer();
    lab.root.write_script(other, "echo the other one");

    lab.try_sh(r#""$SCRIPT" --binary "$LAB/built/wt""#)
        .success()
        .stdout(contains("called wtree"));

    let shown = in_new_shell(&lab, Shell::Zsh, "wt; wtree new login >/dev/null; pwd");
    assert_eq!(
        shown,
        format!("the other one\n{}", lab.at(".worktrees/login"))
    );
    uninstall(&lab).success();
    assert!(lab.root.read(other).contains("the other one") && !lab.home.has(".local/bin/wtree"));
}

#[test]
fn another_program_is_never_overwritten() {
    let lab = newcomer();
    lab.home.write_script(".local/bin/wt", "echo the other one");

    install(&lab, "--cmd wt")
        .code(2)
        .stderr(contains("is another program"));

    assert!(lab.home.read(".local/bin/wt").contains("the other one"));
}

#[test]
fn uninstalling_takes_the_hooks_and_the_guard_and_keeps_saved_work() {
    let lab = newcomer();
    install(&lab, "--prefix ~/tools").success();
    let work = "wt new login && echo 'half done' > notes.md && wt rm login \
        && wt hooks install --agent claude && wt hooks install --agent hermes";
    in_new_shell(&lab, Shell::Zsh, work);
    lab.wait_until_idle();
    let mentions =
        r#"grep -rl -e tools/bin -e wt-hook .git/hooks .git/config ~/.claude ~/.hermes || true"#;
    assert!(lab.sh(mentions).lines().count() >= 3 && lab.home.has(".local/state/wt/guard"));

    uninstall(&lab).success();

    assert_eq!(lab.sh(mentions), "");
    for gone in [
        "tools",
        ".zshrc",
        ".local/state/wt/guard",
        ".local/share/wt/installed",
    ] {
        assert!(!lab.home.has(gone), "{gone} is still there");
    }
    lab.sh("$LAB/built/wt restore login");
    assert_eq!(lab.read(".worktrees/login/notes.md"), NOTES);
}

#[test]
fn uninstalling_with_purge_keeps_the_program_until_the_vaults_are_gone() {
    let lab = newcomer();
    install(&lab, "").success();
    lab.sh("echo hunter2 > .env; ~/.local/bin/wt save; rm .env");

    lab.try_sh(r#""$SCRIPT" --uninstall --purge"#).code(1);
    assert!(lab.home.has(".local/bin/wt") && lab.has_on_disk("hunter2"));
    lab.try_sh(r#""$SCRIPT" --uninstall --purge --yes"#)
        .success();

    assert!(!lab.home.has(".local/bin/wt") && !lab.home.has(".local/share/wt"));
}

#[test]
fn without_a_binary_it_asks_cargo_for_a_locked_build() {
    let lab = newcomer();
    let cargo = r#"[ "$1" = install ] || exit 0
        echo "$@" > "$LAB/asked"
        while [ "$1" != --root ]; do shift; done
        mkdir "$2/bin"; cp "$LAB/built/wt" "$2/bin""#;
    lab.root.write_script("bin/cargo", cargo);

    lab.try_sh(r#""$SCRIPT" --no-demo"#).success();

    assert!(
        lab.root
            .read("asked")
            .contains(concat!("--locked --path ", env!("CARGO_MANIFEST_DIR")))
    );
    lab.home.sh(".local/bin/wt --version");
}

cases!(a_missing_tool_is_named_and_nothing_changes {
    git: ("git", "exit 127", "git is missing"),
    old_git: ("git", "echo git version 2.38.5", "2.38.5 is too old"),
    cargo: ("cargo", "exit 127", "cargo is missing"),
    compiler: ("cc", "exit 127", "a C compiler is missing"),
});
fn a_missing_tool_is_named_and_nothing_changes(tool: &str, script: &str, message: &str) {
    let lab = newcomer();
    lab.root.write_script("bin/cargo", "exit 0");
    lab.root.write_script(&format!("bin/{tool}"), script);
    let before = listing(&lab);

    lab.try_sh(r#""$SCRIPT""#)
        .code(2)
        .stderr(contains(message).and(contains("hint: install")));

    assert_eq!(listing(&lab), before);
}

#[test]
fn bad_arguments_change_nothing() {
    let lab = newcomer();
    let before = listing(&lab);

    for flags in [
        "--what",
        "--prefix",
        "--prefix=/a:b",
        "--shell tcsh",
        "--cmd 'a;b'",
        "--binary /bin/sh",
        "--uninstall",
    ] {
        install(&lab, flags)
            .code(2)
            .stderr(contains("error: ").and(contains("hint: ")));
    }

    assert_eq!(listing(&lab), before);
}

#[test]
fn uninstalling_leaves_no_work_parked() {
    let lab = newcomer();
    install(&lab, "").success();
    lab.set_env(
        "PATH",
        &format!("{}/.local/bin:{}", lab.home, lab.sh("echo $PATH")),
    );
    let trees = ["committed", "stashed", "removed", "open"].map(|name| lab.tree_with_work(name));
    lab.sh("wt save committed; wt save stashed --mode stash; wt rm removed");
    let terminal = lab.terminal(Shell::Zsh).enter(&trees[3].0);

    uninstall(&lab).success();
    terminal.hang_up();
    lab.wait_until_idle();

    for (tree, before) in [&trees[0], &trees[1], &trees[3]] {
        tree.assert_is(before);
    }
    assert_eq!(
        (lab.rev("removed"), lab.git("stash list")),
        (lab.rev("main"), String::new())
    );
}

#[test]
fn a_terminal_that_outlives_wt_uninstall_parks_nothing() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    let terminal = lab.terminal(Shell::Zsh).enter(&tree);

    lab.wt("uninstall").success();
    terminal.hang_up();

    lab.wait_until_idle();
    tree.assert_is(&before);
}

in_every_shell!(after_cargo_install_wt_sets_up_the_shell_and_takes_it_all_back);
fn after_cargo_install_wt_sets_up_the_shell_and_takes_it_all_back(shell: Shell) {
    let lab = newcomer();
    lab.home
        .sh("mkdir -p .cargo/bin; cp $LAB/built/wt .cargo/bin");
    lab.home.write(shell.rc_file(), b"# caf\xe9\n");
    let before = (listing(&lab), lab.home.files());

    lab.sh(&format!(
        "~/.cargo/bin/wt install {0}; ~/.cargo/bin/wt install {0}",
        shell.name()
    ));

    assert_eq!(
        in_new_shell(&lab, shell, "wt new login >/dev/null; pwd"),
        lab.at(".worktrees/login").to_string()
    );
    lab.sh("~/.cargo/bin/wt uninstall --purge --yes");
    assert_eq!(lab.home.files()[shell.rc_file()], before.1[shell.rc_file()]);
    assert!(
        shell == Shell::Fish || listing(&lab) == before.0,
        "{}",
        listing(&lab)
    );
    lab.try_sh("$LAB/built/wt hooks status").code(1);
}

cases!(a_bash_login_shell_gets_wt {
    with_no_profile: ("true"),
    with_a_profile_that_hides_another: ("echo '. ~/.bashrc' > .profile; echo '# not ~/.bashrc' > .bash_profile"),
    with_one_that_has_an_alias_for_it: ("echo 'alias reload=\". ~/.bashrc\"' > .bash_profile"),
    with_one_that_reads_bashrc: ("echo '. \"$HOME/.bashrc\"' > .bash_login"),
});
fn a_bash_login_shell_gets_wt(profiles: &str) {
    let lab = newcomer();
    lab.home.sh(profiles);
    let before = lab.home.files();

    install(&lab, "--shell bash").success();

    lab.run("bash", "-lic 'type -t wt'")
        .stdout(contains("function"));
    uninstall(&lab).success();
    assert_eq!(
        lab.home
            .files()
            .into_iter()
            .filter(|(file, _)| !file.starts_with(".local"))
            .collect::<Vec<_>>(),
        Vec::from_iter(before)
    );
}

fn a_start_up_file_that_would_break_is_named(script: &str, cause: &str) {
    let lab = Lab::new();
    lab.home.sh(script);
    let before = lab.home.read(".zshrc");

    lab.wt("install zsh")
        .code(1)
        .stderr(contains(cause))
        .stdout(contains("To finish"));

    assert_eq!(lab.home.read(".zshrc"), before);
}
cases!(a_start_up_file_that_would_break_is_named {
    hard_linked: ("echo : > .zshrc; ln .zshrc dotfile", "hard link"),
    with_an_unfinished_line: (r"printf '%s\n' 'echo a \' > .zshrc", "backslash"),
});

#[test]
fn an_alias_of_the_same_name_is_pointed_out() {
    let lab = Lab::new();
    lab.home.write(".zshrc", "alias wt='git worktree'\n");
    lab.wt("install zsh")
        .success()
        .stderr(contains("alias wt").and(contains("--cmd")));
}

#[test]
fn a_mac_without_git_is_sent_to_the_command_line_tools() {
    let lab = newcomer();
    lab.root.write_script("bin/git", "exit 1");
    lab.root.write_script("bin/uname", "echo Darwin");

    install(&lab, "")
        .code(2)
        .stderr(contains("xcode-select --install"));
}
