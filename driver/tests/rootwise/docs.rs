//! The manual's code compiles, and its links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use rootwise::Compiler;
use rootwise::reference::ReferenceHost;

use crate::support::{checked_options, parse, runtime};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn files_in(folder: &str) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path())
}

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let pages = files_in("docs").filter(|path| path.extension().is_some_and(|it| it == "md"));
    pages
        .chain([root().join("README.md")])
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
}

fn squeezed(code: &str) -> String {
    code.split_whitespace().collect()
}

#[test]
fn every_block_of_code_is_checked() {
    let read = |path| squeezed(&fs::read_to_string(path).unwrap());
    let tiny: String = files_in("driver/examples/tiny").map(read).collect();
    let doctests = include_str!("../../src/lib.rs");
    for (path, page) in pages() {
        let name = path.file_name().unwrap().to_str().unwrap();
        for block in page.split("```").skip(1).step_by(2) {
            match block.split_once('\n').unwrap() {
                ("rw", source) => {
                    let module = parse(source);
                    let host = ReferenceHost::new(&module, &runtime(None)).unwrap();
                    Compiler::new(checked_options()).compile_module(&module, &host).unwrap();
                }
                ("rust", code) if name == "tutorial.md" => {
                    assert!(tiny.contains(&squeezed(code)), "the example no longer has:\n{code}");
                }
                ("rust", _) => assert!(doctests.contains(name), "no doctest runs {name}"),
                ("sh" | "text" | "toml" | "c", _) => {}
                (language, code) => panic!("{name} has a block marked `{language}`:\n{code}"),
            }
        }
    }
}

#[test]
fn the_readme_lists_every_page() {
    let readme = fs::read_to_string(root().join("README.md")).unwrap();
    let list = readme.split_once("\n## Docs\n").unwrap().1;
    for (path, _) in pages().filter(|(path, _)| !path.ends_with("README.md")) {
        let name = path.file_name().unwrap().display();
        assert!(list.contains(&format!("](docs/{name})")), "the README leaves out {name}");
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    for (path, page) in pages() {
        let prose: String = page.split('`').step_by(2).collect();
        for link in prose.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()) {
            if link.starts_with("https://") {
                continue;
            }
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            let is_sound = target.exists() && (heading.is_empty() || has_heading());
            assert!(is_sound, "{} links to {link}", path.display());
        }
    }
}
