//! What the functions of each language's standard library, and of a few common packages, do.

use super::Language;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    /// Runs its first argument: a string through the shell, a list as an argv.
    Shell,
    /// Runs one string through the shell, and several as an argv.
    ShellOrArgv,
    /// Runs a program with a list of arguments.
    Spawn,
    /// Runs a program with an argv that repeats the program's name, after `skipped` other arguments.
    Exec {
        skipped: usize,
    },
    DeleteTree,
    /// Deletes a tree if the option `recursive` is set.
    Delete,
    DeleteFiles,
    /// `open(path, mode)`
    Open,
    /// `open(handle, "> path")` and `open(handle, ">", path)`
    PerlOpen,
    Read,
    Write,
    Copy,
    Move,
    Chmod {
        mode_first: bool,
        recursive: bool,
    },
    Kill {
        signal_first: bool,
        group: bool,
    },
    ChangeFolder,
    Evaluate,
    Download,
    DownloadToFile,
    Decode,
    /// Decodes if its second argument names base64 or hex.
    Buffer,
    Connect,
    Redirect,
    Import,
    /// Calls its first argument with each element of its second.
    Map,
    /// Gives its first argument back.
    Same,
    List,
    Format,
    SplitWords,
    /// Joins paths. With `resets`, an absolute one replaces those before it.
    Join {
        resets: bool,
    },
    ExpandHome,
    Parent,
    Glob,
    /// Gives the names in a folder.
    ListFolder,
    /// Gives the paths in a folder.
    ScanFolder,
    Concatenate,
    Walk,
    Environment,
    /// The shell expansion with the same value.
    Expansion(&'static str),
    Stdin,
}

use Action::*;

const HOME: Action = Expansion("${HOME}");
const CURRENT_FOLDER: Action = Expansion("${PWD}");
const TEMP_ROOT: Action = Expansion("${TMPDIR:-/tmp}");
const NEW_TEMP_FOLDER: Action = Expansion("$(mktemp -d)");
const OWN_PARENT: Action = Expansion("${PPID}");
const CHMOD: Action = Chmod { mode_first: false, recursive: false };
const KILL: Action = Kill { signal_first: false, group: false };

pub(super) fn action(language: Language, name: &str) -> Option<Action> {
    match language {
        Language::Python => {
            python(name.trim_start_matches("builtins.").trim_start_matches("__builtins__."))
        }
        Language::JavaScript => {
            javascript(name.trim_start_matches("globalThis.").trim_end_matches("Sync"))
        }
        Language::Perl => perl(name.trim_start_matches("CORE.").trim_start_matches("POSIX.")),
        Language::Ruby => ruby(name.trim_start_matches("Kernel.")),
        Language::Php => php(name.trim_start_matches('@')),
        Language::Lua => lua(name),
        Language::R => r(name),
        Language::Awk => match name {
            "system" => Some(Shell),
            "sprintf" => Some(Format),
            _ => None,
        },
    }
}

/// The name under which a module's functions are listed here.
pub(super) fn module_name(specifier: &str) -> String {
    match specifier.trim_start_matches("node:").trim_start_matches("npm:") {
        "fs/promises" | "fs-extra" | "graceful-fs" => "fs",
        "bun" | "zx" => "Bun",
        "node-fetch" => "fetch",
        other => other,
    }
    .to_owned()
}

fn python(name: &str) -> Option<Action> {
    Some(match name.rsplit_once('.').unwrap_or(("", name)) {
        ("os", "system" | "popen")
        | ("pty" | "pexpect", "spawn" | "run")
        | ("asyncio", "create_subprocess_shell") => Shell,
        (
            "subprocess",
            "run" | "call" | "check_call" | "check_output" | "Popen" | "getoutput"
            | "getstatusoutput",
        ) => Shell,
        ("asyncio", "create_subprocess_exec") => ShellOrArgv,
        ("os", call) if call.starts_with("exec") || call.starts_with("posix_spawn") => {
            Exec { skipped: 0 }
        }
        ("os", call) if call.starts_with("spawn") => Exec { skipped: 1 },
        ("shutil", "rmtree") | ("distutils.dir_util", "remove_tree") => DeleteTree,
        ("os", "remove" | "unlink") => DeleteFiles,
        ("" | "io" | "codecs", "open") => Open,
        ("os", "truncate") => Write,
        ("shutil", "copy" | "copy2" | "copyfile" | "copytree") | ("os", "symlink" | "link") => Copy,
        ("shutil", "move") | ("os", "rename" | "replace" | "renames") => Move,
        ("os", "chmod") => CHMOD,
        ("os", "kill") => KILL,
        ("os", "killpg") => Kill { signal_first: false, group: true },
        ("os", "chdir") => ChangeFolder,
        ("", "exec" | "eval") => Evaluate,
        ("urllib.request" | "urllib" | "urllib2", "urlopen" | "Request") => Download,
        (
            "requests" | "httpx" | "requests.Session()" | "httpx.Client()",
            "get" | "post" | "put" | "patch",
        ) => Download,
        ("urllib.request" | "urllib", "urlretrieve") => DownloadToFile,
        ("base64", call) if call.contains("decode") => Decode,
        ("binascii", "unhexlify" | "a2b_base64" | "a2b_hex")
        | ("bytes" | "bytearray", "fromhex")
        | ("codecs", "decode") => Decode,
        ("zlib" | "gzip" | "bz2" | "lzma", "decompress") | ("marshal", "loads") => Decode,
        ("socket", "socket" | "create_connection" | "create_server") => Connect,
        ("os", "dup2") => Redirect,
        ("", "__import__") | ("importlib", "import_module") => Import,
        ("", "map") => Map,
        ("", "str" | "int" | "list" | "sorted" | "set" | "tuple" | "compile")
        | ("shlex", "quote")
        | ("os", "fspath") => Same,
        ("os.path", "abspath" | "realpath" | "normpath") => Same,
        ("shlex", "split") => SplitWords,
        ("os.path", "join") | ("pathlib" | "", "Path" | "PosixPath" | "PurePath") => {
            Join { resets: true }
        }
        ("os.path", "expanduser" | "expandvars") => ExpandHome,
        ("os.path", "dirname") => Parent,
        ("glob", "glob" | "iglob") => Glob,
        ("os", "listdir") => ListFolder,
        ("os", "scandir") => ScanFolder,
        ("os", "walk") => Walk,
        ("os", "getenv" | "environ") | ("os.environ", "get") => Environment,
        ("pathlib.Path" | "Path", "home") => HOME,
        ("os", "getcwd") | ("pathlib.Path" | "Path", "cwd") => CURRENT_FOLDER,
        ("tempfile", "gettempdir") => TEMP_ROOT,
        ("tempfile", "mkdtemp" | "mktemp" | "TemporaryDirectory" | "NamedTemporaryFile") => {
            NEW_TEMP_FOLDER
        }
        ("os", "getppid") => OWN_PARENT,
        ("sys", "stdin") | ("", "input") => Stdin,
        _ => return None,
    })
}

fn javascript(name: &str) -> Option<Action> {
    Some(match name.rsplit_once('.').unwrap_or(("", name)) {
        ("child_process" | "shelljs" | "", "exec")
        | ("Bun", "spawn")
        | ("execa", "execaCommand")
        | ("Deno", "run") => Shell,
        ("child_process", "spawn" | "execFile") | ("execa" | "", "execa") | ("Deno", "Command") => {
            Spawn
        }
        ("fs", "remove" | "emptyDir") | ("rimraf", "sync" | "rimraf") | ("", "rimraf") => {
            DeleteTree
        }
        ("fs", "rm" | "rmdir") | ("Deno", "remove") => Delete,
        ("fs", "unlink") => DeleteFiles,
        ("fs", "open") => Open,
        ("fs", "readFile" | "createReadStream")
        | ("Deno", "readFile" | "readTextFile")
        | ("Bun", "file") => Read,
        (
            "fs" | "Deno",
            "writeFile" | "writeTextFile" | "appendFile" | "createWriteStream" | "truncate",
        )
        | ("Bun", "write") => Write,
        ("fs" | "Deno", "copyFile" | "cp" | "copy" | "symlink") => Copy,
        ("fs" | "Deno", "rename" | "move") => Move,
        ("fs" | "Deno", "chmod") => CHMOD,
        ("process" | "Deno", "kill") => KILL,
        ("process" | "Deno", "chdir") => ChangeFolder,
        ("", "eval" | "Function")
        | ("vm", "runInThisContext" | "runInNewContext" | "runInContext" | "Script") => Evaluate,
        ("", "fetch" | "axios")
        | ("http" | "https" | "axios", "get" | "post" | "put" | "request") => Download,
        ("", "atob") => Decode,
        ("Buffer", "from") | ("", "Buffer") => Buffer,
        ("net" | "tls" | "Deno", "connect" | "createConnection" | "createServer" | "Socket") => {
            Connect
        }
        ("", "require" | "import") | ("process.mainModule", "require") => Import,
        ("", "String" | "Number")
        | ("util", "promisify")
        | ("path", "normalize")
        | ("fs", "realpath") => Same,
        ("path", "join") => Join { resets: false },
        ("path", "resolve") => Join { resets: true },
        ("path", "dirname") => Parent,
        ("fs" | "glob", "glob" | "sync") => Glob,
        ("fs", "readdir") => ListFolder,
        ("process" | "Bun", "env") | ("Deno.env", "get") => Environment,
        ("os", "homedir") => HOME,
        ("process" | "Deno", "cwd") | ("", "__dirname") => CURRENT_FOLDER,
        ("os", "tmpdir") => TEMP_ROOT,
        ("fs", "mkdtemp") | ("Deno", "makeTempDir") => NEW_TEMP_FOLDER,
        ("process" | "Deno", "ppid") => OWN_PARENT,
        ("process", "stdin") => Stdin,
        _ => return None,
    })
}

fn perl(name: &str) -> Option<Action> {
    Some(match name.rsplit_once('.').unwrap_or(("", name)) {
        ("", "system" | "exec" | "readpipe") => ShellOrArgv,
        ("" | "File.Path", "rmtree" | "remove_tree") => DeleteTree,
        ("", "unlink") => DeleteFiles,
        ("", "open") => PerlOpen,
        ("", "truncate" | "write_file") => Write,
        ("" | "File.Copy", "copy") | ("", "symlink") => Copy,
        ("" | "File.Copy", "move" | "rename") => Move,
        ("", "chmod") => Chmod { mode_first: true, recursive: false },
        ("", "kill") => Kill { signal_first: true, group: false },
        ("", "chdir") => ChangeFolder,
        ("", "eval") => Evaluate,
        ("" | "LWP.Simple" | "HTTP.Tiny.new" | "HTTP.Tiny.new()", "get") => Download,
        ("" | "LWP.Simple", "getstore") => DownloadToFile,
        ("" | "MIME.Base64", "decode_base64" | "pack") => Decode,
        ("", "socket") | ("IO.Socket", "INET") | ("IO.Socket.INET", "new") => Connect,
        (_, "fdopen" | "dup2") => Redirect,
        ("", "sprintf") => Format,
        ("", "glob") => Glob,
        ("", "$ENV") => Environment,
        ("" | "File.Temp", "tempdir") => NEW_TEMP_FOLDER,
        ("", "getppid") => OWN_PARENT,
        ("", "STDIN") => Stdin,
        _ => return None,
    })
}

fn ruby(name: &str) -> Option<Action> {
    Some(match name.rsplit_once('.').unwrap_or(("", name)) {
        ("" | "Process" | "PTY", "system" | "exec" | "spawn") | ("Open3", _) => ShellOrArgv,
        ("IO", "popen") => Shell,
        (
            "FileUtils" | "",
            "rm_rf" | "rm_r" | "rmtree" | "remove_dir" | "remove_entry" | "remove_entry_secure",
        ) => DeleteTree,
        ("FileUtils", "rm" | "rm_f" | "remove" | "remove_file") | ("File", "delete" | "unlink") => {
            DeleteFiles
        }
        ("File" | "", "open") | ("File", "new") => Open,
        ("File" | "IO", "read" | "binread") => Read,
        ("File" | "IO", "write" | "binwrite" | "truncate") => Write,
        ("FileUtils", "cp" | "cp_r" | "copy" | "ln_s" | "ln_sf" | "install") => Copy,
        ("FileUtils", "mv" | "move") | ("File", "rename") => Move,
        ("File" | "FileUtils", call @ ("chmod" | "chmod_R")) => {
            Chmod { mode_first: true, recursive: call == "chmod_R" }
        }
        ("Process", "kill") => Kill { signal_first: true, group: false },
        ("Dir", "chdir") | ("FileUtils", "cd") => ChangeFolder,
        ("", "eval" | "instance_eval") => Evaluate,
        ("Net.HTTP", "get" | "get_response" | "post" | "post_form") | ("URI", "open") => Download,
        ("Base64", call) if call.contains("decode") => Decode,
        ("TCPSocket" | "TCPServer", "new" | "open") => Connect,
        (_, "reopen") => Redirect,
        ("", "URI" | "Pathname")
        | ("URI", "parse")
        | ("Pathname", "new")
        | ("File", "realpath") => Same,
        ("", "sprintf" | "format") => Format,
        ("File", "join") => Join { resets: false },
        ("File", "expand_path") => ExpandHome,
        ("File", "dirname") => Parent,
        ("Dir", "glob") | ("", "Dir") => Glob,
        ("Dir", "children" | "entries") => ListFolder,
        ("", "ENV") | ("ENV", "fetch") => Environment,
        ("Dir", "home") => HOME,
        ("Dir", "pwd") => CURRENT_FOLDER,
        ("Dir", "tmpdir") => TEMP_ROOT,
        ("Dir", "mktmpdir") => NEW_TEMP_FOLDER,
        ("Process", "ppid") => OWN_PARENT,
        ("", "STDIN" | "$stdin" | "ARGF") => Stdin,
        _ => return None,
    })
}

fn php(name: &str) -> Option<Action> {
    Some(match name {
        "system" | "exec" | "shell_exec" | "passthru" | "popen" | "proc_open" => Shell,
        "pcntl_exec" => Spawn,
        "File.deleteDirectory" | "File.cleanDirectory" => DeleteTree,
        "unlink" => DeleteFiles,
        "fopen" => Open,
        "file_get_contents" | "readfile" => Read,
        "file_put_contents" => Write,
        "copy" | "symlink" => Copy,
        "rename" => Move,
        "chmod" => CHMOD,
        "posix_kill" => KILL,
        "chdir" => ChangeFolder,
        "eval" => Evaluate,
        "curl_init" => Download,
        "base64_decode" | "hex2bin" | "gzinflate" | "gzuncompress" | "str_rot13" => Decode,
        "fsockopen" | "stream_socket_client" | "socket_create" => Connect,
        "array_map" => Map,
        "realpath" | "escapeshellarg" => Same,
        "array" => List,
        "sprintf" => Format,
        "dirname" => Parent,
        "glob" => Glob,
        "getenv" | "$_ENV" | "$_SERVER" => Environment,
        "getcwd" => CURRENT_FOLDER,
        "sys_get_temp_dir" => TEMP_ROOT,
        "posix_getppid" => OWN_PARENT,
        "STDIN" => Stdin,
        _ => return None,
    })
}

fn lua(name: &str) -> Option<Action> {
    Some(match name {
        "os.execute" | "io.popen" => Shell,
        "os.remove" => DeleteFiles,
        "os.rename" => Move,
        "io.open" => Open,
        "os.getenv" => Environment,
        "string.format" => Format,
        "load" | "loadstring" => Evaluate,
        "require" => Import,
        _ => return None,
    })
}

fn r(name: &str) -> Option<Action> {
    Some(match name {
        "system" | "pipe" => Shell,
        "system2" => ShellOrArgv,
        "unlink" => Delete,
        "file.remove" => DeleteFiles,
        "file.rename" => Move,
        "file.copy" => Copy,
        "setwd" => ChangeFolder,
        "download.file" => DownloadToFile,
        "source" => Import,
        "c" => List,
        "paste0" => Concatenate,
        "sprintf" => Format,
        "file.path" => Join { resets: false },
        "path.expand" => ExpandHome,
        "Sys.getenv" => Environment,
        "getwd" => CURRENT_FOLDER,
        "tempdir" | "tempfile" => NEW_TEMP_FOLDER,
        _ => return None,
    })
}
