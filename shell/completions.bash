# shellcheck shell=bash
__wt_complete() {
    local value word index words=() IFS=$' \t\n'
    # Bash splits --mode=stash into three words, and replaces only the last.
    for ((index = 0; index <= COMP_CWORD; index++)); do
        word=${COMP_WORDS[index]-}
        if [[ $word != = ]]; then
            words+=("${word//\\/}")
        elif ((index == COMP_CWORD)); then
            words+=('')
        fi
    done
    COMPREPLY=()
    while IFS=$'\t' builtin read -r value _; do
        [[ -n $value ]] || continue
        # Bash 3.2 does not split at the =, but replaces only what follows it.
        if [[ $word == -*=* ]]; then value=${value#*=}; fi
        # A branch may be called $(anything), and must reach the command line as text.
        builtin printf -v value %q "$value"
        COMPREPLY+=("$value")
    done <<<"$('@PROGRAM@' __complete -- "${words[@]}" 2>/dev/null)"
    # A folder is only the start of a path.
    if [[ ${COMPREPLY[0]-} == */ ]]; then builtin compopt -o nospace 2>/dev/null || :; fi
}
if [[ $- == *i* ]]; then builtin complete -o default -F __wt_complete -- '@NAME@'; fi
