//! Typed data that travels with a call, and the types that more than one crate reads.

use std::any::Any;
use std::sync::Arc;

/// At most one value of each type. A stage reads the types that it knows, and passes on the rest.
#[derive(Debug, Clone, Default)]
pub struct Extensions(Vec<Arc<dyn Any + Send + Sync>>);

impl Extensions {
    /// Adds `value`, in place of an earlier one of its type.
    pub fn insert<T: Any + Send + Sync>(&mut self, value: T) {
        self.0.retain(|other| !other.is::<T>());
        self.0.push(Arc::new(value));
    }

    /// The value of this type, if there is one.
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.0.iter().find_map(|value| value.downcast_ref())
    }
}

/// Whose call this is, when a proxy serves many clients. A call from the one local user has none.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Caller {
    /// The name of the token that the client sent.
    pub user: Option<String>,
    /// The client's session. A stateless client has none.
    pub session: Option<String>,
}

/// The user's latest message, where we can see it.
#[derive(Debug, Clone)]
pub struct UserMessage(pub String);

/// Marks a call that one of our tools makes, so that the client never saw it under its own name.
#[derive(Debug, Clone, Copy)]
pub struct Indirect;

/// The result is one of this many in a single reply, and gets that share of the reply's budget.
#[derive(Debug, Clone, Copy)]
pub struct SharedReply(pub usize);
