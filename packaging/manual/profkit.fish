# Completion of profkit for fish.

function __profkit_command -a name summary
    complete -c profkit -n __fish_use_subcommand -f -a $name -d $summary
end

# Whether options of this command may stand here.
function __profkit_in -a name
    set -l words (commandline -opc)
    set -l command $words[2]
    test "$command" = cov; and set command (string join -- - $words[2..3])
    test "$command" = $name; and not contains -- -- $words
end

function __profkit_cov_command -a name summary
    complete -c profkit -n '__profkit_in cov' -f -a $name -d $summary
end

function __profkit_weighted
    set -l parts (commandline -ct | string replace -r -- '^-[^=]*=' '' | string split -m1 ,)
    set -q parts[2]; and printf '%s\n' $parts[1],(__fish_complete_path $parts[2])
end

function __profkit_command_line
    set -l words (commandline -opc)
    set -e words[1..(contains -i -- -- $words)]
    set -l line (string escape -- $words) (commandline -ct)
    complete -C "$line"
end

# The arguments after these are a choice and its help, in turn.
function __profkit_option -a subcommand name letter offer help
    set -l rule -c profkit -n "__profkit_in $subcommand" -d $help
    switch $offer
        case file
            set -a rule -r -F
        case directory
            set -a rule -x -a '(__fish_complete_directories (commandline -ct))'
        case weighted
            set -a rule -x -a '(__profkit_weighted)'
        case number text
            set -a rule -x
        case choice
            set -l choices (printf '%s\t%s\n' $argv[6..] | string escape)
            set -a rule -x -a "$choices"
    end
    complete $rule -l $name
    test $letter = -; or complete $rule -s $letter
    # A lone dash would list every name twice.
    complete $rule -o $name -n 'test "$(commandline -ct)" != -'
end

complete -c profkit -n __fish_use_subcommand -s h -l help -d 'List the commands.'
complete -c profkit -n __fish_use_subcommand -l version -d 'Print the release.'
complete -c profkit -n '__fish_seen_subcommand_from collect; and contains -- -- (commandline -opc)' \
    -f -a '(__profkit_command_line)'

@FISH_COMMANDS@
@FISH_OPTIONS@
