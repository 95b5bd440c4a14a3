//! The tables. Each measures its own rows, and prints them as they come.

pub mod bars;
pub mod comparison;
pub mod scaling;
pub mod targets;
#[cfg(target_os = "linux")]
pub mod threads;

const NAME_WIDTH: usize = 18;
const MIN_WIDTH: usize = 7;

/// A Markdown table that also lines up in a terminal.
pub struct Table {
    widths: Vec<usize>,
}

impl Table {
    pub fn start(title: &str, headings: &[&str]) -> Self {
        let widths = headings.iter().map(|heading| heading.len().max(MIN_WIDTH)).collect();
        let table = Self { widths };
        println!("\n{title}\n");
        table.row("workload", headings.iter().map(|&heading| heading.to_owned()));
        let rules = table.widths.iter().map(|&width| format!("{:->width$}", ":"));
        table.row(&"-".repeat(NAME_WIDTH), rules);
        table
    }

    pub fn row(&self, name: &str, cells: impl IntoIterator<Item = String>) {
        print!("| {name:NAME_WIDTH$} |");
        for (cell, &width) in cells.into_iter().zip(&self.widths) {
            print!(" {cell:>width$} |");
        }
        println!();
    }
}

fn verify_cell([partial, full]: [f64; 2]) -> String {
    format!("{partial:.2} / {full:.2}")
}
