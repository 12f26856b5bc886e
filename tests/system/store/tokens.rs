//! API tokens.

use std::io;

use futures_util::future::join_all;
use linkstone_event_store::{Scope, Tokens};
use linkstone_sql::sql;

use super::*;

on_both_databases!(
    a_token_works_until_it_is_revoked,
    the_first_token_is_made_once,
    a_first_token_that_cannot_be_kept_is_not_made,
);

async fn a_token_works_until_it_is_revoked(stores: &Stores) {
    let tokens = stores.open().await.tokens;
    let (token, secret) = tokens.create(&"alice".parse().unwrap(), Scope::Read).await.unwrap();
    let (_, other_secret) = tokens.create(&"alice".parse().unwrap(), Scope::Admin).await.unwrap();
    assert_eq!((token.owner.as_str(), token.scope), ("alice", Scope::Read));
    assert_eq!(tokens.find(&secret).await.unwrap().as_ref(), Some(&token));
    for wrong in ["", "\0", &token.id, &secret[..secret.len() - 1]] {
        assert_eq!(tokens.find(wrong).await.unwrap(), None);
    }
    for row in stores.db().await.fetch(sql("SELECT hash FROM tokens")).await.unwrap() {
        assert!(!String::from_utf8_lossy(row.get(0).unwrap()).contains(&secret[4..12]));
    }

    assert!(!tokens.revoke("unknown").await.unwrap() && !tokens.revoke("\0").await.unwrap());
    assert!(tokens.revoke(&token.id).await.unwrap());
    assert_eq!(tokens.find(&secret).await.unwrap(), None);
    assert!(tokens.find(&other_secret).await.unwrap().is_some());

    let listed = tokens.list().await.unwrap();
    let revoked: Vec<_> = listed.iter().filter(|token| token.revoked_at.is_some()).collect();
    assert_eq!((listed.len(), revoked.len(), &revoked[0].id), (2, 1, &token.id));
    assert!(tokens.revoke(&token.id).await.unwrap());
    assert_eq!(tokens.list().await.unwrap(), listed);
}

async fn the_first_token_is_made_once(stores: &Stores) {
    let tokens = stores.open().await.tokens;
    let start = async |_| {
        let secret = Tokens::new_secret();
        stores.open().await.tokens.create_first(&secret, || Ok(())).await.unwrap().then_some(secret)
    };
    let made: Vec<_> = join_all((0..4).map(start)).await.into_iter().flatten().collect();
    assert_eq!(made.len(), 1);
    let admin = tokens.find(&made[0]).await.unwrap().unwrap();
    assert_eq!((admin.owner.as_str(), admin.scope), ("admin", Scope::Admin));

    // Or a restart would bring a revoked `LINKSTONE_ADMIN_TOKEN` back.
    tokens.revoke(&admin.id).await.unwrap();
    assert!(!tokens.create_first(&made[0], || Ok(())).await.unwrap());
}

async fn a_first_token_that_cannot_be_kept_is_not_made(stores: &Stores) {
    let tokens = stores.open().await.tokens;
    tokens.create_first("lost", || Err(io::ErrorKind::StorageFull.into())).await.unwrap_err();
    assert_eq!(tokens.find("lost").await.unwrap(), None);
    assert!(tokens.create_first("kept", || Ok(())).await.unwrap());
}
