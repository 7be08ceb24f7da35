//! Git, LFS or the vault has lost something. Saving goes on, and all that is left comes back.

use crate::lab::*;

const PACKS: &str = "~/.local/share/wt/*/commits";

/// Saves two new files on an unpushed commit, and returns the snapshot.
fn save_on_a_commit(lab: &Lab) -> String {
    lab.sh("echo mine > a.txt; git commit -qam mine; echo one > one; echo two > two");
    save(lab)
}

fn save(lab: &Lab) -> String {
    lab.sh("wt save --mode snapshot");
    lab.last_snapshot("main")
}

fn drop_the_commit(lab: &Lab) {
    lab.sh("git reset -q --hard origin/main");
    lab.collect_garbage();
}

fn lose_stored(lab: &Lab, pattern: &str) {
    lab.sh(&format!(
        "rm $(grep -la '{pattern}' ~/.local/share/wt/*/store/[0-9a-f]*)"
    ));
}

#[test]
fn a_copy_leaves_out_a_lost_file_and_has_the_others() {
    let lab = Lab::new();
    let id = save_on_a_commit(&lab);
    lose_stored(&lab, "^one$");

    let restore = lab.wt(&format!("restore {id} --to ../left"));

    restore.code(1).stderr(contains("Left out one"));
    assert_eq!(lab.root.sh("cat left/two left/a.txt").trim(), "two\nmine");
    assert!(!lab.root.has("left/one"));
}

#[test]
fn a_copy_does_without_a_lost_list() {
    let lab = Lab::new();
    lab.write(".env", "KEY=1");
    let id = save_on_a_commit(&lab);
    lose_stored(&lab, "changed .* one");

    let restore = lab.wt(&format!("restore {id} --to ../left"));

    restore.code(1).stderr(contains("damaged"));
    assert_eq!(lab.root.read("left/.env"), "KEY=1");
}

#[test]
fn saving_goes_on_when_nobody_has_the_last_base() {
    let lab = Lab::new();
    let id = save_on_a_commit(&lab);
    drop_the_commit(&lab);
    lab.sh(&format!("truncate -s -40 {PACKS}/*.pack"));

    assert_ne!(save(&lab), id);

    lab.wt(&format!("restore {id} --to ../left")).code(1);
    assert_eq!(lab.root.read("left/two").trim(), "two");
}

#[test]
fn a_save_gives_git_no_purged_commit_back() {
    let lab = Lab::new();
    save_on_a_commit(&lab);
    let purged = lab.rev("HEAD");
    drop_the_commit(&lab);

    lab.sh("wt save --mode snapshot");

    lab.try_sh(&format!("git cat-file -e {purged}")).failure();
}

fn a_save_copies_the_commits_again(harm: &str) {
    let lab = Lab::new();
    let id = save_on_a_commit(&lab);
    lab.sh(&format!("cd {PACKS}; {harm}"));

    save(&lab);

    drop_the_commit(&lab);
    lab.wt(&format!("restore {id} --to ../left")).success();
}
cases!(a_save_copies_the_commits_again {
    of_a_lost_pack: ("rm *.pack"),
    of_a_changed_pack: ("truncate -s -40 *.pack"),
    of_a_damaged_description: ("truncate -s 9 *.json"),
});

#[test]
fn a_removal_reads_the_packs_that_it_counts_on() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("echo mine > a.txt; git commit -qam mine; echo one > one; wt save --mode snapshot");
    let before = tree.state();
    lab.sh(&format!(
        "cd {PACKS}; truncate -s -40 *.pack; touch -t 200001010000 *.pack"
    ));

    lab.sh("wt rm login");
    lab.wait_until_idle();

    lab.sh("git branch -qD login");
    lab.collect_garbage();
    lab.assert_restores(&tree, &before);
}

const REWRITE: &str = "git push -qf origin HEAD~:main; git reset -q --hard origin/main";

#[test]
fn a_rewrite_takes_in_the_base_of_a_commit_that_only_the_vault_has() {
    let lab = Lab::new();
    lab.sh("echo base > b.txt; git commit -qam base; git push -q");
    let id = save_on_a_commit(&lab);
    drop_the_commit(&lab);

    lab.sh(REWRITE);
    lab.sh("wt save --mode snapshot");

    lab.collect_garbage();
    lab.wt(&format!("restore {id} --to ../left")).success();
}

#[test]
fn a_sweep_hides_no_rewrite() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    lab.sh("echo base > b.txt; git commit -qam base; git push -q; echo one > one");
    let id = save(&lab);
    tree.sh("git commit -qm mine --allow-empty; wt save --mode snapshot");
    lab.sh("wt rm login; wt guard -- git branch -qD login; wt save --mode snapshot");
    lab.wait_until_idle();

    lab.sh(&format!("{REWRITE}; wt forget login --yes"));
    lab.sh("wt save --mode snapshot");

    lab.collect_garbage();
    lab.wt(&format!("restore {id} --to ../left")).success();
}

#[test]
fn a_partial_clone_keeps_a_branch_whose_files_it_never_fetched() {
    let lab = Lab::new();
    lab.sh(
        "git switch -qc side; for n in 1 2; do echo side$n > a.txt; git commit -qam $n; done
        git push -q origin side; git -C ../origin.git config uploadpack.allowFilter true",
    );
    lab.root
        .sh("git clone -q --filter=blob:none file://$PWD/origin.git partial");
    let clone = lab.root.at("partial");
    clone.sh(
        "wt new side --from origin/side; git push -q origin :side; echo one > .worktrees/side/one",
    );

    clone.wt("rm side").success();

    clone.wt("restore side").success();
    assert!(clone.has(".worktrees/side/one"));
}

#[test]
fn a_commit_that_git_still_has_gets_its_pruned_lfs_files_back() {
    let lab = Lab::new();
    lab.sh(
        "git lfs install --skip-repo; git lfs track '*.png'; echo logo > logo.png
        git add .; git commit -qm logo; echo one > one",
    );
    let id = save(&lab);

    lab.sh("git reset -q --hard origin/main; rm -r .git/lfs/objects/*");

    lab.wt(&format!("restore {id} --to ../left")).success();
    assert_eq!(lab.root.read("left/logo.png").trim(), "logo");
}

#[test]
fn a_removed_tree_whose_base_is_lost_names_the_way_round() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("echo mine > a.txt; git commit -qam mine; echo one > one");
    lab.sh("wt rm login");
    lab.wait_until_idle();
    lab.sh(&format!("git branch -qD login; rm {PACKS}/*.pack"));
    lab.collect_garbage();

    lab.wt("restore login").code(2).stderr(contains("--to"));
}

#[test]
fn a_commit_that_is_lost_in_part_keeps_no_other_out_of_the_vault() {
    let lab = Lab::new();
    save_on_a_commit(&lab);
    let first = lab.in_vaults("commits/*.pack");
    lab.sh("git commit -qm second --allow-empty");
    let id = save(&lab);
    drop_the_commit(&lab);
    std::fs::remove_file(&first[0]).unwrap();
    lab.wt(&format!("restore {id} --to ../left")).code(1);

    lab.sh("git commit -qm third --allow-empty");
    let id = save(&lab);

    drop_the_commit(&lab);
    lab.wt(&format!("restore {id} --to ../whole")).success();
}

#[test]
fn a_commit_whose_return_was_cut_off_comes_back_whole() {
    let lab = Lab::new();
    let id = save_on_a_commit(&lab);
    lab.sh("git cat-file commit HEAD > ~/commit");
    drop_the_commit(&lab);

    lab.sh("git hash-object -w -t commit ~/commit");

    lab.wt(&format!("restore {id} --to ../left")).success();
}

#[test]
fn a_dropped_stash_entry_gives_its_lfs_files_and_not_their_pointers() {
    let lab = Lab::new();
    lab.sh(
        "git lfs install --skip-repo; git lfs track '*.png'; echo old > logo.png
        git add .; git commit -qm logo; echo new > logo.png; git stash -q",
    );

    lab.sh("wt guard -- git stash drop; rm -r .git/lfs/objects/*; wt restore stash");

    assert_eq!(lab.read("logo.png").trim(), "new");
}
