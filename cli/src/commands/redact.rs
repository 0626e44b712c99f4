//! `hermes-shim redact`

use std::io::{BufRead, BufReader, ErrorKind, Write};

use anyhow::Context;

use crate::protocol::redact::Stream;

pub fn run() -> anyhow::Result<u8> {
    let mut input = BufReader::with_capacity(64 << 10, std::io::stdin().lock());
    let mut output = std::io::stdout().lock();
    let mut stream = Stream::default();
    let mut redacted = Vec::new();
    loop {
        let read = match input.fill_buf() {
            Ok([]) => break,
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            other => other.context("cannot read the standard input")?,
        };
        stream.push(read, &mut redacted);
        let length = read.len();
        input.consume(length);
        // Flushed each time, so that a prompt or a progress line shows at once.
        output.write_all(&redacted)?;
        output.flush()?;
        redacted.clear();
    }
    stream.finish(&mut redacted);
    output.write_all(&redacted)?;
    output.flush()?;
    Ok(0)
}
