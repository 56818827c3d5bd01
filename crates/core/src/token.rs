//! The HMAC token that carries one approved action to the code that performs it.

use std::collections::HashSet;

use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretBox};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::approval::Intent;
use crate::id::canonical;
use crate::preview::Action;
use crate::{Digest, Timestamp};

/// New at each start of whatever redeems the tokens, and never stored.
#[derive(Debug)]
pub struct TokenKey(SecretBox<[u8; 32]>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token {
    pub intent: Intent,
    mac: String,
}

/// Remembers the tokens that were used.
pub trait Ledger {
    /// False if the token was burnt before.
    fn burn(&mut self, token: Digest) -> bool;
}

/// Enough for a key that dies with its process.
impl Ledger for HashSet<Digest> {
    fn burn(&mut self, token: Digest) -> bool {
        self.insert(token)
    }
}

/// An action whose token was checked and burnt. Only [`TokenKey::redeem`] makes one.
#[derive(Debug)]
pub struct Authorized(Intent);

impl Authorized {
    pub fn intent(&self) -> &Intent {
        &self.0
    }

    pub fn into_action(self) -> Action {
        self.0.action
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("the token was not made for this action")]
    Forged,
    #[error("the approval has expired")]
    Expired,
    #[error("the token was already used")]
    Burnt,
}

impl TokenKey {
    pub fn new(random: [u8; 32]) -> Self {
        Self(SecretBox::new(Box::new(random)))
    }

    fn mac(&self, intent: &Intent) -> Hmac<Sha256> {
        let mac = Hmac::new_from_slice(self.0.expose_secret()).expect("HMAC takes a key of any length");
        Mac::chain_update(mac, canonical(intent))
    }

    pub fn mint(&self, intent: Intent) -> Token {
        Token { mac: hex::encode(self.mac(&intent).finalize().into_bytes()), intent }
    }

    pub fn redeem(&self, token: Token, now: Timestamp, ledger: &mut impl Ledger) -> Result<Authorized, Rejection> {
        let mac = hex::decode(&token.mac).map_err(|_| Rejection::Forged)?;
        self.mac(&token.intent).verify_slice(&mac).map_err(|_| Rejection::Forged)?;
        if !token.intent.validity.covers(now) {
            return Err(Rejection::Expired);
        }
        if !ledger.burn(Digest::of(mac)) {
            return Err(Rejection::Burnt);
        }
        Ok(Authorized(token.intent))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::approval::Validity;

    fn action(to: &str) -> Action {
        let (branch, to) = ("main".parse().unwrap(), to.repeat(40).parse().unwrap());
        Action::AdvanceBranch { repository: "/r".into(), branch, from: None, to }
    }

    #[test]
    fn a_token_is_good_for_one_action_once_and_briefly() {
        let at = Timestamp::from_millis;
        let key = TokenKey::new([1; 32]);
        let token = key.mint(Intent {
            approval: "k3m9qz-2".parse().unwrap(),
            action: action("a"),
            key: Digest::of(""),
            number: 1,
            validity: Validity { from: at(100), until: at(200) },
        });
        let mut ledger = HashSet::new();
        let mut redeem = |key: &TokenKey, token: &Token, now| {
            key.redeem(token.clone(), at(now), &mut ledger).map(Authorized::into_action)
        };
        let mut altered = token.clone();
        altered.intent.action = action("b");
        let mut extended = token.clone();
        extended.intent.validity.until = at(999);
        let respelt = Token { mac: token.mac.to_uppercase(), ..token.clone() };

        assert_eq!(redeem(&key, &altered, 150), Err(Rejection::Forged));
        assert_eq!(redeem(&key, &extended, 150), Err(Rejection::Forged));
        assert_eq!(redeem(&TokenKey::new([2; 32]), &token, 150), Err(Rejection::Forged));
        assert_eq!(redeem(&key, &token, 200), Err(Rejection::Expired));
        assert_eq!(redeem(&key, &token, 99), Err(Rejection::Expired));
        assert_eq!(redeem(&key, &token, 150), Ok(action("a")));
        assert_eq!(redeem(&key, &token, 150), Err(Rejection::Burnt));
        assert_eq!(redeem(&key, &respelt, 150), Err(Rejection::Burnt));
    }
}
