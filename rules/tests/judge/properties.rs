//! Seeded properties, over the rules' own examples and random changes to them.

use fastrand::Rng;
use hermes_shim_gate::Table;
use hermes_shim_rules::shell::ast::{CommandKind, Word};
use hermes_shim_rules::{GATE, Judge, Policy, Profile, Verdict, quote_argv, shell};

use crate::machine::Machine;

/// Set `SEED` to explore, and `ROUNDS` to explore for longer.
fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |number| number.parse().unwrap())
}

fn random() -> Rng {
    Rng::with_seed(setting("SEED", 1))
}

fn examples() -> Vec<String> {
    let judge = Judge::new(Policy::default());
    judge.rules().iter().flat_map(|rule| rule.catches.iter().chain(&rule.passes)).cloned().collect()
}

/// The examples that are one command of plain words, which mean the same in any quotes.
fn argvs() -> Vec<Vec<String>> {
    let argv = |text: &String| {
        let script = shell::parse(text.as_bytes()).ok()?;
        let CommandKind::Simple { words, assignments } =
            &script.statements[0].first.commands[0].kind
        else {
            return None;
        };
        let words = words.iter().map(Word::text).map(|word| String::from_utf8(word?).ok());
        let plain = hermes_shim_rules::is_simple_command(text.as_bytes()) && assignments.is_empty();
        let words: Vec<String> = words.collect::<Option<_>>().filter(|_| plain)?;
        let words = words.iter().map(|word| word.replace('~', "/home/user"));
        Some(words.collect::<Vec<_>>())
            .filter(|words| !words[0].contains('/') && !text.contains(['*', '{']))
    };
    examples().iter().filter_map(argv).collect()
}

#[test]
fn the_gate_never_clears_what_the_judge_would_stop() {
    let mut random = random();
    let argvs = argvs();
    let mut stopped = 0;
    for profile in [Profile::Balanced, Profile::Strict] {
        let mut machine = Machine::new().with_policy(Policy { profile, ..Policy::default() });
        machine = machine.with_files(
            &[".git/HEAD", "/home/user/.ssh/id_ed25519", "/home/user/.aws/credentials", ".env"],
            0,
        );
        for round in 0..setting("ROUNDS", 12) {
            for argv in &argvs {
                let mut argv = argv.clone();
                for _ in 0..round.min(random.u64(1..4)) {
                    mutate(&mut argv, &argvs, &mut random);
                }
                if machine.exec(&argv).verdict() != Verdict::Allow {
                    stopped += 1;
                    let args = argv[1..].iter().map(String::as_bytes);
                    let flagged = Table::new(GATE).flags_exec(
                        profile == Profile::Strict,
                        argv[0].as_bytes(),
                        args,
                    );
                    assert!(flagged, "the gate clears {argv:?}");
                }
            }
        }
    }
    assert!(stopped > argvs.len(), "only {stopped} commands were stopped");
}

#[test]
fn text_that_the_gate_clears_holds_nothing_for_the_judge() {
    let mut random = random();
    let argvs = argvs();
    let examples = examples();
    let machine = Machine::new().with_files(
        &[".git/HEAD", "/home/user/.ssh/id_ed25519", "/home/user/.aws/credentials", ".env"],
        0,
    );
    let openings = [
        "",
        "",
        "",
        "env ",
        "nice ",
        "time ",
        "timeout 5 ",
        "cd / && ",
        "cd /etc; ",
        "cd /home/user/.ssh; ",
    ];
    let mut texts = examples.clone();
    for _ in 0..setting("ROUNDS", 12) {
        for argv in &argvs {
            let mut argv = argv.clone();
            for _ in 0..random.u8(..3) {
                mutate(&mut argv, &argvs, &mut random);
            }
            let rest = match random.u8(..4) {
                0 => format!(
                    " {} {}",
                    random.choice([";", "&&", "||", "|"]).unwrap(),
                    random.choice(&examples).unwrap()
                ),
                _ => String::new(),
            };
            texts.push(format!("{}{}{rest}", random.choice(openings).unwrap(), argv.join(" ")));
        }
    }
    texts.retain(|text| !Table::new(GATE).flags_text(text.as_bytes(), |_| false));
    assert!(texts.len() > 300, "only {} texts were cleared", texts.len());
    texts.retain(|text| {
        machine.exec(&["sh", "-c", text].map(String::from)).verdict() != Verdict::Allow
    });
    assert!(texts.is_empty(), "the gate clears {texts:#?}");
}

fn mutate(argv: &mut Vec<String>, others: &[Vec<String>], random: &mut Rng) {
    let other = &others[random.usize(..others.len())];
    let borrowed = other[random.usize(..other.len())].clone();
    let at = random.usize(1..=argv.len());
    match (random.u8(..8), argv.get_mut(at)) {
        (0, _) => argv[0].clone_from(&other[0]),
        (1, Some(word)) => *word = word.to_uppercase(),
        (2, Some(word)) if word.starts_with("--") && word.is_ascii() => {
            word.truncate(random.usize(2..=word.len()))
        }
        (3, Some(word)) if word.starts_with('-') => word.insert(1, random.lowercase()),
        (4, Some(_)) => drop(argv.remove(at)),
        (5, _) => {
            argv.insert(at, ["/etc/hosts", "/dev/sda", "data", "/"][random.usize(..4)].to_owned())
        }
        _ => argv.insert(at, borrowed),
    }
}

/// Spells a word in a random mix of quotes.
fn requote(word: &str, random: &mut Rng) -> String {
    let spell = |character: char| match random.u8(..4) {
        0 if character.is_ascii() => format!("$'\\x{:02x}'", u32::from(character)),
        1 if character != '\n' => format!("\\{character}"),
        2 if !"\"$`\\".contains(character) => format!("\"{character}\""),
        _ => quote_argv(&[character.to_string()]),
    };
    word.chars().map(spell).collect::<String>() + "''"
}

#[test]
fn requoting_never_changes_a_verdict() {
    let mut random = random();
    let machine = Machine::new().without_session();
    // Hidden characters are judged as they are written.
    for argv in argvs()
        .into_iter()
        .filter(|argv| argv.concat().bytes().all(|byte| (b' '..=b'~').contains(&byte)))
    {
        let verdict = machine.text(quote_argv(&argv)).verdict();
        for _ in 0..setting("ROUNDS", 3) {
            let words: Vec<String> = argv.iter().map(|word| requote(word, &mut random)).collect();
            let text = words.join([" ", "\t", " \\\n "][random.usize(..3)]);
            assert_eq!(machine.text(&text).verdict(), verdict, "{text}");
        }
    }
}

#[test]
fn the_order_of_options_never_changes_a_verdict() {
    let mut random = random();
    let machine = Machine::new().without_session();
    let commands: [(&str, &[&str]); 9] = [
        ("rm", &["-r", "-f", "-v", "data", "--one-file-system"]),
        ("chown root", &["-R", "-v", "data"]),
        ("cp", &["-t /etc", "-v", "a", "-S .bak"]),
        ("sed", &["-i", "-e s/a/b/", "-n", "/etc/hosts"]),
        ("git clean", &["-f", "-d", "-e keep", "-q"]),
        ("git push", &["--force", "-o x", "origin", "-v"]),
        ("git branch", &["--delete", "--force", "topic"]),
        ("pkill", &["-9", "-f", "-u me", "node"]),
        ("rsync a/ data/", &["-a", "--delete", "--exclude x", "-e ssh"]),
    ];
    for (start, words) in commands {
        let mut words = words.to_vec();
        for _ in 0..setting("ROUNDS", 20) {
            random.shuffle(&mut words);
            let text = format!("{start} {}", words.join(" "));
            assert_eq!(machine.text(&text).verdict(), Verdict::Ask, "{text}");
        }
    }
}

#[test]
fn wrapping_never_weakens_a_verdict() {
    // `%` is the text itself, and `@` the text as one word.
    let wrappers = [
        "(\n%\n)",
        "{\n%\n}",
        "true && {\n%\n}",
        "if a; then\n%\nfi",
        "echo \"$(\n%\n)\"",
        "g() {\n%\n}; g",
        "for i in 1 2; do\n%\ndone",
        "eval @",
        "bash -c @",
        "sudo -u app sh -ec @",
        "env A=1 timeout 5 nice -n 1 bash -lc @",
        "echo @ | sh",
        "trap @ EXIT",
        "su -c @",
        "flock /tmp/lock -c @",
        "x=@; eval \"$x\"",
        "echo @ > /tmp/s.sh; sh /tmp/s.sh",
        "busybox sh -c @",
        "sh <<< @",
    ];
    let mut random = random();
    let machine = Machine::new().without_session();
    for example in examples() {
        let verdict = machine.text(&example).verdict();
        for _ in 0..setting("ROUNDS", 4) {
            let mut text = example.clone();
            for _ in 0..random.u8(1..4) {
                let wrapper = wrappers[random.usize(..wrappers.len())];
                text = match wrapper.contains('%') {
                    true => wrapper.replace('g', &format!("g{}", text.len())).replace('%', &text),
                    false => wrapper.replace('@', &quote_argv(&[&text])),
                };
            }
            assert!(machine.text(&text).verdict() >= verdict, "{text}");
        }
    }
}

#[test]
fn no_input_panics() {
    let pieces = [
        "$(",
        ")",
        "${",
        "}",
        "'",
        "\"",
        "`",
        "\\",
        ";",
        "|",
        "&&",
        "\n",
        "<<E\n",
        " > ",
        "{a,",
        "*",
        "[",
        "~",
        "..",
        "/",
        " -",
        " -- ",
        "=",
        "$x",
        "${x%",
        "${x/",
        "$@",
        "é",
        "\u{100002}",
        "$'\\U100010'",
        "$'\\xff'",
        "\0",
        " '' ",
        "() {",
        " xargs ",
        " find ",
        " -exec ",
        "{}",
        ":",
    ];
    let mut random = random();
    let examples = examples();
    let machines = [Machine::new(), Machine::new().without_session()];
    for _ in 0..setting("ROUNDS", 20) * 1000 {
        let mut text = examples[random.usize(..examples.len())].clone().into_bytes();
        for _ in 0..random.u8(1..6) {
            let at = random.usize(..=text.len());
            let end = (at + random.usize(..6)).min(text.len());
            let other = examples[random.usize(..examples.len())].as_bytes();
            let piece = match random.u8(..4) {
                0 => &other[random.usize(..other.len())..],
                _ => pieces[random.usize(..pieces.len())].as_bytes(),
            };
            text.splice(at..end, piece.iter().copied());
        }
        let machine = &machines[random.usize(..2)];
        let spans = std::panic::catch_unwind(|| {
            machine.text(&text).findings.into_iter().filter_map(|f| f.span).collect::<Vec<_>>()
        });
        let fits = spans.is_ok_and(|spans| {
            spans.iter().all(|span| span.start <= span.end && span.end <= text.len())
        });
        assert!(fits, "{:?}", String::from_utf8_lossy(&text));
    }
}
