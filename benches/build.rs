//! Writes the same 50 tools in each contestant's own spelling.

#[path = "src/programs/tools.rs"]
mod tools;

use std::path::PathBuf;

use tools::Spec;

fn main() -> std::io::Result<()> {
    let mut specs = tools::varied(47);
    specs.insert(24, Spec::new("add", &[("a", "i64"), ("b", "i64")], "(a + b).to_string()"));
    specs.insert(25, Spec::new("place", &[("order", "crate::workload::Order")], "order.total()"));
    specs.insert(26, Spec::new("fetch", &[("number", "u32")], "crate::workload::page(number)"));
    let folder = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    for contestant in tools::CONTESTANTS {
        std::fs::write(folder.join(format!("{contestant}.rs")), tools::source(contestant, &specs))?;
    }
    println!("cargo::rerun-if-changed=src/programs/tools.rs");
    Ok(())
}
