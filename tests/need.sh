# shellcheck shell=sh
# Installs missing tools, for tests/run and .ci/run.

# need PROGRAM[:PACKAGE]...
need() {
    missing=
    for tool; do
        # `command -v` would take a shell's keyword, such as `time`, for the program.
        which "${tool%:*}" > /dev/null 2>&1 || missing="$missing ${tool#*:}"
    done
    [ -n "$missing" ] || return 0

    echo "Installing$missing" >&2
    # shellcheck disable=SC2086 # One word for each package.
    set -- $missing
    if command -v apt-get > /dev/null; then
        as_root apt-get update -qq
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends "$@"
    elif command -v brew > /dev/null; then
        brew install "$@"
    else
        give_up "found neither apt-get nor brew" "install$missing, and run this again"
    fi
}

need_rust() {
    command -v cargo > /dev/null || PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
    command -v cargo > /dev/null || give_up "cargo is missing" "install Rust: https://rustup.rs"
}

# from_conda_forge PROGRAM PACKAGE...: installs below target/, once, and names the folder in $tools.
from_conda_forge() {
    tools=$PWD/target/tools/$1
    [ ! -x "$tools/bin/$1" ] || return 0
    echo "Installing $1 from conda-forge" >&2
    shift
    micromamba create --quiet --yes --prefix "$tools" --override-channels --channel conda-forge "$@"
}

# Names in $recent_git the folder of a git that has reftable, relative links and config hooks.
# shellcheck disable=SC2034 # The caller reads it.
need_recent_git() {
    if [ "$(git version | cut -d. -f2)" -ge 54 ]; then
        recent_git=$(dirname "$(command -v git)")
    elif command -v micromamba > /dev/null; then
        from_conda_forge git 'git>=2.54'
        recent_git=$tools/bin
    else
        give_up "the last tests need git 2.54 or later" "put one on PATH, or install micromamba to have one fetched"
    fi
}

need_actionlint() {
    command -v actionlint > /dev/null && return
    command -v micromamba > /dev/null ||
        give_up "actionlint is missing" "put it on PATH, or install micromamba to have it fetched"
    from_conda_forge actionlint actionlint
    PATH=$PATH:$tools/bin
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif command -v sudo > /dev/null; then
        sudo "$@"
    else
        give_up "installing needs root, and there is no sudo" "have$missing installed, and run this again"
    fi
}

give_up() {
    printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
    exit 2
}
