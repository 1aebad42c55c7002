//! refcube-cubecl.
