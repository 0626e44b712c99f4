//! The providers of Hermes Agent 0.19 that take an API key and speak OpenAI's chat completions.

pub struct Provider {
    /// Its name, and then its aliases.
    pub names: &'static [&'static str],
    pub url: &'static str,
    /// The URLs of its other plans and regions, which take the same variables' keys.
    pub other_urls: &'static [&'static str],
    /// Holds a URL that takes the place of `url`.
    pub url_variable: Option<&'static str>,
    pub key_variables: &'static [&'static str],
    /// How the names begin of the models that it serves only by another protocol.
    pub foreign_models: &'static [&'static str],
}

/// Names for a server that the user runs, and whose URL the settings give.
pub const SELF_HOSTED: [&str; 7] =
    ["custom", "local", "ollama", "vllm", "llamacpp", "llama.cpp", "llama-cpp"];

pub const KIMI_CODING_PLAN: &str = "https://api.kimi.com/coding/v1";

const fn provider(
    names: &'static [&'static str],
    url: &'static str,
    url_variable: Option<&'static str>,
    key_variables: &'static [&'static str],
) -> Provider {
    Provider { names, url, other_urls: &[], url_variable, key_variables, foreign_models: &[] }
}

pub static PROVIDERS: &[Provider] = &[
    provider(
        &["openrouter", "or"],
        "https://openrouter.ai/api/v1",
        Some("OPENROUTER_BASE_URL"),
        &["OPENROUTER_API_KEY"],
    ),
    provider(
        &["openai-api", "openai"],
        "https://api.openai.com/v1",
        Some("OPENAI_BASE_URL"),
        &["OPENAI_API_KEY"],
    ),
    provider(
        &["alibaba", "dashscope", "alibaba-cloud", "qwen-dashscope"],
        "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        Some("DASHSCOPE_BASE_URL"),
        &["DASHSCOPE_API_KEY"],
    ),
    provider(
        &[
            "alibaba-coding-plan",
            "alibaba-coding",
            "alibaba_coding",
            "alibaba_coding_plan",
            "dashscope-coding",
        ],
        "https://coding-intl.dashscope.aliyuncs.com/v1",
        Some("ALIBABA_CODING_PLAN_BASE_URL"),
        &["ALIBABA_CODING_PLAN_API_KEY", "DASHSCOPE_API_KEY"],
    ),
    provider(
        &["arcee", "arcee-ai", "arceeai"],
        "https://api.arcee.ai/api/v1",
        Some("ARCEE_BASE_URL"),
        &["ARCEEAI_API_KEY"],
    ),
    provider(
        &["deepinfra", "deep-infra", "deepinfra-ai"],
        "https://api.deepinfra.com/v1/openai",
        Some("DEEPINFRA_BASE_URL"),
        &["DEEPINFRA_API_KEY"],
    ),
    provider(
        &["deepseek", "deepseek-chat"],
        "https://api.deepseek.com/v1",
        Some("DEEPSEEK_BASE_URL"),
        &["DEEPSEEK_API_KEY"],
    ),
    provider(
        &["fireworks", "fireworks-ai", "fw"],
        "https://api.fireworks.ai/inference/v1",
        None,
        &["FIREWORKS_API_KEY"],
    ),
    provider(
        &["gmi", "gmi-cloud", "gmicloud"],
        "https://api.gmi-serving.com/v1",
        Some("GMI_BASE_URL"),
        &["GMI_API_KEY"],
    ),
    provider(
        &["huggingface", "hf", "hugging-face", "huggingface-hub"],
        "https://router.huggingface.co/v1",
        Some("HF_BASE_URL"),
        &["HF_TOKEN"],
    ),
    provider(
        &["kilocode", "kilo", "kilo-code", "kilo-gateway"],
        "https://api.kilo.ai/api/gateway",
        Some("KILOCODE_BASE_URL"),
        &["KILOCODE_API_KEY"],
    ),
    Provider {
        other_urls: &[KIMI_CODING_PLAN],
        ..provider(
            &["kimi-coding", "kimi", "kimi-for-coding", "moonshot"],
            "https://api.moonshot.ai/v1",
            Some("KIMI_BASE_URL"),
            &["KIMI_API_KEY", "KIMI_CODING_API_KEY"],
        )
    },
    Provider {
        other_urls: &[KIMI_CODING_PLAN],
        ..provider(
            &["kimi-coding-cn", "kimi-cn", "moonshot-cn"],
            "https://api.moonshot.cn/v1",
            None,
            &["KIMI_CN_API_KEY"],
        )
    },
    provider(
        &["lmstudio", "lm-studio", "lm_studio"],
        "http://127.0.0.1:1234/v1",
        Some("LM_BASE_URL"),
        &["LM_API_KEY"],
    ),
    provider(
        &["novita", "novita-ai", "novitaai"],
        "https://api.novita.ai/openai/v1",
        Some("NOVITA_BASE_URL"),
        &["NOVITA_API_KEY"],
    ),
    provider(
        &["nvidia", "nvidia-nim"],
        "https://integrate.api.nvidia.com/v1",
        Some("NVIDIA_BASE_URL"),
        &["NVIDIA_API_KEY"],
    ),
    provider(
        &["ollama-cloud", "ollama_cloud"],
        "https://ollama.com/v1",
        Some("OLLAMA_BASE_URL"),
        &["OLLAMA_API_KEY"],
    ),
    Provider {
        foreign_models: &["minimax-", "qwen"],
        ..provider(
            &["opencode-go", "opencode_go", "opencode-go-sub", "go"],
            "https://opencode.ai/zen/go/v1",
            Some("OPENCODE_GO_BASE_URL"),
            &["OPENCODE_GO_API_KEY"],
        )
    },
    Provider {
        foreign_models: &["claude-", "gpt-", "qwen"],
        ..provider(
            &["opencode-zen", "opencode_zen", "opencode", "zen"],
            "https://opencode.ai/zen/v1",
            Some("OPENCODE_ZEN_BASE_URL"),
            &["OPENCODE_ZEN_API_KEY"],
        )
    },
    Provider {
        other_urls: &["https://api.stepfun.com/step_plan/v1"],
        ..provider(
            &["stepfun", "step", "stepfun-coding-plan"],
            "https://api.stepfun.ai/step_plan/v1",
            Some("STEPFUN_BASE_URL"),
            &["STEPFUN_API_KEY"],
        )
    },
    provider(
        &["tencent-tokenhub", "tencent", "tokenhub", "tencent-cloud", "tencentmaas"],
        "https://tokenhub.tencentmaas.com/v1",
        Some("TOKENHUB_BASE_URL"),
        &["TOKENHUB_API_KEY"],
    ),
    provider(
        &["upstage", "solar"],
        "https://api.upstage.ai/v1",
        Some("UPSTAGE_BASE_URL"),
        &["UPSTAGE_API_KEY"],
    ),
    provider(
        &["xai", "x-ai", "x.ai", "grok"],
        "https://api.x.ai/v1",
        Some("XAI_BASE_URL"),
        &["XAI_API_KEY"],
    ),
    provider(
        &["xiaomi", "mimo", "xiaomi-mimo"],
        "https://api.xiaomimimo.com/v1",
        Some("XIAOMI_BASE_URL"),
        &["XIAOMI_API_KEY"],
    ),
    Provider {
        other_urls: &[
            "https://api.z.ai/api/coding/paas/v4",
            "https://open.bigmodel.cn/api/paas/v4",
            "https://open.bigmodel.cn/api/coding/paas/v4",
        ],
        ..provider(
            &["zai", "glm", "z-ai", "z.ai", "zhipu"],
            "https://api.z.ai/api/paas/v4",
            Some("GLM_BASE_URL"),
            &["GLM_API_KEY", "ZAI_API_KEY", "Z_AI_API_KEY"],
        )
    },
];

impl Provider {
    pub fn is_at(&self, url: &str) -> bool {
        same_server(self.url, url) || self.other_urls.iter().any(|other| same_server(other, url))
    }

    pub fn serves_chat_with(&self, model: &str) -> bool {
        let name = model.rsplit('/').next().unwrap_or(model).to_lowercase();
        !self.foreign_models.iter().any(|start| name.starts_with(start))
    }
}

pub fn named(name: &str) -> Option<&'static Provider> {
    PROVIDERS.iter().find(|provider| provider.names.contains(&name))
}

/// The provider whose own server `url` is on. Of two on one server, the path decides.
pub fn serving(url: &str) -> Option<&'static Provider> {
    let by_path = PROVIDERS.iter().find(|provider| provider.url == url.trim_end_matches('/'));
    by_path.or_else(|| PROVIDERS.iter().find(|provider| provider.is_at(url)))
}

/// Whether a key that is meant for one of the URLs may go to the other.
pub fn same_server(one: &str, other: &str) -> bool {
    let server = |url: &str| {
        let uri = crate::base::http_client::parse_url(url).ok()?;
        Some((uri.scheme()?.clone(), uri.authority()?.clone()))
    };
    server(one).is_some_and(|one| Some(one) == server(other))
}
