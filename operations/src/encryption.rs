//! Backups in the age format, so that the `age` program opens them too.

#![expect(deprecated, reason = "the age of today's distributions has no other keys than X25519")]

use std::{
    fmt,
    io::{self, BufRead, BufReader, Read, Write},
    iter,
    str::FromStr,
    sync::Arc,
};

use age::{DecryptError, Decryptor, Encryptor, pq, secrecy::ExposeSecret, stream::StreamWriter, x25519};

use crate::archive::ArchiveError;

const AGE_HEADER: &[u8] = b"age-encryption.org/";

/// An age identity. Cheap to clone.
#[derive(Clone)]
pub struct Key {
    identity: Arc<dyn age::Identity + Send + Sync>,
    recipient: Arc<dyn age::Recipient + Send + Sync>,
}

/// It does not quote the text, which may be most of a key.
#[derive(Debug, thiserror::Error)]
#[error("it is not an age identity, which starts with AGE-SECRET-KEY-; `linkstone keygen` makes one")]
pub struct InvalidKey;

/// Encrypts what is written, if there is a key. The file is cut short until [`Sealed::finish`].
pub enum Sealed<W: Write> {
    Plain(W),
    Encrypted(StreamWriter<W>),
}

impl Key {
    /// The text of a new key.
    pub fn generate() -> String {
        x25519::Identity::generate().to_string().expose_secret().to_owned()
    }
}

impl FromStr for Key {
    type Err = InvalidKey;

    /// It also takes the whole file that `age-keygen` writes, with its comments.
    fn from_str(text: &str) -> Result<Self, InvalidKey> {
        let key =
            text.split_whitespace().find(|word| word.starts_with("AGE-SECRET-KEY-")).ok_or(InvalidKey)?;
        if let Ok(identity) = key.parse::<x25519::Identity>() {
            return Ok(Self { recipient: Arc::new(identity.to_public()), identity: Arc::new(identity) });
        }
        let identity: pq::Identity = key.parse().map_err(|_| InvalidKey)?;
        Ok(Self { recipient: Arc::new(identity.to_public()), identity: Arc::new(identity) })
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.identity, &other.identity)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Key")
    }
}

impl<W: Write> Sealed<W> {
    pub fn start(file: W, key: Option<&Key>) -> io::Result<Self> {
        let Some(key) = key else { return Ok(Self::Plain(file)) };
        let encryptor =
            Encryptor::with_recipients(iter::once(&*key.recipient as _)).map_err(io::Error::other)?;
        encryptor.wrap_output(file).map(Self::Encrypted)
    }

    pub fn finish(self) -> io::Result<W> {
        let mut file = match self {
            Self::Plain(file) => file,
            Self::Encrypted(stream) => stream.finish()?,
        };
        file.flush()?;
        Ok(file)
    }
}

impl<W: Write> Write for Sealed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Plain(file) => file.write(bytes),
            Self::Encrypted(stream) => stream.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Plain(file) => file.flush(),
            Self::Encrypted(stream) => stream.flush(),
        }
    }
}

/// Decrypts a file if it is encrypted, and says whether it was.
pub fn unseal<'f>(
    file: impl Read + 'f,
    key: Option<&Key>,
) -> Result<(Box<dyn Read + 'f>, bool), ArchiveError> {
    let mut file = BufReader::new(file);
    if !file.fill_buf()?.starts_with(AGE_HEADER) {
        return Ok((Box::new(file), false));
    }
    let key = key.ok_or(ArchiveError::NeedsKey)?;
    match Decryptor::new_buffered(file).and_then(|file| file.decrypt(iter::once(&*key.identity as _))) {
        Ok(plain) => Ok((Box::new(plain), true)),
        Err(DecryptError::NoMatchingKeys) => Err(ArchiveError::WrongKey),
        Err(DecryptError::Io(cause)) => Err(cause.into()),
        Err(_) => Err(ArchiveError::Damaged("its encryption's header is not valid".into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sealed(key: &Key) -> Vec<u8> {
        let mut file = Sealed::start(Vec::new(), Some(key)).unwrap();
        file.write_all(b"secret text").unwrap();
        file.finish().unwrap()
    }

    fn opened(file: &[u8], key: Option<&Key>) -> Result<String, ArchiveError> {
        Ok(io::read_to_string(unseal(file, key)?.0)?)
    }

    #[test]
    fn only_its_own_key_opens_a_file() {
        let key: Key = Key::generate().parse().unwrap();
        let other: Key = Key::generate().parse().unwrap();
        let file = sealed(&key);
        assert_eq!(opened(&file, Some(&key)).unwrap(), "secret text");
        assert!(matches!(opened(&file, Some(&other)), Err(ArchiveError::WrongKey)));
        assert!(matches!(opened(&file, None), Err(ArchiveError::NeedsKey)));
    }

    #[test]
    fn a_key_file_with_comments_and_a_post_quantum_key_are_taken() {
        let post_quantum = pq::Identity::generate().to_string().expose_secret().to_owned();
        for text in
            [format!("# created: today\r\n# public key: age1\r\n{}\r\n", Key::generate()), post_quantum]
        {
            let key: Key = text.parse().unwrap();
            assert_eq!(opened(&sealed(&key), Some(&key)).unwrap(), "secret text");
        }
        assert!("age1qqq".parse::<Key>().is_err());
    }
}
