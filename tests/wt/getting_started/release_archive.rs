//! The release archive that `package.sh` makes, given the binary under test.

use super::install::newcomer;
use crate::lab::*;

/// A user with no Rust and no compiler, who has unpacked the archive in the returned folder.
fn with_an_archive() -> (Lab, Folder) {
    let lab = newcomer();
    for tool in ["cargo", "rustc", "cc"] {
        lab.root.write_script(&format!("bin/{tool}"), "exit 127");
    }
    // Compressing a debug build as hard as a release would take seconds.
    lab.root
        .sh(r#"GZIP=-1 "${SCRIPT%/*}/package.sh" --binary built/wt dist"#);
    lab.root
        .sh("mkdir 'my downloads'; tar -C 'my downloads' -xzf dist/*.tar.gz --strip-components 1");
    let unpacked = lab.root.at("my downloads");
    (lab, unpacked)
}

#[test]
fn an_archive_matches_its_checksum_and_installs_without_rust() {
    let (lab, unpacked) = with_an_archive();
    lab.root.sh("cd dist; shasum -a 256 -c *.sha256");
    assert!(unpacked.read("LICENSE").contains("MIT"));

    lab.sh("'../my downloads/install.sh'");
    lab.root.sh("rm -r 'my downloads'");

    let version = lab.home.sh(".local/bin/wt --version");
    assert_eq!(version, concat!("wt ", env!("CARGO_PKG_VERSION")));
}

#[test]
fn a_bad_archive_is_named_and_leaves_the_installed_wt_alone() {
    let (lab, unpacked) = with_an_archive();
    unpacked.sh("./install.sh --no-demo");
    let installed = || lab.home.sh("ls -i .local/bin; cat .zshrc");
    let before = installed();
    let on_another_processor = r#"mkdir other; printf '#!/bin/sh\necho riscv64\n' > other/uname
        chmod +x other/uname; PATH=$PWD/other:$PATH"#;

    for (mishap, message) in [
        ("echo >> wt", "is damaged"),
        ("head -c 100000 wt > part; mv part wt", "is damaged"),
        ("rm wt", "is damaged"),
        (": > SHA256SUMS", "is damaged"),
        ("rm SHA256SUMS", "nor a whole release archive"),
        (on_another_processor, "this archive is for"),
    ] {
        let script =
            format!("rm -rf bad; cp -R 'my downloads' bad; cd bad; {mishap}; ./install.sh");

        lab.root
            .try_sh(&script)
            .code(2)
            .stderr(contains(message).and(contains("hint: download")));

        assert_eq!(installed(), before, "{mishap}");
    }
}
