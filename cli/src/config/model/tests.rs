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
fn the_whole_address_of_an_endpoint_stands_for_its_base() {
    let own = approval("base_url: 'http://ours.test/v1/chat/completions', model: m");
    assert_eq!(chosen(&own, ""), "http://ours.test/v1 m -");
}

#[test]
fn what_cannot_be_followed_is_explained() {
    for (hermes, why) in [
        ("", "name no provider"),
        ("model: {default: m, provider: anthropic}", "`anthropic` is unknown, or needs a login"),
        ("model: {default: m, base_url: 'http://a.test/anthropic'}", "anthropic_messages"),
        ("model: {default: m, base_url: 'http://a.test', api_mode: codex_responses}", "codex_"),
        ("model: {default: claude-5, provider: zen}", "does not serve claude-5"),
        ("model: {base_url: 'http://a.test'}", "no model is named"),
        ("model: {default: m, base_url: a.test}", "cannot use"),
    ] {
        assert!(chosen("", hermes).contains(why), "{hermes}: {}", chosen("", hermes));
    }
    let unset = approval("base_url: '${SMART_TEST_UNSET}'");
    assert!(chosen(&unset, "model: a/b").contains("SMART_TEST_UNSET"));
    assert!(chosen("", &(unset + "model: a/b")).contains("SMART_TEST_UNSET"));
}

/// `URL KEY` for this main model, with these variables and this `auth.json`.
fn main_endpoint(model: &str, variables: &str, auth: &str) -> String {
    let home = Home::new("", &format!("model: {{default: m, {model}}}"));
    std::fs::write(home.paths.hermes_home.join(".env"), variables).unwrap();
    std::fs::write(home.paths.hermes_home.join("auth.json"), auth).unwrap();
    let smart = home.load().smart;
    format!("{} {}", smart.base_url.unwrap(), smart.api_key.unwrap().expose())
}

#[test]
fn every_provider_gets_its_own_url_and_key_under_each_of_its_names() {
    for provider in super::providers::PROVIDERS {
        let variables = format!("{}=k", provider.key_variables[0]);
        for name in provider.names {
            let found = main_endpoint(&format!("provider: {name}"), &variables, "");
            assert_eq!(found, format!("{} k", provider.url), "{name}");
        }
    }
}

#[test]
fn a_users_own_entry_outranks_a_provider_without_a_key() {
    let hermes = "model: {default: m, provider: fireworks}\n\
                  providers: {fireworks: {api: 'http://a.test', key_env: MINE}}";
    assert_eq!(chosen("", hermes), "http://a.test m mine");
}

#[test]
fn a_kimi_coding_key_goes_to_the_coding_plan() {
    let key = "KIMI_API_KEY=sk-kimi-1";
    for model in [
        "provider: kimi",
        "provider: kimi, base_url: 'https://api.moonshot.ai/v1'",
        "provider: kimi, base_url: 'https://api.kimi.com/coding'",
        "base_url: 'https://api.kimi.com/coding/'",
    ] {
        assert_eq!(main_endpoint(model, key, ""), "https://api.kimi.com/coding/v1 sk-kimi-1");
    }
    let with_url = format!("{key}\nKIMI_BASE_URL=http://a.test");
    assert_eq!(main_endpoint("provider: kimi", &with_url, ""), "http://a.test sk-kimi-1");
}

#[test]
fn a_zai_key_goes_where_hermes_found_that_it_works() {
    const CODING: &str = "https://open.bigmodel.cn/api/coding/paas/v4";
    const USUAL: &str = "https://api.z.ai/api/paas/v4";
    for (key, noted, expected) in
        [("abc", CODING, CODING), ("another", CODING, USUAL), ("abc", "https://a.test", USUAL)]
    {
        // The start of the SHA-256 of `abc`.
        let note = serde_json::json!({ "base_url": noted, "key_hash": "ba7816bf8f01cfea" });
        let auth = serde_json::json!({ "providers": { "zai": { "detected_endpoint": note } } });
        let found =
            main_endpoint("provider: zai", &format!("GLM_API_KEY={key}"), &auth.to_string());
        assert_eq!(found, format!("{expected} {key}"));
    }
}
