# hermes-shim for bash. Load it with: eval "$(hermes-shim init bash)"
# Enter runs the check and then accepts the line, since only the line editor can cancel one.
# shellcheck shell=bash

__hermes_shim_check() {
    local - __line=$READLINE_LINE __text='' __dropped='' __part __expanded __status __name
    set +eux
    READLINE_LINE= # If this function is interrupted, nothing is left to run.
    eval "$__hermes_shim_trap"
    __hermes_shim_trap=
    # Each primary prompt defines this function. Without it, the line continues an earlier one.
    if declare -F __hermes_shim_fresh >/dev/null || __hermes_shim_mark_prompts; then
        unset -f __hermes_shim_fresh
        __hermes_shim_mend_preexec && __bp_interactive_mode
        __hermes_shim_earlier='' __hermes_shim_typed=''
    fi
    while IFS= read -r __part; do
        __expanded=$__part
        if [[ -o histexpand && $__part == @(*!*|^*) ]]; then
            # If this fails, bash drops the line and prompts again without PROMPT_COMMAND.
            __expanded=$(__hermes_shim_expand "$__part") || { __expanded=$__part __dropped=1; }
        fi
        __text+=$__expanded$'\n'
    done <<<"$__line" 2>/dev/null

    { __hermes_shim_describe "$__text" | (__hermes_shim_ask "$__text"); } 2>/dev/null
    __status=${PIPESTATUS[1]}
    case $__status in
    0) __hermes_shim_warned= ;;
    10 | 130 | 131 | 148) __hermes_shim_cancel "$__line"; return 0 ;;
    *)
        [[ $__hermes_shim_warned ]] ||
            echo "hermes-shim: the guard is off: $__hermes_shim_binary failed (status $__status)" >&2
        __hermes_shim_warned=1
        ;;
    esac
    [[ $__dropped ]] || __hermes_shim_earlier+=$__text __hermes_shim_typed+=$__line$'\n'
    READLINE_LINE=$__line
}

# In a subshell. `history -p` first forgets the last entry, unless `history -s` has just run.
__hermes_shim_expand() {
    set +o history
    shopt -u cmdhist
    HISTCONTROL='' HISTIGNORE='' HISTSIZE=-1
    history -s : && history -d -1 && history -p -- "$1"
}

# The lines that this one continues, the line, and the aliases.
__hermes_shim_describe() {
    printf '%s\0' "$__hermes_shim_earlier" "$1"
    shopt -q expand_aliases && for __name in "${!BASH_ALIASES[@]}"; do
        printf 'a%s=%s\0' "$__name" "${BASH_ALIASES[$__name]}"
    done
}

# In a subshell. The checker gets to see the variables that the line names.
__hermes_shim_ask() {
    __rest=$__hermes_shim_earlier$1
    while [[ $__rest =~ \$\{?([A-Za-z_][A-Za-z0-9_]*)(.*) ]]; do
        __name=${BASH_REMATCH[1]} __rest=${BASH_REMATCH[2]} __value=${!__name}
        ((${#__value} < 4096)) && export "${__name?}"
    done
    exec "$__hermes_shim_binary" check-line bash
}

__hermes_shim_cancel() {
    [[ -o history ]] && history -s -- "$__hermes_shim_typed$1"
    [[ $__hermes_shim_typed ]] || return 0
    # Only an interrupt makes bash forget the earlier lines. A trap would catch it.
    __hermes_shim_trap=$(trap -p INT)
    trap - INT
    kill -INT $$
}

# A definition is the one command that neither a DEBUG trap nor $_ notices. Fails if it was there.
__hermes_shim_mark_prompts() {
    local mark='__hermes_shim_fresh() { :; }'
    [[ ${PROMPT_COMMAND[*]-} == *"$mark"* ]] && return 1
    if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 501)); then
        PROMPT_COMMAND=("${PROMPT_COMMAND[0]-}" "$mark" "${PROMPT_COMMAND[@]:1}")
    else
        PROMPT_COMMAND[0]+=$'\n'$mark
    fi
}

# bash-preexec 0.5 takes a key binding for the user's command. Later versions have this test.
__hermes_shim_mend_preexec() {
    local hook
    [[ ! $__hermes_shim_mended ]] && declare -F __bp_preexec_invoke_exec >/dev/null || return
    __hermes_shim_mended=1 hook=$(declare -f __bp_preexec_invoke_exec)
    [[ $hook != *READLINE_POINT* ]] &&
        eval "${hook%%\{*} { if [[ -v READLINE_POINT ]]; then return; fi; ${hook#*\{}"
}

if [[ $- == *i* && (-o emacs || -o vi) ]]; then
    __hermes_shim_binary=@BINARY@
    __hermes_shim_earlier='' __hermes_shim_typed='' __hermes_shim_trap='' __hermes_shim_warned=''
    __hermes_shim_mended=''
    __hermes_shim_mark_prompts || :
    __hermes_shim_mend_preexec || :
    for __hermes_shim_keymap in emacs vi-insert vi-command; do
        # With $_ as its last argument, the check leaves $_ as it was. It must be a simple command:
        # in the middle of a `case` or after a backslash, bash would not recognise a keyword.
        # shellcheck disable=SC2016
        bind -m "$__hermes_shim_keymap" -x '"\e[9971~": __hermes_shim_check "$_"'
        bind -m "$__hermes_shim_keymap" '"\e[9972~": accept-line' \
            '"\C-m": "\e[9971~\e[9972~"' '"\C-j": "\e[9971~\e[9972~"'
    done
    bind -m emacs '"\e[9973~": operate-and-get-next' '"\C-o": "\e[9971~\e[9973~"'
    unset __hermes_shim_keymap
fi
