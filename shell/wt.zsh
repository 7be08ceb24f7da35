# wt's integration for zsh. `wt init` sets __wt_program, __wt_state, __wt_guard and __wt_warning above.

\builtin typeset -g __wt_root="${__wt_root-}" __wt_rules="${__wt_rules-}" __wt_session="${__wt_session-}" __wt_quiet=--quiet
\builtin typeset -g __wt_here="${__wt_here-}" __wt_left="${__wt_left-}" __wt_dead="${__wt_dead-}"

# A shell that has wt from a start-up file and only runs one command or script, as `zsh -ic` does for
# a coding agent, is no session. One that loads wt itself is.
if [[ $__wt_session != yes && ${ZSH_EXECUTION_STRING+set} == set && $ZSH_EVAL_CONTEXT == *file* ]] ||
    [[ $__wt_session != yes && ! -o interactive && $ZSH_EVAL_CONTEXT == file* ]]; then
    __wt_session=no
else
    __wt_session=yes
    \builtin export WT_SESSION=$$
fi

# Tells wt when the shell has come to another checkout.
function __wt_look {
    \builtin emulate -L zsh
    (( ZSH_SUBSHELL == 0 )) && [[ $__wt_session == yes ]] || return 0
    # Git finds its global ignore rules by these, and the keeper must learn of a change.
    if [[ ${XDG_CONFIG_HOME-}:${GIT_CONFIG_GLOBAL-} != "$__wt_rules" ]]; then
        __wt_rules=${XDG_CONFIG_HOME-}:${GIT_CONFIG_GLOBAL-} __wt_root=
    fi
    \builtin local root=
    if [[ . -ef $PWD ]]; then
        root=${PWD:A}
        while [[ $root != / && ! -e $root/.git ]]; do root=${root:h}; done
        [[ -e $root/.git ]] || root=
    fi
    if [[ $root != "$__wt_root" && -x $__wt_program ]]; then
        "$__wt_program" __enter $$ $__wt_quiet </dev/null || :
    fi
    [[ -z $__wt_here || $__wt_here == "$root" ]] || __wt_left=$__wt_here
    __wt_root=$root __wt_here=$root
}

function __wt_prompt {
    \builtin emulate -L zsh
    __wt_set_path
    __wt_look
    __wt_quiet=
    # Powerlevel10k's instant prompt warns of any output until the real prompt is drawn.
    if (( ${+__p9k_instant_prompt_active} )); then
        \builtin sched +1 __wt_tell
    else
        __wt_tell
    fi
}

# Has a dead keeper replaced, with one try for each. Its lock names it, unless it had no work left.
function __wt_check_keeper {
    \builtin emulate -L zsh
    \builtin local lock="$__wt_state/shells/$$.keeper" pid=
    [[ -n $__wt_root && -s $lock && -r $lock ]] || return 0
    IFS= \builtin read -r pid 2>/dev/null <"$lock" || :
    pid=${${pid#*\"pid\":}%%,*}
    [[ $pid == <-> && $pid != "$__wt_dead" ]] || return 0
    # A zombie takes signals, and has no folder.
    if [[ -e /proc/self ]]; then
        [[ ! -e /proc/$pid/cwd ]] || return 0
    elif \builtin kill -0 $pid 2>/dev/null; then
        return 0
    fi
    __wt_dead=$pid
    [[ ! -x $__wt_program ]] || "$__wt_program" __revive $$ </dev/null || :
}

function __wt_tell {
    \builtin emulate -L zsh
    [[ -z $__wt_warning ]] || \builtin print -r -- "$__wt_warning" >&2
    __wt_warning=
    __wt_check_keeper
    # No keeper watches the checkout that this shell last left, and it may have been deleted.
    if [[ -n $__wt_left && ! -e $__wt_left/.git && -x $__wt_program ]]; then
        "$__wt_program" __gone "$__wt_left" </dev/null || :
        __wt_left=
    fi
    if [[ -s $__wt_state/notices && -x $__wt_program ]]; then
        "$__wt_program" __notices </dev/null || :
    fi
}

# Zsh runs this on a hang-up too.
function __wt_exit {
    \builtin emulate -L zsh
    if (( ZSH_SUBSHELL == 0 )) && [[ $__wt_session == yes && -x $__wt_program ]]; then
        __wt_look
        \builtin local kind=
        [[ ! -o interactive ]] || kind=--interactive
        "$__wt_program" __exit $$ $kind </dev/null || :
    fi
}

# An environment that is activated may bring a git of its own.
function __wt_set_path {
    \builtin emulate -L zsh
    [[ -z $__wt_guard || ${path[1]-} == "$__wt_guard" ]] || path=("$__wt_guard" "${(@)path:#$__wt_guard}")
}

function __wt_set_hooks {
    \builtin emulate -L zsh
    \builtin typeset -ga chpwd_functions precmd_functions preexec_functions zshexit_functions
    chpwd_functions=(${chpwd_functions:#__wt_look} __wt_look)
    precmd_functions=(${precmd_functions:#__wt_prompt} __wt_prompt)
    preexec_functions=(${preexec_functions:#__wt_set_path} __wt_set_path)
    zshexit_functions=(${zshexit_functions:#__wt_exit} __wt_exit)
}

# It keeps the user's options, which their own hooks and AUTO_PUSHD need for the `cd`.
function __wt_run {
    \builtin local code=0 file="$__wt_state/shells/$$.cd" folder= traps=ok guard=on
    [[ -n $__wt_guard ]] || guard=off
    [[ "${zshexit_functions[*]-}" == *__wt_exit* ]] || traps=lost
    [[ ! -s $file ]] || : >|"$file"
    WT_CD_FILE="$file" WT_INTEGRATION="zsh,traps=$traps,guard=$guard,session=${__wt_session-}" "$__wt_program" "$@" || code=$?
    if [[ -s $file ]]; then
        IFS= \builtin read -r -d '' folder <"$file" || :
        : >|"$file"
        # A new tree may stand where an old one stood.
        __wt_root=
        \builtin cd -- "$folder" || code=$?
    fi
    return $code
}

# Nothing is printed before the first prompt, or while a script loads this.
__wt_set_hooks
__wt_set_path
__wt_look
[[ -o interactive ]] || __wt_quiet=
