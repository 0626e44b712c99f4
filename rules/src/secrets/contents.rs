//! Secrets in text.

use crate::pack::builtin::lists;
use crate::paths::is_listed;

/// A piece of the first private key in PEM or OpenPGP armour. A mere mention of the header is none.
pub(super) fn private_key_in(text: &str) -> Option<&str> {
    text.split("-----BEGIN ").skip(1).find_map(|rest| {
        let (label, body) = rest.split_once("-----")?;
        let (body, _) = body.split_once("-----END ").filter(|_| label.contains("PRIVATE KEY"))?;
        let runs = body.split(|c: char| !c.is_ascii_alphanumeric() && !"+/".contains(c));
        let runs: Vec<&str> = runs.filter(|run| run.len() >= 32 && is_varied(run)).collect();
        // Keys of one kind start alike.
        runs.get(runs.len() / 2).copied()
    })
}

/// The tokens that have a known issuer's form, and are no placeholders.
pub(super) fn tokens_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-');
    let has_form = |word: &str, form: &str| {
        let (prefix, least) = form.split_once(' ')?;
        let body = word.strip_prefix(prefix)?;
        // Names such as `npm_config_…` and `sk-fading-circle-…` have short words and one case.
        let is_code =
            |piece: &str| piece.len() >= 12 && piece.contains(|c: char| !c.is_ascii_lowercase());
        Some(
            body.len() >= least.parse().ok()?
                && body.split(['_', '-']).any(is_code)
                && is_real(body),
        )
    };
    words.filter(move |word| {
        word.len() >= 20 && lists::LIVE_TOKENS.iter().any(|form| has_form(word, form) == Some(true))
    })
}

/// The values of `NAME=…` and `name: …` whose names say that they are secret, and URLs' passwords.
pub(super) fn secret_values_in(text: &str) -> impl Iterator<Item = &str> {
    let settings =
        text.split(['\n', ',']).filter(|line| !line.trim_start().starts_with(['#', ';']));
    let values = settings.filter_map(|line| {
        let url = line.split_once("://").and_then(|(_, rest)| rest.split_once('@'));
        if let Some((_, password)) = url.and_then(|(login, _)| login.split_once(':')) {
            return Some(password);
        }
        let plain = |c: char| c.is_whitespace() || "\"'{}".contains(c);
        let is_secret = |(name, _): &(&str, &str)| {
            let name = name.trim_matches(plain).rsplit([' ', ':', '"']).next().unwrap_or_default();
            is_listed(lists::SECRET_SETTINGS, &name.to_ascii_lowercase())
        };
        let mut readings = line.split_once('=').into_iter().chain(line.rsplit_once(':'));
        Some(readings.find(is_secret)?.1.split(" #").next()?.trim_matches(plain))
    });
    values.filter(|value| value.len() >= 6 && !value.starts_with(['$', '/', '~']) && is_real(value))
}

/// Whether a value is too irregular to be a word that stands elsewhere by chance.
pub(super) fn is_distinctive(value: &str) -> bool {
    value.len() >= 12
        && value.is_ascii()
        && value.contains(|c: char| c.is_ascii_digit())
        && value.contains(|c: char| c.is_ascii_alphabetic())
}

fn is_real(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    is_varied(value) && !lists::PLACEHOLDERS.iter().any(|word| lower.contains(word))
}

fn is_varied(value: &str) -> bool {
    let seen = value.bytes().fold(0u128, |seen, byte| seen | 1 << (byte & 127));
    seen.count_ones() >= 5
}

#[cfg(test)]
mod tests {
    use super::*;

    const RANDOM: &str = "q7Zr2LmX9vKp4TnB8wYc3HdF6jGs1RaE5uNo";

    #[test]
    fn tokens_are_told_from_placeholders_and_names() {
        for prefix in ["ghp_", "sk-ant-api03-", "sk_live_", "npm_"] {
            let token = format!("{prefix}{RANDOM}");
            assert_eq!(Vec::from_iter(tokens_in(&format!("key = \"{token}\";"))), [&token]);
        }
        let harmless = format!(
            "ghp_{} sk-your-key-goes-right-here-0000000000000000 AKIAIOSFODNN7EXAMPLE task-{RANDOM}
             npm_config_user_agent_of_the_current_process_here sk-fading-circle-with-a-long-class-name-2",
            "x".repeat(36)
        );
        assert_eq!(tokens_in(&harmless).next(), None);
    }

    #[test]
    fn a_key_needs_a_body() {
        let armour = |label: &str, body: &str| {
            format!("-----BEGIN {label}-----\\n{body}\n-----END {label}-----")
        };
        assert_eq!(
            private_key_in(&armour("RSA PRIVATE KEY", &format!("\n{RANDOM}"))),
            Some(RANDOM)
        );
        assert_eq!(private_key_in(&armour("RSA PRIVATE KEY", "...")), None);
        assert_eq!(private_key_in(&armour("CERTIFICATE", RANDOM)), None);
    }

    #[test]
    fn secret_values_are_read_from_common_formats() {
        for line in [
            "export API_KEY='@' # live",
            "//registry.example/:_authToken=@",
            "    oauth_token: @",
            "{\"auths\": {\"r\": {\"auth\": \"@\"}}}",
            "URL=postgres://app:@%db/app",
        ] {
            let line = line.replace('@', RANDOM).replace('%', "@");
            assert_eq!(Vec::from_iter(secret_values_in(&line)), [RANDOM], "{line}");
        }
        let harmless =
            "PORT=300012\nAPI_KEY=\nTOKEN=${OTHER_VALUE}\nPASSWORD=changeme\nkey = /a/file.pem";
        assert_eq!(secret_values_in(harmless).next(), None);
    }
}
