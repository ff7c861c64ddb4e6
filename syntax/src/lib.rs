//! Internal to vcl: the grammar and rank rules.
