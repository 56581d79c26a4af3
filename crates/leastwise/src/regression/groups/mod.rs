//! What is known about each group, and where it is kept.

pub(super) mod group;
pub(super) mod models;
pub(super) mod packer;
pub(super) mod provisional;
pub(super) mod room;
pub(super) mod slot;
pub(super) mod store;
pub(super) mod waiting;
pub(super) mod worker;
pub(super) mod workspace;
