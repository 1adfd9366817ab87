//! A client's session over HTTP.

use anyhow::{Context, Result};
use reqwest::header::HeaderMap;
use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};

use super::{REVISION, initialize, initialized, request};

const SESSION_ID: &str = "mcp-session-id";

/// A client's session over HTTP.
pub struct Session {
    http: reqwest::Client,
    url: String,
    headers: HeaderMap,
}

impl Session {
    /// Greets the server at `url`, and lists its tools.
    pub async fn open(http: &reqwest::Client, url: &str, token: Option<&str>) -> Result<Self> {
        let mut headers = HeaderMap::new();
        headers.insert("accept", "application/json, text/event-stream".parse()?);
        headers.insert("mcp-protocol-version", REVISION.parse()?);
        if let Some(token) = token {
            headers.insert("authorization", format!("Bearer {token}").parse()?);
        }
        let (http, url) = (http.clone(), url.to_owned());
        let mut session = Self { http, url, headers };
        let greeting = session
            .send(session.http.post(&session.url).json(&initialize()))
            .await?;
        let id = greeting.headers().get(SESSION_ID).context("no session")?;
        session.headers.insert(SESSION_ID, id.clone());
        greeting.text().await?;
        session.post(&initialized(), None).await?;
        session
            .post(
                &request(usize::from(u16::MAX), "tools/list", json!({})),
                None,
            )
            .await?;
        Ok(session)
    }

    /// The messages of the reply, whether that is JSON or a stream of events. A `label` is sent
    /// as `X-Label`, for a balancer's log.
    pub async fn post(&self, message: &Value, label: Option<&str>) -> Result<Vec<Value>> {
        let mut request = self.http.post(&self.url).json(message);
        if let Some(label) = label {
            request = request.header("x-label", label);
        }
        let body = self.send(request).await?.text().await?;
        let messages = body
            .lines()
            .map(|line| line.strip_prefix("data:").unwrap_or(line).trim())
            .filter(|data| data.starts_with('{'));
        Ok(messages
            .map(serde_json::from_str)
            .collect::<Result<_, _>>()?)
    }

    /// Ends the session.
    pub async fn close(&self) -> Result<Response> {
        self.send(self.http.delete(&self.url)).await
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        Ok(request
            .headers(self.headers.clone())
            .send()
            .await?
            .error_for_status()?)
    }
}
