# wt's integration for fish. `wt init` sets __wt_program, __wt_state, __wt_guard and __wt_warning above.

# An environment that is activated may bring a git of its own.
function __wt_set_path --on-event fish_preexec
    if test -n "$__wt_guard"; and test "$PATH[1]" != "$__wt_guard"
        while set -l at (contains -i -- $__wt_guard $PATH)
            set -e PATH[$at]
        end
        set -gx PATH $__wt_guard $PATH
    end
end

function __wt_run
    set -l file $__wt_state/shells/$fish_pid.cd
    set -l traps ok
    set -l guard on
    functions -q __wt_exit; or set traps lost
    test -n "$__wt_guard"; or set guard off
    test -s $file; and true >$file
    WT_CD_FILE=$file WT_INTEGRATION="fish,traps=$traps,guard=$guard,session=$__wt_session" $__wt_program $argv
    set -l code $status
    if test -s $file
        read -lz folder <$file
        true >$file
        # A new tree may stand where an old one stood.
        set -g __wt_root ''
        cd $folder; or set code $status
    end
    return $code
end

__wt_set_path
set -q __wt_session; or set -g __wt_session no

# Fish reads its start-up file for every script too.
if status is-interactive
    function __wt_begin
        set -g __wt_session yes
        set -gx WT_SESSION $fish_pid
    end

    # Tells wt when the shell has come to another checkout.
    function __wt_look --on-variable PWD
        test $__wt_session = yes; or return 0
        # Git finds its global ignore rules by these, and the keeper must learn of a change.
        if test "$XDG_CONFIG_HOME:$GIT_CONFIG_GLOBAL" != "$__wt_rules"
            set -g __wt_rules "$XDG_CONFIG_HOME:$GIT_CONFIG_GLOBAL"
            set -g __wt_root ''
        end
        set -l root (builtin realpath -- $PWD 2>/dev/null | string collect)
        while test -n "$root"; and not test -e "$root/.git"
            set root (string replace -r -- '/[^/]*\z' '' $root | string collect)
        end
        if test "$root" != "$__wt_root"; and test -x $__wt_program
            $__wt_program __enter $fish_pid $__wt_quiet </dev/null
        end
        if test -n "$__wt_here"; and test "$__wt_here" != "$root"
            set -g __wt_left "$__wt_here"
        end
        set -g __wt_root "$root"
        set -g __wt_here "$root"
    end

    # Has a dead keeper replaced, with one try for each. Its lock names it, unless it had no work left.
    function __wt_check_keeper
        set -l lock $__wt_state/shells/$fish_pid.keeper
        test -n "$__wt_root"; and test -s $lock; and test -r $lock; or return 0
        read -l holder <$lock
        set -l keeper (string replace -rf -- '.*"pid":(\d+),.*' '$1' "$holder"); or return 0
        if test -e /proc/self
            test -e /proc/$keeper/cwd; and return 0
        else
            # Fish has no `kill` of its own. Here the keeper touches its lock every ten seconds.
            builtin -q path; or return 0
            set -l age (path mtime --relative $lock 2>/dev/null); or return 0
            test $age -lt 30; and return 0
            set keeper $keeper@(path mtime $lock)
        end
        if test "$keeper" != "$__wt_dead"; and test -x $__wt_program
            set -g __wt_dead $keeper
            $__wt_program __revive $fish_pid </dev/null
        end
    end

    function __wt_prompt --on-event fish_prompt
        if set -q __wt_quiet
            set -e __wt_quiet
            __wt_begin
            test -z "$__wt_warning"; or printf '%s\n' $__wt_warning >&2
        end
        __wt_set_path
        __wt_look
        __wt_check_keeper
        # No keeper watches the checkout that this shell last left, and it may have been deleted.
        if test -n "$__wt_left"; and not test -e "$__wt_left/.git"; and test -x $__wt_program
            $__wt_program __gone "$__wt_left" </dev/null
            set -g __wt_left ''
        end
        if test -s $__wt_state/notices; and test -x $__wt_program
            $__wt_program __notices </dev/null
        end
    end

    # Fish sends this event on a hang-up too.
    function __wt_exit --on-event fish_exit
        if test $__wt_session = yes; and test -x $__wt_program
            $__wt_program __exit $fish_pid --interactive </dev/null
        end
    end

    # Nothing is printed before the first prompt.
    set -g __wt_quiet --quiet
    # From a start-up file, the session begins at the first prompt. `fish -ic`, which runs one command, shows none.
    status stack-trace | string match -q '*.fish*'; or __wt_begin
    __wt_look
end
