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
