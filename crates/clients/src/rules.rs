//! The rules that a client has on single tools: to deny one, to ask first, or to allow it.
//!
//! A client applies them by the name that it sees, so `call_tool` and `run_plan` would carry a call
//! past them. We do not interpret these rules. A tool that any of them may name is listed and
//! called only under its own name, and the client then decides as it always did. A tool that is
//! kept so by mistake costs only the tokens of its definition.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use serde_json::Value;
use tool_model::{Call, Derived, Error, Outcome, Tool, Toolbox, Tools};
use wildmatch::WildMatch;

use crate::Client;
use crate::places::{self, path_in};
use crate::setup::items;
use crate::setup::syntax::Syntax;

/// Our tools that run other tools.
const ROUTES: [&str; 3] = ["call_tool", "call_read_only", "run_plan"];

/// No config or policy that a person wrote is larger, and no client allows a longer name.
const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_WORD_BYTES: usize = 200;

/// Whether a client keeps all its rules in files that we read. The others have switches for single
/// tools in their own windows, or a search of their own, and so get every tool under its name.
pub(crate) fn are_all_in_files(client: Client) -> bool {
    matches!(client, Client::Gemini | Client::Opencode)
}

/// `servers`, with each tool that a rule of `client`'s names kept to its own name.
///
/// `entry` is the client's name for the proxy, if that is known. The rules are read now, from the
/// user's files and those of the project in the current folder.
pub fn keep_rules(
    client: Client,
    entry: Option<&str>,
    servers: Arc<dyn Toolbox>,
) -> Arc<dyn Toolbox> {
    let home = env::home_dir().unwrap_or_default();
    let project = env::current_dir().unwrap_or_default();
    let texts = match client {
        Client::ClaudeCode => claude_code(&home, &project),
        Client::Codex => codex(&home, &project),
        Client::Gemini => gemini(&home, &project),
        Client::Opencode => opencode(&home, &project),
        _ => return servers,
    };
    let whole_server = entry.and_then(|entry| match client {
        Client::Gemini => Some(format!("mcp_{entry}_*")),
        Client::Opencode => Some(format!("{entry}_*")),
        _ => None,
    });
    Arc::new(Ruled {
        inner: servers,
        named: Named::new(&texts, whole_server.as_deref()),
        listed: Derived::default(),
    })
}

/// The tools that some rule may name.
struct Named {
    patterns: Vec<WildMatch>,
    all: bool,
}

/// Stands for a rule that looks at more than a name, and so may concern any tool.
const ANY_TOOL: &str = "?*";

impl Named {
    /// A rule that is spelt `whole_server` holds for our own tools too, and so names none.
    fn new(texts: &[String], whole_server: Option<&str>) -> Self {
        let is_in_name = |c: char| c.is_alphanumeric() || "_-.*?".contains(c);
        let words = texts.iter().flat_map(|text| text.split(|c| !is_in_name(c)));
        let whole_server = whole_server.map(plain);
        let is_on_whole_server = |word: &String| whole_server.as_ref() == Some(word);
        // A hook's matcher is a regular expression.
        let words = words.map(|word| plain(&word.replace(".*", "*")));
        let mut endings = Vec::new();
        for word in words.filter(|word| word.len() <= MAX_WORD_BYTES && !is_on_whole_server(word)) {
            // Each client puts a server's name, and more, in front of the tool's.
            let starts = (word.char_indices())
                .filter(|&(at, c)| at == 0 || c == '*' || word[..at].ends_with('_'));
            endings.extend(starts.map(|(at, _)| word[at..].to_owned()));
        }
        endings.retain(|ending| ending.contains(|c| c != '*' && c != '_'));
        endings.sort_unstable();
        endings.dedup();
        let patterns: Vec<_> = endings.iter().map(|end| WildMatch::new(end)).collect();
        // `"*_read*": "allow"` would also let through whatever goes by `call_read_only`.
        let all = endings.iter().zip(&patterns).any(|(ending, pattern)| {
            ending.contains(['*', '?']) && ROUTES.iter().any(|route| pattern.matches(route))
        });
        Self { patterns, all }
    }

    fn includes(&self, tool: &Tool) -> bool {
        let names = [plain(&tool.name), plain(tool.own_name())];
        let matches = |pattern: &WildMatch| names.iter().any(|name| pattern.matches(name));
        self.all || self.patterns.iter().any(matches)
    }
}

/// Clients differ in which characters they replace with `_`, so we replace all of them.
fn plain(name: &str) -> String {
    let is_kept = |c: char| c.is_ascii_alphanumeric() || c == '*' || c == '?';
    name.replace(|c| !is_kept(c), "_").to_ascii_lowercase()
}

struct Ruled {
    inner: Arc<dyn Toolbox>,
    named: Named,
    listed: Derived<Tools>,
}

#[async_trait::async_trait]
impl Toolbox for Ruled {
    async fn list(&self) -> Result<Tools, Error> {
        let mark = |tool: &Tool| {
            if self.named.includes(tool) {
                tool.clone().with_direct_only()
            } else {
                tool.clone()
            }
        };
        let tools = self.inner.list().await?;
        Ok(self
            .listed
            .get(&tools, |tools| tools.iter().map(mark).collect()))
    }

    async fn call(&self, call: Call) -> Result<Outcome, Error> {
        self.inner.call(call).await
    }
}

fn claude_code(home: &Path, project: &Path) -> Vec<String> {
    let mut files = vec![places::claude_code_settings(home)];
    files.push(system_folder("claude-code", "ClaudeCode").join("managed-settings.json"));
    for name in [".claude/settings.json", ".claude/settings.local.json"] {
        files.extend(project.ancestors().map(|folder| folder.join(name)));
    }
    let mut texts = Vec::new();
    for settings in files.iter().filter_map(|file| data(file)) {
        let rules = ["deny", "ask"].map(|list| items(&settings["permissions"][list]));
        let hooks = items(&settings["hooks"]["PreToolUse"]).iter();
        let rules = rules
            .into_iter()
            .flatten()
            .chain(hooks.map(|hook| &hook["matcher"]));
        let rules = rules
            .filter_map(Value::as_str)
            .filter(|rule| rule.contains("mcp__"));
        texts.extend(rules.map(str::to_owned));
    }
    texts
}

fn codex(home: &Path, project: &Path) -> Vec<String> {
    let mut files = places::server_files(Client::Codex, home);
    files.extend(
        project
            .ancestors()
            .map(|folder| folder.join(".codex/config.toml")),
    );
    let keys = ["enabled_tools", "disabled_tools", "tools"];
    let configs = files.iter().filter_map(|file| data(file));
    configs
        .flat_map(|config| under(&config["mcp_servers"], &keys))
        .collect()
}

fn gemini(home: &Path, project: &Path) -> Vec<String> {
    let user = places::folder(Client::Gemini, home);
    let mut folders = vec![
        system_folder("gemini-cli", "GeminiCli"),
        project.join(".gemini"),
    ];
    folders.extend(files_in(&user.join("extensions")));
    folders.push(user);

    let names = [
        "settings.json",
        "system-defaults.json",
        "gemini-extension.json",
        "hooks/hooks.json",
    ];
    let mut files: Vec<_> = within(&folders, &names).collect();
    files.extend(path_in("GEMINI_CLI_SYSTEM_SETTINGS_PATH"));
    files.extend(path_in("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"));
    let mut policies: Vec<_> = within(&folders, &["policies"]).collect();
    let mut texts = agents(within(&folders, &["agents"]));
    for settings in files.iter().filter_map(|file| data(file)) {
        texts.extend(under(&settings, &["tools", "includeTools", "excludeTools"]));
        for hook in items(&settings["hooks"]["BeforeTool"]) {
            let matcher = hook["matcher"].as_str().unwrap_or_default();
            let is_one_name =
                |name: &str| !name.is_empty() && plain(name) == name && !name.contains('*');
            let names_its_tools = matcher.split('|').all(is_one_name) && !matcher.contains("mcp");
            texts.push(if names_its_tools { matcher } else { ANY_TOOL }.to_owned());
        }
        let paths = ["policyPaths", "adminPolicyPaths"].map(|key| items(&settings[key]));
        let paths = paths.into_iter().flatten().filter_map(Value::as_str);
        policies.extend(paths.map(|path| {
            path.strip_prefix("~/")
                .map_or(path.into(), |p| home.join(p))
        }));
    }
    let files = policies
        .iter()
        .flat_map(|path| files_in(path).chain([path.clone()]));
    for policy in files.filter_map(|file| data(&file)) {
        for rule in items(&policy["rule"]) {
            let tools = rule["toolName"].to_string();
            let looks_inside = rule
                .get("argsPattern")
                .or(rule.get("toolAnnotations"))
                .is_some();
            let is_on_many = rule.get("toolName").is_none() || tools.contains('*');
            texts.push(if looks_inside && is_on_many {
                ANY_TOOL.into()
            } else {
                tools
            });
        }
    }
    texts
}

fn opencode(home: &Path, project: &Path) -> Vec<String> {
    let mut folders = vec![
        places::folder(Client::Opencode, home),
        home.join(".opencode"),
    ];
    folders.extend(project.ancestors().map(|folder| folder.join(".opencode")));
    folders.extend(path_in("OPENCODE_CONFIG_DIR"));
    let mut texts = agents(within(&folders, &["agent", "agents", "mode", "modes"]));

    folders.push(system_folder("opencode", "opencode"));
    let mut files = places::server_files(Client::Opencode, home);
    folders.extend(project.ancestors().map(Path::to_owned));
    files.extend(within(&folders, &["opencode.json", "opencode.jsonc"]));
    files.extend(path_in("OPENCODE_CONFIG"));
    for config in files.iter().filter_map(|file| data(file)) {
        texts.extend(under(&config, &["permission", "tools"]));
    }
    let variables = ["OPENCODE_PERMISSION", "OPENCODE_CONFIG_CONTENT"];
    texts.extend(variables.into_iter().filter_map(|name| env::var(name).ok()));
    texts
}

/// Where an administrator keeps a client's settings.
fn system_folder(name: &str, title: &str) -> PathBuf {
    match env::consts::OS {
        "macos" => Path::new("/Library/Application Support").join(title),
        "windows" if name == "claude-code" => Path::new(r"C:\Program Files").join(title),
        "windows" => Path::new(r"C:\ProgramData").join(name),
        _ => Path::new("/etc").join(name),
    }
}

fn within<'a>(folders: &'a [PathBuf], names: &'a [&str]) -> impl Iterator<Item = PathBuf> + 'a {
    (folders.iter()).flat_map(|folder| names.iter().map(|name| folder.join(name)))
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    entries.flatten().map(|entry| entry.path())
}

/// What a config or a policy holds. The client itself refuses a file that does not parse.
fn data(path: &Path) -> Option<Value> {
    let text = tool_model::read_text(path, MAX_FILE_BYTES).ok()?;
    Syntax::of(path).parse(&text).ok()
}

/// The text of every field with one of these keys, at any depth.
fn under(value: &Value, keys: &[&str]) -> Vec<String> {
    let fields = value.as_object().into_iter().flatten();
    let texts = |(key, value): (&String, &Value)| {
        if keys.contains(&key.as_str()) {
            vec![value.to_string()]
        } else {
            under(value, keys)
        }
    };
    fields.flat_map(texts).collect()
}

/// The front matter of each agent's Markdown file, which is where its tools are named.
fn agents(folders: impl Iterator<Item = PathBuf>) -> Vec<String> {
    let files = folders.flat_map(|folder| walkdir::WalkDir::new(folder).follow_links(true));
    let front_matter = |file: walkdir::DirEntry| {
        let text = tool_model::read_text(file.path(), MAX_FILE_BYTES).ok()?;
        let (front, _) = text.trim_start().strip_prefix("---")?.split_once("\n---")?;
        let lines = front
            .lines()
            .filter(|line| !line.starts_with("description:"));
        Some(lines.collect::<Vec<_>>().join("\n"))
    };
    files.flatten().filter_map(front_matter).collect()
}
