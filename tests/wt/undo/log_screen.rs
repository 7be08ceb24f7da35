//! `wt log -i`, in a real terminal.

use crate::lab::*;

const LEAVES_THE_SCREEN: &str = "\x1b[?1049l";

fn browsing(lab: &Lab) -> Terminal {
    lab.sh("git config wt.autosave false
        echo one | tee a.txt b.txt; wt save -m first
        echo zebra | tee a.txt b.txt; wt save -m second
        echo three > c.txt; wt save -m third");
    let terminal = lab.terminal(Shell::Bash);
    terminal.run("stty rows 24 cols 80; stty -g > ~/before");
    terminal.press(
        "sh -c 'echo $$ > ~/pid; exec wt log -i'; stty -g > ~/after; echo ended > ~/ended\n",
    );
    terminal.wait_for("quit");
    terminal
}

fn assert_given_back(lab: &Lab, terminal: &Terminal) {
    wait_until("it has ended", || lab.home.has("ended"));
    terminal.wait_for(LEAVES_THE_SCREEN);
    assert_eq!(lab.home.read("after"), lab.home.read("before"));
}

fn keys_lead_to(keys: &str, expected: &str) {
    let lab = Lab::new();
    let terminal = browsing(&lab);

    terminal.press(keys);

    assert_given_back(&lab, &terminal);
    assert_eq!(lab.sh("cat a.txt b.txt c.txt | tr '\\n' ' '"), expected);
}
cases!(keys_lead_to {
    leaving: ("jjq", "zebra zebra three "),
    an_interrupt: ("\x03", "zebra zebra three "),
    saying_no: ("junq", "zebra zebra three "),
    going_back: ("juy", "one one first c.txt "),
    only_one_step: ("joy", "one one three "),
    putting_back_one_file: ("jlry", "zebra one three "),
    searching_first: ("/zebra\rry", "one zebra three "),
});

#[test]
fn putting_back_a_file_says_that_it_drops_a_later_change() {
    let lab = Lab::new();
    lab.sh("echo zero > a.txt; wt save");
    let terminal = browsing(&lab);

    terminal.press("jjr");

    terminal.wait_for("drops");
}

#[test]
fn a_signal_gives_the_terminal_back() {
    let lab = Lab::new();
    let terminal = browsing(&lab);

    signal(lab.home.read("pid").trim().parse().unwrap(), libc::SIGTERM);

    assert_given_back(&lab, &terminal);
}

#[test]
fn it_ends_with_its_window() {
    let lab = Lab::new();
    let terminal = browsing(&lab);
    let pid = lab.home.read("pid").trim().parse().unwrap();

    terminal.hang_up();

    wait_until("it has ended", || !is_alive(pid));
}

#[test]
fn it_follows_a_resize_down_to_nearly_nothing() {
    let lab = Lab::new();
    let terminal = browsing(&lab);
    let resize = |size: &str| {
        lab.sh(&format!(
            "stty {size} < /dev/$(ps -o tty= -p $(cat ~/pid) | tr -d ' ')"
        ))
    };

    resize("rows 2 cols 3");
    resize("rows 40 cols 120");

    terminal.wait_for("\x1b[40;1H");
    terminal.press("q");
    assert_given_back(&lab, &terminal);
}

#[test]
fn without_a_terminal_it_says_so() {
    Lab::new()
        .wt("log -i")
        .code(2)
        .stderr(contains("no terminal"));
}
