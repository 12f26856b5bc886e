//! The connection string: the client's own, with two parameters more. No message quotes it, since it may hold a password.

use eventstore::{ClientSettings, ClientSettingsParseError};
use percent_encoding::percent_decode_str;

use super::{Namespace, credentials::with_credentials};

/// The client sleeps for `discoveryInterval` before its first attempt too.
const DEFAULTS: &str = "connectionName=linkstone&discoveryInterval=25";
/// A follower's head may lack a disable that has been acknowledged.
const FIXED: &str = "nodePreference=leader";

pub(super) struct Url {
    pub settings: ClientSettings,
    pub namespace: Namespace,
    pub take_over: bool,
}

impl Url {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let (scheme, rest) = match text.split_once("://") {
            Some(("esdb" | "kurrentdb", rest)) => ("esdb", rest),
            Some(("esdb+discover" | "kurrentdb+discover", rest)) => ("esdb+discover", rest),
            _ => return Err("it must start with esdb:// or esdb+discover://".into()),
        };
        let (user, rest) = match rest.rsplit_once('@') {
            Some((user, rest)) => (Some(user), rest),
            None => (None, rest),
        };
        let (hosts, query) = rest.split_once('?').unwrap_or((rest, ""));

        let (mut namespace, mut take_over, mut passed_on) = ("linkstone", false, vec![DEFAULTS]);
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            match name.to_ascii_lowercase().as_str() {
                "namespace" => namespace = value,
                "takeover" => take_over = value.parse().map_err(|_| "takeOver must be true or false")?,
                "nodepreference" if !value.eq_ignore_ascii_case("leader") => {
                    return Err("nodePreference must be leader: other nodes may be behind".into());
                }
                "connectionname" if !percent_decode_str(value).all(|byte| (b' '..=b'~').contains(&byte)) => {
                    return Err("connectionName must be printable ASCII".into());
                }
                _ => passed_on.push(parameter),
            }
        }
        let settings: ClientSettings = format!("{scheme}://{hosts}?{}&{FIXED}", passed_on.join("&"))
            .parse()
            .map_err(|error: ClientSettingsParseError| {
                error.error().map_or_else(|| error.message().to_owned(), ToString::to_string)
            })?;

        let settings = match user {
            Some(user) => {
                with_credentials(&settings, user).map_err(|_| "the user and password cannot be used")?
            }
            None => settings,
        };

        // The client panics at a file that it cannot read.
        let certificate = settings.user_certificate().into_iter().flat_map(|(public, key)| [public, key]);
        for file in certificate.chain(settings.tls_ca_file()) {
            std::fs::read(file).map_err(|cause| format!("cannot read {file}: {cause}"))?;
        }
        Ok(Self { settings, namespace: Namespace::new(namespace)?, take_over })
    }
}

#[cfg(test)]
mod tests {
    use eventstore::Credentials;

    use super::*;

    #[test]
    fn a_cluster_with_a_password_and_a_namespace() {
        let url =
            Url::parse("kurrentdb://ops:p%40ss,1@a.example:1,b.example:2?tls=false&namespace=shop").unwrap();
        assert_eq!((url.settings.hosts().len(), url.settings.is_secure_mode_enabled()), (2, false));
        assert_eq!(url.settings.default_authenticated_user(), &Some(Credentials::new("ops", "p@ss,1")));
        assert_eq!(url.namespace.stream("domains"), "shop-domains");
    }

    #[test]
    fn a_user_changes_no_other_setting() {
        let rest = "a.example?tlsVerifyCert=false&keepAliveInterval=-1&gossipTimeout=7&defaultDeadline=9";
        for rest in [rest, "a.example"] {
            let settings = Url::parse(&format!("esdb+discover://ops:secret@{rest}")).unwrap().settings;
            let separator = if rest.contains('?') { '&' } else { '?' };
            let expected = format!("esdb+discover://ops:secret@{rest}{separator}{DEFAULTS}&{FIXED}");
            assert_eq!(settings, expected.parse().unwrap());
        }
    }

    #[test]
    fn mistakes_are_named_and_the_password_is_not() {
        for (url, cause) in [
            ("http://ops:secret@db.example", "must start with esdb://"),
            ("esdb://ops:secret@db.example:port", "invalid port"),
            ("esdb://ops:secret@db.example?tls=maybe", "tls"),
            ("esdb://ops:secret@db.example?nodePreference=follower", "must be leader"),
            ("esdb://ops:secret@db.example?connectionName=a%0Ab", "ASCII"),
            ("esdb://ops:secret@db.example?namespace=a-b", "namespace"),
            ("esdb://ops:secret@db.example?namespace=$a", "namespace"),
            ("esdb://ops:secret@db.example?tlsCaFile=missing.pem", "cannot read missing.pem"),
        ] {
            let message = Url::parse(url).err().expect(url);
            assert!(message.contains(cause) && !message.contains("secret"), "{url}: {message}");
        }
    }
}
