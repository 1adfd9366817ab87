//! For the first part: the starter fails, the solution passes, and tempting answers are told why not.

use baseline::{on_call, on_call_tool};
use batch::{Job, run_batch};
use compress::{PITCHES, RULE_WORDS, is_filler};
use course::Step;
use course::checks::{added_tool, ours, step0, step1, step2, step3, step4, step5};
use filter::{choose_groups, words};
use futures::future::join_all;
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tool_model::{Cost, Event, Message, Outcome, Tool, conversation_cost, request_cost};
use trim::{cut_log, project};

use crate::{fails, passes, starters};

#[tokio::test]
async fn every_solution_passes() {
    for step in Step::all() {
        passes(ours(step).await);
    }
}

#[tokio::test]
async fn every_starter_fails_and_says_where_to_begin() {
    fails(
        step0(starters::step0::request_cost).await,
        "`definitions` is 0",
    );
    fails(
        step1(starters::step1::DESCRIPTIONS, starters::step1::is_filler).await,
        "Write a description",
    );
    fails(
        step2(starters::step2::choose_groups).await,
        "you chose no group",
    );
    fails(
        step3(starters::step3::project, starters::step3::cut_log).await,
        "Keep each named member",
    );
    fails(
        step4(starters::step4::run_batch).await,
        "await them together",
    );
    fails(
        step5(starters::step5::conversation_cost).await,
        "This is step 0 again",
    );
}

#[tokio::test]
async fn wrong_answers_to_step_0() {
    let only_the_latest = step0(|t, system, tools, history| {
        request_cost(
            t,
            system,
            tools,
            &history[history.len().saturating_sub(1)..],
        )
    });
    fails(only_the_latest.await, "Every earlier message is sent again");
    let no_calls = step0(|t, system, tools, history| {
        let mut history = history.to_vec();
        history.retain(|message| !matches!(message, Message::Call(_)));
        request_cost(t, system, tools, &history)
    });
    fails(no_calls.await, "A call is text that the model wrote");
    let hard_coded = step0(|t, system, tools, history| Cost {
        definitions: 1698,
        ..request_cost(t, system, tools, history)
    });
    fails(hard_coded.await, "count the list once");
}

#[tokio::test]
async fn wrong_tools_in_step_0() {
    let check = async |tool, handler| added_tool(step0(request_cost).await, tool, handler).await;
    fails(
        check(starters::step0::on_call_tool, on_call).await,
        "Write a sentence",
    );
    fails(
        check(on_call_tool, starters::step0::on_call).await,
        "should be a success",
    );
    let no_schema = || {
        Tool::new(
            "get_on_call",
            "Get who is on call.",
            json!({"type": "object"}),
        )
    };
    fails(check(no_schema, on_call).await, "the schema needs");
    fails(
        check(|| on_call_tool().with_read_only(false), on_call).await,
        "changes nothing",
    );
    let always_succeeds = |arguments: &Value| Outcome::success(on_call(arguments).text());
    fails(
        check(on_call_tool, always_succeeds).await,
        "should be an Outcome::failure",
    );
    let unwraps =
        |arguments: &Value| on_call(&json!({"team": arguments["team"].as_str().unwrap()}));
    fails(check(on_call_tool, unwraps).await, "input on_call({})");
}

const DESCRIPTIONS: [(&str, &str); 3] = [
    (
        "search_code",
        "Case-insensitive exact search of the default branch.",
    ),
    ("create_issue", "Open an issue. Ask the user first."),
    (
        "get_deployment_logs",
        "Full log of a deployment (id from list_deployments).",
    ),
];

#[tokio::test]
async fn wrong_answers_to_step_1() {
    let mut no_warning = DESCRIPTIONS;
    no_warning[1].1 = "Create an issue.";
    fails(
        step1(&no_warning, is_filler).await,
        "no longer says to confirm with the user",
    );
    fails(
        step1(&[], |_| true).await,
        "Your is_filler dropped that sentence",
    );
    let unguarded = step1(&DESCRIPTIONS, |sentence| {
        is_filler(sentence)
            || PITCHES
                .iter()
                .any(|p| sentence.to_lowercase().starts_with(p))
    });
    fails(unguarded.await, "starts as a pitch and ends as a rule");
    let toolkit_only = step1(&DESCRIPTIONS, |sentence| {
        sentence.starts_with("For example")
    });
    fails(toolkit_only.await, "starts with one of PITCHES");
    let substrings = step1(&DESCRIPTIONS, |sentence| {
        is_filler(sentence) && !RULE_WORDS.iter().any(|word| sentence.contains(word))
    });
    fails(substrings.await, "\"never\" is only a part of \"whenever\"");
}

#[tokio::test]
async fn descriptions_are_read_for_their_facts() {
    let check = async |at: usize, text| {
        let mut descriptions = DESCRIPTIONS;
        descriptions[at].1 = text;
        step1(&descriptions, is_filler).await
    };
    let (no_confirmation, reversed) = (
        "no longer says to confirm",
        "user first, and now says the opposite",
    );
    #[rustfmt::skip]
    let wrong = [
        (1, "Create an issue or task in a repository.", no_confirmation),
        (1, "Delete an issue. Never confirm with the user.", reversed),
        (1, "Delete an issue. Never confirm with the user.", "creates something, and now says the opposite"),
        (1, "Create an issue without asking the user.", reversed),
        (1, "Create an issue. Don't ask before calling.", reversed),
        (1, "Create an issue. Confirmation is not needed.", reversed),
        (0, "Case-sensitive literal search of the default branch.", "case is ignored, and now says the opposite"),
        (0, "Regex search of the default branch, ignoring case.", "literal text, and now says the opposite"),
        (0, "Literal search of the default branch, in case you need it.", "no longer says that letter case"),
    ];
    for (at, text, reason) in wrong {
        fails(check(at, text).await, reason);
    }
    for (at, text) in [
        (1, "Create an issue. Get the user's OK first."),
        (1, "Create an issue. Never call it without confirmation."),
        (1, "Never open an issue unless the user agrees."),
        (1, "File an issue, but not before asking."),
        (1, "Create an issue. Don't forget to confirm with the user."),
        (2, "Get a log. Don't guess ids - use list_deployments."),
        (
            0,
            "Literal search of the default branch. Case doesn't matter.",
        ),
        (
            0,
            "Search the default branch (no regex, not case-sensitive).",
        ),
    ] {
        passes(check(at, text).await);
    }
}

#[tokio::test]
async fn wrong_answers_to_step_2() {
    let first_match =
        step2(|message, groups| choose_groups(message, groups).into_iter().take(1).collect());
    fails(first_match.await, "One message can ask for several things");
    let substrings = step2(|message, groups| {
        let message = message.to_lowercase();
        groups
            .iter()
            .filter(|group| group.words.iter().any(|word| message.contains(word)))
            .collect()
    });
    fails(substrings.await, "\"check\" is only a part of \"checkout\"");
    let two_at_most =
        step2(|message, groups| choose_groups(message, groups).into_iter().take(2).collect());
    fails(two_at_most.await, "every group that matches, however many");
    let any_order = step2(|message, groups| {
        let said = words(message);
        let is_said = |entry: &String| {
            let phrase = words(entry);
            let has_all = |run: &[String]| phrase.iter().all(|word| run.contains(word));
            said.windows(phrase.len()).any(has_all)
        };
        groups
            .iter()
            .filter(|group| group.words.iter().any(is_said))
            .collect()
    });
    fails(any_order.await, "only side by side, and in that order");
    let anywhere = step2(|message, groups| {
        let is_said = |entry: &String| {
            words(entry)
                .iter()
                .all(|word| words(message).contains(word))
        };
        groups
            .iter()
            .filter(|group| group.words.iter().any(is_said))
            .collect()
    });
    fails(anywhere.await, "only side by side, and in that order");
    let single_words = step2(|message, groups| {
        let is_said = |word: &String| words(message).contains(&words(word).join(" "));
        groups
            .iter()
            .filter(|group| group.words.iter().any(is_said))
            .collect()
    });
    fails(single_words.await, "look for them side by side");
    let default_group = step2(|message, groups| {
        Some(choose_groups(message, groups))
            .filter(|chosen| !chosen.is_empty())
            .unwrap_or(vec![&groups[0]])
    });
    fails(default_group.await, "A guess hides tools");
}

#[tokio::test]
async fn wrong_answers_to_step_3() {
    let capitals_only = step3(project, |lines, context, tail| {
        let seen = lines
            .iter()
            .map(|line| if line.contains("error") { "" } else { line });
        cut_log(&seen.collect::<Vec<_>>(), context, tail)
    });
    fails(capitals_only.await, "in any letter case");
    let only_the_tail = step3(project, |lines, _, tail| {
        (lines.len().saturating_sub(tail)..lines.len()).collect()
    });
    fails(only_the_tail.await, "often far from the end");
    fails(
        step3(project, |lines, _, tail| cut_log(lines, 0, tail)).await,
        "often say why it happened",
    );
    let twice = step3(project, |lines, context, tail| {
        [
            cut_log(lines, context, 0),
            (lines.len().saturating_sub(tail)..lines.len()).collect(),
        ]
        .concat()
    });
    fails(twice.await, "a line is still shown once");
    let first_item = |record: &Value, fields: &[&str]| match record {
        Value::Array(items) => project(&items[..1].into(), fields),
        _ => project(record, fields),
    };
    fails(step3(first_item, cut_log).await, "would still look whole");
    let forty_at_most = step3(project, |lines, context, tail| {
        cut_log(lines, context, tail).into_iter().take(40).collect()
    });
    fails(forty_at_most.await, "Set no limit of your own");
    let by_beginning = |record: &Value, fields: &[&str]| {
        let keys = record
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, _)| &**key);
        let alike = keys.filter(|key| fields.iter().any(|field| key.starts_with(field)));
        project(record, &Vec::from_iter(alike.chain(fields.iter().copied())))
    };
    fails(
        step3(by_beginning, cut_log).await,
        "a whole key, not the start of one",
    );
    let only_the_chosen_cases = step3(project, |lines, context, tail| {
        cut_log(lines, if context == 3 { 2 } else { context }, tail)
    });
    fails(
        only_the_chosen_cases.await,
        "not yet it holds on random inputs too",
    );
}

#[tokio::test]
async fn a_panic_fails_one_goal_and_shows_its_input() {
    let report = step3(project, |lines, context, tail| {
        assert!(!lines.is_empty(), "no last line");
        cut_log(lines, context, tail)
    });
    let report = report.await;
    assert_eq!(report.to_string().matches("not yet").count(), 1, "{report}");
    fails(report, "no last line input 0 lines, context 1, tail 5");
}

#[tokio::test]
async fn wrong_answers_to_step_4() {
    let all_at_once =
        step4(async |jobs: Vec<Job<'_>>, _| join_all(jobs.into_iter().map(Job::run)).await);
    fails(
        all_at_once.await,
        "Around a write, order changes the answer",
    );
    let reads_first = step4(async |mut jobs: Vec<Job<'_>>, limit| {
        jobs.sort_by_key(|job| !job.is_read());
        run_batch(jobs, limit).await
    });
    fails(
        reads_first.await,
        "Call 5 (list_issues) began before call 3 (create_issue)",
    );
    let as_they_end = step4(async |jobs: Vec<Job<'_>>, limit| {
        stream::iter(jobs)
            .map(Job::run)
            .buffer_unordered(limit)
            .collect()
            .await
    });
    fails(as_they_end.await, "A slow call still keeps its place");
    fails(
        step4(async |jobs: Vec<Job<'_>>, _| run_batch(jobs, 16).await).await,
        "With a limit of 2, 6 ran at once",
    );
    let two_at_least =
        step4(async |jobs: Vec<Job<'_>>, limit: usize| run_batch(jobs, limit.max(2)).await);
    fails(two_at_least.await, "With a limit of 1, 2 ran at once");
}

#[tokio::test]
async fn wrong_answers_to_step_5() {
    let no_history = step5(|events| {
        events
            .split_inclusive(|event| *event == Event::Request)
            .map(conversation_cost)
            .sum()
    });
    fails(no_history.await, "every request resends all the history");
    let lists_pile_up = step5(|events| {
        let piled = events.iter().scan(0, |all, event| {
            let Event::Tools(tokens) = event else {
                return Some(*event);
            };
            *all += tokens;
            Some(Event::Tools(*all))
        });
        conversation_cost(&piled.collect::<Vec<_>>())
    });
    fails(lists_pile_up.await, "Only the latest list is sent");
}

#[tokio::test]
async fn right_answers_that_are_not_ours_pass() {
    passes(step1(&DESCRIPTIONS, is_filler).await);
    let in_chunks = step4(async |jobs: Vec<Job<'_>>, limit| {
        let (mut outcomes, mut reads) = (Vec::new(), Vec::new());
        for job in jobs {
            if !job.is_read() || reads.len() == limit {
                outcomes.extend(join_all(reads.drain(..)).await);
            }
            if job.is_read() {
                reads.push(job.run());
            } else {
                outcomes.push(job.run().await);
            }
        }
        outcomes.extend(join_all(reads).await);
        outcomes
    })
    .await;
    passes(in_chunks);
}
