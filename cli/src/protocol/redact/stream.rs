//! Redacting input of any length, however it is cut into reads.

use super::context::{Context, LOOK_BEHIND};
use super::extent::Extent;
use super::secret::LOOK_AHEAD;

/// A little more than is looked back at, as the search may start before an opening quote.
const KEPT: usize = LOOK_BEHIND + 2;

/// Holds back only the unfinished last word, and at most [`LOOK_AHEAD`] bytes of it.
#[derive(Default)]
pub struct Stream {
    /// What was passed on last, then what is held back.
    window: Vec<u8>,
    passed: usize,
    hiding: Option<Extent>,
}

impl Stream {
    /// Takes more input, and appends to `out` what can be decided by now.
    pub fn push(&mut self, input: &[u8], out: &mut Vec<u8>) {
        self.window.extend_from_slice(input);
        let undecided = self.window.iter().rev().take(LOOK_AHEAD).take_while(|byte| **byte > b' ');
        self.pass(self.passed.max(self.window.len() - undecided.count()), out);
    }

    pub fn finish(mut self, out: &mut Vec<u8>) {
        self.pass(self.window.len(), out);
    }

    fn pass(&mut self, end: usize, out: &mut Vec<u8>) {
        super::copy(&self.window, self.passed..end, &Context::Nearby, &mut self.hiding, out);
        self.passed = end.min(KEPT);
        self.window.drain(..end - self.passed);
    }
}

#[cfg(test)]
mod tests {
    use super::{KEPT, LOOK_AHEAD, Stream};

    #[test]
    fn an_endless_word_or_secret_takes_no_more_memory() {
        for (start, shown) in [("x", 1 + 200 * 1000), ("token=", "token=[REDACTED]".len())] {
            let mut stream = Stream::default();
            let mut out = Vec::new();
            stream.push(start.as_bytes(), &mut out);
            for _ in 0..200 {
                stream.push(&[b'a'; 1000], &mut out);
                assert!(stream.window.len() <= KEPT + LOOK_AHEAD);
            }
            stream.finish(&mut out);
            assert_eq!(out.len(), shown);
        }
    }
}
