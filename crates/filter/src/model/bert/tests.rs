//! The model's plumbing, on a tiny BERT whose vector for a text is the mean of its words'.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use candle_core::{DType, Device, Tensor};
use candle_nn::{VarBuilder, VarMap};
use candle_transformers::models::bert::BertModel;
use serde_json::json;
use tempfile::{TempDir, tempdir};
use tool_model::Tool;

use super::encoder::{CONFIG, TOKENIZER, WEIGHTS};
use super::{Hub, Model};
use crate::{ModelError, Ranker, Settings};

/// Each word, and the axis that it points along. Words on one axis mean the same.
const WORDS: [(&str, usize); 5] = [
    ("?", 0),
    ("umbrella", 1),
    ("drizzle", 1),
    ("lawyer", 2),
    ("statute", 2),
];
const AXES: usize = 8;

fn tiny_model() -> TempDir {
    let folder = tempdir().unwrap();
    let config = json!({
        "model_type": "bert", "vocab_size": WORDS.len(), "hidden_size": AXES,
        "num_hidden_layers": 0, "num_attention_heads": 1, "intermediate_size": AXES,
        "hidden_act": "gelu", "hidden_dropout_prob": 0.0, "max_position_embeddings": 16,
        "type_vocab_size": 1, "initializer_range": 0.0, "layer_norm_eps": 1e-12, "pad_token_id": 0,
    });
    let vocabulary: HashMap<_, _> = WORDS.iter().map(|(word, _)| word).zip(0..).collect();
    let tokenizer = json!({
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "?"},
    });
    std::fs::write(folder.path().join(CONFIG), config.to_string()).unwrap();
    std::fs::write(folder.path().join(TOKENIZER), tokenizer.to_string()).unwrap();

    let mut weights = VarMap::new();
    let builder = VarBuilder::from_varmap(&weights, DType::F32, &Device::Cpu);
    BertModel::load(builder, &serde_json::from_value(config).unwrap()).unwrap();
    for weight in weights.all_vars() {
        weight.set(&weight.zeros_like().unwrap()).unwrap();
    }
    // An unknown word points nowhere.
    let along = |axis| (0..AXES).map(move |at| f32::from(axis > 0 && at == axis));
    let words: Vec<Vec<_>> = WORDS.iter().map(|&(_, a)| along(a).collect()).collect();
    let words = Tensor::new(words, &Device::Cpu).unwrap();
    let ones = Tensor::ones(AXES, DType::F32, &Device::Cpu).unwrap();
    weights
        .set_one("embeddings.word_embeddings.weight", words)
        .unwrap();
    weights
        .set_one("embeddings.LayerNorm.weight", ones)
        .unwrap();
    weights.save(folder.path().join(WEIGHTS)).unwrap();
    folder
}

fn ranker(model: &TempDir, cache: &Path) -> Ranker {
    let settings = Settings {
        loaded: Some(Arc::new(Model::open(model.path(), Some(cache)).unwrap())),
        ..Settings::default()
    };
    let tool = |name, description| Tool::new(name, description, json!({}));
    let tools = [
        tool("legal", "Cites a statute"),
        tool("sky", "Expects drizzle"),
    ];
    Ranker::new(tools, &settings)
}

async fn best(ranker: &Ranker, query: &str) -> String {
    ranker.rank(query, 1).await[0].name.clone()
}

fn stored_vectors(cache: &Path) -> Vec<PathBuf> {
    let entries = |folder: PathBuf| folder.read_dir().unwrap().map(|e| e.unwrap().path());
    entries(cache.join("vectors-v1"))
        .flat_map(entries)
        .collect()
}

#[tokio::test]
async fn finds_a_tool_that_shares_no_word_with_the_query() {
    let cache = tempdir().unwrap();
    let ranker = ranker(&tiny_model(), cache.path());
    assert_eq!(best(&ranker, "take an umbrella").await, "sky");
    assert_eq!(best(&ranker, &"lawyer é ".repeat(10_000)).await, "legal");
    assert_eq!(
        stored_vectors(cache.path()).len(),
        2,
        "tools are stored, and queries are not"
    );
}

#[tokio::test]
async fn reuses_stored_vectors_and_replaces_damaged_ones() {
    let (model, cache) = (tiny_model(), tempdir().unwrap());
    best(&ranker(&model, cache.path()), "umbrella").await;
    let files = stored_vectors(cache.path());

    let contents = [1, 0].map(|other| std::fs::read(&files[other]).unwrap());
    for (file, swapped) in files.iter().zip(contents) {
        std::fs::write(file, swapped).unwrap();
    }
    assert_eq!(
        best(&ranker(&model, cache.path()), "umbrella").await,
        "legal"
    );

    for file in &files {
        std::fs::write(file, "cut").unwrap();
    }
    assert_eq!(best(&ranker(&model, cache.path()), "umbrella").await, "sky");
}

#[tokio::test]
async fn works_when_the_cache_cannot_be_written() {
    let model = tiny_model();
    let ranker = ranker(&model, &model.path().join(CONFIG));
    assert_eq!(best(&ranker, "umbrella").await, "sky");
}

#[test]
fn names_the_file_that_is_wrong() {
    for (file, content) in [
        (CONFIG, r#"{"model_type": "mpnet"}"#),
        (TOKENIZER, "{"),
        (WEIGHTS, ""),
    ] {
        let model = tiny_model();
        std::fs::write(model.path().join(file), content).unwrap();
        let error = Model::open(model.path(), None).unwrap_err();
        assert!(
            matches!(&error, ModelError::Unusable(path, _) if path.ends_with(file)),
            "{error}"
        );
    }
}

/// A hub that gives these replies in turn and then closes. The thread returns what was asked for.
fn mock_hub(replies: Vec<&'static str>) -> (String, std::thread::JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let serve = move |reply| {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        write!(stream, "HTTP/1.1 {reply}").unwrap();
        head.join("\n")
    };
    (
        address,
        std::thread::spawn(|| replies.into_iter().map(serve).collect()),
    )
}

/// The hub at `address`, with both caches in `folder`, and with these variables besides.
fn hub(address: &str, folder: &TempDir, more: &[(&str, &str)]) -> Hub {
    let home = folder.path().join("hf");
    let usual = [
        ("HF_ENDPOINT", address),
        ("HF_HOME", home.to_str().unwrap()),
    ];
    let variables: HashMap<_, _> = usual.iter().chain(more).copied().collect();
    let variable = |name: &str| variables.get(name).map(|value| value.to_string());
    Hub::new(variable, Some(folder.path()))
}

#[tokio::test]
async fn downloads_into_the_hubs_cache_with_the_token_and_then_works_offline() {
    let head = "200 OK\r\nX-Repo-Commit: abc123\r\nContent-Length: 0\r\n\r\n";
    let whole = "200 OK\r\nContent-Length: 2\r\n\r\n{}";
    let (address, server) = mock_hub(vec![head, whole, whole, whole]);
    let cache = tempdir().unwrap();
    let offline = hub(&address, &cache, &[("HF_HUB_OFFLINE", "True")]);
    let refusal = offline.fetch("acme/tiny").await.unwrap_err();
    assert!(refusal.to_string().contains("HF_HUB_OFFLINE"), "{refusal}");

    let online = hub(&address, &cache, &[("HF_TOKEN", "hf_dummy\n")]);
    let folder = online.fetch("acme/tiny").await.unwrap();
    assert!(folder.ends_with("hf/hub/models--acme--tiny/snapshots/abc123"));
    assert_eq!(offline.fetch("acme/tiny").await.unwrap(), folder);
    for request in server.join().unwrap() {
        assert!(request.contains("authorization: Bearer hf_dummy"));
    }
}

#[tokio::test]
async fn downloads_each_file_once_and_keeps_none_that_was_cut_off() {
    let whole = "200 OK\r\nContent-Length: 2\r\n\r\n{}";
    let cut_off = "200 OK\r\nContent-Length: 9\r\n\r\n{";
    let (address, server) = mock_hub(vec![whole, whole, cut_off, whole]);
    let cache = tempdir().unwrap();
    let chosen = hub(&address, &cache, &[("WHITTLE_CACHE", "set")]);
    let fetch = || chosen.fetch("tiny");

    assert!(matches!(fetch().await, Err(ModelError::Download(..))));
    let folder = fetch().await.unwrap();
    assert!(folder.ends_with("models/sentence-transformers/tiny"));
    // A model in our own cache is found there even if nobody chose that folder.
    let usual = hub(&address, &cache, &[]);
    assert_eq!(usual.fetch("tiny").await.unwrap(), folder);

    assert_eq!(std::fs::read_to_string(folder.join(WEIGHTS)).unwrap(), "{}");
    assert_eq!(folder.read_dir().unwrap().count(), 3);
    let request = |file| format!("GET /sentence-transformers/tiny/resolve/main/{file} HTTP/1.1");
    let heads = server.join().unwrap();
    assert_eq!(
        Vec::from_iter(heads.iter().filter_map(|head| head.lines().next())),
        [CONFIG, TOKENIZER, WEIGHTS, WEIGHTS].map(request)
    );
}

#[tokio::test]
async fn a_mistyped_folder_is_not_sent_to_the_hub() {
    let (address, server) = mock_hub(vec!["404 Not Found\r\nContent-Length: 0\r\n\r\n"]);
    let cache = tempdir().unwrap();
    for name in [
        "./model",
        "../model",
        "/models/tiny",
        "a/b/c",
        r"C:\model",
        "",
        "no/such",
    ] {
        let fetched = hub(&address, &cache, &[]).fetch(name).await;
        assert!(matches!(fetched, Err(ModelError::NotFound(_))), "{name}");
    }
    assert!(server.join().unwrap()[0].starts_with("HEAD /no/such/"));
}
