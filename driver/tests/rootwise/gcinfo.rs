//! `rootwise gcinfo`, on objects that we build, on small images made here, and on .NET's own.

use std::path::{Path, PathBuf};
use std::{env, fs};

use rootwise::gcinfo::coreclr::{Encoder, Header};
use rootwise::gcinfo::{Arch, Base, Change, GcMap, Kind, Reg, Root, Run};
use serde_json::{Value, json};

use crate::cli::rootwise;

fn gcinfo(args: &[&str]) -> (i32, String, String) {
    rootwise(&[&["gcinfo"], args].concat(), b"")
}

/// Runs the command on a file with these contents.
fn on_file(contents: &[u8], flags: &[&str]) -> (i32, String, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, contents).unwrap();
    let path = file.path().to_str().unwrap();
    let (status, out, err) = gcinfo(&[&[path], flags].concat());
    (status, out.replace(path, "FILE"), err.replace(path, "FILE"))
}

/// 64 bytes of code with two ranges, a register that is live across the gap, and two slots.
fn blob(arch: Arch) -> Vec<u8> {
    let (mut map, mut bytes) = (GcMap::new(arch), Vec::new());
    (map.code_len, map.interruptible) = (64, vec![4..16, 24..60]);
    let root = Root::reg(Reg::new(7), Kind::Interior);
    map.changes.extend([(8, true), (28, false)].map(|(offset, live)| Change {
        offset,
        root,
        live,
    }));
    let (base, kind) = (Base::StackPointer, Kind::Ref);
    map.untracked.push(Run { base, offset: 8, words: 2, kind, pinned: true });
    Encoder::default().encode(&map, &Header::default(), &mut bytes).unwrap();
    bytes
}

/// The address of an image's one section, which is also its offset in the file.
const SECTION: u32 = 0x200;

/// A ReadyToRun image for Linux with two methods that have this blob. The first has a funclet.
fn image(arch: Arch, blob: &[u8]) -> Vec<u8> {
    let (native, table, record) = (SECTION + 0x80, SECTION + 0xc0, SECTION + 0x100);
    let mut file = vec![0; 0x400];
    let mut put = |at: u32, words: &[u32]| {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        file[at as usize..][..bytes.len()].copy_from_slice(&bytes);
    };
    // The machine, and an unwind record up to its personality routine.
    let (machine, unwind): (u32, &[u32]) = match arch {
        Arch::X64 => (0x8664, &[3 << 16 | 1, 0, 0]),
        Arch::Arm64 => (0xaa64, &[1 << 27 | 2 << 22, 0, 0, 0]),
        _ => (0x5064, &[1 << 21, 2 << 16 | 5, 0, 0]),
    };
    put(0, &[u32::from_le_bytes(*b"MZ\0\0")]);
    put(
        0x3c,
        &[0x40, u32::from_le_bytes(*b"PE\0\0"), 1 << 16 | machine ^ 0x7b79, 0, 0, 0, 240, 0x20b],
    );
    put(0xc4, &[16]);
    put(0xc8 + 14 * 8, &[SECTION, 72]);
    put(0x150, &[0x200, SECTION, 0x200, SECTION]);

    let entries =
        [(0x1000, record), (0x1020, 0), (0x1040, record)].map(|(start, record)| match arch {
            Arch::X64 => vec![start, start + 0x20, record],
            _ => vec![start, record],
        });
    let entries = entries.concat();
    put(SECTION + 64, &[native]);
    put(native, &[u32::from_le_bytes(*b"RTR\0"), 16, 0, 1, 102, table, 4 * entries.len() as u32]);
    put(table, &entries);
    put(record, unwind);
    file[record as usize + 4 * (unwind.len() + 1)..][..blob.len()].copy_from_slice(blob);
    file
}

#[test]
fn a_blob_is_printed_as_json_or_as_text() {
    let args = ["--format", "coreclr", "--target", "x64", "--hex", &hex::encode(blob(Arch::X64))];
    let (status, out, _) = gcinfo(&[&args[..], &["--json"]].concat());
    let slot = |offset| json!({"base": "sp", "offset": offset, "pinned": true, "untracked": true});
    let expected = json!({
        "target": "x64",
        "header": {"fat": true, "code_length": 64, "outgoing_area_size": 0},
        "slots": [{"reg": 7, "interior": true}, slot(8), slot(16)],
        "safepoints": [],
        "ranges": [[4, 16], [24, 60]],
        "live_ranges": [[[8, 16], [24, 28]]],
    });
    assert_eq!((status, serde_json::from_str::<Value>(&out).unwrap()), (0, expected));
    insta::assert_snapshot!(gcinfo(&args).1, @r"
    the method, 64 bytes of x64
         untracked  [sp+8] pinned ref, 2 words
               0x4  interruptible until 0x10
               0x8  +rdi byref
              0x18  interruptible until 0x3c
              0x1c  -rdi byref
    ");
}

#[test]
fn each_method_of_an_image_is_checked() {
    for arch in [Arch::X64, Arch::Arm64, Arch::Riscv64] {
        let report = "2 have the same bytes (100.00%)\n2 methods, 0 mismatches\n";
        assert_eq!(on_file(&image(arch, &blob(arch)), &["--check"]), (0, report.into(), "".into()));
    }
    let mut only_il = image(Arch::X64, &[]);
    only_il[SECTION as usize + 64..][..4].fill(0);
    assert_eq!(on_file(&only_il, &["--check"]), (0, "0 methods, 0 mismatches\n".into(), "".into()));

    let mut damaged = blob(Arch::X64);
    damaged[4..].fill(0xff);
    let (status, out, _) = on_file(&image(Arch::X64, &damaged), &["--check"]);
    assert!(
        out.starts_with("FILE: the method at 0x1000: GC info is corrupt: bad range\n"),
        "{out}"
    );
    assert_eq!((status, out.lines().last()), (1, Some("2 methods, 2 mismatches")));
}

#[test]
fn bad_input_is_named() {
    #[track_caller]
    fn refused((status, out, err): (i32, String, String), cause: &str) {
        assert!(status == 2 && out.is_empty() && err.contains(cause), "{status}: {out}{err}");
    }
    let sound = image(Arch::X64, &blob(Arch::X64));
    let edited = |at: u32, byte| {
        let mut file = sound.clone();
        file[at as usize] = byte;
        on_file(&file, &["--check"])
    };
    refused(on_file(&sound[..0x3ff], &["--check"]), "cannot read FILE: it is truncated");
    refused(on_file(&sound[..0x60], &["--check"]), "its PE header is damaged or cut short");
    refused(on_file(b"", &["--check"]), "neither an ELF file nor a .NET assembly");
    refused(on_file(&sound, &["--target", "arm64"]), "it is not for arm64");
    refused(edited(0xc8 + 14 * 8 + 1, 0), "it is not a .NET assembly");
    refused(edited(0x44, 0), "its code is for machine 0xfd00");
    refused(edited(SECTION + 0x84, 10), "it has ReadyToRun version 10");
    refused(edited(SECTION + 0x88, 0x20), "its code is in a composite image");
    refused(on_file(b"\x7fELF\x02", &[]), "it is damaged or cut short");
    refused(gcinfo(&["--hex", "abc"]), "cannot read --hex");
    refused(gcinfo(&["--format", "coreclr", "--hex", "01"]), "GC info is truncated");
    refused(gcinfo(&[]), "required");
}

#[test]
fn our_own_format_is_read_from_an_object_or_from_hex() {
    let folder = tempfile::tempdir().unwrap();
    let object = folder.path().join("a.o");
    let source = crate::support::example("exceptions");
    let build =
        ["build", source.to_str().unwrap(), "--target", "arm64", "-o", object.to_str().unwrap()];
    assert_eq!(rootwise(&build, b"").0, 0);
    let object = fs::read(object).unwrap();

    let (status, out, _) = on_file(&object, &["--json"]);
    let functions: Vec<Value> =
        out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(status == 0 && functions.iter().all(|it| it["target"] == "arm64"));
    assert!(functions.iter().any(|it| it["name"] == "main"));
    assert!(functions.iter().any(|it| it["funclets"][0]["map"]["safepoints"][0].is_array()));
    let count = functions.len();
    let report = format!("{count} have the same bytes (100.00%)\n{count} methods, 0 mismatches\n");
    assert_eq!(on_file(&object, &["--check"]).1, report);
    let text = on_file(&object, &[]).1;
    assert!(text.contains("FILE: `main`, ") && text.contains("\nfunclet 0 at +0x"), "{text}");

    // The example in docs/gc-info.md.
    insta::assert_snapshot!(gcinfo(&["--hex", "5b91a8f7ad04"]).1, @r"
    the method, 53 bytes of x64
             frame  8 bytes, return address in [caller_sp-8]
              0x12  safepoint: rax ref (result), rbx ref
              0x34  safepoint
    ");
}

#[test]
#[ignore = "needs .NET 10 in DOTNET_ROOT"]
fn every_method_of_the_shared_framework_survives() {
    let root = PathBuf::from(env::var_os("DOTNET_ROOT").expect("DOTNET_ROOT is set"));
    let list = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let versions = list(&root.join("shared/Microsoft.NETCore.App"));
    let is_ten = |path: &PathBuf| path.file_name().unwrap().as_encoded_bytes().starts_with(b"10.");
    let framework = versions.filter(is_ten).max().expect("DOTNET_ROOT has .NET 10");
    let files: Vec<_> =
        list(&framework).filter(|it| it.extension().is_some_and(|it| it == "dll")).collect();

    let args: Vec<_> = files.iter().map(|it| it.to_str().unwrap()).chain(["--check"]).collect();
    let (status, out, err) = gcinfo(&args);
    assert_eq!(status, 0, "{out}{err}");
    let counts = out.lines().map(|line| line.split(' ').next().unwrap().parse::<u32>().unwrap());
    let [same_bytes, methods] = counts.collect::<Vec<_>>()[..] else { panic!("{out}") };
    assert!(methods > 100_000 && same_bytes * 100 >= methods * 99, "{out}");
}
