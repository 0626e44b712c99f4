
# Each of these agents starts under the guard. `command NAME` starts one without it.
for __hermes_shim_agent in @AGENTS@
    if not functions -q $__hermes_shim_agent
        function $__hermes_shim_agent -V __hermes_shim_agent -d 'Start under hermes-shim'
            @BINARY@ exec -- $__hermes_shim_agent $argv
        end
    else if not functions $__hermes_shim_agent | string match -q '*hermes-shim*'
        echo "hermes-shim: your function $__hermes_shim_agent @KEPT@" >&2
    end
end
set -e __hermes_shim_agent
