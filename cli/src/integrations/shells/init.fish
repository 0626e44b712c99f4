# hermes-shim for fish. Load it with: hermes-shim init fish | source
# Enter runs the check and then the line, since only the line editor can cancel one.

function __hermes_shim_enter
    # Before fish 4 this is only queued, and the check has to expand the abbreviation itself.
    commandline -f expand-abbr
    if commandline --paging-mode; or not commandline --is-valid; or __hermes_shim_check
        commandline -f execute
    end
    contains -- $fish_bind_mode visual replace replace_one; and set fish_bind_mode insert
    test "$fish_key_bindings" = fish_vi_key_bindings; and set fish_bind_mode insert
end

function __hermes_shim_check
    set -l line (commandline | string collect)
    set -l result 127
    if __hermes_shim_is_usable
        __hermes_shim_describe "$line" | $__hermes_shim_binary check-line fish 2>/dev/null
        set result $pipestatus[2]
    end
    switch $result
        case 0
            set -e __hermes_shim_warned
        case 10 130 131 148
            __hermes_shim_remember $line
            commandline -f cancel-commandline
            return 1
        case '*'
            set -q __hermes_shim_warned; and return 0
            echo \n"hermes-shim: the guard is off: $__hermes_shim_binary failed (status $result)" >&2
            set -g __hermes_shim_warned
    end
    return 0
end

# fish reports each crash of its own children, so after a failure sh tries the binary first.
function __hermes_shim_is_usable
    test -x $__hermes_shim_binary; or return
    not set -q __hermes_shim_warned; or sh -c '"$0" --version; exit' $__hermes_shim_binary &>/dev/null
end

# The line, and the abbreviation and the aliases that it may use.
function __hermes_shim_describe -a line
    printf '\0%s\0' $line
    set -l token (commandline -t)
    if abbr -q -- "$token"
        for definition in (abbr --show | string match -e -- "$token")
            echo $definition | read -lat words
            argparse -i 'position=' 'function=' -- $words; and test "$argv[3]" = $token; or continue
            set -q _flag_function; and set argv[4] ($_flag_function $token | string collect)
            printf '%s%s=%s\0' (test "$_flag_position" = anywhere; and echo g; or echo a) $token $argv[4]
            set line "$line $argv[4]"
        end
    end
    set -l seen
    while set -l names (string match -ar '[^\s;|&()]+' -- $line)
        set line ''
        for name in $names
            not contains -- $name $seen; and functions -q -- $name; or continue
            set -a seen $name
            set -l lines (functions --no-details -- $name)
            string match -qr -- "--description '?alias " $lines[1]; or continue
            set -l body (string trim -- $lines[2..-2] | string replace -r ' \$argv;?$' '' | string collect)
            printf 'a%s=%s\0' $name $body
            set line "$line $body"
        end
    end
end

function __hermes_shim_remember -a line
    set -q fish_private_mode; and return
    if not string match -q '3.*' $version
        builtin history append -- $line
        return
    end
    # fish 3 cannot add to its history but through the file.
    set -l name fish
    set -q fish_history; and set name $fish_history
    test -n "$name"; or return
    set line (string replace -a \\ \\\\ -- $line | string join '\n')
    printf '- cmd: %s\n  when: %s\n' $line (date +%s) >>$__fish_user_data_dir/{$name}_history
    builtin history merge
end

if status is-interactive
    set -g __hermes_shim_binary @BINARY@
    for mode in default insert visual replace replace_one
        bind -M $mode \r __hermes_shim_enter
        bind -M $mode \n __hermes_shim_enter
    end
end
