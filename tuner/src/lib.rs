//! Internal to vcl: ranking, search and the store of tuned results.
