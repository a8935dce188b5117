//! libpq's `sslmode`s on rustls.

use rustls::CertificateError;
use rustls::crypto::verify_tls13_signature_with_raw_key;
use rustls::pki_types::SubjectPublicKeyInfoDer;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use x509_cert::der::{Decode, Encode};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::model::error::{Code, Error, Result};

/// Whether a connection is encrypted, and how far the server is checked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SslMode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl SslMode {
    pub fn word(self) -> &'static str {
        ["disable", "prefer", "require", "verify-ca", "verify-full"][self as usize]
    }

    pub fn parse(word: Option<&str>, roots: Option<&str>) -> Option<Self> {
        match word {
            None if roots == Some("system") => Some(Self::VerifyFull),
            None | Some("allow") => Some(Self::Prefer),
            Some(word) => [
                Self::Disable,
                Self::Prefer,
                Self::Require,
                Self::VerifyCa,
                Self::VerifyFull,
            ]
            .into_iter()
            .find(|mode| mode.word() == word),
        }
    }
}

/// The mode, and the files of certificates that go with it.
#[derive(Debug, Clone)]
pub struct TlsSettings {
    pub mode: SslMode,
    /// Without a file, the system's roots are trusted.
    pub roots: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

fn unusable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(
        Code::TlsConfig,
        format!("cannot use {}: {cause}", path.display()),
    )
    .hint("sslrootcert, sslcert and sslkey have to be PEM files.")
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found: Vec<CertificateDer> = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|cause| unusable(path, cause))?;
    if found.is_empty() {
        Err(unusable(path, "it holds no certificate"))
    } else {
        Ok(found)
    }
}

impl TlsSettings {
    pub fn connector(&self) -> Result<MakeRustlsConnect> {
        let trusted = match (&self.roots, self.mode) {
            // As in libpq, `require` verifies the chain once there is a root file to verify it by.
            (Some(path), SslMode::Require | SslMode::VerifyCa | SslMode::VerifyFull) => {
                Some(certificates(path)?)
            }
            (None, SslMode::VerifyCa | SslMode::VerifyFull) => {
                Some(rustls_native_certs::load_native_certs().certs)
            }
            _ => None,
        };
        let provider = Arc::new(aws_lc_rs::default_provider());
        let verifier = Verifier {
            trusted,
            // Anyone can get a certificate from a public root, so with those only the name proves
            // anything.
            checks_name: self.mode == SslMode::VerifyFull || self.roots.is_none(),
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = (ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(Error::internal)?)
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
        Ok(MakeRustlsConnect::new(
            match (&self.certificate, &self.key) {
                (Some(certificate), Some(key)) if self.mode != SslMode::Disable => {
                    let private =
                        PrivateKeyDer::from_pem_file(key).map_err(|cause| unusable(key, cause))?;
                    builder
                        .with_client_auth_cert(certificates(certificate)?, private)
                        .map_err(|cause| unusable(certificate, cause))?
                }
                _ => builder.with_no_client_auth(),
            },
        ))
    }
}

#[derive(Debug)]
struct Verifier {
    /// `None` encrypts without asking who the server is.
    trusted: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

type TlsResult<T> = std::result::Result<T, rustls::Error>;

/// The key of a certificate of any version. rustls reads only version 3, and the recipe in
/// PostgreSQL's manual makes version 1.
fn bare_key(certificate: &CertificateDer<'_>) -> TlsResult<Vec<u8>> {
    let parsed = x509_cert::Certificate::from_der(certificate);
    let key = parsed.and_then(|parsed| parsed.tbs_certificate.subject_public_key_info.to_der());
    key.map_err(|_| CertificateError::BadEncoding.into())
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> TlsResult<ServerCertVerified> {
        if let Some(trusted) = &self.trusted {
            let parsed = ParsedCertificate::try_from(presented)?;
            // A self-signed server certificate given as the root is the usual small set-up, and is
            // a pin.
            if !trusted.iter().any(|root| root == presented) {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(trusted.iter().cloned());
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    &roots,
                    intermediates,
                    now,
                    self.algorithms.all,
                )?;
            }
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        by: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> TlsResult<HandshakeSignatureValid> {
        if ParsedCertificate::try_from(by).is_ok() {
            return verify_tls12_signature(message, by, signed, &self.algorithms);
        }
        let key = bare_key(by)?;
        let key = x509_cert::spki::SubjectPublicKeyInfoRef::from_der(&key)
            .map_err(|_| CertificateError::BadEncoding)?;
        let of_scheme = self
            .algorithms
            .mapping
            .iter()
            .filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = of_scheme.flat_map(|(_, algorithms)| *algorithms);
        let is_valid = algorithms.any(|algorithm| {
            algorithm
                .verify_signature(
                    key.subject_public_key.raw_bytes(),
                    message,
                    signed.signature(),
                )
                .is_ok()
        });
        is_valid
            .then(HandshakeSignatureValid::assertion)
            .ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        by: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> TlsResult<HandshakeSignatureValid> {
        let key = SubjectPublicKeyInfoDer::from(bare_key(by)?);
        verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
