//! Repeatable random text for the parsers' tests.

/// `count` texts, each of up to `longest` of the pieces in a random order.
pub fn texts(pieces: &[&str], longest: usize, count: usize) -> impl Iterator<Item = String> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count)
        .map(move |n| (0..=n % longest).map(|_| pieces[random.usize(..pieces.len())]).collect())
}
