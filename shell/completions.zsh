#compdef @NAME@
__wt_complete() {
    local line
    local -a offers names
    for line in ${(f)"$('@PROGRAM@' __complete -- "${(@Q)words[1,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)"}; do
        offers+=("${${${line%%$'\t'*}//\\/\\\\}//:/\\:}:${line#*$'\t'}")
        names+=("${line%%$'\t'*}")
    done
    if [[ $words[CURRENT-1] == --to ]]; then
        _files -/
    elif (( ${words[(i)--]} < CURRENT )) && [[ $words[2] != run && $words[2] != guard ]]; then
        compadd -S '' -- ${(M)names:#*/}
        compadd -- ${names:#*/}
    elif (( ${words[(i)--]} < CURRENT )); then
        # What follows is another command's line.
        local skipped=${words[(i)--]}
        shift $skipped words
        (( CURRENT -= skipped ))
        _normal
    else
        _describe -V wt offers || _files -/
    fi
}
# compinit may come later in the start-up file, and then the first prompt tries again.
__wt_offer_completions() {
    emulate -L zsh
    precmd_functions=(${precmd_functions:#__wt_offer_completions})
    if (( $+functions[compdef] )); then compdef __wt_complete '@NAME@'; fi
}
if [[ ${funcstack[*]-} == '_@NAME@ '* ]]; then
    __wt_complete "$@"
elif typeset -f compdef >/dev/null; then
    compdef __wt_complete '@NAME@'
else
    typeset -ga precmd_functions
    precmd_functions+=(__wt_offer_completions)
fi
