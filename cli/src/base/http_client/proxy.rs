//! Which proxy a URL goes through.
//!
//! ureq's own choice ignores the URL's scheme, and connects directly if a proxy is mistyped.

use anyhow::anyhow;
use hyper_util::client::proxy::matcher::Matcher;
use ureq::Proxy;
use ureq::http::Uri;

use super::is_loopback;

pub fn for_url(uri: &Uri, var: impl Fn(&str) -> Option<String>) -> anyhow::Result<Option<Proxy>> {
    // As in curl and Python, the lower-case name comes first.
    let setting = |stem: &str| {
        let names = [format!("{stem}_proxy"), format!("{stem}_proxy").to_uppercase()];
        names.into_iter().find_map(|name| Some((var(&name)?, name)))
    };
    let Some((value, name)) = uri.scheme_str().and_then(setting).or_else(|| setting("all")) else {
        return Ok(None);
    };
    let exceptions = setting("no").map(|(list, _)| list).unwrap_or_default();
    if uri.host().is_some_and(is_loopback) || is_excepted(uri, &exceptions) {
        return Ok(None);
    }
    // The value is not quoted, as it may hold a password.
    Proxy::new(value.trim()).map(Some).map_err(|_| {
        anyhow!("{name} names no proxy; write it as http://HOST:PORT or socks5h://HOST:PORT")
    })
}

fn is_excepted(uri: &Uri, list: &str) -> bool {
    let usual_port = if uri.scheme_str() == Some("https") { 443 } else { 80 };
    let port = format!(":{}", uri.port_u16().unwrap_or(usual_port));
    let entries: Vec<&str> = list.split([',', ' ', '\t', '\n']).collect();
    let hosts = entries.iter().map(|entry| entry.strip_suffix(&port).unwrap_or(entry));
    let hosts: Vec<&str> = hosts.map(|host| host.trim_matches(['*', '[', ']'])).collect();
    let matcher = Matcher::builder().all("proxy.invalid").no(hosts.join(",")).build();
    entries.contains(&"*") || matcher.intercept(uri).is_none()
}

#[cfg(test)]
mod tests {
    fn chosen(url: &str, variables: &[(&str, &str)]) -> anyhow::Result<Option<String>> {
        let var = |name: &str| variables.iter().find(|v| v.0 == name).map(|v| v.1.to_owned());
        Ok(super::for_url(&url.parse()?, var)?.map(|proxy| proxy.host().to_owned()))
    }

    #[test]
    fn the_scheme_picks_the_variable() {
        let set = [("HTTPS_PROXY", "http://secure:1"), ("ALL_PROXY", "socks5://rest:1")];
        assert_eq!(chosen("https://a.test", &set).unwrap().unwrap(), "secure");
        assert_eq!(chosen("http://a.test", &set).unwrap().unwrap(), "rest");
        assert_eq!(chosen("http://a.test", &set[..1]).unwrap(), None);
        assert_eq!(chosen("https://localhost", &set).unwrap(), None);
        let both = [("HTTP_PROXY", "upper:1"), ("http_proxy", "lower:1")];
        assert_eq!(chosen("http://a.test", &both).unwrap().unwrap(), "lower");
    }

    #[test]
    fn no_proxy_covers_subdomains_ports_and_networks() {
        let is_direct =
            |url, list| chosen(url, &[("ALL_PROXY", "p:1"), ("NO_PROXY", list)]).unwrap().is_none();
        for list in ["a.test", "x, A.test ", "x .a.test", "*.a.test", "api.a.test:443", "x,*"] {
            assert!(is_direct("https://api.a.test", list), "{list}");
        }
        for list in [",", "pi.a.test", "a.test:80", "api.a"] {
            assert!(!is_direct("https://api.a.test", list), "{list}");
        }
        for list in ["192.0.2.0/24", "192.0.2.7:8000", "*"] {
            assert!(is_direct("http://192.0.2.7:8000", list), "{list}");
        }
    }

    #[test]
    fn a_mistyped_proxy_is_an_error_that_keeps_its_password() {
        let error = chosen("http://a.test", &[("ALL_PROXY", "sock5://me:hunter2@p")]).unwrap_err();
        assert!(error.to_string().contains("ALL_PROXY") && !error.to_string().contains("hunter2"));
    }
}
