
# Each of these agents starts under the guard. `command NAME` starts one without it.
() {
    emulate -L zsh
    local name binary=@BINARY@
    for name in @AGENTS@; do
        # An alias that names a path or a package runner would pass the function by.
        case ${aliases[$name]-} in
        (*hermes-shim*) ;;
        ([/~\$\"\']* | npx\ * | bunx\ * | uvx\ *) aliases[$name]="${(q)binary} exec -- ${aliases[$name]}" ;;
        esac
        if (( ! ${+functions[$name]} )); then
            functions[$name]="${(q)binary} exec -- $name \"\$@\""
        elif [[ ${functions[$name]} != *hermes-shim* ]]; then
            print -ru2 "hermes-shim: your function $name @KEPT@"
        fi
    done
}
