//! Links the command at a fixed address on Linux.
//!
//! Claude Code starts the hook after every call. A position-independent program first has every
//! pointer in its tables adjusted, and in one of this size that takes longer than the hook itself.
//! The libraries, the heap and the stack are still placed at random.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // A static build for musl is linked in another way.
    let is_static =
        std::env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|f| f.contains("crt-static"));
    if !is_static && std::env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
