//! API tokens.

use std::io;

use futures_util::future::join_all;
use linkstone_identity::{Directory, NewToken, Principal, Scope, Token};
use linkstone_sql::sql;

use super::*;

on_both_databases!(
    a_token_works_until_it_is_revoked,
    the_first_token_is_made_once,
    a_first_token_that_cannot_be_kept_is_not_made,
);

async fn a_token_works_until_it_is_revoked(stores: &Stores) {
    let directory = Directory::new(&stores.open().await);
    let operator = Principal::operator();
    let create = async |scope| {
        directory.create_token(&operator, NewToken::parse("alice", scope).unwrap()).await.unwrap()
    };
    let (details, secret) = create("read").await;
    let (_, other_secret) = create("admin").await;
    let token = details.token;
    assert_eq!((token.owner.as_str(), token.scope), ("alice", Scope::Read));
    assert!(directory.has_token(&secret).await.unwrap());
    for wrong in ["", "\0", &token.id, &secret[..secret.len() - 1]] {
        assert!(!directory.has_token(wrong).await.unwrap());
    }
    for row in stores.db().await.fetch(sql("SELECT hash FROM tokens")).await.unwrap() {
        assert!(!String::from_utf8_lossy(row.get(0).unwrap()).contains(&secret[4..12]));
    }

    for unknown in ["unknown", "\0"] {
        directory.revoke_token(&operator, unknown).await.unwrap_err();
    }
    directory.revoke_token(&operator, &token.id).await.unwrap();
    assert!(!directory.has_token(&secret).await.unwrap());
    assert!(directory.has_token(&other_secret).await.unwrap());

    let revoked = directory.token(&operator, &token.id).await.unwrap().token;
    assert!(revoked.revoked_at.is_some());
    directory.revoke_token(&operator, &token.id).await.unwrap();
    assert_eq!(directory.token(&operator, &token.id).await.unwrap().token, revoked);
}

async fn the_first_token_is_made_once(stores: &Stores) {
    let directory = Directory::new(&stores.open().await);
    let start = async |_| {
        let secret = Token::new_secret();
        let token =
            Directory::new(&stores.open().await).create_first_token(&secret, || Ok(())).await.unwrap();
        token.map(|token| (token, secret))
    };
    let made: Vec<_> = join_all((0..4).map(start)).await.into_iter().flatten().collect();
    let [(admin, secret)] = &made[..] else { panic!("{made:?}") };
    assert_eq!((admin.owner.as_str(), admin.scope), ("admin", Scope::Admin));

    // Or a restart would bring a revoked `LINKSTONE_ADMIN_TOKEN` back.
    directory.revoke_token(&Principal::operator(), &admin.id).await.unwrap();
    assert_eq!(directory.create_first_token(secret, || Ok(())).await.unwrap(), None);
}

async fn a_first_token_that_cannot_be_kept_is_not_made(stores: &Stores) {
    let directory = Directory::new(&stores.open().await);
    directory.create_first_token("lost", || Err(io::ErrorKind::StorageFull.into())).await.unwrap_err();
    assert!(!directory.has_token("lost").await.unwrap());
    assert!(directory.create_first_token("kept", || Ok(())).await.unwrap().is_some());
}
