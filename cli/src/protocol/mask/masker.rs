//! Finding known secrets in text.
//!
//! A sieve looks at four bytes of every few, and rules out nearly all places. At the others, the
//! sorted spellings are narrowed down byte by byte. A library's automaton could neither step over
//! the line breaks that `base64` puts in or the colours of `grep`, nor say that the text ends in the
//! middle of a secret.

use std::ops::Range;

use super::colour::{self, ESCAPE};
use super::spellings;

const SAMPLE: usize = 4;
const LONGEST_STRIDE: usize = 8;
const SIEVE_BITS: u32 = 21;
/// A terminal makes `\r\n` of a line break, and a second terminal `\r\r\n`.
const LONGEST_BREAK: usize = 3;
/// Of the colour codes between two bytes of a secret.
const LONGEST_CODES: usize = 64;

#[derive(Clone)]
pub struct Secret {
    /// What stands in its place, such as `[REDACTED:NAME]`.
    pub mask: String,
    /// One line.
    pub value: String,
    /// The value with the escapes that it has in its file.
    pub written: String,
}

#[derive(Default)]
pub struct Masker {
    masks: Vec<String>,
    /// Sorted, each with the index of its mask.
    spellings: Vec<(Vec<u8>, usize)>,
    /// Each four bytes that stand near the start of a spelling.
    sieve: Sieve,
    /// The first four of each.
    starts: Sieve,
    /// How far apart the samples are. No spelling fits between two.
    stride: usize,
}

/// A set of samples, which may also claim to hold others.
#[derive(Default)]
struct Sieve(Vec<u64>);

pub(super) enum Found<'a> {
    Secret(Range<usize>, &'a str),
    /// From here on, the text is the start of a secret.
    Unfinished(usize),
}

impl Masker {
    /// Where two secrets share a spelling, the earlier one's mask stands for it.
    pub fn new(secrets: &[Secret]) -> Self {
        let mut spellings = Vec::new();
        for (index, secret) in secrets.iter().enumerate() {
            spellings.extend(spellings::of(secret).into_iter().map(|bytes| (bytes, index)));
        }
        spellings.retain(|(bytes, _)| bytes.len() >= SAMPLE);
        spellings.sort();
        spellings.dedup_by(|later, earlier| later.0 == earlier.0);
        let shortest = spellings.iter().map(|(bytes, _)| bytes.len()).min().unwrap_or(SAMPLE);
        let stride = (shortest + 1 - SAMPLE).min(LONGEST_STRIDE);
        let sieve_of = |count: usize| {
            Sieve::of(spellings.iter().flat_map(|(bytes, _)| bytes.windows(SAMPLE).take(count)))
        };
        let sieve = sieve_of(sieved_samples(stride));
        let starts = sieve_of(1);
        let masks = secrets.iter().map(|secret| secret.mask.clone()).collect();
        Self { masks, spellings, sieve, starts, stride }
    }

    pub fn is_empty(&self) -> bool {
        self.spellings.is_empty()
    }

    /// Whether this is the mask of one of its secrets.
    pub fn has_mask(&self, mask: &str) -> bool {
        self.masks.iter().any(|own| own == mask)
    }

    pub fn mask(&self, text: &[u8]) -> Vec<u8> {
        let mut masked = Vec::with_capacity(text.len());
        let mut copied = 0;
        for (place, mask) in self.secrets_in(text) {
            masked.extend_from_slice(&text[copied..place.start]);
            masked.extend_from_slice(mask.as_bytes());
            copied = place.end;
        }
        masked.extend_from_slice(&text[copied..]);
        masked
    }

    pub fn mask_str(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask(text.as_bytes())).into_owned()
    }

    /// Where each secret stands, and its mask.
    pub fn secrets_in<'a>(
        &'a self,
        text: &'a [u8],
    ) -> impl Iterator<Item = (Range<usize>, &'a str)> {
        let mut from = 0;
        std::iter::from_fn(move || match self.find(text, from, true)? {
            Found::Secret(place, mask) => {
                from = place.end;
                Some((place, mask))
            }
            Found::Unfinished(_) => None,
        })
    }

    /// The first secret at or after `from`. Of two that start together, the longer counts.
    pub(super) fn find(&self, text: &[u8], from: usize, is_whole: bool) -> Option<Found<'_>> {
        if self.is_empty() {
            return None;
        }
        let reach = sieved_samples(self.stride) + LONGEST_BREAK;
        let mut unchecked = from;
        let mut sampled = self.next_doubtful_sample(text, from);
        while unchecked < text.len() {
            if sampled < unchecked {
                sampled = self.next_doubtful_sample(text, unchecked);
            }
            // A colour code may have spoiled the samples of a secret that starts just before it.
            let code = memchr::memchr(ESCAPE, &text[unchecked..sampled.min(text.len())]);
            let doubtful = code.map_or(sampled, |offset| unchecked + offset);
            let first = unchecked.max(doubtful.saturating_sub(reach));
            unchecked = if doubtful + SAMPLE > text.len() { text.len() } else { doubtful + 1 };
            let mut starts = (first..unchecked).filter(|&start| self.may_start(&text[start..]));
            let found = starts.find_map(|start| self.starting(text, start, is_whole));
            if found.is_some() {
                return found;
            }
        }
        None
    }

    /// The place of the first sample that the sieve cannot rule out, or that the text cuts off.
    fn next_doubtful_sample(&self, text: &[u8], mut at: usize) -> usize {
        while let Some(sample) = text.get(at..).and_then(<[u8]>::first_chunk) {
            if self.sieve.may_hold(sample) {
                break;
            }
            at += self.stride;
        }
        at
    }

    #[inline(always)]
    fn may_start(&self, text: &[u8]) -> bool {
        text.first_chunk::<SAMPLE>().is_none_or(|sample @ [_, rest @ ..]| {
            self.starts.may_hold(sample)
                || rest.iter().any(|byte| matches!(*byte, b'\r' | b'\n' | ESCAPE))
        })
    }

    fn starting(&self, text: &[u8], start: usize, is_whole: bool) -> Option<Found<'_>> {
        let mut candidates = self.spellings.as_slice();
        let mut longest = None;
        let mut matched = 0;
        let mut in_break = 0;
        let mut in_codes = 0;
        let mut next = start;
        while let Some(&byte) = text.get(next) {
            if matched > 0
                && let Some(length) = colour::code_length(&text[next..])
                && in_codes + length <= LONGEST_CODES
            {
                in_codes += length;
                next += length;
                continue;
            }
            next += 1;
            if matched > 0 && in_break < LONGEST_BREAK && matches!(byte, b'\r' | b'\n') {
                in_break += 1;
                continue;
            }
            in_break = 0;
            in_codes = 0;
            let lower = candidates.partition_point(|(bytes, _)| bytes[matched] < byte);
            candidates = &candidates[lower..];
            let upper = candidates.partition_point(|(bytes, _)| bytes[matched] == byte);
            candidates = &candidates[..upper];
            matched += 1;
            if let [(bytes, mask), longer @ ..] = candidates
                && bytes.len() == matched
            {
                longest = Some(Found::Secret(start..next, &self.masks[*mask]));
                candidates = longer;
            }
            if candidates.is_empty() {
                return longest;
            }
        }
        if is_whole { longest } else { Some(Found::Unfinished(start)) }
    }
}

impl Sieve {
    fn of<'a>(samples: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut words = vec![0; 1 << (SIEVE_BITS - 6)];
        for bit in samples.filter_map(<[u8]>::first_chunk).map(hash) {
            words[bit / 64] |= 1 << (bit % 64);
        }
        Self(words)
    }

    #[inline(always)]
    fn may_hold(&self, sample: &[u8; SAMPLE]) -> bool {
        let bit = hash(sample);
        self.0[bit / 64] & (1 << (bit % 64)) != 0
    }
}

/// Enough that a whole stride of them lies on one side of a line break.
fn sieved_samples(stride: usize) -> usize {
    2 * stride + SAMPLE
}

#[inline(always)]
fn hash(sample: &[u8; SAMPLE]) -> usize {
    (u32::from_le_bytes(*sample).wrapping_mul(0x9e37_79b1) >> (32 - SIEVE_BITS)) as usize
}
