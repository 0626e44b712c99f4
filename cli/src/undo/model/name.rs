//! Names of files, which need not be text.

use std::ffi::OsString;
use std::ops::Deref;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Any bytes, as a JSON string: `%` and what is not UTF-8 are written as `%XX`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(pub PathBuf);

impl Deref for Name {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl From<&Path> for Name {
    fn from(path: &Path) -> Self {
        Self(path.to_owned())
    }
}

impl Name {
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self(OsString::from_vec(bytes).into())
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.as_os_str().as_bytes()
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some(plain) = self.0.to_str().filter(|text| !text.contains('%')) {
            return serializer.serialize_str(plain);
        }
        let mut text = String::with_capacity(self.bytes().len());
        for chunk in self.bytes().utf8_chunks() {
            text.push_str(&chunk.valid().replace('%', "%25"));
            text.extend(chunk.invalid().iter().map(|byte| format!("%{byte:02X}")));
        }
        serializer.serialize_str(&text)
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Ok(Self::from_bytes(percent_encoding::percent_decode_str(&text).collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::Name;

    #[test]
    fn any_name_survives_its_text() {
        let name = Name::from_bytes(b"/a%41\n\xff\xc3\xa9".to_vec());
        let text = serde_json::to_string(&name).unwrap();
        assert_eq!(text, r#""/a%2541\n%FFé""#);
        assert_eq!(serde_json::from_str::<Name>(&text).unwrap(), name);
    }
}
