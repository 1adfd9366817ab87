//! A sentence-embedding model, run in this process.

#[cfg(not(feature = "embeddings"))]
mod absent;
#[cfg(feature = "embeddings")]
mod bert;

#[cfg(not(feature = "embeddings"))]
pub(crate) use self::absent::Model;
#[cfg(feature = "embeddings")]
pub(crate) use self::bert::Model;

/// What a model makes of a text.
pub(crate) type Vector = Vec<f32>;

/// Why a model could not be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The crate was built without the feature `embeddings`.
    #[error("this build cannot use a model: build it with the feature `embeddings`")]
    NotBuilt,
    /// The name is neither a folder nor a model that the hub gives out.
    #[error(
        "`{0}` is neither a folder nor a public model on the hub with safetensors weights: \
        try sentence-transformers/all-MiniLM-L6-v2, or check HF_TOKEN for a private one"
    )]
    NotFound(String),
    /// The hub could not be reached, or the model could not be saved.
    #[error("cannot download {0}: {1}. Try again, or give a folder that holds the model")]
    Download(String, String),
    /// A file is missing, is damaged, or is of a kind of model that we cannot run.
    #[error(
        "cannot use {0}: {1}. A model is a folder with the config.json, tokenizer.json and \
        model.safetensors of a BERT sentence encoder"
    )]
    Unusable(String, String),
    /// The model failed on a text.
    #[error("the model failed: {0}")]
    Failed(String),
}
