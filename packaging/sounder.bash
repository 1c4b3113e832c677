# Completion for sounder. The words come from its --help, so they are never out of date.

# _sounder_section TITLE [COMMAND]: the first words of the lines under a title of the help.
_sounder_section() {
    "${COMP_WORDS[0]}" "${@:2}" --help 2>/dev/null | sed -n "/^$1/,/^\$/s/^  \([a-z][a-z-]*\) .*/\1/p"
}

# _sounder_flags [COMMAND]
_sounder_flags() {
    "${COMP_WORDS[0]}" "$@" --help 2>/dev/null |
        sed -nE 's/^  (-[[:alnum:]-]+)(, (--[[:alnum:]-]+))?.*/\1 \3/p'
}

_sounder() {
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command=() choices=
    local each commands='\(Commands\|Tasks\)'
    for each in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        _sounder_section "$commands" "${command[@]}" | grep -qxF -- "$each" || break
        command+=("$each")
    done
    case $previous in
    -i | iface-stat) choices=$(ls /sys/class/net) ;;
    --scheduler) choices=$(_sounder_section Schedulers) ;;
    --capture) choices="afpacket fanout pcap xdp" ;;
    --user) choices=$(compgen -u) ;;
    --group) choices=$(compgen -g) ;;
    *)
        if [[ $word == -* ]]; then
            choices="--help $(_sounder_flags "${command[@]}")"
        elif [[ ${command[0]-} == ctl && $previous != -* ]]; then
            choices=$(_sounder_section Requests ctl)
        elif ((COMP_CWORD == ${#command[@]} + 1)); then
            choices=$(_sounder_section "$commands" "${command[@]}")
        fi
        ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _sounder sounder
