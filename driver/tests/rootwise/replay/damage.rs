//! Files that are old, new, cut short or corrupt.

use std::fs;
use std::path::Path;

use rootwise::ir::internal::stored::Reader;
use rootwise::record::internal::{Entries, Entry, Format, RECORDING};
use rootwise::record::{Error, Recorded, Recorder, Recording};
use rootwise::{Compiler, Options};
use tempfile::NamedTempFile;

use super::{names, read_all, record};
use crate::support::{modes_of_every_target, parse, read};

/// `ROOTWISE_RECORD=version-1.rwrec rootwise verify version-1.rw`, by the first release. Never write it again.
pub(super) const STORED: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/version-1.rwrec");

#[test]
fn a_recording_of_version_1_opens_and_replays() {
    let (all, source) = (read_all(STORED.as_ref()), read(&Path::new(STORED).with_extension("rw")));
    let found: Vec<_> = all.iter().map(|recorded| recorded.function().to_string()).collect();
    assert_eq!(found, source.functions.iter().map(ToString::to_string).collect::<Vec<_>>());
    for mut compiler in modes_of_every_target().step_by(4).map(Compiler::new) {
        for recorded in &all {
            let host = recorded.host();
            let code = compiler.compile(recorded.function(), &host);
            assert_eq!((host.missing(), code.err().map(|error| error.to_string())), (None, None));
        }
    }
}

/// A recording of `a`, `b` and `c`, and where its header and each entry end.
fn small() -> (NamedTempFile, Vec<u8>, Vec<usize>) {
    let file = NamedTempFile::new().unwrap();
    let recorder = Recorder::open(&file).unwrap().enriching(false);
    let length = || fs::read(&file).unwrap().len();
    let mut ends = vec![length()];
    for name in ["a", "b", "c"] {
        record(&recorder, &parse(&format!("func {name}() {{ return }}")), Options::default());
        ends.push(length());
    }
    let bytes = fs::read(&file).unwrap();
    (file, bytes, ends)
}

/// How many entries can be read from a file of these bytes, and what is said of the rest.
fn salvage(file: &NamedTempFile, bytes: &[u8]) -> (usize, Vec<Error>) {
    fs::write(file, bytes).unwrap();
    let all: Vec<_> = Recording::open(file).map_or_else(|error| vec![Err(error)], Vec::from_iter);
    (all.iter().flatten().count(), all.into_iter().filter_map(Result::err).collect())
}

#[test]
fn a_file_is_read_up_to_its_last_whole_entry_and_then_added_to() {
    let (file, bytes, ends) = small();
    let more = parse("func d() { return }");
    for length in 0..bytes.len() {
        let (count, errors) = salvage(&file, &bytes[..length]);
        assert_eq!(count, ends[1..].iter().filter(|&&end| end <= length).count());
        match errors[..] {
            [Error::Truncated { whole, .. }] => assert_eq!(whole, count as u64),
            _ => assert!(errors.is_empty() && ends.contains(&length), "{length}: {errors:?}"),
        }
        assert_eq!(errors.is_empty(), ends.contains(&length));
        record(&Recorder::open(&file).unwrap().enriching(false), &more, Options::default());
        assert_eq!(names(file.path()), [&["a", "b", "c"][..count], &["d"]].concat());
    }
}

#[test]
fn no_damaged_byte_is_believed() {
    let (file, bytes, ends) = small();
    for at in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[at] ^= 1;
        let (count, errors) = salvage(&file, &damaged);
        let entry = ends.iter().position(|&end| at < end).unwrap();
        match errors[..] {
            [Error::Foreign { .. }] => assert!(at < 8),
            [Error::Newer { .. }] => assert!((9..12).contains(&at)),
            // Only a head says where the next entry is.
            [Error::Corrupt { .. }] if entry == 0 || at < ends[entry - 1] + 28 => {
                assert_eq!(count, entry.saturating_sub(1));
                assert!(matches!(Recorder::open(&file), Err(Error::Corrupt { .. })));
                assert_eq!(fs::read(&file).unwrap(), damaged);
            }
            [Error::Corrupt { .. }] => assert_eq!(count, 2),
            // Some bits of DEFLATE's tables mean nothing.
            [] if entry > 0 && at >= ends[entry - 1] + 28 => {
                assert_eq!(names(file.path()), ["a", "b", "c"]);
            }
            _ => panic!("{at}: {errors:?}"),
        }
    }
}

#[test]
fn a_newer_file_is_refused_and_left_alone() {
    let (file, bytes, ends) = small();
    let newer = Format { version: RECORDING.version + 1, ..RECORDING };
    let newer = [&newer.header(), &bytes[ends[0]..]].concat();
    let (count, errors) = salvage(&file, &newer);
    assert!(count == 0 && errors[0].to_string().contains("newer version"), "{errors:?}");
    assert!(matches!(Recorder::open(&file), Err(Error::Newer { .. })));
    assert_eq!(fs::read(&file).unwrap(), newer);

    // An addition needs no new version, and spoils only the entries that use it.
    let first = Entries::new(&RECORDING, &bytes[..]).unwrap().next().unwrap().unwrap();
    let mut contents = first.contents().unwrap();
    let at = contents.windows(8).position(|word| word == b"opt=full").unwrap();
    contents[at + 4..at + 8].copy_from_slice(b"best");
    let added = [&bytes, Entry::of_bytes(&contents).unwrap().as_bytes()].concat();
    let (count, errors) = salvage(&file, &added);
    let said = "it was written by a newer version of Rootwise: entry 4 has the option `opt=best`";
    assert_eq!((count, errors[0].to_string()), (3, said.to_owned()));
}

/// The checks catch accidents. This gets past them, as a file that was made to could.
#[test]
fn altered_contents_are_refused_or_compile_without_a_panic() {
    let entries = Entries::new(&RECORDING, fs::File::open(STORED).unwrap()).unwrap();
    let originals: Vec<_> = entries.map(|entry| entry.unwrap().contents().unwrap()).collect();
    let rounds = std::env::var("ROOTWISE_SEEDS").map_or(3000, |count| count.parse().unwrap());
    let (modes, mut accepted): (Vec<_>, _) = (modes_of_every_target().collect(), 0);
    let mut compiler = Compiler::new(Options::default());
    for seed in 0..rounds {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = random.choice(&originals).unwrap().clone();
        for _ in 0..random.usize(1..3) {
            let at = random.usize(..bytes.len());
            match random.u8(..8) {
                0 => bytes[at] = random.u8(..),
                1 => _ = bytes.splice(at..=at, [0xff, 0xff, 0xff, 0xff, random.u8(..16)]),
                _ => bytes[at] = bytes[at].wrapping_add_signed(random.i8(-3..=3)),
            }
        }
        let Ok(recorded) = Reader::new(&bytes).get::<Recorded>() else { continue };
        accepted += 1;
        _ = recorded.function().to_string();
        compiler.set_options(*random.choice(&modes).unwrap());
        _ = compiler.compile(recorded.function(), &recorded.host());
    }
    assert!((rounds / 20..rounds * 9 / 10).contains(&accepted), "{accepted}");
}
