//! A web page that shows how functions are compiled: the IR after each pass, where the allocator puts
//! each value, the assembly with its roots, and what the verifier finds.
//!
//! ```
//! use rootwise::html::Page;
//! use rootwise::reference::{ReferenceHost, RunOptions};
//! use rootwise::{Compiler, Options};
//!
//! let module = rootwise::ir::text::parse("func square(n: i64) -> i64 { return (mul n, n) }")?;
//! let host = ReferenceHost::new(&module, &RunOptions::default())?;
//! let mut compiler = Compiler::new(Options::default());
//!
//! let mut page = Page::new("My first function");
//! page.add(&mut compiler, &module.functions[0], &host)?;
//! assert!(page.to_string().starts_with("<!DOCTYPE html>"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// The markup is fixed. Whatever comes from a program is JSON, which the script puts in text nodes.

mod data;

use std::fmt;

use rootwise_ir::host::Host;
use rootwise_ir::{Function, Symbol};
use serde_json::{Value as Json, json};

use crate::{Code, CompileError, Compiler, Options};

/// In the order in which they run.
const SCRIPTS: [&str; 5] = [
    include_str!("page/model.js"),
    include_str!("page/pane.js"),
    include_str!("page/assembly.js"),
    include_str!("page/chart.js"),
    include_str!("page/main.js"),
];

/// Some compiled functions. It displays as one HTML document that needs no other file.
#[derive(Clone, Debug)]
pub struct Page {
    title: Symbol,
    /// What the list of functions says of each.
    index: Vec<Json>,
    /// The rest as JSON, which a browser reads only when that function is shown.
    functions: Vec<String>,
}

impl Page {
    /// A page with no functions yet.
    pub fn new(title: &str) -> Self {
        Self { title: title.into(), index: Vec::new(), functions: Vec::new() }
    }

    /// Compiles and verifies a function, and adds it to the page. The code is what
    /// [`Compiler::compile`] gives, with a listing and the verifier's facts.
    ///
    /// # Errors
    ///
    /// Those of [`Compiler::compile`]. Unless the function was [refused](CompileError::Refused) it
    /// is on the page all the same, with what the verifier found.
    pub fn add(
        &mut self,
        compiler: &mut Compiler,
        function: &Function,
        host: &dyn Host,
    ) -> Result<Code, CompileError> {
        self.add_altered(compiler, function, host, |_| {})
    }

    /// Lets a test damage the code before it is verified, since no program should give a finding.
    #[doc(hidden)]
    pub fn add_altered(
        &mut self,
        compiler: &mut Compiler,
        function: &Function,
        host: &dyn Host,
        alter: impl FnOnce(&mut Code),
    ) -> Result<Code, CompileError> {
        let (stages, mut code) = compiler.compile_in_stages(function, host)?;
        alter(&mut code);
        let verdict = compiler.verify(&code);
        let findings = verdict.as_ref().err().map(|error| data::findings(error, &code));
        let findings = findings.unwrap_or_default();
        let Options { target, opt, interruptible, .. } = compiler.options;
        self.index.push(json!({
            "name": code.symbol.to_string(),
            "bytes": code.bytes.len(),
            "findings": findings.len(),
            "settings": format!("{target} · opt {opt:?} · interruptible {interruptible:?}").to_lowercase(),
        }));
        self.functions.push(data::function(&stages, &code, findings));
        verdict.map(|()| code)
    }
}

/// A script element ends only at a `<`, and JSON has one only inside a string.
fn embedded(json: &str) -> String {
    format!("<script type=\"application/json\">{}</script>", json.replace('<', "\\u003c"))
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (head, body) = (include_str!("page/head.html"), include_str!("page/body.html"));
        writeln!(f, "{head}<style>\n{}</style>\n{body}", include_str!("page/style.css"))?;
        let index = json!({ "title": self.title.to_string(), "functions": self.index });
        writeln!(f, "{}", embedded(&index.to_string()))?;
        self.functions.iter().try_for_each(|function| writeln!(f, "{}", embedded(function)))?;
        writeln!(f, "<script type=\"module\">\n{}</script>\n</body>\n</html>", SCRIPTS.join("\n"))
    }
}
