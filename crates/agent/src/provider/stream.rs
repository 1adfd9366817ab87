//! Reading a reply as it arrives.

use futures::{StreamExt, TryStreamExt};
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use serde_json::{Map, Value};
use sse_stream::SseStream;

use crate::Viewer;

/// A stream spends a few hundred bytes on each token, and a reply can have 128,000 tokens.
pub(super) const MAX_REPLY_MIB: usize = 64;

/// Puts one API's events together into the JSON of a whole reply.
pub(super) trait Assembler: Default {
    /// Takes in an event, and gives the words that it adds for the user.
    fn push<'a>(&mut self, event: &'a Value) -> Option<&'a str>;

    /// Whether the API's last event has come, so that there is no need to read on.
    fn is_done(&self) -> bool;

    /// The reply, unless the stream ended before it did.
    fn finish(self) -> Option<Value>;
}

/// Why no whole reply came.
#[derive(Debug, thiserror::Error)]
pub(super) enum Broken {
    #[error(transparent)]
    Http(#[from] reqwest::Error),
    #[error("the reply is too large")]
    TooLarge,
    #[error("the stream ended before the reply did")]
    Unfinished,
    /// The provider had already answered HTTP 200, so it sent this error as an event.
    #[error("the provider reported an error")]
    Reported(Value),
}

/// The whole body as JSON, or `Null` if it is something else.
pub(super) async fn read_json(response: Response) -> Result<Value, Broken> {
    let bytes = chunks(response).try_fold(Vec::new(), async |mut bytes, chunk| {
        bytes.extend_from_slice(&chunk);
        Ok(bytes)
    });
    Ok(serde_json::from_slice(&bytes.await?).unwrap_or_default())
}

/// The whole reply as JSON, whether or not the server streams it.
pub(super) async fn read<A: Assembler>(
    response: Response,
    viewer: Option<&dyn Viewer>,
) -> Result<Value, Broken> {
    let kind = response.headers().get(CONTENT_TYPE);
    let is_stream = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
    if !is_stream || !response.status().is_success() {
        return read_json(response).await;
    }
    let mut events = std::pin::pin!(SseStream::from_bytes_stream(chunks(response)));
    let mut reply = A::default();
    while let Some(event) = events.next().await {
        let data = match event {
            Ok(event) => event.data.unwrap_or_default(),
            Err(sse_stream::Error::Body(error)) => {
                return Err(error.downcast().map_or(Broken::Unfinished, |error| *error));
            }
            Err(_) => return Err(Broken::Unfinished),
        };
        match data.trim() {
            "" => continue,
            "[DONE]" => break,
            _ => {}
        }
        // To skip an event would leave a hole in the answer, or in a call's arguments.
        let event: Value = serde_json::from_str(&data).map_err(|_| Broken::Unfinished)?;
        if let Some(error) = super::errors::reported_in(&event) {
            return Err(Broken::Reported(error.clone()));
        }
        if let (Some(words), Some(viewer)) = (reply.push(&event), viewer) {
            viewer.words(words);
        }
        if reply.is_done() {
            break;
        }
    }
    reply.finish().ok_or(Broken::Unfinished)
}

fn chunks(response: Response) -> impl futures::Stream<Item = Result<bytes::Bytes, Broken>> {
    let mut size = 0;
    response.bytes_stream().map(move |chunk| {
        let chunk = chunk?;
        size += chunk.len();
        if size > MAX_REPLY_MIB << 20 {
            return Err(Broken::TooLarge);
        }
        Ok(chunk)
    })
}

/// Adds a piece of text to the field `key`.
pub(super) fn append(object: &mut Map<String, Value>, key: &str, piece: &str) {
    match object.get_mut(key) {
        Some(Value::String(text)) => text.push_str(piece),
        _ => drop(object.insert(key.into(), piece.into())),
    }
}
