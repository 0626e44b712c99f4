//! Whom to trust, and TLS on that basis. ureq's own connector takes no verifier.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore,
    SignatureScheme, StreamOwned,
};
use ureq::unversioned::transport::time::Instant;
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout, Transport,
    TransportAdapter,
};

/// In Hermes Agent's order.
const BUNDLE_VARIABLES: [&str; 4] =
    ["HERMES_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"];

/// Trusts the certificates in the file that a variable names, or else Mozilla's authorities.
pub fn settings(
    home: &Path,
    var: impl Fn(&str) -> Option<String>,
) -> anyhow::Result<Arc<ClientConfig>> {
    let mut roots = RootCertStore::empty();
    let mut listed = Vec::new();
    match BUNDLE_VARIABLES.iter().find_map(|name| Some((name, var(name)?))) {
        None => roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned()),
        Some((name, value)) => {
            let file = value.strip_prefix("~/").map_or(value.trim().into(), |rest| home.join(rest));
            let named = format!("{name} ({})", file.display());
            let pem = crate::base::encoding::read(&file, 16 << 20);
            let pem = pem.with_context(|| format!("cannot read {named}"))?.text;
            listed.extend(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
            roots.add_parsable_certificates(listed.iter().cloned());
            ensure!(!roots.is_empty(), "{named} holds no certificate in PEM form");
        }
    }
    // ring lacks post-quantum key exchange, for which rustls deprecates it. AWS-LC has that, but
    // is a far larger C library to build, and to load at every start of this binary.
    #[allow(deprecated)]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let usual =
        WebPkiServerVerifier::builder_with_provider(roots.into(), crypto.clone()).build()?;
    let builder =
        ClientConfig::builder_with_provider(crypto).with_safe_default_protocol_versions()?;
    let verifier = Arc::new(Verifier { usual, listed });
    Ok(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth().into())
}

/// Also accepts a server that shows the very certificate that the user listed. `openssl req -x509`
/// marks a self-signed one as an authority, which rustls will not take for a server's.
#[derive(Debug)]
struct Verifier {
    usual: Arc<WebPkiServerVerifier>,
    listed: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.usual.verify_server_cert(shown, chain, name, ocsp, now) {
            // The dates are checked before this fault is found, and the name would be after.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(fault)))
                if matches!(fault.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity)) =>
            {
                if !self.listed.contains(shown) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
                verify_server_name(&shown.try_into()?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            outcome => outcome,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls12_signature(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls13_signature(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}

/// Has no settings if neither the server nor the proxy speaks TLS.
#[derive(Debug)]
pub struct TlsConnector(pub Option<Arc<ClientConfig>>);

impl<In: Transport> Connector<In> for TlsConnector {
    type Out = Either<In, Encrypted>;

    fn connect(
        &self,
        details: &ConnectionDetails,
        plain: Option<In>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        let Some(plain) = plain else { return Ok(None) };
        if !details.needs_tls() {
            return Ok(Some(Either::A(plain)));
        }
        let settings = self.0.clone().ok_or(ureq::Error::TlsRequired)?;
        let host = details.uri.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let name = host.try_into().map_err(|_| ureq::Error::Tls("the host's name is not valid"))?;
        let mut conn = ClientConnection::new(settings, name).map_err(std::io::Error::other)?;
        let mut sock = TransportAdapter::new(plain.boxed(), details.current_time.clone());
        // The name look-up and the proxy have used a part of the time.
        let spent = match (details.now, (details.current_time)()) {
            (Instant::Exact(start), Instant::Exact(now)) => now - start,
            _ => std::time::Duration::ZERO,
        };
        let after = details.timeout.after.saturating_sub(spent).into();
        sock.set_timeout(NextTimeout { after, ..details.timeout });
        conn.complete_io(&mut sock)?;
        let config = details.config;
        let buffers = LazyBuffers::new(config.input_buffer_size(), config.output_buffer_size());
        Ok(Some(Either::B(Encrypted { buffers, stream: StreamOwned { conn, sock } })))
    }
}

pub struct Encrypted {
    buffers: LazyBuffers,
    stream: StreamOwned<ClientConnection, TransportAdapter>,
}

impl std::fmt::Debug for Encrypted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Encrypted").field(&self.stream.sock.inner()).finish()
    }
}

impl Transport for Encrypted {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        self.stream.sock.set_timeout(timeout);
        self.stream.write_all(&self.buffers.output()[..amount])?;
        Ok(self.stream.flush()?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.stream.sock.set_timeout(timeout);
        let amount = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}
