//! Where a backup is, as `--backup-url` and `restore` take it.

use std::{fmt, path::PathBuf, str::FromStr};

use url::Url;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Directory(PathBuf),
    S3 { bucket: String, prefix: String },
}

/// It never quotes the URL, in case that holds a secret.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidLocation(&'static str);

impl FromStr for Location {
    type Err = InvalidLocation;

    fn from_str(text: &str) -> Result<Self, InvalidLocation> {
        let expected = InvalidLocation("write it like file:///var/backups/linkstone or s3://bucket/prefix");
        let Ok(url) = Url::parse(text.trim()) else { return Err(expected) };
        if !url.username().is_empty()
            || url.password().is_some()
            || url.query().is_some()
            || url.port().is_some()
        {
            return Err(InvalidLocation(
                "it names only the place; keys, region and endpoint go in AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, \
                 AWS_REGION and AWS_ENDPOINT_URL",
            ));
        }
        match (url.scheme(), url.host_str()) {
            ("file", _) => match url.to_file_path() {
                Ok(dir) if dir.parent().is_some() => Ok(Self::Directory(dir.components().collect())),
                _ => Err(InvalidLocation(
                    "a directory needs three slashes and its whole path: file:///var/backups/linkstone",
                )),
            },
            ("s3", Some(bucket)) => {
                Ok(Self::S3 { bucket: bucket.to_owned(), prefix: url.path().trim_matches('/').to_owned() })
            }
            _ => Err(expected),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Directory(dir) => Url::from_file_path(dir).map_err(|()| fmt::Error)?.fmt(f),
            Self::S3 { bucket, prefix } => {
                f.write_str(format!("s3://{bucket}/{prefix}").trim_end_matches('/'))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_place_are_written_alike() {
        for (typed, written) in [
            ("file:///var/my backups/", "file:///var/my%20backups"),
            (" S3://links//a/b/ ", "s3://links/a/b"),
            ("s3://links/", "s3://links"),
        ] {
            let location: Location = typed.parse().unwrap();
            assert_eq!(location.to_string(), written);
            assert_eq!(written.parse(), Ok(location));
        }
    }

    #[test]
    fn what_is_no_place_is_refused() {
        for text in [
            "/var/backups",
            "file://backups/here",
            "file:///",
            "s3://key:secret@links",
            "https://links/a",
            "s3:",
        ] {
            assert!(text.parse::<Location>().is_err(), "{text}");
        }
    }
}
