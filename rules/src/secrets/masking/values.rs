//! Telling a secret from a word that would be blanked out wherever else it stands.

use crate::pack::builtin::lists;
use crate::paths::{basename, is_listed};
use crate::secrets::contents::tokens_in;

const SHORTEST: usize = 6;
const LONGEST: usize = 16 << 10;
/// Shorter ones are names, such as `sha256` and `oauth2`.
const SHORTEST_ALPHANUMERIC: usize = 8;
const SHORTEST_PHRASE: usize = 12;
const LONGEST_WORD: usize = 14;
const MOST_DIGITS_IN_LABEL: usize = 6;
const SHORTEST_RANDOM_RUN: usize = 12;

pub fn is_secret_name(name: &str) -> bool {
    let words = as_words(name);
    is_listed(lists::SECRET_NAMES, &words) && !is_listed(lists::PLAIN_NAMES, &words)
}

/// Whether its name says that the value is a secret, if it is worth masking at all.
pub fn is_secret_setting(name: &str, value: &str) -> bool {
    if is_listed(lists::VAGUE_NAMES, &as_words(name)) {
        return is_random(value);
    }
    is_secret_name(name) && !is_plain_setting(name, value)
}

/// Whether it has a long run of mixed letters and digits, as only a generated value does.
pub fn is_random(value: &str) -> bool {
    let mut runs = value.split(|character: char| !character.is_ascii_alphanumeric());
    runs.any(|run| {
        run.len() >= SHORTEST_RANDOM_RUN
            && run.contains(|character: char| character.is_ascii_digit())
            && run.contains(char::is_alphabetic)
            && !is_label(run)
    })
}

/// Whether a setting only has to do with secrets, as `TOKEN_MODEL=gpt-4o-mini` has. The last word
/// of a name says what its value is.
fn is_plain_setting(name: &str, value: &str) -> bool {
    let words = as_words(name);
    let last = words.rsplit('_').nth(1).unwrap_or_default();
    !is_secret_name(last) && !words.contains("passw") && is_label(value)
}

/// Words and small numbers in lower case, as in the name of a service, a host or a version.
fn is_label(value: &str) -> bool {
    let is_plain = |piece: &str| {
        let runs = piece.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        piece.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
            && runs.count() <= 3
            && piece.split(|it: char| it.is_ascii_digit()).all(is_word)
    };
    value.bytes().filter(u8::is_ascii_digit).count() <= MOST_DIGITS_IN_LABEL
        && value.split(['-', '_', '.', '/', ':']).all(is_plain)
}

pub fn is_secret_url_name(name: &str) -> bool {
    is_listed(lists::SECRET_URL_NAMES, &as_words(name))
}

/// The tokens in a text that have a known issuer's form, and so are secret under any name.
pub fn live_tokens(text: &str) -> impl Iterator<Item = &str> {
    tokens_in(text)
}

/// `apiKey` and `API-KEY` become `_api_key_`.
fn as_words(name: &str) -> String {
    let mut words = String::from("_");
    let mut previous = '_';
    for character in name.chars() {
        if character.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            words.push('_');
        }
        let is_letter = character.is_ascii_alphabetic();
        words.push(if is_letter { character.to_ascii_lowercase() } else { '_' });
        previous = character;
    }
    words.trim_end_matches('_').to_owned() + "_"
}

/// Whether the value of a setting with a secret's name is worth masking.
pub fn is_secret_value(value: &str) -> bool {
    if !(SHORTEST..=LONGEST).contains(&value.len())
        || !value.contains(char::is_alphabetic)
        || is_reference(value)
    {
        return false;
    }
    if value.chars().all(char::is_alphanumeric) {
        return value.len() >= SHORTEST_ALPHANUMERIC && !is_word(value);
    }
    let mut pieces = value.split(|character: char| !character.is_alphanumeric());
    if !pieces.clone().all(is_word) {
        return true;
    }
    let is_path = ["/", "~/", "./", "../"].iter().any(|start| value.starts_with(start));
    let has_symbol = value.contains(|it: char| !it.is_alphanumeric() && !"-_./:, ".contains(it));
    let is_filler = |piece: &str| is_listed(lists::FILLER_WORDS, &piece.to_lowercase());
    !is_path && (has_symbol || value.len() >= SHORTEST_PHRASE) && !pieces.any(is_filler)
}

/// Whether it only says where the secret is, or that one belongs here.
fn is_reference(value: &str) -> bool {
    let is_wrapped =
        |(open, close): &(char, char)| value.starts_with(*open) && value.ends_with(*close);
    is_variable(value)
        || has_expansion(value)
        || super::masks_in(value.as_bytes()).next().is_some()
        || [('<', '>'), ('{', '}'), ('`', '`')].iter().any(is_wrapped)
        || ["~/", "./", "../", "$HOME/", "$PWD/"].iter().any(|start| value.starts_with(start))
        || is_listed(lists::KEY_FILE_NAMES, basename(value))
}

/// `$NAME`, or a secret's own name, by which a setting says where to look.
fn is_variable(value: &str) -> bool {
    let is_name = |name: &str| {
        name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
    };
    match value.strip_prefix('$') {
        Some(name) => is_name(name),
        None => is_name(value) && is_secret_name(value) && is_label(&value.to_lowercase()),
    }
}

/// A generated password may hold `$(` or `${` too, but hardly a command or a name after it.
fn has_expansion(value: &str) -> bool {
    let inside = |open: &str, close: char| Some(value.split_once(open)?.1.split_once(close)?.0);
    let is_command = |text: &str| text.contains(' ') || value.starts_with("$(");
    let is_parameter = |text: &str| {
        let name = text.split([':', '-']).next().unwrap_or_default();
        name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte))
    };
    inside("$(", ')').is_some_and(is_command) || inside("${", '}').is_some_and(is_parameter)
}

/// A number, or what could be said aloud.
fn is_word(piece: &str) -> bool {
    if piece.chars().all(|character| character.is_ascii_digit()) {
        return true;
    }
    let rest = || piece.chars().skip(1);
    let has_one_case = rest().all(char::is_lowercase) || piece.chars().all(char::is_uppercase);
    let lower = piece.to_lowercase();
    let mut consonants = lower.split(|it: char| "aeiouy".contains(it) || !it.is_ascii());
    let is_filler = is_listed(lists::FILLER_WORDS, &lower);
    let is_speakable =
        piece.chars().count() <= LONGEST_WORD && consonants.all(|run| run.len() <= 4);
    piece.starts_with(char::is_alphabetic) && has_one_case && (is_filler || is_speakable)
}

#[cfg(test)]
mod tests {
    use super::{is_plain_setting, is_secret_name, is_secret_setting, is_secret_value};

    #[test]
    fn a_vague_name_needs_a_random_value() {
        assert!(is_secret_setting("COSMOS_PRIMARY_KEY", "q7Zr2LmX9vKp4TnB=="));
        assert!(!is_secret_setting("TABLE_PRIMARY_KEY", "customer_order_id"));
        assert!(!is_secret_setting("ROUTING_KEY", "orders.created.v2"));
    }

    #[test]
    fn a_name_that_only_begins_with_a_secret_word_needs_an_irregular_value() {
        for (name, value, is_plain) in [
            ("AUTH_SERVICE", "auth-service", true),
            ("TOKEN_ENCODING", "cl100k_base", true),
            ("TOKEN_MODEL", "gpt-4o-mini", true),
            ("AUTH_VERSION", "v2.1.0", true),
            ("AUTH_REDIRECT", "/auth/v1/callback", true),
            ("ACCESS_TOKEN_LIFETIME", "15minutes", true),
            ("SECRET_KEY_BASE", "9f8a7b6c5d4e", false),
            ("TOKEN_LIVE", "q7Zr2LmX9vKp", false),
            ("PASSWORD_LIVE", "hunter22", false),
            ("authToken", "correct-horse-battery", false),
        ] {
            assert_eq!(is_plain_setting(name, value), is_plain, "{name}");
        }
    }

    #[test]
    fn names_say_what_is_secret() {
        for name in
            ["API_KEY", "_authToken", "PGPASSWORD", "DB_PASS", "PGPASS", "KEY2", "client-key-data"]
        {
            assert!(is_secret_name(name), "{name}");
        }
        for name in ["PWD", "SSH_AUTH_SOCK", "GIT_AUTHOR_NAME", "KEY_FILE", "TOKENIZER", "PORT"] {
            assert!(!is_secret_name(name), "{name}");
        }
    }

    #[test]
    fn words_numbers_and_references_are_no_secrets() {
        for value in [
            "postgres",
            "Development",
            "PASSWORD",
            "12345678901234",
            "10.0.0.1",
            "oauth2",
            "dev-secret",
            "your-api-key-here",
            "xxxxxxxxxxxxxxxxxxxx",
            "${OTHER_KEY}",
            "$OTHER_KEY",
            "$(pass show a1)",
            "<token>",
            "/run/secrets/token",
            "[REDACTED:KEY:2]",
            "prefix-$(pass show a1)",
            "`pass show a1`",
            "OPENAI_API_KEY",
            "certs/server.key",
            "id_ed25519",
            "scram-sha-256",
        ] {
            assert!(!is_secret_value(value), "{value}");
        }
    }

    #[test]
    fn irregular_values_are_secrets_whatever_words_they_hold() {
        for value in [
            "hunter22",
            "s3cr3t!",
            "sk_test_4eC39HqLyjWD",
            "correct horse battery staple",
            "xkqjzvwpmtrb",
            "/K7MDENG/bPxRfiCYq2",
            "$2b$10$N9qo8uLOickgx2",
            "pass@word",
            "django-insecure-4$(x9k)%b2",
            "x9${#Kq}7z",
            "TOKEN_Q7ZR2LMX9VKP",
        ] {
            assert!(is_secret_value(value), "{value}");
        }
    }
}
