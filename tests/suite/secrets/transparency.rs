//! A masked command behaves as it does without us. Each test's Python asserts that.

use super::{agent, bench};
use crate::harness::Run;

#[track_caller]
fn holds(code: &str) {
    require!("python3");
    agent(&bench(), code).run().expect_status(0);
}

#[test]
fn output_is_complete_and_in_order_at_the_exit_however_the_command_ends() {
    holds(
        "data = bytes(range(256)) * 4000
open('bytes', 'wb').write(data)
for _ in range(10):
    assert run('cat bytes') == (0, data)
    assert run('cat bytes; printf q7Zr2L >&2; kill -9 $$') == (-9, data + b'q7Zr2L')
assert run('echo 1; echo 2 >&2; echo 3; exit 7') == (7, b'1\\n2\\n3\\n')",
    );
}

#[test]
fn a_command_keeps_its_process_and_its_group() {
    holds(
        "command = start('echo $$ $PPID; sleep 1000 & wait')
assert command.stdout.readline() == b'%d %d\\n' % (command.pid, os.getpid())
os.killpg(command.pid, signal.SIGKILL)
assert (command.wait(), command.stdout.read()) == (-9, b'')",
    );
}

#[test]
fn a_background_child_holds_nothing_up_and_stays_masked() {
    holds(
        "os.mkfifo('go')
command = start('echo first; (cat go; tail -n1 .env) &')
assert command.wait() == 0 and select.select([command.stdout], [], [], 0)[0]
open('go', 'w').close()
assert command.stdout.read() == b'first\\nPAYMENTS_KEY=[REDACTED:PAYMENTS_KEY]\\n'",
    );
}

#[test]
fn a_closed_pipe_ends_the_writer_and_a_full_one_holds_up_no_wait() {
    holds(
        "command = start('exec yes')
command.stdout.read(10)
command.stdout.close()
assert command.wait() == -signal.SIGPIPE
command = start('head -c 70000 /dev/zero')
assert (command.wait(), len(command.stdout.read())) == (0, 70000)",
    );
}

#[test]
fn a_prompt_is_not_held_back_though_it_ends_as_a_secret_begins() {
    holds(
        "command = start('printf \"quit with q\"; read key; echo \" $key\"', stdin=PIPE)
read_until(command.stdout.fileno(), b'with q')
assert command.communicate(b'n\\n')[0] == b' n\\n'",
    );
}

#[test]
fn a_terminal_keeps_its_size_its_input_and_its_keys() {
    holds(
        "import fcntl, struct, termios
child, terminal = pty.fork()
if child == 0:
    os.execlp('bash', 'bash', '-c', '''test -t 1 && tail -n1 .env >/dev/tty; read -p \"name? \" name
        until [ \"$(stty size)\" = \"30 99\" ]; do sleep .05; done; echo \"hello $name.\"; exec sleep 1000''')
assert read_until(terminal, b'name? ') == b'PAYMENTS_KEY=[REDACTED:PAYMENTS_KEY]\\r\\nname? '
fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack('4H', 30, 99, 0, 0))
os.write(terminal, b'you\\r')
assert read_until(terminal, b'.\\r\\n') == b'you\\r\\nhello you.\\r\\n'
while open(f'/proc/{child}/comm').read() != 'sleep\\n': time.sleep(.01)
os.write(terminal, b'\\x03')
assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGINT",
    );
}

#[test]
fn without_a_secret_the_command_has_the_agents_own_descriptor() {
    require!("python3");
    let bench = crate::harness::Bench::new();
    agent(&bench, "assert run('test -f /dev/stdout')[0] == 0").run().expect_status(0);
}

#[test]
fn what_is_typed_before_a_command_starts_is_echoed_once_and_may_end_its_input() {
    holds(
        "terminal, inner = pty.openpty()
os.write(terminal, b'one\\r\\x04two')
read_until(terminal, b'two')
command = start('wc -l; read word; echo \"<$word>\"', stdin=inner, stdout=inner)
assert read_until(terminal, b'\\n') == b'1\\r\\n'
os.write(terminal, b'\\r')
assert read_until(terminal, b'>') == b'\\r\\n<two>'",
    );
}

#[test]
fn a_command_that_is_killed_as_it_starts_leaves_no_word_in_the_next() {
    holds(
        "for round in range(50):
    command = start('sleep 1000')
    time.sleep(round / 5000)
    os.killpg(command.pid, signal.SIGKILL)
    command.communicate()
    output = run('echo next')[1]
    assert output == b'next\\n', output",
    );
}
