//! Building the programs that hold the learner's code.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs, io};

use serde_json::Value;

/// A program that is compiled from the learner's files.
pub(crate) enum Target<'a> {
    /// The check of the step with this number.
    Check(usize),
    /// A program of the `capstone` package, which speaks MCP.
    OnTheWire(&'a str),
}

/// A file in which the course notes something. `cargo clean` removes it with the builds.
pub(crate) fn note(name: &str) -> io::Result<PathBuf> {
    let folder = env::current_exe()?.with_file_name("course-notes");
    fs::create_dir_all(&folder)?;
    Ok(folder.join(name))
}

/// The program's path, or `None` if a learner's file does not compile.
pub(crate) fn build(target: Target<'_>, shows_errors: bool) -> io::Result<Option<PathBuf>> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(["build", "--message-format=json-render-diagnostics"]);
    let mut first_build = None;
    let name = match target {
        Target::Check(number) => {
            cargo.args(["--package", "course", "--bench"]);
            format!("check{number}")
        }
        Target::OnTheWire(program) => {
            cargo.args(["--package", "capstone", "--features", "exercises", "--bin"]);
            first_build = Some(note("wire-built")?).filter(|note| !note.exists());
            program.to_owned()
        }
    };
    cargo.arg(&name);
    if first_build.is_some() {
        eprintln!(
            "This builds the MCP SDK and its network libraries, which takes a few minutes, once.\n\
             `just wire` and `just capstone` share that build. Meanwhile, read on."
        );
    } else {
        cargo.arg("--quiet");
    }
    if shows_errors {
        cargo.stderr(Stdio::inherit());
    }
    let output = cargo.output()?;
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let program = messages
        .map_while(Result::ok)
        .filter(|message| message["target"]["name"] == name)
        .find_map(|message| message["executable"].as_str().map(PathBuf::from));
    if let (Some(note), Some(_)) = (first_build, &program) {
        fs::write(note, "")?;
    }
    Ok(program)
}
