use tool_core::tools;

fn lookup() {}

fn main() {
    let _ = tools![lookup];
}
