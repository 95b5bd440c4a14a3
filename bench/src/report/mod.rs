//! The tables. Each measures its own rows, prints them as they come, and gives its figures.

pub mod bars;
pub mod compile;
pub mod gc_info;
pub mod memory;
pub mod parallel;
pub mod run;
pub mod scaling;
pub mod targets;
pub mod threads;
pub mod verify;

use std::cell::Cell;

const NAME_WIDTH: usize = 18;
const MIN_WIDTH: usize = 7;

/// A Markdown table that also lines up in a terminal. One that gets no row is not shown.
pub struct Table<'a> {
    /// Until it has been printed.
    title: Cell<Option<&'a str>>,
    headings: &'a [&'a str],
}

impl<'a> Table<'a> {
    pub fn start(title: &'a str, headings: &'a [&'a str]) -> Self {
        Self { title: Cell::new(Some(title)), headings }
    }

    pub fn row(&self, name: &str, cells: impl IntoIterator<Item = String>) {
        if let Some(title) = self.title.take() {
            println!("\n{title}\n");
            self.line("workload", self.headings.iter().map(|&heading| heading.to_owned()));
            let rules = self.widths().map(|width| format!("{:->width$}", ":"));
            self.line(&"-".repeat(NAME_WIDTH), rules);
        }
        self.line(name, cells);
    }

    fn line(&self, name: &str, cells: impl IntoIterator<Item = String>) {
        print!("| {name:NAME_WIDTH$} |");
        for (cell, width) in cells.into_iter().zip(self.widths()) {
            print!(" {cell:>width$} |");
        }
        println!();
    }

    fn widths(&self) -> impl Iterator<Item = usize> {
        self.headings.iter().map(|heading| heading.len().max(MIN_WIDTH))
    }
}
