//! A config file: its encoding, its YAML, and the editing of its allowlist.

#![no_main]

use hermes_shim::fuzzing::{decode, parse_yaml, with_entries};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = decode(bytes).text;
    let _ = parse_yaml(&text);
    if let Ok(edited) = with_entries(&text, &["rm -r data".parse().expect("it is an entry")]) {
        let root = parse_yaml(&edited).ok().expect("an edited file can be read");
        let items = root.get("command_allowlist").expect("it has the list").items().iter();
        // A blank item is no entry, and stays as the user wrote it.
        let texts = items.filter(|item| !item.is_null()).map(|item| item.text().map(str::trim));
        let entries: Vec<_> = texts.filter(|text| *text != Some("")).collect();
        assert_eq!(entries, [Some("rm -r data")]);
    }
});
