//! The ways in which programs write a value.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Secret;

/// Less than this of an encoding would turn up by chance in other encoded data.
const SHORTEST_BASE64: usize = 8;
const URL_COMPONENT: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// What Python's `quote` and JavaScript's `encodeURIComponent` escape.
const URL_PATH: &AsciiSet = &URL_COMPONENT.remove(b'/');
const URL_JAVASCRIPT: &AsciiSet =
    &URL_COMPONENT.remove(b'!').remove(b'*').remove(b'\'').remove(b'(').remove(b')');
/// What `URLSearchParams` and PHP's `urlencode` escape.
const URL_FORM: &AsciiSet = &URL_COMPONENT.remove(b'*').add(b'~');
const URL_PHP: &AsciiSet = &URL_COMPONENT.add(b'~');
/// What a browser's `URL` escapes in a password, and `encodeURI` anywhere.
const URL_LOGIN: &AsciiSet = &URL_JAVASCRIPT.remove(b'$').remove(b'&').remove(b'+').remove(b',');
const URL_WHOLE: &AsciiSet = &URL_LOGIN
    .remove(b';')
    .remove(b'/')
    .remove(b'?')
    .remove(b':')
    .remove(b'@')
    .remove(b'=')
    .remove(b'#');
/// Without its padding, a shorter value may be a word.
const SHORTEST_UNPADDED: usize = 16;

pub fn of(secret: &Secret) -> Vec<Vec<u8>> {
    let value = &secret.value;
    let mut all = vec![value.clone(), secret.written.clone()];
    let unpadded = value.trim_end_matches('=');
    all.extend((unpadded.len() >= SHORTEST_UNPADDED).then(|| unpadded.to_owned()));
    all.extend(in_url(value));
    all.extend(in_quotes(value));
    for escaped in in_json(value).into_iter().chain(in_json(&secret.written)) {
        // An MCP server puts JSON inside JSON.
        all.push(json_escaped(&escaped));
        all.push(escaped);
    }
    all.extend(in_base64(value.as_bytes()));
    if secret.written != *value {
        all.extend(in_base64(secret.written.as_bytes()));
    }
    all.into_iter().map(String::into_bytes).collect()
}

fn in_url(value: &str) -> Vec<String> {
    let mut all = Vec::new();
    for escaped in
        [URL_COMPONENT, URL_PATH, URL_JAVASCRIPT, URL_FORM, URL_PHP, URL_LOGIN, URL_WHOLE]
    {
        let pieces = || utf8_percent_encode(value, escaped);
        let upper: String = pieces().collect();
        let to_lower = |piece: &str| match piece.starts_with('%') {
            true => piece.to_ascii_lowercase(),
            false => piece.to_owned(),
        };
        all.extend([pieces().map(to_lower).collect(), upper.replace("%20", "+"), upper]);
    }
    all
}

/// As `set -x`, `export -p` and `printf %q` show it, and the consoles of Python and Node.
fn in_quotes(value: &str) -> [String; 5] {
    let with_backslashes = |special: &str| {
        let mut escaped = String::new();
        for character in value.chars() {
            if special.contains(character) {
                escaped.push('\\');
            }
            escaped.push(character);
        }
        escaped
    };
    [
        value.replace('\'', r"'\''"),
        with_backslashes("\"$`\\"),
        with_backslashes(" !\"$&'()*,;<>?[\\]^`{|}"),
        with_backslashes("\\"),
        with_backslashes("\\'"),
    ]
}

/// As most write it, and as PHP, Python and Go do.
fn in_json(value: &str) -> [String; 4] {
    let plain = json_escaped(value);
    let with_codes = |needs_code: fn(char) -> bool| {
        let mut escaped = String::new();
        for character in plain.chars() {
            if !needs_code(character) {
                escaped.push(character);
                continue;
            }
            for unit in character.encode_utf16(&mut [0; 2]) {
                escaped += &format!("\\u{unit:04x}");
            }
        }
        escaped
    };
    [
        plain.replace('/', r"\/"),
        with_codes(|character| !character.is_ascii()),
        with_codes(|character| "<>&".contains(character)),
        plain.clone(),
    ]
}

fn json_escaped(value: &str) -> String {
    let quoted = serde_json::Value::from(value).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// By itself, and at each of the three offsets that it can have in longer data. There, the letters
/// that also depend on its neighbours are left out.
fn in_base64(value: &[u8]) -> Vec<String> {
    let mut all = Vec::new();
    for alphabet in [STANDARD, URL_SAFE] {
        all.push(alphabet.encode(value));
        all.push(alphabet.encode([value, b"\n"].concat()));
        for offset in 0..3 {
            let encoded = alphabet.encode([&[0; 2][..offset], value].concat());
            let own = (offset * 8).div_ceil(6)..(offset + value.len()) * 8 / 6;
            all.extend(encoded.get(own).map(str::to_owned));
        }
    }
    all.retain(|encoded| encoded.len() >= SHORTEST_BASE64);
    all
}
