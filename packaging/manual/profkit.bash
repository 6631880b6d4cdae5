# Completion of profkit for bash. It works without the package bash-completion.
# shellcheck shell=bash

# Sets options, each to: NAME LETTER OFFER CHOICE...
_profkit_options() {
    case $1 in
    '') options=('help h none' 'version - none') ;; #@BASH_OPTIONS@
    esac
}

# Sets offer and choices to those of the option $1.
_profkit_find() {
    local option name letter
    for option in "${options[@]}"; do
        read -r name letter offer choices <<<"$option"
        [[ $1 == --"$name" || $1 == -"$name" || ($1 == -"$letter" && $letter != -) ]] && return
    done
    offer=none
}

# KIND PREFIX START. Readline has no way to skip a prefix such as "3," when it completes files itself.
_profkit_files_after() {
    local path
    compopt -o nospace
    while IFS= read -r path; do
        [[ -d $path ]] && path+=/
        printf -v path %q "$path"
        COMPREPLY+=("$2$path")
    done < <(compgen -A "$1" -- "${3//\\/}")
}

_profkit() {
    local command='' current=$2 previous=$3 offer=none choices option dashes=-- i
    local -a options
    COMPREPLY=()
    ((COMP_CWORD > 1)) && command=${COMP_WORDS[1]}
    [[ $command == cov ]] && ((COMP_CWORD > 2)) && command+=-${COMP_WORDS[2]}
    for ((i = 2; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} == -- ]] || continue
        if [[ $command == collect ]] && declare -F _command_offset >/dev/null; then
            _command_offset $((i + 1))
        elif [[ $command == collect ]] && ((i + 1 == COMP_CWORD)); then
            mapfile -t COMPREPLY < <(compgen -c -- "$current")
        else
            compopt -o default
        fi
        return
    done

    # Bash makes "=" a word of its own, unless the user took it out of COMP_WORDBREAKS.
    local prefix='' is_value=''
    if [[ $current == -*=* ]]; then
        previous=${current%%=*} prefix=${current%%=*}= current=${current#*=} is_value=1
    elif [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]} is_value=1
    elif [[ ${COMP_WORDS[COMP_CWORD]} == = ]]; then
        is_value=1
    fi
    _profkit_options "$command"
    _profkit_find "$previous"

    if [[ $offer == choice ]]; then
        mapfile -t COMPREPLY < <(compgen -P "$prefix" -W "$choices" -- "$current")
    elif [[ $offer == weighted && $current == *,* ]]; then
        _profkit_files_after file "$prefix${current%%,*}," "${current#*,}"
    elif [[ $prefix && ($offer == file || $offer == directory) ]]; then
        _profkit_files_after "$offer" "$prefix" "$current"
    elif [[ $offer == file ]]; then
        compopt -o default
    elif [[ $offer == directory ]]; then
        compopt -o dirnames
    elif [[ $offer != none || $is_value ]]; then
        return
    elif [[ $current == -* ]]; then
        [[ $current == -[!-]* ]] && dashes=-
        for option in "${options[@]}"; do
            read -r option _ offer _ <<<"$dashes$option"
            [[ $offer == none ]] || option+='='
            [[ $option == "$current"* ]] && COMPREPLY+=("$option")
        done
        [[ ${COMPREPLY[0]-} == *= ]] && compopt -o nospace
    elif [[ $command == cov ]]; then
        mapfile -t COMPREPLY < <(compgen -W '@BASH_COV_COMMANDS@' -- "$current")
    elif [[ $command ]]; then
        compopt -o default
    else
        mapfile -t COMPREPLY < <(compgen -W '@BASH_COMMANDS@' -- "$current")
    fi
    return 0
}

complete -F _profkit profkit
