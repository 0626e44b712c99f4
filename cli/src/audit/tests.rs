use std::fs;
use std::os::unix::fs::MetadataExt;

use super::{Event, KEPT, Log, Reader, Record, file};
use crate::base::paths::Paths;

fn scratch() -> (tempfile::TempDir, Paths) {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path().to_owned();
    (folder, Paths { hermes_home: home.join(".hermes"), home, ..Paths::default() })
}

fn notice(log: &Log, message: impl ToString) {
    log.record("run", Event::Notice { message: message.to_string() }).unwrap();
}

fn messages(reader: &mut Reader) -> Vec<String> {
    let lines = std::iter::from_fn(|| reader.next_line().unwrap());
    let message = |line: Vec<u8>| match serde_json::from_slice(&line) {
        Ok(Record { event: Event::Notice { message }, .. }) => message,
        _ => "damaged".into(),
    };
    lines.map(message).collect()
}

#[test]
fn concurrent_writers_lose_nothing_across_rotations() {
    let (_folder, paths) = scratch();
    let log = Log::new(&paths, 20_000);
    std::thread::scope(|scope| {
        for writer in 0..8 {
            let log = &log;
            scope.spawn(move || {
                for n in 0..100 {
                    notice(log, writer * 100 + n);
                }
            });
        }
    });
    let mut numbers: Vec<u32> =
        messages(&mut Reader::new(&paths)).iter().map(|text| text.parse().unwrap()).collect();
    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(0..800));
    assert_eq!(fs::metadata(file(&paths, 2)).unwrap().mode() & 0o777, 0o600);
    assert_eq!(fs::metadata(paths.data_dir()).unwrap().mode() & 0o777, 0o700);
}

#[test]
fn a_reader_follows_rotations_and_the_oldest_file_goes() {
    let (_folder, paths) = scratch();
    let log = Log::new(&paths, 1);
    let mut reader = Reader::new(&paths);
    assert!(messages(&mut reader).is_empty());
    for round in [["a", "b", "c"], ["d", "e", "f"], ["g", "h", "i"]] {
        for message in &round {
            notice(&log, message);
        }
        assert_eq!(messages(&mut reader), round);
    }
    assert_eq!(fs::read_dir(paths.data_dir()).unwrap().count(), KEPT + 1);
    assert_eq!(messages(&mut Reader::new(&paths)), ["d", "e", "f", "g", "h", "i"]);
}

#[test]
fn a_line_that_a_killed_writer_left_does_not_spoil_the_next() {
    let (_folder, paths) = scratch();
    fs::create_dir_all(paths.data_dir()).unwrap();
    fs::write(file(&paths, 0), "{\"version\":1,\"ti").unwrap();
    notice(&Log::new(&paths, 1 << 20), "token=abc\n");
    assert_eq!(messages(&mut Reader::new(&paths)), ["damaged", "token=[REDACTED]\n"]);
    assert_eq!(fs::metadata(file(&paths, 0)).unwrap().mode() & 0o777, 0o600);
}

#[test]
fn a_huge_text_keeps_both_its_ends() {
    let (_folder, paths) = scratch();
    notice(&Log::new(&paths, 1 << 20), format!("start{}end", "é".repeat(100_000)));
    let stored = messages(&mut Reader::new(&paths)).remove(0);
    assert!(stored.starts_with("start") && stored.ends_with("end") && stored.len() < 70_000);
}
