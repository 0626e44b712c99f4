//! The providers of Hermes Agent 0.19 that take an API key and speak OpenAI's chat completions.

pub struct Provider {
    pub names: &'static [&'static str],
    pub url: &'static str,
    /// Holds a URL that takes the place of `url`.
    pub url_variable: &'static str,
    pub key_variables: &'static [&'static str],
}

/// Names for a server that the user runs, and whose URL the settings give.
pub const SELF_HOSTED: [&str; 6] =
    ["custom", "ollama", "vllm", "llamacpp", "llama.cpp", "llama-cpp"];

macro_rules! providers {
    ($($($name:literal)+ => $url:literal, $url_variable:literal, $($key:literal)+;)+) => {
        &[$(Provider {
            names: &[$($name),+],
            url: $url,
            url_variable: $url_variable,
            key_variables: &[$($key),+],
        }),+]
    };
}

pub static PROVIDERS: &[Provider] = providers! {
    "openrouter" => "https://openrouter.ai/api/v1", "OPENROUTER_BASE_URL", "OPENROUTER_API_KEY";
    "openai-api" "openai" => "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY";
    "alibaba" => "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_BASE_URL",
        "DASHSCOPE_API_KEY";
    "arcee" "arcee-ai" "arceeai" => "https://api.arcee.ai/api/v1", "ARCEE_BASE_URL", "ARCEEAI_API_KEY";
    "deepseek" => "https://api.deepseek.com/v1", "DEEPSEEK_BASE_URL", "DEEPSEEK_API_KEY";
    "gmi" "gmi-cloud" "gmicloud" => "https://api.gmi-serving.com/v1", "GMI_BASE_URL", "GMI_API_KEY";
    "huggingface" "hf" "hugging-face" => "https://router.huggingface.co/v1", "HF_BASE_URL", "HF_TOKEN";
    "kilocode" "kilo" "kilo-code" => "https://api.kilo.ai/api/gateway", "KILOCODE_BASE_URL",
        "KILOCODE_API_KEY";
    "kimi-coding" "kimi" "moonshot" => "https://api.moonshot.ai/v1", "KIMI_BASE_URL", "KIMI_API_KEY";
    "lmstudio" "lm-studio" "lm_studio" => "http://127.0.0.1:1234/v1", "LM_BASE_URL", "LM_API_KEY";
    "nvidia" => "https://integrate.api.nvidia.com/v1", "NVIDIA_BASE_URL", "NVIDIA_API_KEY";
    "ollama-cloud" "ollama_cloud" => "https://ollama.com/v1", "OLLAMA_BASE_URL", "OLLAMA_API_KEY";
    "xai" "x-ai" "x.ai" "grok" => "https://api.x.ai/v1", "XAI_BASE_URL", "XAI_API_KEY";
    "xiaomi" "mimo" => "https://api.xiaomimimo.com/v1", "XIAOMI_BASE_URL", "XIAOMI_API_KEY";
    "zai" "glm" "z-ai" "z.ai" "zhipu" => "https://api.z.ai/api/paas/v4", "GLM_BASE_URL",
        "GLM_API_KEY" "ZAI_API_KEY" "Z_AI_API_KEY";
};

pub fn named(name: &str) -> Option<&'static Provider> {
    PROVIDERS.iter().find(|provider| provider.names.contains(&name))
}

/// The provider whose own server `url` is on.
pub fn serving(url: &str) -> Option<&'static Provider> {
    PROVIDERS.iter().find(|provider| same_server(provider.url, url))
}

/// Whether a key that is meant for one of the URLs may go to the other.
pub fn same_server(one: &str, other: &str) -> bool {
    let server = |url: &str| {
        let uri = crate::base::http_client::parse_url(url).ok()?;
        Some((uri.scheme()?.clone(), uri.authority()?.clone()))
    };
    server(one).is_some_and(|one| Some(one) == server(other))
}
