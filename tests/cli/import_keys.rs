//! `recipec import --key`, on made-up trees and on real ones.

mod made_up;
mod real;
