//! Which connections ask. Every address here is in a network namespace that the test makes.

use std::process::Command;

use crate::harness::{BINARY, Bench, GUARDED, Run, Way, skip, which};

/// `connect HOST PORT…` waits for each server to hang up. With `RAW` set it goes past libc.
const CONNECT: &str = r#"#!/usr/bin/env python3
import ctypes, os, platform, socket, struct, sys
host, *ports = sys.argv[1:]
for port in map(int, ports):
    address = socket.getaddrinfo(host, port, socket.AF_INET, socket.SOCK_STREAM)[0][4]
    client = socket.socket()
    if "RAW" in os.environ:
        packed = struct.pack("=H", socket.AF_INET) + struct.pack("!H4s8x", port, socket.inet_aton(address[0]))
        number = 42 if platform.machine() == "x86_64" else 203
        failed = ctypes.CDLL(None).syscall(number, client.fileno(), packed, 16)
    else:
        failed = client.connect_ex(address)
    if not failed:
        client.recv(1)
"#;

fn networked(bench: &Bench, argv: &[&str]) -> Command {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/network.sh");
    let mut command = bench.command("unshare");
    // The supervisor must be the same user as whoever answers.
    command
        .args(["--map-current-user", "--keep-caps", "--mount", "--net", "sh", script])
        .args(argv);
    command
}

fn bench() -> Option<Bench> {
    let bench = Bench::new();
    bench.script("connect", CONNECT);
    let has_programs = ["python3", "ip", "unshare", "nsenter"].iter().all(|it| which(it).is_some());
    if !has_programs || networked(&bench, &["true"]).run().status != 0 {
        skip("network namespaces cannot be made");
        return None;
    }
    Some(bench)
}

fn guarded(bench: &Bench, way: Way, text: &str) -> Command {
    bench.write("reached", "");
    let prefix = bench.prefix(way);
    let prefix: Vec<&str> = prefix.iter().map(String::as_str).collect();
    networked(bench, &[&prefix[..], &["sh", "-c", text]].concat())
}

fn reached(bench: &Bench) -> Vec<String> {
    bench.read("reached").lines().map(String::from).collect()
}

#[test]
fn a_database_on_another_machine_asks_by_either_sensor() {
    let Some(bench) = bench() else { return };
    let text =
        "for port in 5432 3306 27017 6379 1433 8080; do ./connect db.example.test $port; done";
    let ways = GUARDED.map(|way| (way, false)).into_iter().chain([(Way::Backstop, true)]);
    for (way, is_raw) in ways {
        let done = guarded(&bench, way, text).envs(is_raw.then_some(("RAW", "1"))).run();
        let done = done.expect_refusal().expect_stderr("python3 to Redis at db.example.test");
        assert_eq!(done.stderr.matches("Rule database.remote").count(), 5, "{done:#?}");
        assert_eq!(reached(&bench), ["203.0.113.5:8080"], "{way:?}");
    }
}

#[test]
fn a_port_that_the_settings_name_is_a_database_s() {
    let Some(bench) = bench() else { return };
    let connect = "./connect 203.0.113.6 7001";
    guarded(&bench, Way::Backstop, connect).run().expect_silence();
    for settings in
        ["URL=postgres://me:secret@203.0.113.6:7001/shop", "DB_HOST=203.0.113.6 DB_PORT=7001"]
    {
        guarded(
            &bench,
            Way::Backstop,
            &format!("{settings} {connect}; RAW=1 {settings} {connect}"),
        )
        .run()
        .expect_refusal();
        assert_eq!(reached(&bench), [""; 0], "{settings}");
    }
    bench.write(".env", "\u{feff}export DATABASE_URL=\"mysql://203.0.113.6:7001/shop\"\r\n");
    let done = guarded(&bench, Way::Backstop, &format!("{connect}; RAW=1 {connect}")).run();
    done.expect_stderr("MySQL at 203.0.113.6");
    assert_eq!(reached(&bench), [""; 0]);
    assert!(!bench.read("~/.hermes/shim/audit.jsonl").contains("secret"));
}

#[test]
fn a_container_beside_us_is_no_other_machine() {
    let Some(bench) = bench() else { return };
    guarded(&bench, Way::Backstop, "./connect 172.17.0.2 6379; ./connect db 6379")
        .run()
        .expect_silence();
    assert_eq!(reached(&bench), ["172.17.0.2:6379", "10.9.0.5:6379"]);
}

#[test]
fn an_answer_for_the_session_covers_one_host() {
    let Some(bench) = bench() else { return };
    let text = "./connect db.example.test 5432 5432; ./connect db.example.test 6379; ./connect 203.0.113.6 5432 5432";
    let session = networked(&bench, &[BINARY, "exec", "--wait", "--", "sh", "-c", text]).start();
    let request = bench.answer_next("approve", &["--session"]);
    assert_eq!(request["findings"][0]["targets"][0], "db.example.test");
    // The second try of the refused process asks nobody.
    let request = bench.answer_next("deny", &[]);
    assert_eq!(request["findings"][0]["targets"][0], "203.0.113.6");
    session.finish().expect_refusal();
    assert_eq!(reached(&bench), ["203.0.113.5:5432", "203.0.113.5:5432", "203.0.113.5:6379"]);
}

#[test]
fn a_loopback_port_is_another_machine_only_if_a_tunnel_has_it() {
    let Some(bench) = bench() else { return };
    let listen = "import socket; s = socket.create_server(('::', 6379), family=socket.AF_INET6, dualstack_ipv6=True)\n\
                  open('up', 'w'); client = s.accept(); open('reached', 'w').write('here')";
    bench.write("listen.py", listen);
    for (program, expected) in
        [("ssh", ""), ("kubectl", ""), ("cloud-sql-proxy", ""), ("redis-server", "here")]
    {
        bench.sh(&format!("rm -f up; cp \"$(readlink -f /usr/bin/python3)\" {program}"));
        // What tells one tunnel from another may come late in its command.
        let tunnel = format!("{program} listen.py {}prod", "-v ".repeat(60));
        let text = format!(
            "./{tunnel} & until [ -e up ]; do sleep 0.02; done; ./connect 127.0.0.1 6379; kill $!"
        );
        let done = guarded(&bench, Way::Backstop, &text).run();
        assert_eq!(bench.read("reached"), expected, "{done:#?}");
        assert_eq!(
            done.stderr.contains(&format!("the far end of `{tunnel}`")),
            expected.is_empty()
        );
    }
}
