//! The four providers' APIs: what a request shows the model, and how a reply is streamed.

use serde_json::{Value, json};
use tool_model::Call;

/// What a request shows the model, without the API's framing.
#[derive(Default)]
pub(crate) struct Prompt {
    /// The definitions at the head of the prompt.
    pub(crate) tools: Vec<Value>,
    /// Definitions that Anthropic's API places in the history, where a search refers to them.
    pub(crate) deferred: Vec<Value>,
    /// The system prompt and the history.
    pub(crate) texts: Vec<String>,
}

impl Prompt {
    pub(crate) fn read(request: &Value) -> Self {
        let mut prompt = Self::default();
        prompt.add_tools(&request["tools"]);
        for key in [
            "system",
            "systemInstruction",
            "instructions",
            "messages",
            "contents",
            "input",
        ] {
            match &request[key] {
                Value::String(text) => prompt.texts.push(text.clone()),
                other => prompt.add_texts(other),
            }
        }
        prompt
    }

    fn add_tools(&mut self, tools: &Value) {
        for tool in tools.as_array().into_iter().flatten() {
            if let Some(group) = tool.get("functionDeclarations").or(tool.get("tools")) {
                self.add_tools(group);
            } else if tool["defer_loading"] == true {
                self.deferred.push(tool.clone());
            } else {
                self.tools
                    .push(tool.get("function").unwrap_or(tool).clone());
            }
        }
    }

    fn add_texts(&mut self, part: &Value) {
        for item in part.as_array().into_iter().flatten() {
            self.add_texts(item);
        }
        for (key, value) in part.as_object().into_iter().flatten() {
            match (key.as_str(), value) {
                ("tools", _) => self.add_tools(value),
                ("tool_name", _) => {
                    let loaded = self.deferred.iter().find(|tool| tool["name"] == *value);
                    self.texts.extend(loaded.map(Value::to_string));
                }
                ("input" | "args", Value::Object(_)) => self.texts.push(value.to_string()),
                (
                    "text" | "content" | "output" | "error" | "name" | "input" | "arguments",
                    Value::String(text),
                ) => self.texts.push(text.clone()),
                _ => self.add_texts(value),
            }
        }
    }
}

/// What the model writes.
pub(crate) enum Reply {
    Call(Call),
    /// JavaScript for Codex's `exec`.
    Code(String),
    Text(String),
}

impl Reply {
    pub(crate) fn text(&self) -> String {
        match self {
            Self::Call(call) => call.text(),
            Self::Code(text) | Self::Text(text) => text.clone(),
        }
    }

    /// The reply as server-sent events, in the form of the API that `path` belongs to.
    pub(crate) fn stream(&self, path: &str, id: &str) -> Option<String> {
        let events = match path.rsplit(['/', ':']).next()? {
            "messages" => self.anthropic(id),
            "responses" => self.responses(id),
            "streamGenerateContent" => self.gemini(),
            "completions" => self.chat(id),
            _ => return None,
        };
        let framed = events.iter().map(|event| match event["type"].as_str() {
            Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        });
        Some(framed.collect())
    }

    fn anthropic(&self, id: &str) -> Vec<Value> {
        let (block, delta, stop) = match self {
            Self::Call(call) => (
                json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": call.name, "input": {}}),
                json!({"type": "input_json_delta", "partial_json": call.arguments.to_string()}),
                "tool_use",
            ),
            _ => (
                json!({"type": "text", "text": ""}),
                json!({"type": "text_delta", "text": self.text()}),
                "end_turn",
            ),
        };
        let usage = json!({"input_tokens": 1, "output_tokens": 1});
        let message = json!({"id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage});
        vec![
            json!({"type": "message_start", "message": message}),
            json!({"type": "content_block_start", "index": 0, "content_block": block}),
            json!({"type": "content_block_delta", "index": 0, "delta": delta}),
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
            json!({"type": "message_stop"}),
        ]
    }

    fn responses(&self, id: &str) -> Vec<Value> {
        let item = match self {
            Self::Call(call) => {
                json!({"type": "function_call", "call_id": id, "name": call.name, "arguments": call.arguments.to_string()})
            }
            Self::Code(code) => {
                json!({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": code})
            }
            Self::Text(text) => {
                json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
            }
        };
        vec![
            json!({"type": "response.created", "response": {"id": id}}),
            json!({"type": "response.output_item.done", "item": item}),
            json!({"type": "response.completed", "response": {"id": id}}),
        ]
    }

    fn gemini(&self) -> Vec<Value> {
        let part = match self {
            Self::Call(call) => {
                json!({"functionCall": {"name": call.name, "args": call.arguments}})
            }
            _ => json!({"text": self.text()}),
        };
        let content = json!({"role": "model", "parts": [part]});
        vec![json!({"candidates": [{"content": content, "finishReason": "STOP"}]})]
    }

    fn chat(&self, id: &str) -> Vec<Value> {
        let (delta, finish) = match self {
            Self::Call(call) => {
                let function = json!({"name": call.name, "arguments": call.arguments.to_string()});
                let call = json!({"index": 0, "id": id, "type": "function", "function": function});
                (json!({"tool_calls": [call]}), "tool_calls")
            }
            _ => (json!({"content": self.text()}), "stop"),
        };
        vec![json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})]
    }
}
