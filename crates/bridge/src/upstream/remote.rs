//! A server at a URL.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::stream::{BoxStream, StreamExt, TryStreamExt};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue};
use reqwest::{Response, StatusCode, Url, redirect};
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, ErrorData, JsonRpcMessage, RequestId, ServerJsonRpcMessage,
};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpClientTransport,
    StreamableHttpClientTransportConfig, StreamableHttpError, StreamableHttpPostResponse,
};
use serde_json::json;
use sse_stream::{Sse, SseStream};
use tokio::sync::Notify;

use crate::wire::untyped::seal;
use crate::wire::{self, Frame, MAX_MESSAGE_BYTES};

const SESSION: &str = "mcp-session-id";

type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, SseError>>;
type HttpError = StreamableHttpError<Problem>;

/// What went wrong, in words that hold no part of the URL, the headers or the body.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Problem(String);

/// What the HTTP client learns that its supervisor must act on.
#[derive(Default)]
pub(crate) struct Signals {
    /// The server takes no connections.
    pub(crate) gone: Notify,
    /// The server forgot the session, and rmcp is beginning another.
    pub(crate) renewed: Notify,
}

pub(crate) struct Endpoint {
    client: reqwest::Client,
    url: Url,
    headers: Headers,
}

impl Endpoint {
    pub(crate) fn new(url: &str, headers: &BTreeMap<String, String>) -> Result<Self, String> {
        let url = Url::parse(url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or("its URL is not valid: it must start with http:// or https://")?;
        let header = |(name, value): (&String, &String)| {
            let name = HeaderName::try_from(name).map_err(|_| "a header's name is not valid")?;
            let mut value = HeaderValue::try_from(value.trim())
                .map_err(|_| format!("its `{name}` header holds a control character"))?;
            value.set_sensitive(true);
            Ok::<_, String>((name, value))
        };
        let mut headers = headers.iter().map(header).collect::<Result<Headers, _>>()?;
        // Configs often repeat these, which the protocol sets.
        headers.retain(|name, _| name != ACCEPT && name != CONTENT_TYPE);
        // The headers may hold secrets, which must reach no other host.
        let same_origin = redirect::Policy::custom(|step| match step.previous() {
            [first, ..] if first.origin() != step.url().origin() => step.stop(),
            earlier if earlier.len() > 5 => step.stop(),
            _ => step.follow(),
        });
        let mut client = reqwest::Client::builder()
            .redirect(same_origin)
            .user_agent(concat!("mcp-whittle/", env!("CARGO_PKG_VERSION")))
            // Shorter than servers' own, so that a call is not sent down a closing connection.
            .pool_idle_timeout(Duration::from_secs(1));
        if url.scheme() == "http" {
            // Loading the system's certificates takes time, and fails where there are none.
            client = client.tls_certs_only([]);
        }
        Ok(Self {
            client: client.build().map_err(|error| describe(error).0)?,
            url,
            headers,
        })
    }

    pub(crate) fn open(&self, signals: Arc<Signals>) -> StreamableHttpClientTransport<Http> {
        let config = StreamableHttpClientTransportConfig::with_uri(self.url.as_str())
            .custom_headers(self.headers.clone())
            // At rmcp's default, sixteen slow calls would block all others.
            .max_concurrent_requests(usize::MAX);
        let client = self.client.clone();
        StreamableHttpClientTransport::with_client(Http { client, signals }, config)
    }
}

#[derive(Clone)]
pub(crate) struct Http {
    client: reqwest::Client,
    signals: Arc<Signals>,
}

impl Http {
    async fn send(
        &self,
        mut request: reqwest::RequestBuilder,
        session: Option<&str>,
        headers: Headers,
    ) -> Result<Response, HttpError> {
        request = request.headers(headers.into_iter().collect());
        if let Some(session) = session {
            request = request.header(SESSION, session);
        }
        request.send().await.map_err(|error| {
            if error.is_connect() {
                self.signals.gone.notify_one();
            }
            HttpError::Client(describe(error))
        })
    }
}

impl StreamableHttpClient for Http {
    type Error = Problem;

    async fn post_message(
        &self,
        url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        let post = self.client.post(&*url).json(&message);
        let post = post.header(ACCEPT, "application/json, text/event-stream");
        let response = self.send(post, session.as_deref(), headers).await?;
        let status = response.status();
        let JsonRpcMessage::Request(request) = message else {
            return match status.is_success() {
                true => Ok(StreamableHttpPostResponse::Accepted),
                false => Err(refusal(status)),
            };
        };
        let new_session = response.headers().get(SESSION);
        let new_session = new_session.and_then(|id| Some(id.to_str().ok()?.to_owned()));
        let is_handshake = !matches!(request.request, ClientRequest::CustomRequest(_));
        let stream = Some(request.id.clone());
        if status == StatusCode::ACCEPTED {
            return Ok(StreamableHttpPostResponse::Accepted);
        } else if status.is_success() && has_type(&response, "text/event-stream") {
            let events = events(response, stream, !is_handshake);
            return Ok(StreamableHttpPostResponse::Sse(events, new_session));
        }

        let body = read_body(response).await?;
        let text = String::from_utf8_lossy(&body);
        // Some servers say 400 for a session that they have forgotten. The call did not run.
        let says = |phrase| text.to_lowercase().contains(phrase);
        let forgot = status == StatusCode::BAD_REQUEST
            && (says("valid session id") || says("missing session id"));
        if session.is_some() && (status == StatusCode::NOT_FOUND || forgot) {
            self.signals.renewed.notify_one();
            return Err(HttpError::SessionExpired);
        }
        let is_discovery = matches!(request.request, ClientRequest::DiscoverRequest(_));
        let failed = |error| JsonRpcMessage::error(error, Some(request.id));
        let reply = match wire::decode(&body) {
            _ if matches!(status.as_u16(), 401 | 403) => return Err(refusal(status)),
            Frame::Error(_, error) => failed(error),
            Frame::Result(..) if status.is_success() => {
                let sealed = (!is_handshake).then(|| seal(&text, None)).flatten();
                serde_json::from_str(sealed.as_deref().unwrap_or(&text))?
            }
            // An error here makes rmcp try the older handshake.
            _ if is_discovery && status.is_client_error() => {
                failed(ErrorData::invalid_request(status.to_string(), None))
            }
            _ => return Err(refusal(status)),
        };
        Ok(StreamableHttpPostResponse::Json(reply, new_session))
    }

    async fn get_stream(
        &self,
        url: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _token: Option<String>,
        headers: Headers,
    ) -> Result<Events, HttpError> {
        let mut get = self.client.get(&*url).header(ACCEPT, "text/event-stream");
        if let Some(id) = last_event {
            get = get.header("last-event-id", id);
        }
        let response = self.send(get, session.as_deref(), headers).await?;
        match response.status().as_u16() {
            200 if has_type(&response, "text/event-stream") => Ok(events(response, None, true)),
            409 | 429 | 500.. => Err(refusal(response.status())),
            // If it is the session that has gone, the next call finds out.
            _ => Err(HttpError::ServerDoesNotSupportSse),
        }
    }

    async fn delete_session(
        &self,
        url: Arc<str>,
        session: Arc<str>,
        _token: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        let delete = self.client.delete(&*url);
        self.send(delete, Some(&session), headers).await.map(drop)
    }
}

fn has_type(response: &Response, wanted: &str) -> bool {
    let found = response.headers().get(CONTENT_TYPE);
    let found = found.and_then(|value| value.to_str().ok()?.split(';').next());
    found.is_some_and(|found| found.trim().eq_ignore_ascii_case(wanted))
}

fn describe(error: reqwest::Error) -> Problem {
    let error = error.without_url();
    let mut cause: &dyn std::error::Error = &error;
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    Problem(format!("the connection failed: {cause}"))
}

fn refusal(status: StatusCode) -> HttpError {
    let advice = match status.as_u16() {
        401 | 403 => {
            "it needs a valid token. Give one with --bearer-env or --header, or under `headers` in \
             the config. If it needs a browser sign-in, which mcp-whittle cannot do, reach it \
             through a command that can: `-- npx -y mcp-remote URL`"
        }
        300..=399 => "it redirects to another host: give that URL instead",
        200..=299 | 404 | 405 => {
            "this is not a Streamable HTTP endpoint. Check the URL, which often ends in /mcp. For \
             the older HTTP+SSE transport, use `-- npx -y mcp-remote URL`"
        }
        _ => "see its own log",
    };
    HttpError::Client(Problem(format!("it answered HTTP {status}: {advice}")))
}

async fn read_body(mut response: Response) -> Result<Vec<u8>, HttpError> {
    let mut body = Vec::new();
    let failed = |error| HttpError::Client(describe(error));
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        if body.len() + chunk.len() > MAX_MESSAGE_BYTES {
            return Err(HttpError::Client(Problem(wire::too_large())));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// The events of the request `stream`, or of the session as a whole.
fn events(response: Response, stream: Option<RequestId>, sealed: bool) -> Events {
    let unparsed = Arc::new(AtomicUsize::new(0));
    let (counter, overflow) = (unparsed.clone(), unparsed.clone());
    let bytes = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(describe)?;
        // A keep-alive is no part of any event.
        let length = if chunk.starts_with(b":") && chunk.len() < 64 {
            0
        } else {
            chunk.len()
        };
        match counter.fetch_add(length, Ordering::Relaxed) > MAX_MESSAGE_BYTES {
            true => Err(Problem(wire::too_large())),
            false => Ok(chunk),
        }
    });
    let refusal = ServerJsonRpcMessage::error(
        ErrorData::internal_error(wire::too_large(), None),
        stream.clone(),
    );
    let can_refuse = stream.is_some();
    let events = SseStream::from_bytes_stream(bytes).map_ok(move |mut event| {
        unparsed.store(0, Ordering::Relaxed);
        if sealed && let Some(text) = event.data.take() {
            event.data = Some(seal(&text, stream.as_ref()).unwrap_or(text));
        }
        event
    });
    // After an error rmcp would resume the stream, and be sent the same event again.
    let events = events.map(move |event| match event {
        Err(_) if can_refuse && overflow.load(Ordering::Relaxed) > MAX_MESSAGE_BYTES => {
            Ok(Sse::default().data(json!(refusal).to_string()))
        }
        event => event,
    });
    events.boxed()
}
