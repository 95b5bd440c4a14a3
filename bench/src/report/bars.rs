//! The figures that sum the tables up, and the bars that Rootwise is held to.

#[derive(Clone, Copy, Debug)]
pub enum Bar {
    AtLeast(f64),
    AtMost(f64),
}

/// Each workload's name and result.
pub type Column = Vec<(String, f64)>;

#[derive(Clone, Debug)]
pub struct Figure {
    key: String,
    pub value: f64,
    /// Where it comes from.
    source: String,
    bar: Option<Bar>,
}

impl Figure {
    /// The geometric mean, unless the column is empty.
    pub fn mean(key: &str, column: &Column, bar: Option<Bar>) -> Option<Self> {
        let (sum, count) = (column.iter().map(|(_, value)| value.ln()).sum::<f64>(), column.len());
        let (value, source) = ((sum / count as f64).exp(), format!("geometric mean of {count}"));
        (count > 0).then(|| Self { key: key.to_owned(), value, source, bar })
    }

    /// The result that is furthest on the wrong side of the bar, or least far on the right side.
    pub fn worst(key: &str, column: &Column, bar: Bar) -> Option<Self> {
        let by_value = |a: &&(String, f64), b: &&(String, f64)| a.1.total_cmp(&b.1);
        let (source, value) = match bar {
            Bar::AtLeast(_) => column.iter().min_by(by_value),
            Bar::AtMost(_) => column.iter().max_by(by_value),
        }?;
        Some(Self { key: key.to_owned(), value: *value, source: source.clone(), bar: Some(bar) })
    }

    pub fn print(&self) {
        let Self { key, value, source, bar } = self;
        let verdict = |is_met| if is_met { "met" } else { "MISSED" };
        let bar = match *bar {
            Some(Bar::AtLeast(bar)) => format!("{bar} or more: {}", verdict(*value >= bar)),
            Some(Bar::AtMost(bar)) => format!("{bar} or less: {}", verdict(*value <= bar)),
            None => String::new(),
        };
        println!("{key:32}{value:>8.3}  {bar:22}({source})");
    }
}

/// One object, on one line. No key needs an escape.
pub fn json(figures: &[Figure]) -> String {
    let members = figures.iter().map(|Figure { key, value, .. }| format!("\"{key}\": {value:.4}"));
    format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
}
