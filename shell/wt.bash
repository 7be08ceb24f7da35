# shellcheck shell=bash
# wt's integration for bash 3.2 and later. `wt init` sets these four above.
: "${__wt_program-}" "${__wt_state-}" "${__wt_guard-}" "${__wt_warning-}"

# A shell that has wt from a start-up file and only runs one command or script, as `bash -lc` does for
# a coding agent, is no session. One that loads wt itself is.
if [[ ${__wt_session-} != yes && -f ${BASH_SOURCE[0]-} && ${BASH_SOURCE[0]} != "$0" ]] &&
    [[ -n ${BASH_EXECUTION_STRING+set} || ($- != *i* && ${BASH_SOURCE[${#BASH_SOURCE[@]} - 1]} != "$0") ]]; then
    __wt_session=no
else
    __wt_session=yes
    export WT_SESSION=$$
fi

# Tells wt when the shell has come to another checkout. Walking up by `..` follows no link.
function __wt_look {
    ((BASH_SUBSHELL == 0)) && [[ ${__wt_session-} == yes ]] || return 0
    # Git finds its global ignore rules by these, and the keeper must learn of a change.
    if [[ ${XDG_CONFIG_HOME-}:${GIT_CONFIG_GLOBAL-} != "${__wt_rules-}" ]]; then
        __wt_rules=${XDG_CONFIG_HOME-}:${GIT_CONFIG_GLOBAL-} __wt_root=
    fi
    \builtin local up=. root=
    if [[ . -ef $PWD ]]; then
        while [[ ! -e $up/.git && -d $up/.. && ! $up -ef $up/.. ]]; do up=$up/..; done
        [[ ! -e $up/.git ]] || root=$PWD/$up
    fi
    if [[ $root != "${__wt_root-}" && ! $root -ef ${__wt_root-} && -x $__wt_program ]]; then
        "$__wt_program" __enter $$ ${__wt_quiet:+--quiet} </dev/null || :
    fi
    [[ -z ${__wt_here-} || $__wt_here -ef $root ]] || __wt_left=$__wt_here
    __wt_root=$root __wt_here=$root
}

# Has a dead keeper replaced, with one try for each. Its lock names it, unless it had no work left.
function __wt_check_keeper {
    \builtin local lock="$__wt_state/shells/$$.keeper" pid=''
    [[ -n ${__wt_root-} && -s $lock ]] || return 0
    IFS= \builtin read -r pid 2>/dev/null <"$lock" || :
    pid=${pid#*'"pid":'}
    pid=${pid%%,*}
    [[ -n $pid && $pid != *[!0-9]* && $pid != "${__wt_dead-}" ]] || return 0
    # A zombie takes signals, and has no folder.
    if [[ -e /proc/self ]]; then
        [[ ! -e /proc/$pid/cwd ]] || return 0
    elif \builtin kill -0 "$pid" 2>/dev/null; then
        return 0
    fi
    __wt_dead=$pid
    [[ ! -x $__wt_program ]] || "$__wt_program" __revive $$ </dev/null || :
}

function __wt_prompt {
    \builtin local status="$?"
    # The rest of the start-up file may have replaced the trap.
    if [[ -n ${__wt_quiet-} ]]; then
        __wt_quiet=
        __wt_set_traps
        [[ -z $__wt_warning ]] || \builtin printf '%s\n' "$__wt_warning" >&2
    fi
    __wt_set_path
    __wt_look
    __wt_check_keeper
    # No keeper watches the checkout that this shell last left, and it may have been deleted.
    if [[ -n ${__wt_left-} && ! -e $__wt_left/.git && -x $__wt_program ]]; then
        "$__wt_program" __gone "$__wt_left" </dev/null || :
        __wt_left=
    fi
    if [[ -s $__wt_state/notices && -x $__wt_program ]]; then
        "$__wt_program" __notices </dev/null || :
    fi
    return "$status"
}

function __wt_exit {
    \builtin local status="$?"
    if ((BASH_SUBSHELL == 0)) && [[ -x $__wt_program ]]; then
        __wt_look
        \builtin local kind=
        [[ $- != *i* ]] || kind=--interactive
        "$__wt_program" __exit $$ ${kind:+"$kind"} </dev/null || :
    fi
    return "$status"
}

# The user's trap may let the shell live, and the session then begins anew at the next prompt.
function __wt_hangup {
    \builtin local status="$?"
    __wt_exit || :
    __wt_root=
    return "$status"
}

# Sets __wt_trap to a signal's trap. Before bash 4.2, a subshell cannot see it.
function __wt_read_trap {
    \builtin local listing='' file="$__wt_state/shells/$$.cd"
    if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 402)); then
        listing=$(\builtin trap -p "$1")
    elif \builtin trap -p "$1" 2>/dev/null >|"$file"; then
        IFS= \builtin read -r -d '' listing <"$file" || :
        : >|"$file"
    else
        return 1
    fi
    \builtin eval "\\builtin set -- $listing"
    __wt_trap=${3-}
}

function __wt_set_traps {
    [[ $__wt_session == yes ]] || return 0
    \builtin local __wt_trap
    # The user's trap goes first, as it may still change files. If it exits, the keeper saves.
    if __wt_read_trap EXIT && [[ $__wt_trap != *__wt_exit* ]]; then
        # shellcheck disable=SC2064
        \builtin trap -- "$__wt_trap"$'\n''__wt_exit && :' EXIT
    fi
    # A hang-up runs the EXIT trap, unless a trap of the user's takes it first.
    if __wt_read_trap HUP && [[ -n $__wt_trap && $__wt_trap != - && $__wt_trap != *__wt_hangup* ]]; then
        # shellcheck disable=SC2064
        \builtin trap -- '__wt_hangup && :'$'\n'"$__wt_trap" HUP
    fi
}

# An environment that is activated may bring a git of its own.
function __wt_set_path {
    [[ -n $__wt_guard && $PATH != "$__wt_guard:"* ]] || return 0
    \builtin local rest=":$PATH:"
    while [[ $rest == *":$__wt_guard:"* ]]; do rest=${rest%%":$__wt_guard:"*}:${rest#*":$__wt_guard:"}; done
    \builtin export PATH="$__wt_guard${rest%:}"
}

function __wt_run {
    \builtin local status=0 file="$__wt_state/shells/$$.cd" folder='' traps=ok guard=on __wt_trap
    [[ -n $__wt_guard ]] || guard=off
    if [[ ${1-} == doctor ]] && ((BASH_SUBSHELL == 0)) && __wt_read_trap EXIT; then
        [[ $__wt_trap == *__wt_exit* ]] || traps=lost
    fi
    [[ ! -s $file ]] || : >|"$file"
    # Set apart from the command, whose text `jobs` shows.
    # shellcheck disable=SC2034
    \builtin local -x WT_CD_FILE="$file" WT_INTEGRATION="bash,traps=$traps,guard=$guard,session=${__wt_session-}"
    \builtin local wt="$__wt_program"
    "$wt" "$@" || status=$?
    if [[ -s $file ]]; then
        IFS= \builtin read -r -d '' folder <"$file" || :
        : >|"$file"
        \builtin cd -- "$folder" || status=$?
        # A new tree may stand where an old one stood.
        __wt_root=
        __wt_look
    fi
    return "$status"
}

# Bash has no hook for a change of folder, and neither a script nor `cd x && job` shows a prompt.
# Some tools copy functions into shells that have nothing else of wt's, hence the test.
if ! \builtin declare -F cd >/dev/null; then
    function cd { \builtin cd "$@" && { [[ -z ${__wt_program-} ]] || __wt_look; }; }
fi
if ! \builtin declare -F pushd >/dev/null; then
    function pushd { \builtin pushd "$@" && { [[ -z ${__wt_program-} ]] || __wt_look; }; }
fi
if ! \builtin declare -F popd >/dev/null; then
    function popd { \builtin popd "$@" && { [[ -z ${__wt_program-} ]] || __wt_look; }; }
fi

if [[ $- == *i* && "${PROMPT_COMMAND[*]-} ${precmd_functions[*]-}" != *__wt_prompt* ]]; then
    if [[ -n ${bash_preexec_imported-}${__bp_imported-} ]]; then
        # bash-preexec takes whatever follows its own hook for the user's command.
        precmd_functions+=(__wt_prompt)
    elif ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 501)); then
        # Tools that assign to PROMPT_COMMAND replace its first element only.
        PROMPT_COMMAND[0]=${PROMPT_COMMAND[0]-}
        PROMPT_COMMAND+=('__wt_prompt && :')
    else
        PROMPT_COMMAND[0]='__wt_prompt && :'$'\n'${PROMPT_COMMAND[0]-}
    fi
fi

# Nothing is printed before the first prompt, or while a script loads this.
__wt_quiet=1
__wt_set_traps
__wt_set_path
__wt_look
[[ $- == *i* ]] || __wt_quiet=
