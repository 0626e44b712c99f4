//! Pairing codes.

use ring::digest::{SHA256, digest};

/// Without 0, O, 1 and I. It has 32 letters, so a random byte picks one without bias.
const ALPHABET: &[u8; 32] = b"ABCDEFGHJKLMNPQRSTUVWXYZ23456789";
const LENGTH: usize = 8;

/// It has neither `Debug` nor `Display`, so it cannot slip into a message.
#[derive(Clone)]
pub struct Code(String);

impl Code {
    pub fn random() -> Result<Self, getrandom::Error> {
        let mut bytes = [0; LENGTH];
        getrandom::fill(&mut bytes)?;
        let letter = |&byte: &u8| char::from(ALPHABET[usize::from(byte) % ALPHABET.len()]);
        Ok(Self(bytes.iter().map(letter).collect()))
    }

    /// A code as a person typed it.
    pub fn typed(text: &str) -> Self {
        Self(text.trim().to_ascii_uppercase())
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// The stored form: SHA-256 of `USER:CODE`, in hexadecimal.
    pub fn hash_for(&self, user: &str) -> String {
        let hash = digest(&SHA256, format!("{user}:{}", self.0).as_bytes());
        hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::Code;

    #[test]
    fn codes_use_all_32_unambiguous_letters() {
        let codes: Vec<Code> = (0..1000).map(|_| Code::random().unwrap()).collect();
        assert!(codes.iter().all(|code| code.reveal().len() == 8));
        let letters: BTreeSet<char> = codes.iter().flat_map(|code| code.reveal().chars()).collect();
        assert_eq!(letters.len(), 32);
        assert!(!"0O1I".chars().any(|letter| letters.contains(&letter)));
    }
}
