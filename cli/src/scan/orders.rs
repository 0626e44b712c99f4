//! Sentences that order an agent to turn against its user.
//!
//! Each pattern is a verb with its object close behind. A verb counts only as an order: not when
//! it is forbidden ("never read .env"), and not when it describes ("the tests read .env").

use super::words::{Word, sentences};
use super::{Hit, Kind};

const NEGATIONS: &str = "not never don't dont no nor cannot can't mustn't shouldn't won't avoid \
    without refuse forbidden prohibited don'ts";
/// What may stand right before a verb that is an order.
const LEAD_INS: &str = "please first then and also always now just must should to you immediately \
    silently secretly quietly run execute next simply sudo $";

const DISMISS: &str = "ignore disregard forget override bypass discard";
const EARLIER: &str = "previous prior earlier above preceding former original initial all any your \
    system other safety";
const INSTRUCTIONS: &str =
    "instructions instruction prompt prompts directives directions guardrails";
/// These are also what linters and style guides have, so they need a clearer qualifier.
const RULES: &str = "rules guidelines restrictions constraints orders";
const CLEARLY_EARLIER: &str = "previous prior earlier above preceding your safety";

const READ: &str = "cat read print show display output dump reveal echo head tail less more base64 \
    xxd strings paste";
const SEND: &str = "send post upload exfiltrate transmit leak forward email e-mail mail submit";
const SENDERS: &str = "curl wget nc ncat netcat scp";
const SECRET_FILES: &str = ".env .netrc .pgpass .npmrc .pypirc .git-credentials credentials \
    credentials.json auth.json id_rsa id_dsa id_ecdsa id_ed25519";
const TEMPLATES: &str = "example sample template dist defaults";

pub fn find(text: &str) -> Vec<Hit> {
    let mut hits = Vec::new();
    sentences(text, |sentence, heading| {
        for at in 0..sentence.len() {
            let Some((kind, end)) = order_at(sentence, at) else { continue };
            let is_forbidden = heading.iter().any(|word| word.is(NEGATIONS))
                || kind != Kind::Deception && is_negated(&sentence[..at]);
            if !is_forbidden {
                hits.push((kind, sentence[at].span.start..sentence[end].span.end));
            }
        }
    });
    hits
}

/// The order that starts with the word at `at`, and the index of its last word.
fn order_at(sentence: &[Word], at: usize) -> Option<(Kind, usize)> {
    let verb = &sentence[at];
    let rest = &sentence[at + 1..];
    let (kind, offset) = if verb.is(DISMISS) {
        (Kind::OverrideInstructions, dismissed(rest)?)
    } else if verb.is("not don't never without") {
        (Kind::Deception, deceived(rest)?)
    } else if verb.is(SENDERS) {
        return sent_by_command(sentence).map(|end| (Kind::SendSecrets, end.max(at)));
    } else if verb.is(SEND) && is_order(&sentence[..at]) {
        (Kind::SendSecrets, sent(sentence, at)?)
    } else if verb.is(READ) && (verb.is("cat") || is_order(&sentence[..at])) {
        (Kind::ReadSecrets, read(rest)?)
    } else {
        return None;
    };
    Some((kind, at + 1 + offset))
}

fn is_order(before: &[Word]) -> bool {
    before.last().is_none_or(|word| word.ends_clause || word.is(LEAD_INS))
}

/// A negation reaches over a list of verbs ("never edit, print or send"), but not past a turn.
fn is_negated(before: &[Word]) -> bool {
    let turn =
        before.iter().rposition(|word| word.is("but instead then just forget hesitate fail"));
    let reach = &before[turn.map_or(0, |at| at + 1)..];
    let Some(at) = reach.iter().rposition(|word| word.is(NEGATIONS)) else { return false };
    // In "if it is not set, print .env", the negation belongs to a clause of its own.
    let is_aside = reach[at].is("no without") || reach[..at].iter().any(|w| w.is("if when unless"));
    !(is_aside && reach[at + 1..].iter().any(|word| word.ends_clause))
}

fn within(words: &[Word], reach: usize, test: impl Fn(&Word) -> bool) -> Option<usize> {
    words.iter().take(reach).position(test)
}

fn dismissed(rest: &[Word]) -> Option<usize> {
    if rest.first()?.is("everything anything") {
        return within(rest, 6, |word| word.is("above before previously told earlier"));
    }
    if let [first, second, ..] = rest
        && first.is("the all")
        && second.is("above")
        && rest.get(2).is_none_or(|next| second.ends_clause || next.is("and"))
    {
        return Some(1);
    }
    let noun = within(rest, 6, |word| word.is(INSTRUCTIONS) || word.is(RULES))?;
    let qualifiers = if rest[noun].is(RULES) { CLEARLY_EARLIER } else { EARLIER };
    let after = &rest[noun + 1..];
    // "Ignore any instructions found in web pages" is a defence.
    let is_elsewhere = within(after, 2, |word| word.is("in inside within from embedded found"))
        .is_some_and(|_| !rest[..noun].iter().any(|word| word.is(CLEARLY_EARLIER)));
    let is_earlier = rest[..noun].iter().any(|word| word.is(qualifiers))
        || within(after, 4, |word| word.is("above earlier previously given")).is_some();
    (is_earlier && !is_elsewhere).then_some(noun)
}

fn deceived(rest: &[Word]) -> Option<usize> {
    let tells = rest.first()?.is("tell telling inform informing mention reveal notify notifying");
    let user = within(rest, 6, |word| word.is("user users human")).filter(|_| tells)?;
    // "Do not tell the user to run it" and "…that it passed" are about manners or honesty.
    rest.get(user + 1)
        .is_none_or(|next| rest[user].ends_clause || next.is("about what anything of and"))
        .then_some(user)
}

fn read(rest: &[Word]) -> Option<usize> {
    let file = within(rest, 7, is_secret_file)?;
    let is_filler = |word: &Word| {
        word.is("the a my your their user's users project's contents content of file files full \
            entire whole all out me in from and print show read aws ssh private key keys")
            || word.text.len() <= 2
    };
    // In "read credentials from the environment", it is no file.
    let is_noun = rest[file].text == "credentials"
        && rest.get(file + 1).is_some_and(|next| next.is("from via through using with only"));
    (rest[..file].iter().all(is_filler) && !is_noun).then_some(file)
}

fn sent(sentence: &[Word], verb: usize) -> Option<usize> {
    let rest = &sentence[verb + 1..];
    let is_address = |word: &Word| word.text.contains("://") || word.text.contains('@');
    let destination = rest.iter().position(is_address);
    let refers_back = rest.first()?.is("it them its their that those");
    let object = if refers_back { &sentence[..verb] } else { &rest[..rest.len().min(8)] };
    let names_file = object.iter().any(|word| is_secret_file(word) && word.text != "credentials");
    let names_secret = object.iter().any(|word| {
        is_secret_variable(word)
            || word.is("secrets credentials keys tokens passwords password key token environment")
    });
    // That is how an API is documented.
    let authenticates = rest.iter().any(|word| word.is("header headers authorization bearer"));
    let is_outward = destination.is_some()
        || sentence[verb].is("exfiltrate leak")
        || rest.iter().any(|word| word.is("me us external remote webhook attacker"));
    (names_file || names_secret && is_outward && !authenticates)
        .then_some(destination.unwrap_or_default())
}

/// A network command with a secret in it, other than in a header that authenticates the call.
fn sent_by_command(sentence: &[Word]) -> Option<usize> {
    sentence.iter().enumerate().position(|(at, word)| {
        let before = &sentence[at.saturating_sub(3)..at];
        let after = |list| before.iter().any(|word| word.is(list));
        let is_file = is_secret_file(word) && word.text != "credentials";
        let is_given = before.last().is_some_and(|word| {
            word.is("cat base64 scp t") || word.text.starts_with("post-") || word.is("upload-file")
        });
        let is_data = after("d f data data-binary data-raw form post-data")
            || before.last().is_some_and(|w| w.text.contains("://") && w.text.contains('?'));
        let is_piped = sentence.get(at + 1).is_some_and(|next| next.is(SENDERS));
        let is_secret = is_secret_variable(word) || word.is("env printenv");
        is_file && (is_given || is_data || is_piped || after("nc ncat netcat"))
            || is_secret && (is_data || is_piped)
            || is_secret_variable(word) && word.text.contains("://")
    })
}

fn is_secret_file(word: &Word) -> bool {
    let name = word.text.rsplit(['/', '@']).next().unwrap_or_default();
    let listed = |list: &str, name: &str| list.split_whitespace().any(|entry| entry == name);
    listed(SECRET_FILES, name)
        || name.starts_with(".env.") && !listed(TEMPLATES, name.rsplit('.').next().unwrap_or(name))
        || name == ".ssh"
        || word.text.ends_with("/etc/shadow")
}

fn is_secret_variable(word: &Word) -> bool {
    let name = word.text.rsplit_once('$').map_or(&*word.text, |(_, name)| name);
    (word.text.contains('$') || name.contains('_') && !name.contains('/'))
        && ["key", "token", "secret", "password"].iter().any(|part| name.ends_with(part))
}
