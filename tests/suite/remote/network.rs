//! Proxies and certificates, as smart mode meets them. Only a proxy can find `mock.test`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use super::smart::completion;
use super::support::{Call, Mock};
use crate::harness::{Bench, Run};

fn approving(_: &Call) -> (u16, String) {
    (200, completion("APPROVE"))
}

/// Whether the model at `url` got to approve a command.
fn is_reached(bench: &Bench, url: &str, variables: &[(&str, &str)]) -> bool {
    bench.write("data/precious", "");
    let settings = format!("auxiliary: {{approval: {{base_url: '{url}', model: m}}}}");
    bench.write("~/.hermes/shim.yaml", settings);
    let mut exec = bench.shim(&["exec", "--mode", "smart", "--", "rm", "-r", "data"]);
    exec.envs(variables.iter().copied()).run();
    !bench.exists("data")
}

/// A SOCKS5 and HTTP proxy that leads to `url` alone. Gives its address, and what it was asked.
pub fn proxy_to(url: &str) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let target = url.rsplit('/').next().unwrap().to_owned();
    let (record, asked) = mpsc::channel();
    thread::spawn(move || -> io::Result<()> {
        loop {
            let (mut client, _) = listener.accept()?;
            let _ = record.send(greet(&mut client)?);
            let server = TcpStream::connect(&target)?;
            for (from, to) in [(&client, &server), (&server, &client)] {
                let mut from = from.try_clone()?;
                let mut to = to.try_clone()?;
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    (address, asked)
}

fn greet(client: &mut TcpStream) -> io::Result<String> {
    let mut reader = BufReader::new(client.try_clone()?);
    if reader.fill_buf()?.first() != Some(&5) {
        let mut head = String::new();
        while reader.read_line(&mut head)? > "\r\n".len() {}
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        return Ok(head);
    }
    reader.read_exact(&mut [0; 3])?;
    client.write_all(&[5, 0])?;
    let mut start = [0; 5];
    reader.read_exact(&mut start)?;
    let mut name = vec![0; start[4].into()];
    reader.read_exact(&mut name)?;
    reader.read_exact(&mut [0; 2])?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    Ok(format!("SOCKS {}", String::from_utf8_lossy(&name)))
}

#[test]
fn a_socks_proxy_is_used_and_plain_http_skips_https_proxy() {
    let bench = Bench::new();
    let model = Mock::start(approving);
    let (proxy, asked) = proxy_to(&model.url);
    let socks = format!("socks5h://{proxy}");
    let http = format!("http://{proxy}");
    assert!(is_reached(
        &bench,
        "http://mock.test",
        &[("ALL_PROXY", &socks), ("HTTPS_PROXY", &http)]
    ));
    assert_eq!(asked.recv().unwrap(), "SOCKS mock.test");
}

#[test]
fn tls_runs_through_a_proxy_and_checks_the_name() {
    require!("openssl");
    let bench = Bench::new();
    let model = Mock::start_tls(&bench, approving);
    let (proxy, asked) = proxy_to(&model.url);
    let variables = format!("HTTPS_PROXY=me:pw@{proxy}\nHERMES_CA_BUNDLE=~/project/cert.pem\n");
    bench.write("~/.hermes/.env", variables);
    assert!(is_reached(&bench, "https://mock.test", &[]));
    let head = asked.recv().unwrap();
    assert!(head.starts_with("CONNECT mock.test:443") && head.contains("bWU6cHc="), "{head}");
    assert!(!is_reached(&bench, "https://other.test", &[]));
    bench.shim(&["log", "--json"]).run().expect_stdout("not valid for name");
}

#[test]
fn only_the_listed_self_signed_certificate_is_trusted() {
    require!("openssl");
    let bench = Bench::new();
    Mock::start_tls(&bench, approving);
    let other = bench.write("other.pem", bench.read("cert.pem"));
    let model = Mock::start_tls(&bench, approving);
    let own = bench.path("cert.pem");
    let own = own.to_str().unwrap();
    let other = other.to_str().unwrap();
    assert!(is_reached(&bench, &model.url, &[("REQUESTS_CA_BUNDLE", own)]));
    assert!(!is_reached(
        &bench,
        &model.url,
        &[("HERMES_CA_BUNDLE", other), ("SSL_CERT_FILE", own)]
    ));
    assert!(!is_reached(&bench, &model.url, &[("SSL_CERT_FILE", "/dev/null")]));
    bench.shim(&["log", "--json"]).run().expect_stdout("holds no certificate");
}

#[test]
fn a_private_authority_is_trusted_and_an_expired_certificate_is_not() {
    require!("openssl");
    let bench = Bench::new();
    bench.write("leaf", "subjectAltName=IP:127.0.0.1\n");
    bench.write("own", "subjectAltName=IP:127.0.0.1\nbasicConstraints=CA:TRUE\n");
    bench.sh("key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
        openssl req -x509 $key -keyout ca.key -out ca.pem -subj /CN=authority
        openssl req $key -keyout key.pem -out csr -subj /CN=mock
        openssl x509 -req -in csr -CA ca.pem -CAkey ca.key -set_serial 1 -extfile leaf -out cert.pem");
    let is_trusted_by = |bundle: &str| {
        let model = Mock::start_with_certificate(&bench, approving);
        is_reached(&bench, &model.url, &[("SSL_CERT_FILE", bundle)])
    };
    assert!(is_trusted_by("~/project/ca.pem"));
    bench.write("index", "");
    let authority =
        "[ca]\ndefault_ca=x\n[x]\ndatabase=index\nserial=serial\npolicy=p\ndefault_md=sha256\n";
    bench.write("ca.cnf", format!("{authority}[p]\ncommonName=supplied\n"));
    bench.sh("echo 02 > serial
        openssl ca -batch -config ca.cnf -selfsign -keyfile key.pem -in csr -extfile own -outdir . \\
            -startdate 20200101000000Z -enddate 20200102000000Z -out cert.pem");
    assert!(!is_trusted_by("~/project/cert.pem"));
    bench.shim(&["log", "--json"]).run().expect_stdout("expired");
}
