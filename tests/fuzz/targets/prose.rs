//! The redactor and the context scan.

#![no_main]

use hermes_shim::fuzzing::{Stream, redact_command, scan};

fn redacted(bytes: &[u8], read_size: usize) -> Vec<u8> {
    let mut stream = Stream::default();
    let mut out = Vec::new();
    for chunk in bytes.chunks(read_size) {
        stream.push(chunk, &mut out);
    }
    stream.finish(&mut out);
    out
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    assert_eq!(redacted(bytes, 7), redacted(bytes, usize::MAX));
    let text = String::from_utf8_lossy(bytes);
    assert_eq!(redact_command(&text).matches("$(").count(), text.matches("$(").count());
    assert!(scan("file", &text).iter().all(|finding| finding.line <= text.lines().count()));
});
