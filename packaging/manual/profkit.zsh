#compdef profkit

_profkit_weighted() {
    if compset -P 1 '*,'; then _files; else _message -e weights 'weight, and a comma'; fi
}

# NAME LETTER OFFER HELP [CHOICE HELP]...: adds to specs.
_profkit_option() {
    local name=$1 letter=$2 offer=$3 help="[${4//(#m)[][\\]/\\$MATCH}]" value choice about MATCH
    case $offer in
    file) value=':file:_files' ;;
    directory) value=':directory:_files -/' ;;
    weighted) value=':file:_profkit_weighted' ;;
    number | text) value=":$offer: " ;;
    choice)
        for choice about in "${@:5}"; do
            value+=" $choice\\:${${(q)about}//:/\\:}"
        done
        value=":value:(($value))"
        ;;
    esac
    # A name with one dash is always understood, but offered only to one who has begun it.
    local hidden='!'
    [[ $PREFIX == -[^-]?* ]] && hidden=
    specs+=("*--$name${value:+=}$help$value" "$hidden*-$name${value:+=}$help$value")
    [[ $letter == - ]] || specs+=("*-$letter${value:+=}$help$value")
}

_profkit() {
    local -a specs subcommands=(@ZSH_COMMANDS@
    )
    if ((CURRENT == 2)); then
        _arguments '(- 1)'{-h,--help}'[List the commands.]' '(- 1)--version[Print the release.]' \
            '1: :{_describe command subcommands}'
        return
    fi
    shift words
    ((CURRENT--))

    if [[ $words[1] == cov ]] && ((CURRENT > 2)); then
        words[1,2]=(cov-$words[2])
        ((CURRENT--))
    fi

    local curcontext=${curcontext%:*:*}:profkit-$words[1]: dashes=${words[(i)--]}
    if [[ $words[1] == collect ]] && ((dashes < CURRENT)); then
        shift dashes words
        ((CURRENT -= dashes))
        _normal
        return
    fi
    case $words[1] in@ZSH_OPTIONS@
    esac
    if [[ $words[1] == cov ]]; then
        subcommands=(@ZSH_COV_COMMANDS@
        )
        _arguments $specs '1: :{_describe command subcommands}'
    else
        _arguments -S $specs '*:file:_files'
    fi
}

_profkit "$@"
