//! `recipec mtp` on `.recipe` files.
