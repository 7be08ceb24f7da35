#!/usr/bin/env bash
# Installs wt without root, and shows it at work. --help lists the flags.
set -euo pipefail

usage() {
    cat <<'END'
Usage: ./install.sh [OPTIONS]

Installs wt with its man pages, loads it from your shell's start-up file, and
tries it in a throwaway repository. Run it again to upgrade. In a checkout it
builds wt first; in a release archive it compiles nothing.

  --prefix DIR    Install into DIR/bin and DIR/share/man [default: ~/.local]
  --shell SHELL   Set up zsh, bash or fish [default: $SHELL]
  --no-init       Leave the start-up file alone
  --cmd NAME      Name the command NAME [default: wt, or wtree if wt is taken]
  --binary FILE   Install this build of wt, and compile nothing
  --no-demo       Skip the trial
  --platform      Print this machine's platform, as archives are named
  --uninstall     Remove all of it, and wt's hooks and guard. Parked trees are
                  resumed, and saved work stays.
  --purge         With --uninstall: also delete all saved work, after asking
  --yes           With --purge: do not ask
END
}

prefix='' name='' binary='' shell=${SHELL:-} add_init=yes run_demo=yes action=install
shell=${shell##*/}
purge_flags=()

main() {
    parse_arguments "$@"
    case ${HOME:-} in /*) ;; *) fail 'HOME is not set' 'set it to your home folder' ;; esac
    # One line for each thing made, "KIND PATH", so that --uninstall takes away only those.
    receipt=$(xdg "${XDG_DATA_HOME:-}" .local/share)/wt/installed
    work=$(mktemp -d "${TMPDIR:-/tmp}/wt-install.XXXXXX")
    work=$(cd "$work" && pwd -P)
    trap 'rm -rf "$work"' EXIT
    if [ "$action" = install ]; then install_all; else uninstall_all; fi
}

parse_arguments() {
    while [ $# -gt 0 ]; do
        case $1 in
            --prefix=* | --shell=* | --cmd=* | --binary=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" && continue ;;
            --prefix | --shell | --cmd | --binary)
                [ -n "${2:-}" ] || fail "$1 needs a value" 'see ./install.sh --help'
                set_option "$1" "$2"
                shift
                ;;
            --no-init) add_init=no ;;
            --no-demo) run_demo=no ;;
            --uninstall) action=uninstall ;;
            --purge | --yes) purge_flags+=("$1") ;;
            --platform) platform && exit ;;
            -h | --help) usage && exit ;;
            *) fail "unknown argument: $1" 'see ./install.sh --help' ;;
        esac
        shift
    done
    [ "$action" = uninstall ] || [ ${#purge_flags[@]} = 0 ] ||
        fail "${purge_flags[0]} goes with --uninstall" 'see ./install.sh --help'
}

set_option() {
    case $1=$2 in
        *[[:cntrl:]]*) fail "$1 holds a control character" 'choose another value' ;;
        --prefix=/*) prefix=$2 ;;
        --prefix=\~ | --prefix=\~/*) prefix=$HOME${2#\~} ;;
        --prefix=*) prefix=$PWD/$2 ;;
        --shell=zsh | --shell=bash | --shell=fish) shell=$2 ;;
        --shell=*) fail "wt does not support $2" 'choose zsh, bash or fish' ;;
        --cmd=git | --cmd=[!a-zA-Z]* | --cmd=*[!a-zA-Z0-9_-]*)
            fail "$2 cannot be the command's name" 'choose a word of letters, digits, - and _'
            ;;
        --cmd=*) name=$2 ;;
        --binary=/*) binary=$2 ;;
        --binary=*) binary=$PWD/$2 ;;
    esac
}

fail() {
    printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
    exit 2
}

warn() { printf 'warning: %s\n' "$1" >&2; }

xdg() { case $1 in /*) printf '%s' "$1" ;; *) printf '%s' "$HOME/$2" ;; esac }

recorded() { [ ! -f "$receipt" ] || LC_ALL=C sed -n "s/^$1 //p" "$receipt"; }

is_recorded() { LC_ALL=C grep -qsxF -e "$1 $2" "$receipt"; }

record() {
    local data=${receipt%/*/*}
    [ -d "$data" ] || { mkdir -p "${receipt%/*}" && record folder "$data"; }
    mkdir -p "${receipt%/*}"
    printf '%s %s\n' "$1" "$2" >>"$receipt"
}

# Told by the trailer that it writes, since a stranger's `wt` is not ours to run.
is_our_program() { [ -f "$1" ] && LC_ALL=C grep -qsF Wt-Snapshot "$1"; }

is_there() { [ -e "$1" ] || [ -L "$1" ]; }

# ---- Installing

install_all() {
    check_git
    choose_place
    [ -n "$binary" ] || find_or_build
    if ! is_our_program "$binary" || ! "$binary" --version >/dev/null; then
        fail "$binary is no build of wt that runs here" 'to build one, run ./install.sh in a checkout of wt'
    fi

    copy_into_place "$binary" "$program" 755 || fail "cannot write $program" 'choose another --prefix'
    record program "$program"
    echo "Installed $program."
    install_man_pages
    set_up_shell
    [ "$run_demo" = no ] || demo
    printf '\n%s\n' "$next_step"
}

check_git() {
    local version major minor hint='install git 2.39 or later, then run this again'
    if ! version=$(git --version 2>/dev/null); then
        [ "$(uname -s)" != Darwin ] || hint='run xcode-select --install, then run this again'
        fail 'git is missing' "$hint"
    fi
    IFS=. read -r major minor _ <<<"${version#git version }"
    case $major$minor in '' | *[!0-9]*) fail "cannot tell which git this is: $version" "$hint" ;; esac
    [ $((major * 1000 + minor)) -ge 2039 ] || fail "$version is too old" "$hint"
}

choose_place() {
    local earlier other
    earlier=$(recorded program | tail -n 1)
    [ -n "$prefix" ] || prefix=${earlier%/bin/*}
    [ -n "$prefix" ] || prefix=$HOME/.local
    prefix=${prefix%/}
    case $prefix in *:*) fail "$prefix cannot go on PATH, since it holds a colon" 'choose another --prefix' ;; esac

    [ -n "$name" ] || name=${earlier##*/}
    if [ -z "$name" ]; then
        name=wt
        # Taking the name would break the other tool, and the line that loads it.
        while IFS= read -r other; do
            if is_there "$other" && ! is_our_program "$other"; then
                name=wtree
                echo "$other is another program, so this one is called $name; --cmd NAME changes that."
                echo "Where its messages and manual say wt, type $name."
                break
            fi
        done < <(printf '%s\n' "$prefix/bin/wt" && type -aP wt)
    fi
    program=$prefix/bin/$name
    if is_there "$program" && ! is_our_program "$program"; then
        fail "$program is another program" 'choose another name with --cmd, or another --prefix'
    fi
}

platform() {
    local system processor
    system=$(uname -s | tr '[:upper:]' '[:lower:]')
    processor=$(uname -m)
    echo "${system/darwin/macos}-${processor/arm64/aarch64}"
}

find_or_build() {
    local folder
    folder=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]:-.}")" && pwd)
    if [ -f "$folder/Cargo.toml" ]; then build "$folder"; else take_from_archive "$folder"; fi
}

take_from_archive() {
    local made_for checksum=(sha256sum) hint='download the archive again, and unpack all of it'
    [ -f "$1/SHA256SUMS" ] || fail "$1 holds neither wt's source nor a whole release archive" "$hint"
    command -v sha256sum >/dev/null || checksum=(shasum -a 256)
    (cd "$1" && "${checksum[@]}" install.sh LICENSE PLATFORM wt) >"$work/sums" 2>/dev/null || true
    if [ ! -s "$work/sums" ] || [ "$(cat "$work/sums")" != "$(cat "$1/SHA256SUMS")" ]; then
        fail "the archive in $1 is damaged: its files do not match their checksums" "$hint"
    fi

    made_for=$(cat "$1/PLATFORM")
    [ "$made_for" = "$(platform)" ] ||
        fail "this archive is for $made_for, and this machine is $(platform)" \
            "download the one for $(platform), or run ./install.sh in a checkout of wt"
    binary=$1/wt
}

build() {
    local source=$1 compiler=${CC:-cc}
    # A fresh rustup is not on PATH until the next login.
    local PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin:$work/bin
    cargo --version >/dev/null 2>&1 ||
        fail 'cargo is missing' 'install Rust (https://rustup.rs), then run this again'
    "${compiler%% *}" --version >/dev/null 2>&1 ||
        fail "a C compiler is missing ($compiler), and libgit2 needs one" \
            'install one (apt install build-essential, dnf install gcc, or xcode-select --install)'

    echo 'Building wt. The first time, this takes a few minutes.'
    cargo install --locked --path "$source" --root "$work" --bin wt ||
        fail 'the build failed' "see cargo's message above; an old Rust needs: rustup update"
    binary=$work/bin/wt
}

make_folder() {
    [ -n "$1" ] && [ ! -d "$1" ] || return 0
    make_folder "${1%/*}" && mkdir "$1" && record folder "$1"
}

# By rename, since a running keeper may be using the old file.
copy_into_place() {
    make_folder "${2%/*}" || return
    { cp "$1" "$2.new$$" && chmod "$3" "$2.new$$" && mv -f "$2.new$$" "$2"; } || ! rm -f "$2.new$$"
}

install_man_pages() {
    local page target folder=$prefix/share/man/man1
    mkdir "$work/man"
    "$program" __man "$work/man" >/dev/null
    for page in "$work"/man/*.1; do
        target=$folder/${page##*/}
        if is_there "$target" && ! is_recorded page "$target"; then
            warn "left $target alone, since this script did not put it there"
            continue
        fi
        copy_into_place "$page" "$target" 644 || fail "cannot write $target" 'choose another --prefix'
        is_recorded page "$target" || record page "$target"
    done
    echo "Installed the man pages in $folder."
}

set_up_shell() {
    local flags=()
    [ "$add_init" = yes ] || flags=(--print)
    case $shell in
        # A file that cannot be written gives 1, and the lines to add by hand.
        zsh | bash | fish) next_step=$("$program" install "$shell" ${flags[@]+"${flags[@]}"}) || [ $? = 1 ] ;;
        *)
            next_step="No start-up file was changed, since your shell is ${shell:-unknown}."
            next_step+=$'\nTo set one up: '"$name install zsh (or bash, or fish)"
            ;;
    esac
}

# ---- The trial

demo() {
    local status=0
    printf '\nA trial in a throwaway repository:\n'
    mkdir "$work/home" "$work/project"
    printf '[user]\nname = Trial\nemail = trial@example.invalid\n' >"$work/home/.gitconfig"
    # None of the user's settings, state or git variables reach it.
    env -i HOME="$work/home" XDG_STATE_HOME="$work/state" PATH="$prefix/bin:$(path_without_guard)" \
        TERM="${TERM:-dumb}" NO_COLOR="${NO_COLOR:-}" GIT_CONFIG_NOSYSTEM=1 GIT_PAGER=cat \
        "$BASH" -ec "$(declare -f step demo_story demo_session); demo_story \"\$@\"" demo "$work/project" "$name" \
        </dev/null 2>&1 || status=$?
    wait_for_keeper
    [ "$status" = 0 ] || fail 'wt is installed, but its trial failed' "do not rely on it yet; run: $name doctor"
}

path_without_guard() { printf '%s\n' "$PATH" | tr : '\n' | grep -v '/wt/guard$' | paste -sd : -; }

# It ends by itself, and must not find its repository half deleted.
wait_for_keeper() {
    for _ in {1..50}; do
        case $(ps -A -ww -o args= 2>/dev/null) in *"__keeper $work/"*) sleep 0.1 ;; *) return ;; esac
    done
}

step() {
    printf '\n$ %s\n' "$1"
    eval "$1"
}

demo_story() {
    local wt=$2 ended=0
    cd "$1"
    git init -q -b main && echo 'A project' >README.md && git add README.md && git commit -qm Start

    # The outer redirection hides only this shell's own "Hangup" notice.
    { "$BASH" -c "exec 2>&1; $(declare -f step demo_session); demo_session $wt"; } 2>/dev/null || ended=$?
    case $ended in
        129) ;;
        0) echo '(SIGHUP is ignored here, as under nohup, so the shell ended by exit.)' ;;
        *) return 1 ;;
    esac
    for _ in {1..300}; do
        case $(git log -1 --format=%s login) in wip:*) break ;; *) sleep 0.1 ;; esac
    done
    step "git log -1 --stat --format='%h %s' login"
    git log -1 --format=%s login | grep -q '^wip:'

    step "$wt rm login"
    [ ! -e .worktrees/login ]
    step "$wt restore login"
    cd .worktrees/login
    step 'git status --short    # in .worktrees/login'
    [ "$(git status --short && git diff --cached && git diff && cat notes.md)" = "$(cat "$HOME/before")" ]
    printf '\nThe files and the index are back as they were left.\n'
}

demo_session() {
    local wt=$1 renamed=''
    [ "$wt" = wt ] || renamed=" --cmd $wt"
    step "eval \"\$($wt init bash$renamed)\"" || exit 1
    step "$wt new login" || exit 1
    [ "${PWD##*/}" = login ] || exit 1
    step 'echo staged >>README.md; git add README.md; echo unstaged >>README.md'
    step "echo 'half done' >notes.md"
    step 'git status --short'
    { git status --short && git diff --cached && git diff && cat notes.md; } >"$HOME/before"
    step "kill -HUP \$\$    # what closing the window does"
}

# ---- Uninstalling

uninstall_all() {
    local path status=0
    program=$(recorded program | tail -n 1)
    [ -n "$program" ] || fail 'this script has installed nothing here' 'after cargo install, use: wt uninstall'
    # The installed one may be gone, or be from before this command.
    if ! is_our_program "$program" || ! "$program" uninstall --help >/dev/null 2>&1; then
        [ -n "$binary" ] || find_or_build
        program=$binary
    fi
    (cd / && "$program" uninstall ${purge_flags[@]+"${purge_flags[@]}"}) || status=1
    # Only the program can delete the vaults, so it stays until it has.
    [ "$status" = 0 ] || [ ${#purge_flags[@]} = 0 ] || return 1

    while IFS= read -r path; do rm -f "$path"; done < <(recorded page)
    while IFS= read -r path; do
        if is_our_program "$path"; then rm -f "$path" && echo "Removed $path and its man pages."; fi
    done < <(recorded program)

    # Inner folders first. One that holds anything else stays.
    recorded folder | LC_ALL=C sort -r >"$work/folders"
    rm -f "$receipt"
    rmdir "${receipt%/*}" 2>/dev/null || true
    while IFS= read -r path; do rmdir "$path" 2>/dev/null || true; done <"$work/folders"
    return "$status"
}

main "$@"
