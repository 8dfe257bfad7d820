# Bash completion for tidlctl, tidld and tidld-emu. It reads their --help, so it is always current.
# shellcheck shell=bash

# _tidld_offer PREFIX: offers the lines of its input that start so. It expands nothing in them.
_tidld_offer() {
    local line
    while IFS= read -r line; do
        [[ $line != "$1"* ]] || COMPREPLY+=("$line")
    done
}

# _tidld_value_of HELP OPTION: prints what the option takes, such as FILE or stored|frame.
_tidld_value_of() {
    [[ $2 == -* ]] || return 0
    awk -F '  +' -v option="$2" '/^  -/ {
        count = split($2, words, /,? /)
        for (i = 1; i < count; i++)
            if (words[i] == option && words[count] !~ /^-/)
                print words[count]
    }' <<<"$1"
}

# _tidld_models PROGRAM WORD...: the names on the daemon that the words, or $TIDLD_SERVER, name.
_tidld_models() {
    local program=$1 server=()
    while shift && (($# > 1)); do
        [[ $1 != --server && $1 != -s ]] || server=(--server "$2")
    done
    "$program" "${server[@]}" --timeout 1 --json list 2>/dev/null |
        sed -n 's/"name": *"\([A-Za-z0-9_.-]*\)"/\n=\1\n/gp' | sed -n 's/^=//p'
}

_tidld() {
    local program=${1/#\~\//$HOME/} words current
    # Not COMP_WORDS, which Bash also splits at the colons of a URL.
    read -ra words <<<"${COMP_LINE:0:COMP_POINT}_"
    current=${words[-1]%_}
    unset 'words[-1]'

    local help commands='' command='' operands=0 value='' word
    help=$("$program" --help 2>/dev/null) || return
    [[ $help != *' COMMAND '* ]] || commands=$(sed -n 's/^  \([a-z][a-z-]*\)  .*/\1/p' <<<"$help")
    for word in "${words[@]:1}"; do
        if [[ -n $value || $word == -* ]]; then
            value=$(_tidld_value_of "$help" "$word")
        elif [[ -z $command ]] && grep -qxF -- "$word" <<<"$commands"; then
            command=$word
            help=$("$program" "$command" --help 2>/dev/null)
        else
            operands=$((operands + 1))
        fi
    done
    if [[ $current == --*=* ]]; then
        value=$(_tidld_value_of "$help" "${current%%=*}")
        current=${current#*=}
    fi

    COMPREPLY=()
    if [[ $value == *'|'* ]]; then
        _tidld_offer "$current" <<<"${value//|/$'\n'}"
    elif [[ $value == DIR ]]; then
        compopt -o dirnames
    elif [[ -n $value ]]; then
        [[ ! $value =~ FILE|DIR|PACKAGE|PROGRAM ]] || compopt -o default
    elif [[ $current == -* || -z $commands ]]; then
        _tidld_offer "$current" < <(sed -n 's/^  \(-., \)\{0,1\}\(--[a-z0-9-]*\).*/\2/p' <<<"$help")
    elif [[ -z $command ]]; then
        _tidld_offer "$current" <<<"$commands"
    elif [[ $operands == 0 && $help == "Usage: tidlctl $command NAME"* ]]; then
        _tidld_offer "$current" < <(_tidld_models "$program" "${words[@]:1}")
    else
        compopt -o default
    fi
}

complete -F _tidld tidlctl tidld tidld-emu
