//! Commands that ask the keeper save just what a whole walk would.

use std::cell::RefCell;
use std::fs::{self, File};
use std::os::fd::AsRawFd;

use proptest::prelude::{Strategy, prop};

use crate::lab::*;

const FILES: usize = 2000;
const NARROWED: &str = "the keeper narrows the walk";

fn file(number: usize) -> String {
    format!(
        "part{}/area{}/file-{number:04}.txt",
        number / 100,
        number / 10 % 10
    )
}

/// A checkout that is large enough for the shortcut, with a session open.
fn large_checkout(name: &str, prepare: &str) -> (Lab, Folder, Terminal) {
    let lab = Lab::in_memory();
    let names: String = (0..FILES)
        .map(|number| format!("{number} {}\n", file(number)))
        .collect();
    let write = r#"mkdir -p part{0..19}/area{0..9}; while read -r number name; do echo "file $number" > $name; done"#;
    lab.pipe(names, write).success();
    lab.sh(&format!(
        "{prepare}\ngit add -A; git commit -qm many; git push -q origin main"
    ));
    let checkout = if name == "main" {
        lab.at(".")
    } else {
        lab.new_tree(name)
    };
    // Git must have read each file after its last write, or none counts as unchanged.
    checkout.sh("touch ~/now; until touch ~/later; [ ~/later -nt ~/now ]; do :; done; git update-index -q --refresh --force-write-index");
    let terminal = lab.terminal(Shell::Bash).enter(&checkout);
    (lab, checkout, terminal)
}

/// Whether the keeper helped.
fn save(checkout: &Folder) -> bool {
    checkout
        .try_sh("WT_LOG=debug wt save --mode snapshot")
        .success()
        .err()
        .contains(NARROWED)
}

fn wait_for_the_shortcut(checkout: &Folder) {
    wait_until("the keeper knows the checkout", || save(checkout));
}

/// A named save walks first, and takes no new snapshot of a state that is saved.
#[track_caller]
fn assert_a_walk_finds_no_more(checkout: &Folder) {
    let newest = || checkout.sh("wt log . --json | grep -m1 '\"id\"' || true");
    let before = newest();
    checkout.wt("save --mode snapshot -m walked").success();
    assert!(
        before.is_empty() && checkout.status().is_empty() || before == newest(),
        "a walk has found more"
    );
}

/// A file that was written through a mapping, of which no event tells while it is open or mapped.
struct Mapped {
    address: *mut libc::c_void,
    file: Option<File>,
}

impl Mapped {
    fn write(checkout: &Folder, name: &str) -> Option<Self> {
        let file = File::options()
            .read(true)
            .write(true)
            .open(format!("{checkout}/{name}"))
            .ok()?;
        file.metadata().ok().filter(|file| file.len() > 0)?;
        // SAFETY: the file has a first byte, and only that is touched. Reading it first would, in memory, leave its times.
        unsafe {
            let access = libc::PROT_READ | libc::PROT_WRITE;
            let address = libc::mmap(
                std::ptr::null_mut(),
                1,
                access,
                libc::MAP_SHARED,
                file.as_raw_fd(),
                0,
            );
            assert_ne!(address, libc::MAP_FAILED);
            address.cast::<u8>().write_volatile(b'#');
            Some(Self {
                address,
                file: Some(file),
            })
        }
    }

    fn closed(mut self) -> Self {
        self.file = None;
        self
    }

    fn unmapped(mut self) -> Self {
        self.unmap();
        self
    }

    fn unmap(&mut self) {
        if !self.address.is_null() {
            // SAFETY: it is this value's own mapping, and is not used again.
            unsafe { libc::munmap(std::mem::take(&mut self.address), 1) };
        }
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        self.unmap();
    }
}

#[derive(Clone, Copy, Debug)]
enum Deed {
    /// A script, with a file in `$f`, its folder in `$d`, and another folder in `$e`.
    Run(&'static str),
    MapAndClose,
    MapAndUnmap,
    WriteAfterAnOverflow,
    WriteAfterKillingTheKeeper,
}

const DEEDS: [Deed; 22] = [
    Deed::Run("echo more >> $f"),
    Deed::Run("cp -p $f ~/old; printf X | dd of=$f conv=notrunc; touch -r ~/old $f"),
    Deed::Run("echo new > $f.new"),
    Deed::Run("echo KEY=$f > $d/.env"),
    Deed::Run("rm $f"),
    Deed::Run("rm -r $d"),
    Deed::Run("chmod +x $f"),
    Deed::Run("ln -sf elsewhere $f"),
    Deed::Run("mv $f $e/"),
    Deed::Run("mv $d $d-moved; echo more >> $d-moved/${f##*/}"),
    Deed::Run("mv $d swap; mv $e $d; mv swap $e"),
    Deed::Run("mkdir -p $d/new/deep; echo new > $d/new/deep/file; git add -A $d"),
    Deed::Run("git rm -q --cached $f"),
    Deed::Run("git update-index --cacheinfo 100644,$(git rev-parse HEAD:a.txt),$f"),
    Deed::Run("git update-index --assume-unchanged $f; echo hidden >> $f"),
    Deed::Run("git add -A; git commit -qm all"),
    Deed::Run("[ $(git log -1 --format=%s) = all ] && git reset -q HEAD~"),
    Deed::Run("git reset -q --hard"),
    Deed::MapAndClose,
    Deed::MapAndUnmap,
    Deed::WriteAfterAnOverflow,
    Deed::WriteAfterKillingTheKeeper,
];

fn overflow_the_queue(checkout: &Folder) {
    let room: usize = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events")
        .unwrap()
        .trim()
        .parse()
        .unwrap();
    // The system merges an event with an equal one before it.
    for name in ["one.tmp", "two.tmp"].iter().cycle().take(room + 100) {
        File::create(format!("{checkout}/{name}")).unwrap();
    }
}

/// Returns what must stay open. A deed whose file has gone does nothing.
fn act(lab: &Lab, checkout: &Folder, deed: Deed, number: usize) -> Option<Mapped> {
    let (name, other) = (file(number), file((number + FILES / 2) % FILES));
    let run = |script: &str| {
        checkout.try_sh(&format!(
            "f={name}; d=${{f%/*}}; e={other}; e=${{e%/*}}; {script}"
        ))
    };
    match deed {
        Deed::Run(script) => drop(run(script)),
        Deed::MapAndClose => return Some(Mapped::write(checkout, &name)?.closed()),
        Deed::MapAndUnmap => return Some(Mapped::write(checkout, &name)?.unmapped()),
        Deed::WriteAfterAnOverflow => {
            let keepers = lab.keepers();
            keepers
                .iter()
                .for_each(|keeper| signal(*keeper, libc::SIGSTOP));
            overflow_the_queue(checkout);
            run("echo unreported >> $f");
            keepers
                .iter()
                .for_each(|keeper| signal(*keeper, libc::SIGCONT));
        }
        Deed::WriteAfterKillingTheKeeper => {
            lab.keepers()
                .into_iter()
                .for_each(|keeper| signal(keeper, libc::SIGKILL));
            run("echo unwatched >> $f; wt list");
        }
    }
    None
}

fn each_deed_right_before_a_save_is_in_it(name: &str) {
    let (lab, checkout, _terminal) = large_checkout(name, "");
    for (place, deed) in DEEDS.into_iter().enumerate() {
        wait_for_the_shortcut(&checkout);
        let _open = act(&lab, &checkout, deed, place * 40);

        println!("{deed:?}, with the shortcut: {}", save(&checkout));

        assert_a_walk_finds_no_more(&checkout);
    }
}
cases!(each_deed_right_before_a_save_is_in_it {
    in_a_tree: ("login"),
    in_the_main_checkout: ("main")
});

#[test]
fn so_is_any_row_of_them() {
    let (lab, checkout, _terminal) = large_checkout("login", "");
    let shortcuts = RefCell::new(0);
    let deeds =
        prop::collection::vec((prop::sample::select(&DEEDS[..]), 0..FILES), 1..5).no_shrink();

    let cases = for_random("shortcut", 15, deeds, |deeds| {
        wait_for_the_shortcut(&checkout);
        let _open: Vec<_> = deeds
            .into_iter()
            .map(|(deed, number)| act(&lab, &checkout, deed, number))
            .collect();
        *shortcuts.borrow_mut() += u32::from(save(&checkout));
        assert_a_walk_finds_no_more(&checkout);
    });

    assert!(
        shortcuts.into_inner() >= cases / 4,
        "the shortcut was hardly tried"
    );
}

#[test]
fn a_guarded_reset_of_a_mapped_file_can_be_undone() {
    let (_lab, checkout, _terminal) = large_checkout("main", "");
    wait_for_the_shortcut(&checkout);
    let _open = Mapped::write(&checkout, &file(700)).unwrap().closed();

    checkout.guarded("git reset -q --hard").success();

    checkout.wt("undo").success();
    assert_eq!(checkout.read(&file(700)), "#ile 700\n");
}

#[test]
fn a_suspended_keeper_holds_up_no_save() {
    let (lab, checkout, _terminal) = large_checkout("login", "");
    wait_for_the_shortcut(&checkout);
    // It must not have the tree's lock at that moment.
    let keeper = lab.keepers()[0];
    checkout.sh(&format!("flock $(git rev-parse --git-common-dir)/wt-state/locks/$(cat $(git rev-parse --git-dir)/wt-id) kill -STOP {keeper}"));
    checkout.write(&file(700), "while it slept\n");

    assert!(!save(&checkout));

    assert!(lab.holds("while it slept\n"));
    signal(keeper, libc::SIGCONT);
}

#[test]
fn a_file_with_another_name_outside_is_always_looked_at() {
    let (lab, checkout, _terminal) = large_checkout("main", &format!("ln {} ~/twin", file(700)));
    checkout.write("a.txt", "seen by the keeper\n");
    lab.wait_until_saved("seen by the keeper\n");
    lab.home.sh("echo 'by its other name' > twin");

    save(&checkout);

    assert!(lab.holds("by its other name\n"));
}

#[test]
fn a_tree_in_a_tracked_folder_hides_nothing_from_the_checkout_around_it() {
    let (lab, checkout, _terminal) = large_checkout("main", "");
    checkout.sh("rm -r part7; git worktree add -qb pages part7 $(git commit-tree -m empty $(git mktree < /dev/null))
        git checkout -- part7; echo inner > part7/own");
    lab.wait_until_saved("inner\n");

    for script in ["true", "rm part7/.git; git worktree prune"] {
        checkout.sh(&format!(
            "git checkout -- part7; {script}; echo '{script}' > a.txt"
        ));
        lab.wait_until_saved(&format!("{script}\n"));
        wait_for_the_shortcut(&checkout);
        checkout.write(&file(710), format!("after {script}"));

        save(&checkout);

        assert_a_walk_finds_no_more(&checkout);
    }
}

#[test]
fn parking_and_removing_always_walk() {
    let (lab, checkout, terminal) = large_checkout("login", "");
    wait_for_the_shortcut(&checkout);
    let _terminal = terminal.enter(&lab);

    for command in ["check login", "save login", "rm --force login"] {
        checkout.write(&file(700), command);
        assert!(
            !lab.try_sh(&format!("WT_LOG=debug wt {command}"))
                .err()
                .contains(NARROWED),
            "wt {command}"
        );
    }
    assert!(!checkout.exists());
}

fn keepers_leave_half_of_inotify_to_others(kind: &str, limit: usize, counted: &str) {
    let lab = Lab::new();
    lab.sh("for n in $(seq 80); do mkdir d$n; echo $n > d$n/file; done; git add -A; git commit -qm folders; git clone -q . ../second");
    let repositories = [lab.at("."), lab.root.at("second")];

    lab.root.sh(&format!(
        "unshare -Ur sh -ec 'echo {limit} > /proc/sys/user/max_inotify_{kind}
            for r in repo second; do (cd $r; echo {{}} | wt __hook session-start claude); done'"
    ));

    // Those that get none poll.
    for content in ["first\n", "second\n"] {
        for repository in &repositories {
            repository.write("d80/file", content);
            wait_until("it is saved", || repository.holds(content));
        }
    }
    let keepers: Vec<String> = lab
        .keepers()
        .iter()
        .map(|pid| format!("/proc/{pid}/{counted}"))
        .collect();
    let used: usize = lab
        .sh(&format!(
            "{{ ls -l {0}; cat {0}; }} 2>&- | grep -c inotify",
            keepers.join(" ")
        ))
        .trim()
        .parse()
        .unwrap();
    assert!(keepers.len() == 2 && used <= limit / 2, "{used} of {limit}");
}
cases!(keepers_leave_half_of_inotify_to_others {
    watches: ("watches", 200, "fdinfo/*"),
    instances: ("instances", 3, "fd")
});
