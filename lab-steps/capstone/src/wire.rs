//! `just wire`: the smallest MCP client, which shows each message that it sends and gets.

use std::env;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, ExitCode, Stdio};

use baseline::Toolkit;
use serde_json::{Value, json};
use tool_model::{Outcome, Tool};

use crate::{Result, run, serve_toolkit};

const WIDTH: usize = 88;
/// The most characters of one text that are shown.
const TEXT: usize = 60;

/// The whole of a program that talks to DevOps Toolkit, with a learner's tool added to it.
pub fn main(definition: fn() -> Tool, handler: fn(&Value) -> Outcome) -> ExitCode {
    run(async {
        let arguments: Vec<_> = env::args().skip(1).collect();
        let (tool, arguments) = match *arguments.iter().map(String::as_str).collect::<Vec<_>>() {
            ["--toolkit"] => {
                serve_toolkit(Toolkit::default().with_tool(definition(), handler)).await?;
                return Ok(ExitCode::SUCCESS);
            }
            [] => ("get_repository", r#"{"repo": "acme/storefront"}"#),
            [tool] => (tool, "{}"),
            [tool, arguments] => (tool, arguments),
            _ => return Err(USAGE.into()),
        };
        let arguments = serde_json::from_str(arguments)
            .map_err(|error| format!("The arguments are not JSON: {error}.\n{USAGE}"))?;
        let mut server = Command::new(env::current_exe()?);
        show(&mut io::stdout(), server.arg("--toolkit"), tool, arguments)?;
        Ok(ExitCode::SUCCESS)
    })
}

const USAGE: &str =
    r#"Give a tool, and its arguments in quotes: just wire get_on_call '{"team": "infra"}'"#;

/// Starts `server`, greets it, lists its tools and calls one, and writes every message to `out`.
pub fn show(
    out: &mut impl Write,
    server: &mut Command,
    tool: &str,
    arguments: Value,
) -> Result<()> {
    let mut server = server
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let (mut input, output) =
        (server.stdin.take().zip(server.stdout.take())).expect("both are pipes");
    let mut replies = BufReader::new(output).lines();
    let greeting = json!({
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "course", "version": "1"}
    });
    let call = json!({"name": tool, "arguments": arguments});
    for message in [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": greeting}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/list"}),
        json!({"jsonrpc": "2.0", "id": 3, "method": "tools/call", "params": call}),
    ] {
        // That is all there is to the transport: one line of JSON for each message.
        writeln!(input, "{message}")?;
        writeln!(out, "client → server\n{}\n", laid_out(&message, 0, 0))?;
        // A message without an id is a notification, and gets no reply.
        if message.get("id").is_some() {
            let reply = replies
                .next()
                .ok_or("The server ended without a reply.")??;
            let reply = with_one_tool(serde_json::from_str(&reply)?, tool);
            writeln!(out, "client ← server\n{}\n", laid_out(&reply, 0, 0))?;
        }
    }
    // A server stops when its input ends.
    drop(input);
    server.wait()?;
    Ok(())
}

/// Cuts a list of tools down to the one that is about to be called.
fn with_one_tool(mut reply: Value, name: &str) -> Value {
    if let Some(Value::Array(tools)) = reply.pointer_mut("/result/tools") {
        let all = tools.len();
        tools.retain(|tool| tool["name"] == name);
        tools.push(format!("… and {} more tools", all - tools.len()).into());
    }
    reply
}

/// JSON for a reader: long texts are cut, and whatever fits after `used` columns stays on one line.
fn laid_out(value: &Value, indent: usize, used: usize) -> String {
    let (open, close, members): (_, _, Vec<_>) = match value {
        Value::Object(members) => {
            let labelled = members
                .iter()
                .map(|(key, value)| (format!("{}: ", json!(key)), value));
            ("{", "}", labelled.collect())
        }
        Value::Array(items) => (
            "[",
            "]",
            items.iter().map(|item| (String::new(), item)).collect(),
        ),
        Value::String(text) if text.chars().count() > TEXT => {
            let start: String = text.chars().take(TEXT - 16).collect();
            return json!(format!("{start}… ({} bytes)", text.len())).to_string();
        }
        other => return other.to_string(),
    };
    let inner = indent + 2;
    let member = |(label, value): &(String, &Value)| {
        format!("{label}{}", laid_out(value, inner, inner + label.len()))
    };
    let members: Vec<_> = members.iter().map(member).collect();
    let line = format!("{open}{}{close}", members.join(", "));
    if used + line.chars().count() <= WIDTH && !line.contains('\n') {
        return line;
    }
    let (margin, outer) = (" ".repeat(inner), " ".repeat(indent));
    format!(
        "{open}\n{margin}{}\n{outer}{close}",
        members.join(&format!(",\n{margin}"))
    )
}
