# hermes-shim for zsh. Load it with: eval "$(hermes-shim init zsh)"
# The check runs as the line editor finishes, since only the line editor can cancel a line.

__hermes_shim_check() {
    [[ $CONTEXT == (start|cont) ]] || return 0
    local __line=$BUFFER __cursor=$CURSOR __text __earlier=$PREBUFFER __status
    if [[ -o banghist && $BUFFER == (*\!*|\^*) ]]; then
        zle .expand-history
    fi
    __text=$BUFFER BUFFER=$__line CURSOR=$__cursor
    # Without this option, what looks like a comment runs.
    [[ -o interactivecomments ]] || __text=${__text// \#/ \\#}
    local __aliases=$options[aliases]
    emulate -L zsh -o no_monitor

    { __hermes_shim_describe | (__hermes_shim_ask) } 2>/dev/null
    __status=$pipestatus[2]
    case $__status in
    0) __hermes_shim_warned= ;;
    10 | 130 | 131 | 148)
        __hermes_shim_cancelled=$PREBUFFER$BUFFER
        zle .send-break
        ;;
    *)
        [[ -n $__hermes_shim_warned ]] ||
            print -ru2 -- $'\n'"hermes-shim: the guard is off: $__hermes_shim_binary failed (status $__status)"
        __hermes_shim_warned=1
        ;;
    esac
    return 0
}

# The lines that this one continues, the line, and the aliases.
__hermes_shim_describe() {
    printf '%s\0' "$__earlier" "$__text"
    [[ $__aliases == on ]] || return
    printf 'a%s=%s\0' "${(@kv)aliases}"
    printf 'g%s=%s\0' "${(@kv)galiases}"
}

# In a subshell. The checker gets to see the variables that the line names.
__hermes_shim_ask() {
    local __name __rest=$__earlier$__text
    while [[ $__rest =~ '\$\{?([A-Za-z_][A-Za-z0-9_]*)(.*)' ]]; do
        __name=$match[1] __rest=$match[2]
        [[ ${(Pt)__name} == scalar && ${(P)#__name} -lt 4096 ]] && export $__name
    done
    exec "$__hermes_shim_binary" check-line zsh
}

# At the next prompt, as zsh first saves the unfinished part of a cancelled command.
__hermes_shim_remember() {
    [[ -z $__hermes_shim_cancelled ]] || print -rs -- "$__hermes_shim_cancelled"
    __hermes_shim_cancelled=
}

if [[ -o interactive ]] && zmodload zsh/zle; then
    typeset -g __hermes_shim_binary=@BINARY@ __hermes_shim_warned= __hermes_shim_cancelled=
    autoload -Uz add-zle-hook-widget add-zsh-hook
    add-zsh-hook precmd __hermes_shim_remember
    add-zle-hook-widget line-finish __hermes_shim_check
fi
