use crate::config::tests::Home;

/// `URL MODEL KEY`, or why smart mode cannot work.
fn chosen(own: &str, hermes: &str) -> String {
    let home = Home::new(own, hermes);
    let keys = "OPENROUTER_API_KEY=router\nDEEPSEEK_API_KEY=deep\nMINE=mine\nOPENAI_API_KEY=open\n";
    std::fs::write(home.paths.hermes_home.join(".env"), keys).unwrap();
    let smart = home.load().smart;
    let key = smart.api_key.as_ref().map_or("-", |key| key.expose());
    match smart.connect(&home.paths) {
        Ok((_, model)) => format!("{} {model} {key}", smart.base_url.as_ref().unwrap()),
        Err(why) => why.to_string(),
    }
}

fn approval(settings: &str) -> String {
    format!("auxiliary: {{approval: {{{settings}}}}}\n")
}

const USUAL: &str = "provider: auto, model: auto, base_url: '', api_key: ''";

#[test]
fn the_main_model_is_followed() {
    for (main, expected) in [
        ("model: a/b", "https://openrouter.ai/api/v1 a/b router"),
        (
            "model: {default: m, provider: auto, base_url: 'https://openrouter.ai/api/v1'}",
            "https://openrouter.ai/api/v1 m router",
        ),
        (
            "model: {default: m, provider: DeepSeek, base_url: 'https://openrouter.ai/api/v1'}",
            "https://api.deepseek.com/v1 m deep",
        ),
        (
            "model: {default: m, provider: openrouter, base_url: 'http://a.test', api_key: old}",
            "https://openrouter.ai/api/v1 m router",
        ),
        (
            "model: {name: m, provider: ollama, base_url: 'http://a.test/v1'}",
            "http://a.test/v1 m -",
        ),
        (
            "model: {default: m, base_url: 'http://a.test', api_key: '${MINE}'}",
            "http://a.test m mine",
        ),
        (
            "model: {default: m, provider: 'custom:my-box'}\n\
             custom_providers: [{name: My Box, base_url: 'http://a.test', key_env: MINE}]",
            "http://a.test m mine",
        ),
        (
            "model: {provider: box}\nproviders: {box: {api: 'http://a.test', default_model: m}}",
            "http://a.test m -",
        ),
    ] {
        assert_eq!(chosen("", &(approval(USUAL) + main)), expected, "{main}");
    }
}

#[test]
fn the_approval_section_outranks_the_main_model() {
    let main = "model: {default: big, base_url: 'http://a.test/v1', api_key: main}";
    for (settings, expected) in [
        ("model: small", "http://a.test/v1 small main"),
        ("provider: main, api_key: k", "http://a.test/v1 big k"),
        ("provider: deepseek, model: m", "https://api.deepseek.com/v1 m deep"),
        ("provider: openai, model: m, key_env: MINE", "https://api.openai.com/v1 m mine"),
        ("base_url: 'http://a.test/v2', model: auto", "http://a.test/v2 big main"),
        ("base_url: 'http://b.test', model: m", "http://b.test m -"),
        ("base_url: 'http://b.test', model: m, key_env: MINE", "http://b.test m mine"),
    ] {
        assert_eq!(chosen("", &(approval(settings) + main)), expected, "{settings}");
        assert_eq!(chosen(&approval(settings), main), expected, "{settings} in shim.yaml");
    }
}

#[test]
fn a_key_goes_only_to_its_own_server() {
    let own = approval("base_url: 'http://ours.test', model: m");
    for settings in [
        "provider: openrouter, api_key: theirs",
        "provider: anthropic, api_key: theirs",
        "provider: auto, api_key: theirs",
        "provider: deepseek, key_env: MINE",
        "base_url: 'http://ours.test:81', api_key: theirs",
        "base_url: '${SMART_TEST_UNSET}', api_key: theirs",
    ] {
        assert_eq!(chosen(&own, &approval(settings)), "http://ours.test m -", "{settings}");
    }
    assert_eq!(chosen(&own, &approval("api_key: k")), "http://ours.test m k");
    assert!(chosen(&approval("api_key: ours"), "model: a/b").contains("no named endpoint"));
}

#[test]
fn what_cannot_be_followed_is_explained() {
    for (hermes, why) in [
        ("", "name no provider"),
        ("model: {default: m, provider: anthropic}", "`anthropic` needs a login or a protocol"),
        ("model: {default: m, base_url: 'http://a.test/anthropic'}", "anthropic_messages"),
        ("model: {default: m, base_url: 'http://a.test', api_mode: codex_responses}", "codex_"),
        ("model: {base_url: 'http://a.test'}", "no model is named"),
        ("model: {default: m, base_url: a.test}", "cannot use"),
    ] {
        assert!(chosen("", hermes).contains(why), "{hermes}: {}", chosen("", hermes));
    }
    let unset = approval("base_url: '${SMART_TEST_UNSET}'");
    assert!(chosen(&unset, "model: a/b").contains("SMART_TEST_UNSET"));
    assert!(chosen("", &(unset + "model: a/b")).contains("SMART_TEST_UNSET"));
}
