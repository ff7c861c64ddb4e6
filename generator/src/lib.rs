//! Internal to vcl: planning, templates, kernel IR and printing.
