//! `allow`, `deny` and `pin`.

use super::*;

#[tokio::test]
async fn no_route_leads_to_a_denied_tool() {
    for mode in ["auto", "all", "search"] {
        for rule in [
            "deny = ['SHRED_*']",
            "allow = ['post__*', 'read_file', 'write_file']",
        ] {
            let table = format!(
                "mode = '{mode}'\n{rule}\npin = ['shred_file']\n\
                groups.files = {{ words = ['file'], tools = ['disk__*'] }}"
            );
            let filter = filter_of(office(), &table);
            filter.focus("shred this file").await.unwrap();
            filter.show(&["disk__shred_file"]).await.unwrap();

            let mut seen = json!(&*filter.list().await.unwrap()).to_string();
            seen += &json!(&*filter.available().await.unwrap()).to_string();
            for query in ["", "disk", "files", "destroy a file", "disk__shred_file"] {
                seen += &find(&filter, query).await;
            }
            for via in ["call_tool", "call_read_only"] {
                let near_miss = json!({"name": "disk__shrad_file"});
                seen += &call(&filter, via, near_miss).await.text();
                let denied = call(&filter, via, json!({"name": "disk__shred_file"})).await;
                assert!(denied.failed(), "{table}");
            }
            assert!(
                seen.contains("disk__write_file") && !seen.contains("shred"),
                "{table}\n{seen}"
            );
            assert!(call(&filter, "disk__shred_file", json!({})).await.failed());
            assert_eq!(filter.describe("disk__shred_file").await, Ok(None));
        }
    }
}

#[tokio::test]
async fn an_unlisted_name_reaches_the_server_only_when_nothing_is_restricted() {
    struct AnswersAnything;
    #[async_trait::async_trait]
    impl Toolbox for AnswersAnything {
        async fn list(&self) -> Result<tool_model::Tools, tool_model::Error> {
            Ok(office().into())
        }
        async fn call(&self, _: Call) -> Result<Outcome, tool_model::Error> {
            Ok(Outcome::success("ran"))
        }
    }
    for (table, is_refused) in [("", false), ("deny = ['shred_file']", true)] {
        let filter = Filter::new(Arc::new(AnswersAnything), settings(table));
        assert_eq!(
            call(&filter, "an_alias", json!({})).await.failed(),
            is_refused
        );
    }
}

#[tokio::test]
async fn a_denial_survives_the_renaming_for_several_servers() {
    let tools = vec![
        tool("files.delete", ""),
        tool("files.delete", "").listed_as("disk__files_delete_0a1b2c3d"),
        tool("b__wipe", "").listed_as("a__b__wipe"),
        tool("swipe", "").listed_as("disk__swipe"),
    ];
    let filter = filter_of(tools, "deny = ['files.delete', 'wipe']");
    assert_eq!(listed(&filter).await, ["disk__swipe"]);
}

#[tokio::test]
async fn an_empty_allow_list_leaves_only_what_stages_added() {
    let filter = filter_of(office(), "allow = []\ndeny = ['read_*']");
    assert_eq!(listed(&filter).await, ["read_more"]);
}

#[tokio::test]
async fn pinned_tools_are_listed_with_our_own() {
    let filter = filter_of(office(), "mode = 'Search'\npin = ['send_mail']");
    let expected = [
        "post__send_mail",
        "read_more",
        "find_tools",
        "call_tool",
        "call_read_only",
    ];
    assert_eq!(listed(&filter).await, expected);
}

#[test]
fn a_mistake_in_the_settings_is_named() {
    for (table, named) in [
        ("denny = ['x']", "denny"),
        ("mode = 'some'", "auto, all or search"),
        ("groups.a = { tools = ['x'] }", "words"),
    ] {
        let error = toml::from_str::<Settings>(table).unwrap_err();
        assert!(error.message().contains(named), "{error}");
    }
}
