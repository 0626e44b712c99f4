use super::{MARK, Stream, command, text};

/// In these, what stands between `«` and `»` must be hidden, and nothing else.
const SECRETS: &[&str] = &[
    "git clone https://«ghp_0123456789abcdefABCDEF»@example.test/r",
    "x «github_pat_11AAAA_bbbb» «sk-proj-abc_DEF-123456» «AKIAABCDEFGHIJKLMNOP»",
    "x «xapp-1-A0000-0000-abcd» «MTAwMDAwMDAwMDAwMDAwMDAwMA.Gabcde.not-a-real-signature_0123456789» y",
    "x «EAAnotARealToken0123456789notARealToken0123456789notARealToken0123456789»",
    "curl -H 'Authorization: Bot «abc»' My.Folder.With.Dots",
    "printf 'a\\n«sk-abcdef1234567890»'",
    "curl -H 'Authorization: Bearer «abc»' -H \"authorization:basic «dXNlcg==»\" u",
    "curl -H 'X-Api-Key: «abc»' u",
    "sent Bearer «a1b2c3d4.e5» and «eyJhbGciOiJIUzI1NiJ9.e30.c2ln»",
    "psql postgres://me:«p@ss:w0rd»@db:5432/x redis://:«pw»@h",
    "psql 'postgres://me:«a&b(c»@db/x'",
    "curl 'https://h/?token=«abc»&key=«def»&page=2'",
    "API_KEY=«a» PGPASSWORD=«pa$$wörd» secret=«c/d+e=» apiKey=«f» TOKEN_2=«g» run",
    "login --password=«a» --token «b» --password '«two words»' now",
    "export PASSWORD='«a b;c\"d»' TOKEN=\"«it's \\\" x»\"; ls",
    "env 'DB_PASSWORD=«two words»' run",
    "curl -d '{\"password\": \"«a b»\", \"key\": \"name\"}' -d \"{\\\"token\\\":\\\"«c»\\\"}\"",
    "password = \"«a b»\"",
];
const STILL_RUNS: &[&str] = &[
    "token=$(rm -r x)",
    "token=`rm -r x`",
    "token=«a»$(rm -r x)",
    "token=\"«a »$(rm -r x)\"",
    "token=${a:-$(rm -r x)}",
    "key=«a»;rm x",
    "key=«a»&&rm x|key=«b»>/etc/x\nrm y",
    "key= rm -r x",
    "key=<(rm -r x)",
    "echo 'token=' ; rm -r x ; echo 'y'",
    "echo \"token=\"«a»; rm -r x; echo \"y\"",
    "echo 'token=\"«a»'; rm -r x; echo '\"'",
    "echo key=\\\"«a»; rm -r x; echo \\\"",
    "eval key='«a» rm -r x'",
    "sh -c 'KEY=«a» rm -r x'",
    "ssh host key=\"«a»;rm -r x\"",
    "curl http://a:«b»;rm${IFS}x@h",
    "curl http://a:$(reboot)@h",
    "sudo -u bearer rm -r x",
    "X=Bearer mkfs.ext4 disk",
    "rm -r key=«a»/../..",
];
const ORDINARY: &[&str] = &[
    "rm -r task-runner-output disk-usage-report sk-tmp",
    "rm -r sk-learn-experiments-archive-2024-q3 sk-Learn_v2-20240131 xapp-settings-backup ghs_results",
    "monkey=banana max_tokens=100 KEY_DIR=/x TOKEN=$TOKEN password=''",
    "curl http://localhost:8080/a@b git@host:repo",
    "[ $token == x ] && echo the bearer of bad news",
    "docker login --password-stdin host",
];

fn cases() -> impl Iterator<Item = (String, String)> {
    [SECRETS, STILL_RUNS, ORDINARY].into_iter().flatten().map(|case| {
        let parts = case.split(['«', '»']).enumerate();
        let expected = parts.map(|(index, part)| if index % 2 == 1 { MARK } else { part });
        (case.replace(['«', '»'], ""), expected.collect())
    })
}

#[test]
fn secrets_are_hidden_and_nothing_else() {
    for (input, expected) in cases() {
        assert_eq!(command(&input), expected);
        assert_eq!(text(&input), expected);
        assert_eq!(command(&expected), expected);
    }
}

#[test]
fn a_value_that_a_later_command_runs_stays() {
    for input in ["key=rm; $key -r x", "token='rm -r x'\neval \"${token}\""] {
        assert_eq!(command(input), input);
    }
    assert_eq!(command("echo key='a;rm x' | sh"), "echo key='[REDACTED];rm x' | sh");
    assert_eq!(command("key=abc; curl -u $key h"), "key=[REDACTED]; curl -u $key h");
}

#[test]
fn a_stream_gives_the_same_however_it_is_cut() {
    let (input, expected): (String, String) = cases().map(|(a, b)| (a + "\n", b + "\n")).unzip();
    for size in 1..40 {
        let mut stream = Stream::default();
        let mut out = Vec::new();
        for chunk in input.as_bytes().chunks(size) {
            stream.push(chunk, &mut out);
        }
        stream.finish(&mut out);
        assert_eq!(String::from_utf8(out).unwrap(), expected, "reads of {size} bytes");
    }
}

#[test]
fn any_text_streams_alike_and_keeps_its_substitutions() {
    let pieces = "token=¦KEY=¦--token ¦\"password\":¦Bearer ¦authorization:¦http://u:¦@¦sk-¦eyJ¦\
        abcdefgh1¦é¦ ¦\n¦'¦\"¦\\¦$(¦$¦`¦;¦.¦/¦=¦eval ";
    for input in crate::base::jumble::texts(&Vec::from_iter(pieces.split('¦')), 16, 20_000) {
        let mut stream = Stream::default();
        let mut out = Vec::new();
        for byte in input.bytes() {
            stream.push(&[byte], &mut out);
        }
        stream.finish(&mut out);
        assert_eq!(String::from_utf8(out).unwrap(), text(&input), "{input:?}");
        let redacted = command(&input);
        for runs in ["$(", "`", "\n"] {
            assert_eq!(redacted.matches(runs).count(), input.matches(runs).count(), "{input:?}");
        }
    }
}
