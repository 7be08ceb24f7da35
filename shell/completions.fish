function __wt_complete
    set -l program '@PROGRAM@'
    set -l typed (commandline --current-token --cut-at-cursor | string unescape)
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    if contains -- -- $words; and contains -- "$words[2]" run guard
        __fish_complete_subcommand --fcs-skip=(contains --index -- -- $words)
    else if test -x $program
        $program __complete -- $words "$typed" 2>/dev/null
    end
end
complete --erase --command '@NAME@'
complete --command '@NAME@' --no-files --keep-order --arguments '(__wt_complete)'
