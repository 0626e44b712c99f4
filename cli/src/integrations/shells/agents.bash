# Each of these agents starts under the guard. `command NAME` starts one without it.
# shellcheck shell=bash disable=SC2004,SC2043
printf -v __hermes_shim_exec '%q exec --' @BINARY@
for __hermes_shim_agent in @AGENTS@; do
    # An alias that names a path or a package runner would pass the function by.
    case ${BASH_ALIASES[$__hermes_shim_agent]-} in
    *hermes-shim*) ;;
    [/~\$\"\']* | npx\ * | bunx\ * | uvx\ *)
        BASH_ALIASES[$__hermes_shim_agent]="$__hermes_shim_exec ${BASH_ALIASES[$__hermes_shim_agent]}"
        ;;
    esac
    if ! declare -F "$__hermes_shim_agent" >/dev/null; then
        eval "function $__hermes_shim_agent { $__hermes_shim_exec $__hermes_shim_agent \"\$@\"; }"
    elif [[ $(declare -f "$__hermes_shim_agent") != *hermes-shim* ]]; then
        echo "hermes-shim: your function $__hermes_shim_agent @KEPT@" >&2
    fi
done
unset __hermes_shim_agent __hermes_shim_exec
