use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Masker, Secret, Stream};

const KEY: &str = "q7Zr2LmX9vKp4TnB8wYc3HdF6jGs1RaE";

fn masker(values: &[&str]) -> Masker {
    let secret = |(index, value): (usize, &&str)| Secret {
        mask: format!("<{index}>"),
        value: value.to_string(),
        written: value.to_string(),
    };
    Masker::new(&values.iter().enumerate().map(secret).collect::<Vec<_>>())
}

#[test]
fn the_longer_of_two_secrets_counts() {
    let masker = masker(&["hunter22", "hunter22-and-more"]);
    assert_eq!(masker.mask_str("hunter22-and-more hunter22-and\nhunter2"), "<1> <0>-and\nhunter2");
}

#[test]
fn escaped_values_are_found() {
    let masker = masker(&["p@ss w/\"ö'&$1"]);
    for spelling in [
        "p%40ss%20w%2F%22%C3%B6%27%26%241",
        "p%40ss+w%2F%22%C3%B6%27%26%241",
        "p%40ss%20w/%22%c3%b6%27%26%241",
        "p%40ss%20w%2F%22%C3%B6'&$1",
        "p@ss%20w/%22%C3%B6'&$1",
        r#"p@ss w/"ö\'&$1"#,
        r#"p@ss w/\"ö'&$1"#,
        r#"p@ss w/\"\u00f6'&$1"#,
        r#"p@ss w/\\\"ö'&$1"#,
        r#"p@ss w/"ö'\''&$1"#,
        r#"p@ss w/\"ö'&\$1"#,
    ] {
        assert_eq!(masker.mask_str(&format!("a={spelling};")), "a=<0>;", "{spelling}");
    }
}

#[test]
fn base64_is_found_at_every_offset_and_across_lines() {
    let masker = masker(&[KEY]);
    assert_eq!(masker.mask_str(&STANDARD.encode(KEY)), "<0>");
    for offset in 0..120 {
        let encoded = STANDARD.encode(format!("{}{KEY} and more", "-".repeat(offset)));
        let lines: Vec<&[u8]> = encoded.as_bytes().chunks(76).collect();
        let masked = masker.mask(&lines.join(&b"\r\n"[..]));
        assert!(masked.contains(&b'<') && masked.len() < encoded.len() - 30, "{offset}");
    }
}

#[test]
fn colours_hide_no_secret_wherever_they_start() {
    let masker = masker(&[KEY]);
    for start in 1..KEY.len() - 2 {
        let (before, rest) = KEY.split_at(start);
        let (matched, after) = rest.split_at(2);
        let indent = " ".repeat(start % 9);
        let text =
            format!("\x1b[35m{indent}{before}\x1b[01;31m\x1b[K{matched}\x1b[m{after}\x1b[0m\n");
        for length in [1, 7, text.len()] {
            let mut stream = Stream::default();
            let mut out = Vec::new();
            for piece in text.as_bytes().chunks(length) {
                stream.push(&masker, piece, &mut out);
            }
            stream.release(&masker, &mut out);
            assert_eq!(out, format!("\x1b[35m{indent}<0>\x1b[0m\n").as_bytes(), "{start} {length}");
        }
    }
}

#[test]
fn a_stream_gives_the_same_however_it_is_cut() {
    let values = [KEY, "hunter22", "hunter22-and-more", "aaa-aaa-b1"];
    let masker = masker(&values);
    let mut random = fastrand::Rng::with_seed(27);
    for _ in 0..300 {
        let mut text = Vec::new();
        for _ in 0..random.usize(..12) {
            let value = values[random.usize(..values.len())].as_bytes();
            let length = if random.bool() { value.len() } else { random.usize(..value.len()) };
            text.extend_from_slice(&value[..length]);
            text.extend((0..random.usize(..40)).map(|_| random.u8(14..)));
        }
        let mut stream = Stream::default();
        let mut out = Vec::new();
        for piece in text.chunks(random.usize(1..50)) {
            stream.push(&masker, piece, &mut out);
        }
        stream.release(&masker, &mut out);
        assert_eq!(out, masker.mask(&text));
        for value in values {
            assert_eq!(memchr::memmem::find(&out, value.as_bytes()), None);
        }
    }
}

#[test]
fn a_released_start_is_not_repeated_and_the_rest_is_masked() {
    let masker = masker(&[KEY]);
    for (rest, expected) in [(&KEY[2..], "> q7<0>"), ("!", "> q7!")] {
        let mut stream = Stream::default();
        let mut out = Vec::new();
        stream.push(&masker, b"> q7", &mut out);
        assert!(out == b"> " && stream.holds_by_coincidence());
        stream.release(&masker, &mut out);
        stream.push(&masker, rest.as_bytes(), &mut out);
        assert_eq!(out, expected.as_bytes());
    }
}

#[test]
fn a_plain_word_is_a_coincidence_and_the_start_of_a_key_is_not() {
    let masker = masker(&[KEY, "password123", "shop_dev_x9Kq", "123456x9Kq"]);
    for (text, is_coincidence) in [
        ("Enter password", true),
        ("Using shop_dev", true),
        ("Row 12345", true),
        ("\x1b[1mq\x1b[0m", true),
        (&KEY[..8], false),
    ] {
        let mut stream = Stream::default();
        stream.push(&masker, text.as_bytes(), &mut Vec::new());
        assert_eq!(stream.holds_by_coincidence(), is_coincidence, "{text}");
    }
}
