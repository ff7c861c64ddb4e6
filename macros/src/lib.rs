//! Internal to vcl: the vcl! and program! macros.
