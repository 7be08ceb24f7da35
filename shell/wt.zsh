# wt's integration for zsh. `wt init` sets __wt_program, __wt_state and __wt_guard above.

\builtin export WT_SESSION=$$
\builtin typeset -g __wt_root="${__wt_root-}" __wt_prompted=

# Tells wt when the shell has come to another checkout.
function __wt_look {
    \builtin emulate -L zsh
    (( ZSH_SUBSHELL == 0 )) || return 0
    \builtin local root=
    if [[ . -ef $PWD ]]; then
        root=${PWD:A}
        while [[ $root != / && ! -e $root/.git ]]; do root=${root:h}; done
        [[ -e $root/.git ]] || root=
    fi
    if [[ $root != "$__wt_root" && -x $__wt_program ]]; then
        "$__wt_program" __enter $$ </dev/null || :
    fi
    __wt_root=$root
}

function __wt_prompt {
    \builtin emulate -L zsh
    # The rest of the start-up file may have put another git first.
    if [[ -z $__wt_prompted ]]; then
        __wt_prompted=1
        __wt_set_path
    fi
    __wt_look
    if [[ -s $__wt_state/notices && -x $__wt_program ]]; then
        "$__wt_program" __notices </dev/null || :
    fi
}

# Zsh runs this on a hang-up too.
function __wt_exit {
    \builtin emulate -L zsh
    if (( ZSH_SUBSHELL == 0 )) && [[ -x $__wt_program ]]; then
        __wt_look
        "$__wt_program" __exit $$ </dev/null || :
    fi
}

function __wt_set_path {
    \builtin emulate -L zsh
    [[ -z $__wt_guard ]] || path=("$__wt_guard" "${(@)path:#$__wt_guard}")
}

function __wt_set_hooks {
    \builtin emulate -L zsh
    \builtin typeset -ga chpwd_functions precmd_functions zshexit_functions
    chpwd_functions=(${chpwd_functions:#__wt_look} __wt_look)
    precmd_functions=(${precmd_functions:#__wt_prompt} __wt_prompt)
    zshexit_functions=(${zshexit_functions:#__wt_exit} __wt_exit)
}

# It keeps the user's options, which their own hooks and AUTO_PUSHD need for the `cd`.
function __wt_run {
    \builtin local code=0 file="$__wt_state/shells/$$.cd" folder= traps=ok guard=on
    [[ -n $__wt_guard ]] || guard=off
    [[ "${zshexit_functions[*]-}" == *__wt_exit* ]] || traps=lost
    [[ ! -s $file ]] || : >|"$file"
    WT_CD_FILE="$file" WT_INTEGRATION="zsh,traps=$traps,guard=$guard" "$__wt_program" "$@" || code=$?
    if [[ -s $file ]]; then
        IFS= \builtin read -r -d '' folder <"$file" || :
        : >|"$file"
        # A new tree may stand where an old one stood.
        __wt_root=
        \builtin cd -- "$folder" || code=$?
    fi
    return $code
}

__wt_set_hooks
__wt_set_path
__wt_look
