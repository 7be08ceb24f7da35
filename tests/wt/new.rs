//! Making a tree.

use crate::lab::*;

#[test]
fn a_new_tree_is_on_its_own_branch_and_hidden_from_the_main_checkout() {
    let lab = Lab::new();

    let tree = lab.new_tree("login");

    assert_eq!(tree.path, lab.path.join(".worktrees/login"));
    assert_eq!(tree.git("branch --show-current"), "login");
    assert_eq!(lab.status(), "");
}
