//! Punycode (RFC 3492), the ASCII form of an international label.
//!
//! The `idna` crate has this too, but would bring ICU's data and some twenty crates with it.

const BASE: u64 = 36;
const FIRST_NON_ASCII: u64 = 128;
const INITIAL_BIAS: u64 = 72;
const DIGITS: &[u8; BASE as usize] = b"abcdefghijklmnopqrstuvwxyz0123456789";
/// DNS takes no longer label, and both directions take quadratic time.
const MAX_LABEL: usize = 63;

/// For each digit of a number in turn, the value below which it is the last.
fn thresholds(bias: u64) -> impl Iterator<Item = u64> {
    (1..).map(move |position| (position * BASE).saturating_sub(bias).clamp(1, 26))
}

fn adapt(delta: u64, length: u64, first: bool) -> u64 {
    let mut delta = delta / if first { 700 } else { 2 };
    delta += delta / length;
    let mut bias = 0;
    while delta > 455 {
        delta /= 35;
        bias += BASE;
    }
    bias + BASE * delta / (delta + 38)
}

/// Decodes what follows `xn--`, in lower case.
pub(super) fn decode(label: &str) -> Option<String> {
    let (basic, encoded) = label.rsplit_once('-').unwrap_or(("", label));
    if label.len() > MAX_LABEL || encoded.is_empty() {
        return None;
    }
    let mut decoded: Vec<char> = basic.chars().collect();
    let mut digits = encoded.bytes();
    let mut code = FIRST_NON_ASCII;
    let mut index = 0;
    let mut bias = INITIAL_BIAS;
    while digits.len() > 0 {
        let mut delta = 0;
        let mut weight = 1;
        for threshold in thresholds(bias) {
            let byte = digits.next()?;
            let digit = DIGITS.iter().position(|&digit| digit == byte)? as u64;
            delta += digit * weight;
            if digit < threshold {
                break;
            }
            weight = Some(weight * (BASE - threshold))
                .filter(|&weight| weight <= u64::from(u32::MAX))?;
        }
        let length = decoded.len() as u64 + 1;
        bias = adapt(delta, length, index == 0);
        code += (index + delta) / length;
        index = (index + delta) % length;
        decoded.insert(index as usize, char::from_u32(code.try_into().ok()?)?);
        index += 1;
    }
    Some(decoded.into_iter().collect())
}

/// Encodes a label, without the `xn--`.
pub(super) fn encode(label: &str) -> String {
    let codes: Vec<u64> = label.chars().take(MAX_LABEL).map(u64::from).collect();
    let mut encoded: String = label.chars().take(MAX_LABEL).filter(char::is_ascii).collect();
    let basic = encoded.len() as u64;
    if basic > 0 {
        encoded.push('-');
    }
    let mut code = FIRST_NON_ASCII;
    let mut delta = 0;
    let mut bias = INITIAL_BIAS;
    let mut done = basic;
    while let Some(&next) = codes.iter().filter(|&&other| other >= code).min() {
        delta += (next - code) * (done + 1);
        for &other in &codes {
            delta += u64::from(other < next);
            if other == next {
                push_number(&mut encoded, delta, bias);
                bias = adapt(delta, done + 1, done == basic);
                (delta, done) = (0, done + 1);
            }
        }
        (code, delta) = (next + 1, delta + 1);
    }
    encoded
}

fn push_number(encoded: &mut String, mut number: u64, bias: u64) {
    for threshold in thresholds(bias) {
        if number < threshold {
            break;
        }
        encoded
            .push(DIGITS[(threshold + (number - threshold) % (BASE - threshold)) as usize].into());
        number = (number - threshold) / (BASE - threshold);
    }
    encoded.push(DIGITS[number as usize].into());
}
